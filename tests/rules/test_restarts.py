"""A decision is acted on once, wherever between it and its call a process dies."""

import asyncio
import threading
import time
from contextlib import suppress
from datetime import timedelta

import httpx2
import pytest
from django.db import transaction
from django.utils import timezone

from agents.tools.offers import failed_offer
from agents.tools.python.source import PythonSource
from agents.tools.results import SERVICE_DOWN
from chatproject.accounts.models import User
from conversations.models import ApprovalRequest, AuditRecord, ToolRun, Turn
from conversations.turns import approvers, run
from conversations.turns.process import this_process
from conversations.turns.store import Writer
from tests.rules.conftest import finished, states
from tests.support.provider import calls, says
from tests.support.waiting import eventually


def sweep_twice_at_once(server, minutes_later=1):
    async def sweep():
        later = timezone.now() + timedelta(minutes=minutes_later)
        await asyncio.gather(approvers.sweep_requests(later), approvers.sweep_requests(later))

    server.run(sweep())


def drain(server):
    async def shut_down():
        await this_process().drain(0)

    server.run(shut_down())


def test_a_decision_during_a_shutdown_is_acted_on_by_the_next_server(server, chat, ask_to_book, boss, ledger):
    ask_to_book()
    drain(server)
    boss.answer_only()
    assert (chat.reply()["status"], ledger.read_text()) == ("awaiting_approval", "")
    server.end_turns()
    sweep_twice_at_once(server)
    assert (finished(chat)["content"], ledger.read_text()) == ("Done.", "big\n")
    sweep_twice_at_once(server, minutes_later=2)
    assert not ApprovalRequest.objects.exclude(due_at=None).exists()


def test_a_shutdown_between_the_resumption_and_the_call_loses_nothing(
    server, chat, ask_to_book, boss, ledger, monkeypatch
):
    ask_to_book()
    has_resumed = threading.Event()

    async def hang(*args):
        has_resumed.set()
        await asyncio.Event().wait()

    with monkeypatch.context() as patch:
        patch.setattr(run, "approvers_of", hang)
        boss.answer_only()
        assert has_resumed.wait(30)
        server.end_turns()
    sweep_twice_at_once(server)
    assert (finished(chat)["content"], ledger.read_text()) == ("Done.", "big\n")


def test_a_shutdown_between_the_record_and_the_call_loses_nothing(server, chat, ask_to_book, boss, ledger, monkeypatch):
    ask_to_book()
    is_recorded, save = threading.Event(), Writer.save

    async def save_and_hang(writer):
        await save(writer)
        is_recorded.set()
        await asyncio.Event().wait()

    with monkeypatch.context() as patch:
        patch.setattr(Writer, "save", save_and_hang)
        boss.answer_only()
        assert is_recorded.wait(30)
        server.end_turns()
    assert (ToolRun.objects.get().outcome, AuditRecord.objects.get(kind="call").outcome) == ("skipped", "waiting")
    sweep_twice_at_once(server)
    assert (states(finished(chat)), ledger.read_text()) == (["ok"], "big\n")


def test_a_crash_just_after_the_resumption_loses_nothing(server, chat, ask_to_book, boss, ledger):
    ask_to_book()
    drain(server)
    boss.answer_only()
    with transaction.atomic():  # all that the dead process had done
        assert approvers._advance(ApprovalRequest.objects.get(), timezone.now())
    server.end_turns()
    sweep_twice_at_once(server)
    assert (chat.reply()["status"], ledger.read_text()) == ("running", "")
    Turn.objects.update(heartbeat_at=timezone.now() - timedelta(minutes=1))
    sweep_twice_at_once(server, minutes_later=2)
    assert (finished(chat)["content"], ledger.read_text()) == ("Done.", "big\n")


@pytest.fixture
def outage(monkeypatch):
    """While it holds anything, no call gets through."""
    is_down, call = [True], PythonSource.call

    async def call_unless_down(*args):
        return SERVICE_DOWN if is_down else await call(*args)

    monkeypatch.setattr(PythonSource, "call", call_unless_down)
    return is_down


def paused(chat):
    return eventually(lambda: chat.reply()["status"] == "awaiting_approval")


def test_an_approved_call_waits_for_a_service_that_is_down(server, chat, ask_to_book, boss, ledger, outage):
    own, _ = ask_to_book("small", "big")
    chat.decide(own).finish()
    boss.answer_only()
    paused(chat)
    assert set(AuditRecord.objects.filter(kind="call").values_list("outcome", flat=True)) == {"waiting"}
    assert ApprovalRequest.objects.get().due_at > timezone.now()
    outage.clear()
    sweep_twice_at_once(server)
    assert (states(finished(chat)), ledger.read_text()) == (["ok", "ok"], "small\nbig\n")
    assert set(AuditRecord.objects.filter(kind="call").values_list("outcome", flat=True)) == {"ok"}
    steps = [event["type"] for event in chat.follow().finish().events if event["type"].startswith("tool_")]
    assert steps == ["tool_start", "tool_end"] * 3


def test_an_approved_call_waits_for_a_service_that_lists_nothing_and_then_gives_up(
    server, chat, ask_to_book, boss, ledger, monkeypatch
):
    async def unlisted(source, caller):
        return await failed_offer(source._service, caller, "It is down.")

    ask_to_book()
    monkeypatch.setattr(PythonSource, "list", unlisted)
    monkeypatch.setattr("agents.runtime.calls.MAX_POSTPONEMENTS", 1)
    boss.answer_only()
    paused(chat)
    sweep_twice_at_once(server)
    assert (states(finished(chat)), ledger.read_text()) == (["skipped"], "")


def test_a_decision_that_is_committed_as_a_server_exits_does_not_keep_it_alive(ask_to_book, boss, owner, start_server):
    ask_to_book()
    leaving, (item,) = start_server(), boss.inbox()
    with transaction.atomic():
        User.objects.filter(pk=owner.pk).update(first_name="Locked")
        with suppress(httpx2.ReadTimeout):
            boss.post(f"{leaving.url}/api/approvals/{item['id']}", json={"approve": True}, timeout=0.5)
        leaving.process.terminate()
        time.sleep(1)  # for its event loop to stop
    assert leaving.process.wait(30) == 0


def test_kill_9_repeats_no_call_and_drops_none(server, chat, rule, provider, booking, boss, ledger, start_server):
    doomed = start_server()
    provider.will(calls(booking("big one", seconds=60), booking("big two")), says("Done."))
    chat.ask()
    first, second = boss.inbox()
    boss.answer(first)
    assert boss.post(f"{doomed.url}/api/approvals/{second['id']}", json={"approve": True}).status_code == 204
    eventually(ledger.read_text)
    doomed.kill()
    Turn.objects.update(heartbeat_at=timezone.now() - timedelta(minutes=1))
    sweep_twice_at_once(server)
    assert (states(finished(chat)), ledger.read_text()) == (["unknown", "ok"], "big one\nbig two\n")
