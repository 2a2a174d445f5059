"""A second process, on the same database as the test's own server, that dies, freezes or is told to leave."""

import signal
from threading import Event

from django.db import transaction

from conversations.models import AuditRecord, ToolRun, Turn
from tests.support.provider import calls, says, tool_results
from tests.support.waiting import eventually


def test_kill_9_keeps_text_calls_and_approvals(
    api, agent, provider, workbench, ledger, gate, start_server, age_heartbeats
):
    doomed = start_server()
    writing, calling, waiting = (api.chat(agent) for _ in range(3))

    provider.will(says("Kept words.", gate))
    writing.via(doomed).send().until("delta")
    provider.will(calls(("book", {"ledger": str(ledger), "entry": "cut", "seconds": 60})))
    calling.via(doomed).decide(calling.via(doomed).ask().of_type("approval_required")[0]["call_id"])
    provider.will(calls(("book", {"ledger": str(ledger), "entry": "later"})))
    (asked,) = waiting.via(doomed).ask().of_type("approval_required")
    eventually(lambda: writing.reply()["content"] and ledger.read_text())
    follower = writing.follow()
    doomed.kill()
    age_heartbeats()

    assert (follower.ending, follower.text) == ("error", "Kept words.")
    assert (writing.reply()["status"], writing.reply()["content"]) == ("interrupted", "Kept words.")
    provider.will(says(" The rest."))
    assert writing.carry_on().ending == "complete"
    assert writing.reply()["content"] == "Kept words. The rest."

    assert [run["state"] for run in calling.reply()["meta"]["mcp_tool_runs"]] == ["unknown"]
    assert calling.carry_on().ending == "complete"
    assert "outcome is unknown" in tool_results(provider.requests[-1])[0]

    assert waiting.decide(asked["call_id"]).ending == "complete"
    assert ledger.read_text() == "cut\nlater\n"
    assert list(ToolRun.objects.order_by("pk").values_list("outcome", flat=True)) == ["unknown", "ok"]
    audited = AuditRecord.objects.filter(kind="call").order_by("pk")
    assert [(each.arguments["entry"], each.outcome) for each in audited] == [("cut", "unknown"), ("later", "ok")]


def test_a_frozen_process_keeps_only_what_nobody_took(
    api, agent, provider, workbench, ledger, gate, start_server, age_heartbeats
):
    workbench.approval = "never"
    workbench.save()
    frozen, end = start_server(), Event()
    untouched, taken = api.chat(agent), api.chat(agent)
    provider.will(says("Mine", gate, " still.", end))
    revived = untouched.via(frozen).send()
    revived.until("delta")
    provider.will(calls(("book", {"ledger": str(ledger)}), after=["Kept.", gate]))
    stale = taken.via(frozen).send()
    eventually(lambda: untouched.reply()["content"] and taken.reply()["content"])
    with transaction.atomic():  # so that it does not freeze while it holds a lock
        age_heartbeats()
        frozen.process.send_signal(signal.SIGSTOP)

    assert untouched.reply()["status"] == taken.reply()["status"] == "interrupted"
    provider.will(says(" Fresh."))
    assert taken.carry_on().ending == "complete"
    frozen.process.send_signal(signal.SIGCONT)
    gate.set()

    assert stale.ending == "error"
    assert (taken.reply()["content"], ledger.read_text()) == ("Kept. Fresh.", "")
    eventually(lambda: untouched.reply()["status"] == "running")
    end.set()
    assert (revived.ending, untouched.reply()["content"]) == ("complete", "Mine still.")


def test_sigterm_lets_short_replies_finish_and_marks_the_rest(api, agent, provider, gate, start_server):
    leaving = start_server(SHUTDOWN_GRACE_SECONDS=3)
    short, long, late = (api.chat(agent).via(leaving) for _ in range(3))
    provider.will(says("Short", gate, " one."), says("Long", Event()))
    streams = []
    for chat in (short, long):
        streams.append(chat.send())
        streams[-1].until("delta")
    leaving.process.terminate()
    eventually(lambda: "Waiting up to" in leaving.log.read_text())
    assert late.send().status == 503
    gate.set()
    assert [stream.ending for stream in streams] == ["complete", "error"]
    assert leaving.process.wait(30) == 0
    saved = Turn.objects.order_by("pk").values_list("status", "message__content")
    assert list(saved) == [("complete", "Short one."), ("interrupted", "Long")]
    assert "Traceback" not in leaving.log.read_text()


def test_any_process_follows_answers_and_stops_a_turn(chat, provider, workbench, gate, start_server):
    there = chat.via(start_server())
    provider.will(calls(("plan", {}), after=["One", gate, " two."]), says("Three", Event()))
    own, follower = chat.send(), there.follow()
    assert follower.until("delta")["content"] == "One"
    gate.set()
    answer = {"question_id": follower.until("question")["question_id"], "values": {"guests": 2}}
    chat.api.post(f"{there.url}/answers", json=answer).raise_for_status()
    assert follower.until("tool_end")["result"] == "table for 2"
    follower.until("delta")
    there.stop()
    assert own.ending == follower.ending == "stopped"
    assert own.text == follower.text == chat.reply()["content"] == "One two.\n\nThree"
    assert provider.abandoned.wait(10)
