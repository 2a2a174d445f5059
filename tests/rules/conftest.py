import pytest
from django.contrib.auth.models import Group

from agents.models import MCPService, Rule
from chatproject.accounts.models import User
from tests.support.api import API
from tests.support.provider import calls, says
from tests.support.waiting import eventually


class Approver(API):
    def inbox(self):
        return self.get("/api/approvals").raise_for_status().json()["items"]

    def answer(self, item, approve=True, **fields):
        return self.post(f"/api/approvals/{item['id']}", json={"approve": approve, **fields}).status_code

    def answer_only(self, approve=True, **fields):
        (item,) = self.inbox()
        assert self.answer(item, approve, **fields) == 204


def finished(chat):
    return eventually(lambda: (reply := chat.reply())["status"] not in ("running", "awaiting_approval") and reply)


def states(reply):
    return [run["state"] for run in reply["meta"]["mcp_tool_runs"]]


@pytest.fixture
def finance(db):
    return Group.objects.create(name="finance")


@pytest.fixture
def workbench(agent):
    service = MCPService.objects.create(name="workbench", protocol="python", config={"module": "tests.rules.workbench"})
    agent.mcp_services.add(service)
    return service


@pytest.fixture
def rule(workbench, finance):
    return Rule.objects.create(service=workbench, tool="book", when='entry.startsWith("big")', approvers=finance)


@pytest.fixture
def member_of(server):
    clients = []

    def make(name, *groups):
        user = User.objects.create_user(name)
        user.groups.set(groups)
        clients.append(Approver(server, user))
        return clients[-1]

    yield make
    for client in clients:
        client.close()


@pytest.fixture
def boss(member_of, finance):
    return member_of("boss", finance)


@pytest.fixture
def booking(ledger):
    return lambda entry="big", **more: ("book", {"ledger": str(ledger), "entry": entry, **more})


@pytest.fixture
def ask_to_book(chat, provider, rule, booking):
    def ask(*entries):
        provider.will(calls(*map(booking, entries or ["big"])), says("Done."))
        stream = chat.ask()
        assert stream.ending == "awaiting_approval"
        return [event["call_id"] for event in stream.of_type("approval_required")]

    return ask
