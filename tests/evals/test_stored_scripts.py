from datetime import timedelta

import httpx2
import pytest
from django.urls import reverse
from django.utils import timezone

from agents.models import Agent, LLMConfig
from agents.runtime.parts import ApprovalDecided, RoundEnded, Text, ToolEnded, ToolRequested, ToolStarted
from conversations.chats.feedback import give_feedback
from conversations.evals.models import Outcome, Run, StoredScript
from conversations.evals.runs import KEPT_RUNS
from conversations.models import AuditRecord, Session
from tests.evals.conftest import address, press
from tests.evals.scripts.conftest import chat_command
from tests.support.provider import calls, says, tool_results
from tests.support.stored_chats import stored_chat
from tests.support.waiting import eventually

ARGUMENTS = {"id": "007", "no": "null", "on": True, "n": 1e-7, "big": 1e20, "deep": [{"": None}], "${X}": " a\n"}
RESULT = "line: one\n\t\n  #two \x1b \u2028 ${HOME} 😀\n"
BOOKING = [
    RoundEnded(),
    ToolRequested(call_id="c", offered_name="book", name="book", arguments=ARGUMENTS),
    ApprovalDecided("c", True),
    ToolStarted("c"),
    ToolEnded("c", RESULT, "ok"),
    Text("Booked.\nagent: other\u2028x: \x85y"),
]


def make_script(browser, kind, pk):
    return browser.client.post(reverse(f"admin:script_from_{kind}", args=[pk]), follow=True)


@pytest.fixture
def start_run(server, staff, agent):
    """Through the real server, whose event loop carries the run on."""

    def start(**fields):
        cookies = {"sessionid": staff.client.cookies["sessionid"].value, "csrftoken": "a" * 32}
        with httpx2.Client(base_url=server.url, cookies=cookies, trust_env=False, timeout=60) as client:
            form = {"repeat": 1, "csrfmiddlewaretoken": "a" * 32} | fields
            return client.post(address(agent, "run"), data=form, follow_redirects=True).text

    return start


def until_ended():
    eventually(lambda: not Run.objects.filter(has_ended=False).exists(), 60)


def test_a_session_becomes_a_script_that_replays_its_tool_results(
    transactional_db, staff, owner, agent, pinned, provider
):
    session = stored_chat(owner, agent, 2, BOOKING)
    assert "Turn into a script" in staff.open(session).text
    AuditRecord.objects.all().delete()
    make_script(staff, "session", session.pk)
    assert AuditRecord.objects.filter(session_id=session.pk, user_id=staff.user.pk).exists()
    provider.will(*[calls(("book", ARGUMENTS)), says("ok")] * 2)
    assert chat_command("--scripts-of", "helper")[0] == 0
    assert tool_results(provider.requests[-1]) == [RESULT, RESULT]


def test_feedback_gives_only_the_shared_exchange(staff_with, owner, agent):
    editor, session = staff_with("^(change_agent|view_feedback|view_session)$"), stored_chat(owner, agent, 3)
    feedback = give_feedback(owner, session.pk, session.messages.get(content="Answer 2").pk, "down", "Wrong\nx: y")
    assert make_script(editor, "session", session.pk).status_code == 403
    make_script(editor, "feedback", feedback.pk)
    stored = StoredScript.objects.get()
    assert [(turn.say, turn.expect.not_contains) for turn in stored.script.turns] == [("Question 2", ["Answer 2"])]
    assert ("Wrong" in stored.text, "1" in stored.text, "3" in stored.text) == (True, False, False)


@pytest.mark.parametrize("permissions", ["^change_agent$", "^view_feedback$"])
def test_making_a_script_of_feedback_takes_both_permissions(staff_with, owner, agent, permissions):
    session = stored_chat(owner, agent)
    feedback = give_feedback(owner, session.pk, session.messages.last().pk, "down")
    assert make_script(staff_with(permissions), "feedback", feedback.pk).status_code == 403


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("turns:\r\n  - say: Hi\r\n    expect: {contians: x}", "line 3, turns[0].expect.contians: Unknown key"),
        ("agent: other\nturns: [Hi]", "This script is kept with “helper”"),
    ],
)
def test_the_form_names_a_mistake_and_keeps_what_was_typed(staff, agent, text, cause):
    page = staff.save(StoredScript, agent=agent.pk, name="New", text=text).text
    assert (cause in page, text.split()[-1] in page, StoredScript.objects.exists()) == (True, True, False)


