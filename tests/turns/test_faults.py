"""Turns with writing tools under random disconnects, stops and kill -9.

FAULTS sets how many faults each case injects at least, and FAULT_SEED which. With -s, the figures are printed.
"""

import json
import os
import random
import time
import uuid
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field

import httpx2
import pytest

from agents.models import Agent, MCPService
from conversations.models import ToolRun, Turn
from tests.support.api import API, Chat
from tests.support.provider import calls, says, tool_results

FAULTS = int(os.environ.get("FAULTS", 5))
SEED = int(os.environ.get("FAULT_SEED", 1))
WORDS, WORD_SECONDS, CALL_STEPS = 20, 0.04, 20
UNLIMITED = {"MAX_RUNNING_TURNS_PER_USER": 0, "MAX_TURNS_PER_MINUTE": 0}


@dataclass
class Trial:
    """Faults are placed by the turn's progress, so they land mid-text and mid-call on any machine."""

    chat: Chat
    other_chat: Chat  # the same one, perhaps through another process
    fault: Callable | None
    at_step: int  # a step is a word; a tool's start is worth several, so that faults often meet a call
    delay_seconds: float
    question: str = field(default_factory=lambda: uuid.uuid4().hex)
    accepted: bool = False
    seen: str = ""
    sent: list = field(default_factory=list)  # the model's text, a round each


class Model:
    """Writes, books twice with an entry that it never uses again, and answers."""

    def __init__(self, ledger):
        self.ledger, self.trials = ledger, {}

    def __call__(self, request):
        words = [f"{uuid.uuid4().hex[:4]} " for _ in range(WORDS)]
        self.trials[request["messages"][1]["content"]].sent.append("".join(words))
        paced = [step for word in words for step in (word, WORD_SECONDS)]
        if len(tool_results(request)) >= 2:
            return says(*paced)
        booking = {"ledger": str(self.ledger), "entry": uuid.uuid4().hex, "seconds": 0.4}
        return calls(("book", booking), after=paced)(request)


def converse(trial):
    """Send the question, approve all that asks, and let the trial's fault strike on the way."""
    steps = 0
    with suppress(httpx2.TransportError, httpx2.StreamError):
        stream = trial.chat.send(trial.question)
        trial.accepted = stream.status == 200
        while stream.status == 200:
            for event in stream:
                text = event["content"] if event["type"] == "delta" else ""
                trial.seen += text
                before, steps = steps, steps + len(text.split()) + CALL_STEPS * (event["type"] == "tool_start")
                if trial.fault and before <= trial.at_step < steps:
                    time.sleep(trial.delay_seconds)
                    trial.fault(trial, stream)
            if not (asked := stream.of_type("approval_required")):
                break
            stream = trial.other_chat.decide(asked[0]["call_id"])


def disconnect(trial, stream):
    stream.hang_up()
    raise httpx2.StreamClosed


def stop(trial, stream):
    trial.other_chat.stop()


def bring_to_an_end(chat):
    for _ in range(10):
        reply = chat.settled(60)
        if reply["status"] == "complete":
            return reply
        waiting = reply["meta"].get("pending_approvals")
        (chat.decide(waiting[0]["call_id"]) if waiting else chat.carry_on()).finish()
    raise AssertionError(f"cannot be finished: {reply}")


def rounds_are_prefixes(saved, sent):
    unused = iter(sent)
    return all(any(text.startswith(piece) for text in unused) for piece in saved.split("\n\n") if piece)


@pytest.mark.timeout(120 + FAULTS * 10)
@pytest.mark.parametrize("processes", [1, 2])
def test_nothing_is_lost_and_no_call_runs_twice(processes, start_server, owner, agent, workbench, provider, ledger):
    trusted = MCPService.objects.create(name="trusted", protocol="stdio", config=workbench.config, approval="never")
    direct = Agent.objects.create(slug="direct", name="Direct", system_prompt="Book.", llm=agent.llm, everyone=True)
    direct.mcp_services.add(trusted)
    chance, model = random.Random(SEED + processes), Model(ledger)
    provider.will(model)
    servers = [start_server(**UNLIMITED) for _ in range(processes)]
    api = API(servers[0], owner)

    injected = Counter()

    def plan(fault, server=None):
        chat = Chat(
            api, owner.chats.create(agent=chance.choice([agent, direct])).pk, (server or chance.choice(servers)).url
        )

        def counted(*args):
            injected[fault.__name__] += 1
            fault(*args)

        at_step, delay = chance.randrange(3 * WORDS + 2 * CALL_STEPS), chance.uniform(0, 0.3)
        trial = Trial(chat, chat.via(chance.choice(servers)), fault and counted, at_step, delay)
        model.trials[trial.question] = trial
        return trial

    def kill(trial, stream):
        servers[victim].kill()

    while injected.total() < FAULTS:
        victim = chance.randrange(processes)
        wave = [plan(kill, servers[victim]), plan(None), *(plan(chance.choice([disconnect, stop])) for _ in range(6))]
        with ThreadPoolExecutor(len(wave)) as pool:
            list(pool.map(converse, wave))
        assert servers[victim].process.poll() is not None
        servers[victim] = start_server(port=servers[victim].port, **UNLIMITED)

    trials = [trial for trial in model.trials.values() if trial.accepted or trial.chat.messages()]
    struck = [trial.chat.settled(60) for trial in trials]
    with ThreadPoolExecutor(8) as pool:
        finished = list(pool.map(bring_to_an_end, [trial.chat for trial in trials]))

    for trial, first, last in zip(trials, struck, finished, strict=True):
        assert trial.chat.messages()[0]["content"] == trial.question
        assert first["status"] in ("complete", "stopped", "interrupted", "awaiting_approval")
        # Only a kill may cost text that a reader saw, and only its end.
        assert first["content"].startswith(trial.seen) or trial.seen.startswith(first["content"])
        assert first["content"].startswith(trial.seen) or first["status"] in ("interrupted", "stopped")
        assert last["content"].startswith(first["content"])
        assert rounds_are_prefixes(last["content"], trial.sent)

    booked = Counter(ledger.read_text().split())
    runs = {run["arguments"]["entry"]: run for reply in finished for run in reply["meta"]["mcp_tool_runs"]}
    recorded = set(ToolRun.objects.values_list("call_id", flat=True))
    assert set(booked.values()) == {1}
    assert all(runs[entry]["call_id"] in recorded and runs[entry]["state"] in ("ok", "unknown") for entry in booked)
    assert all(entry in booked for entry, run in runs.items() if run["state"] == "ok")
    assert not Turn.objects.exclude(status="complete").exists()

    lost_words = max(len(t.seen.split()) - len(r["content"].split()) for t, r in zip(trials, struck, strict=True))
    figures = {
        "processes": processes,
        "faults": injected,
        "turns": len(trials),
        "statuses_after_faults": Counter(reply["status"] for reply in struck),
        "calls": Counter(run["state"] for run in runs.values()),
        "most_seen_text_lost_seconds": round(max(lost_words, 0) * WORD_SECONDS, 2),
    }
    print(json.dumps(figures))
