from datetime import timedelta

import pytest
from django.contrib.auth.models import Group
from django.db import DatabaseError
from django.urls import reverse
from django.utils import timezone

from agents.models import MCPService, Rule, Tool
from chatproject.accounts.models import User
from chatproject.core.deletion import delete_in_batches
from conversations.models import Allowance, ApprovalRequest, Trigger, Turn
from conversations.turns.approvers import sweep_requests
from tests.audit.support import export, exported
from tests.conftest import API_KEY
from tests.evals.scripts.conftest import chat_command
from tests.support.api import API
from tests.support.provider import calls, says
from tests.support.waiting import eventually


def on_record(*keys):
    return [tuple(each.get(key, "") for key in keys) for each in exported("--kind", "call")]


@pytest.fixture
def workbench(agent):
    return agent.mcp_services.create(name="workbench", protocol="python", config={"module": "tests.audit.tools"})


@pytest.fixture
def book(provider, workbench, ledger):
    def will_book(**arguments):
        provider.will(calls(("book", {"ledger": str(ledger), **arguments})), says("Done."))

    return will_book


@pytest.fixture
def unasked(workbench):
    MCPService.objects.update(approval="never")


@pytest.fixture
def waiting(chat, book):
    book(entry="one")
    return chat.ask().of_type("approval_required")[0]["call_id"]


def test_an_approved_call_is_one_record_from_its_request_to_its_result(api, client, chat, waiting, ledger):
    assert on_record("outcome", "decided_by") == [("waiting", "")]
    chat.decide(waiting).finish()
    client.force_login(api.user)
    assert "stay in the audit record" in client.get(reverse("chat_delete", args=[chat.id])).text
    api.delete(chat.url).raise_for_status()
    (record,) = exported("--kind", "call")
    expected = {"user": "owner", "via": "api", "agent": "helper", "service": "workbench", "tool": "book"}
    expected |= {"decided_by": "owner", "decided_as": "owner", "outcome": "ok", "session_id": chat.id}
    assert record == record | expected | {"arguments": {"ledger": str(ledger), "entry": "one"}}
    assert record["requested_at"] < record["decided_at"] < record["at"]


def test_allowing_a_tool_for_a_chat_is_a_grant_and_is_named_on_later_calls(api, chat, book, waiting):
    api.open("POST", f"{chat.url}/approvals", {"call_id": waiting, "approve": True, "remember": True}).finish()
    book()
    chat.ask()
    assert on_record("decided_by", "decided_as", "outcome") == [("owner", "owner", "ok"), ("owner", "allowance", "ok")]
    api.delete(f"{chat.url}/allowances/{Allowance.objects.get().pk}").raise_for_status()
    grants = exported("--kind", "grant", "--session", str(chat.id))
    assert [(each["user"], each["via"], each["action"], each["tool"]) for each in grants] == [
        ("owner", "api", "added", "book"),
        ("owner", "api", "deleted", "book"),
    ]


def test_what_goes_with_a_chat_is_put_down_to_whoever_deleted_it(api, chat, waiting):
    chat.decide(waiting, remember=True).finish()
    api.delete(chat.url).raise_for_status()
    last = exported("--kind", "grant")[-1]
    assert (last["user"], last["via"], last["action"], last["tool"]) == ("owner", "api", "deleted", "book")


def test_a_read_only_call_has_a_record_only_if_it_needed_approval(chat, provider, workbench):
    provider.will(*[calls(("add", {"a": 1, "b": 2})), says("3")] * 2)
    chat.ask()
    assert on_record("tool") == []
    Tool.objects.update(policy="ask")
    chat.decide(chat.ask().of_type("approval_required")[0]["call_id"], approve=False).finish()
    assert on_record("arguments", "outcome", "decided_by") == [({"a": 1, "b": 2}, "denied", "owner")]


@pytest.mark.parametrize("ending", ["message", "stop", "deleted chat", "deactivated user", "deleted user"])
def test_a_wait_that_ends_without_a_decision_is_abandoned(api, chat, owner, waiting, ending):
    owner.is_active = False
    {
        "message": chat.ask,
        "stop": chat.stop,
        "deleted chat": lambda: api.delete(chat.url),
        "deactivated user": owner.save,
        "deleted user": lambda: delete_in_batches(User.objects.all()),
    }[ending]()
    assert on_record("user", "outcome") == [("owner", "abandoned")]


def test_a_record_is_there_while_its_call_runs_and_outlives_its_user(chat, book, unasked, ledger):
    book(seconds=60)
    stream = chat.send()
    eventually(ledger.read_text)
    assert on_record("user", "outcome") == [("owner", "unknown")]
    delete_in_batches(User.objects.all())
    assert stream.ending == "stopped"
    assert on_record("user", "outcome") == [("owner", "unknown")]


def test_what_a_python_tool_changes_is_put_down_to_its_caller(chat, book, unasked):
    book(group="sales")
    chat.ask()
    last = exported("--kind", "grant")[-1]
    assert (last["user"], last["via"], last["subject"]) == ("owner", "tool", "sales")