def test_a_run_shows_progress_and_can_be_stopped(start_run, staff, agent, script, provider, gate):
    provider.will(says("polite"), says(gate))
    start_run(repeat=3)
    eventually(lambda: len(provider.requests) == 2, 60)
    assert "1 of 3 conversations done" in staff.client.get(address(agent, "progress")).text
    assert "running already" in start_run()
    page = press(staff, agent, "stop").text
    assert ("ended after 1 of 3" in page, "Not run" in page) == (True, True)
    assert provider.abandoned.wait(30)
    eventually(lambda: not Session.objects.exists(), 30)


def test_a_run_whose_process_died_does_not_hang(start_run, staff, agent, script, parrot):
    dead = Run.objects.create(agent=agent, heartbeat_at=timezone.now() - timedelta(seconds=11))
    dead.outcomes.create(script=script)
    assert "ended after 0 of 1" in staff.client.get(address(agent, "release")).text
    start_run()
    eventually(lambda: Run.objects.filter(has_ended=True).exists(), 60)
    assert "Be brief." in staff.client.get(address(agent, "progress")).text


def test_a_restart_is_not_held_against_a_script(start_run, server, staff, agent, script, provider, gate):
    provider.will(says(gate))
    start_run()
    eventually(lambda: provider.requests, 60)
    server.end_turns()
    until_ended()
    assert "ended after 0 of 1" in staff.client.get(address(agent, "release")).text


def test_only_the_latest_runs_are_kept(transactional_db, agent, script, parrot):
    Run.objects.bulk_create(Run(agent=agent) for _number in range(KEPT_RUNS + 1))
    chat_command("--scripts-of", "helper")
    assert (Run.objects.count(), Outcome.objects.count()) == (KEPT_RUNS, 1)


def test_real_calls_are_approved_by_whoever_runs_the_script_and_read_by_them_alone(
    start_run, staff, staff_with, agent, script, workbench, provider, ledger
):
    provider.will(calls(("book", {"ledger": str(ledger)})), says("Private"))
    StoredScript.objects.update(text="turns: [{say: Hi, approve: book}]")
    seen = staff.client.get(address(agent, "release")).context["run_form"].approval
    StoredScript.objects.update(text="turns: [{say: Other, approve: book, expect: {contains: x}}]")
    assert "Nothing was run" in start_run()
    assert "Nothing was run" in start_run(approved=seen)
    start_run(approved=staff.client.get(address(agent, "release")).context["run_form"].approval)
    until_ended()
    assert ledger.read_text() == "booked\n"
    colleague = staff_with("^change_agent$", "colleague")
    url = address(agent, "result", Outcome.objects.get().pk)
    assert "Private" in staff.client.get(address(agent, "release")).text
    assert "Private" not in colleague.client.get(address(agent, "release")).text
    assert ("Private" in staff.client.get(url).text, "Private" in colleague.client.get(url).text) == (True, False)


def test_a_script_of_another_persons_chat_is_closed_to_staff_who_may_not_read_chats(
    transactional_db, staff, staff_with, owner, agent, provider
):
    provider.will(calls(("unknown", {"about": "Question 1"})), says("Sorry"))
    staff.client.post(reverse("admin:script_from_session", args=[stored_chat(owner, agent).pk]))
    made, editor = StoredScript.objects.get(), staff_with("change_agent$", "editor")
    chat_command("--scripts-of", "helper", "--user", "staff")
    result, scripts = address(agent, "result", Outcome.objects.get().pk), "/admin/publishing/storedscript/"
    for path in (result, f"{scripts}{made.pk}/change/"):
        assert "Question 1" in staff.client.get(path).text
        assert "Question 1" not in editor.client.get(path, follow=True).text
    assert "Question 1" not in editor.client.get(address(agent, "release")).text
    assert made.name not in editor.client.get(scripts, {"q": "Question"}).text
    press(editor, agent, "run", repeat=1)
    assert Outcome.objects.count() == 1
    StoredScript.objects.update(is_private=False)
    assert "Question 1" not in editor.client.get(result).text


def test_a_run_leaves_out_a_version_whose_model_is_inactive(start_run, staff, agent, script, parrot, llm):
    Agent.objects.update(is_active=False)
    LLMConfig.objects.update(is_active=False)
    assert "Nothing was run. Its LLM config “main” is inactive." in start_run()
    other = LLMConfig.objects.create(name="other", base_url=llm.base_url, model="m")
    staff.save(agent, system_prompt="Be polite.", llm=other.pk)
    start_run()
    until_ended()
    assert Outcome.objects.get().pass_count == 1