def test_what_a_connection_learns_is_no_change(chat, book, workbench):
    book()
    chat.ask()
    assert workbench.tools.exists()
    workbench.last_error = "It is down."
    workbench.save()
    MCPService.objects.all().delete()
    changes = exported("--kind", "configuration", "--service", "workbench")
    assert [each["action"] for each in changes] == ["added", "deleted"]


def test_a_call_that_cannot_be_recorded_does_not_run(chat, book, unasked, ledger, monkeypatch):
    def refuse(*args, **kwargs):
        raise DatabaseError

    monkeypatch.setattr("conversations.audit.calls._insert", refuse)
    book()
    assert chat.ask().ending == "error"
    assert ledger.read_text() == ""


def test_calls_without_a_chat_are_recorded_whether_they_run_or_not(api, book):
    body = {"model": "helper", "messages": [{"role": "user", "content": "Hi"}]}
    for approval in ("writes", "never"):
        MCPService.objects.update(approval=approval)
        book()
        api.post("/v1/chat/completions", json=body).raise_for_status()
    assert on_record("via", "decided_as", "outcome") == [("openai", "nobody", "denied"), ("openai", "", "ok")]


def test_a_script_is_recorded_unless_it_replays_and_is_found_by_who_ran_it(transactional_db, owner, book, tmp_path):
    script = tmp_path / "script.yaml"
    owner.groups.add(Group.objects.create(name="sales"))
    for recordings in ("", "recorded: {tool: book, result: done}"):
        book()
        script.write_text("agent: helper\ngroup: sales\nturns:\n  - {say: Hi, approve: book}\n" + recordings)
        assert chat_command("--script", script, "--user", "owner")[0] == 0
    assert on_record("user", "via", "decided_as", "outcome") == [("(owner as sales)", "script", "list", "ok")]
    assert len(exported("--kind", "call", "--person", "owner")) == 1


def test_a_call_names_the_trigger_that_started_its_turn(server, owner, agent, book, unasked):
    trigger = Trigger.objects.create(name="issues", user=owner, agent=agent, prompt="Book.", secret="s" * 16)
    book()
    with API(server, token=trigger.secret) as sender:
        sender.post("/hooks/issues").raise_for_status()
    eventually(lambda: Turn.objects.get().status == "complete")
    assert on_record("user", "via", "subject") == [("owner", "trigger", "issues")]


def test_the_secrets_of_the_agents_model_and_of_all_its_services_are_masked(chat, agent, book, unasked, remote):
    agent.mcp_services.add(remote)
    book(entry=f"The keys are {remote.config['client_secret']} and {API_KEY}.")
    chat.ask()
    assert exported("--kind", "call")[0]["arguments"]["entry"] == "The keys are *** and ***."
    assert remote.config["client_secret"] not in export()


class TestUnderRules:
    @pytest.fixture
    def approvers(self, server, workbench):
        clients = []
        for name in ("ann", "bob"):
            group, user = Group.objects.create(name=f"{name}'s"), User.objects.create(username=name)
            user.groups.add(group)
            Rule.objects.create(service=workbench, tool="book", approvers=group)
            clients.append(API(server, user))
        yield clients
        for client in clients:
            client.close()

    def decide(self, client, approve, **fields):
        request = ApprovalRequest.objects.decidable_by(client.user).get()
        client.post(f"/api/approvals/{request.pk}", json={"approve": approve} | fields).raise_for_status()

    def test_each_approver_is_named_and_finds_the_call(self, approvers, chat, waiting):
        self.decide(approvers[0], True)
        assert on_record("decided_by", "outcome") == [("ann", "waiting")]
        self.decide(approvers[1], True)
        eventually(lambda: Turn.objects.get().status == "complete")
        assert on_record("decided_by", "decided_as", "outcome") == [("ann, bob", "approver", "ok")]
        assert [len(exported("--kind", "call", "--person", name)) for name in ("ann", "bob", "an")] == [1, 1, 0]

    def test_a_denial_keeps_its_reason(self, approvers, waiting):
        self.decide(approvers[0], True)
        self.decide(approvers[1], False, comment="Too much.")
        (record,) = exported("--outcome", "denied")
        assert record["decided_by"] == "bob"
        assert record["details"]["decisions"] == [
            {"approved": True, "by": "ann", "for": ["ann's"]},
            {"approved": False, "by": "bob", "for": ["bob's"], "reason": "Too much."},
        ]
        assert exported("--kind", "call", "--person", "ann") == [record]
        assert not exported("--outcome", "ok", "--person", "ann")

    def test_a_request_is_withdrawn_or_expires(self, approvers, server, chat, book, waiting):
        chat.decide(waiting, approve=False).finish()
        book()
        chat.ask()
        self.decide(approvers[0], True)
        server.run(sweep_requests(timezone.now() + timedelta(days=8)))
        assert on_record("decided_by", "outcome") == [("owner", "withdrawn"), ("", "expired")]
        assert [each["outcome"] for each in exported("--kind", "call", "--person", "ann")] == ["expired"]

    def test_an_approved_call_that_may_no_longer_run_is_not_left_waiting(self, approvers, agent, waiting):
        agent.everyone = False
        agent.save()
        for approver in approvers:
            self.decide(approver, True)
        assert on_record("decided_by", "outcome") == [("ann, bob", "skipped")]
