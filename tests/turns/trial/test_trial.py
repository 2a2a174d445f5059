"""Approvals, the audit record and triggers, in two processes that are killed and restarted. See docs/turns.md.

FAULTS sets how many kills, restarts and double decisions there are at least, and FAULT_SEED which.
"""

import itertools
import json
import random
import signal
import threading
from collections import Counter
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import ExitStack
from io import StringIO

import pytest
from django.contrib.auth.models import Group
from django.core.management import call_command
from django.db import connection
from django.test import Client

from agents.models import MCPService, Rule, Tool
from chatproject.accounts.models import User
from tests.support.api import API
from tests.support.waiting import eventually
from tests.tools.support import WebServer
from tests.turns.test_faults import FAULTS, SEED
from tests.turns.trial.servers import PATIENCE_SECONDS, Pair
from tests.turns.trial.stories import PLOTS, STARTS, Stage, Story
from tests.turns.trial.verdict import faults
from tests.turns.trial.windows import TRANSACTIONS, Aim
from tests.turns.trial.world import LIMITS, World

CHATS_IN_FLIGHT = 12
DURING_EFFECT = Aim(signal.SIGKILL, "during", "an effect, both servers")
# Even the shortest run has these.
FIRST_AIMS = [
    Aim(signal.SIGKILL, "after", "claim of a time"),
    Aim(signal.SIGKILL, "after", "delivery"),
    Aim(signal.SIGKILL, "after", "decision under a rule"),
    Aim(signal.SIGKILL, "after", "resumption"),
    Aim(signal.SIGTERM, "after", "owner's decision"),
    DURING_EFFECT,
]
SIGNALS = [signal.SIGKILL] * 3 + [signal.SIGTERM]
AIMS = [DURING_EFFECT] * 3 + [Aim(*each) for each in itertools.product(SIGNALS, ["before", "after"], TRANSACTIONS)]


def dealt(cards, chance):
    """Without end, and each as often as the others."""
    while True:
        yield from chance.sample(cards, len(cards))


@pytest.fixture
def stage(transactional_db, tmp_path, agent, provider):
    with ExitStack() as stack:
        world, pair = World(), Pair(tmp_path)
        stack.callback(pair.nursery.close)
        provider.will(world.model)
        web = WebServer().start(world.shop.streamable_http_app(stateless_http=True, json_response=True))
        stack.callback(web.stop, wait=False)
        shop = MCPService.objects.create(name="shop", config={"url": f"{web.url}/mcp"})
        Tool.objects.create(service=shop, name="note", policy="allow")
        agent.mcp_services.add(shop)

        def person(name, *groups):
            user, browser = User.objects.create_user(name), Client()
            user.groups.set(groups)
            browser.force_login(user)
            client = stack.enter_context(API(pair.servers[0], user))
            client.cookies.update({"sessionid": browser.session.session_key, "csrftoken": "x" * 32})
            client.headers["X-CSRFToken"] = "x" * 32
            return client

        approvers = {}
        for name, limit in LIMITS.items():
            group = Group.objects.create(name=name)
            Rule.objects.create(service=shop, tool="refund", when=f"amount > {limit}", approvers=group)
            approvers[name] = [person(f"{name}-{number}", group) for number in range(2)]
        owners = [person(f"owner-{number}") for number in range(4)]
        yield Stage(world, pair, agent, owners, approvers, threading.Event())


class Trial:
    def __init__(self, stage):
        self.stage, self.pair, self.world = stage, stage.pair, stage.world
        self.is_calm = False

    def run(self):
        self.pair.start(self.pair.servers, grace_seconds=0)
        stories, lock = self._stories(), threading.Lock()

        def tell_stories():
            while True:
                with lock:
                    story = next(stories, None)
                if not story:
                    return
                story.tell()

        with ThreadPoolExecutor(CHATS_IN_FLIGHT + 1) as pool:
            work = [pool.submit(self._keep_striking), *(pool.submit(tell_stories) for _ in range(CHATS_IN_FLIGHT))]
            try:
                for each in wait(work, return_when=FIRST_EXCEPTION).done:
                    each.result()
            finally:
                self.stage.is_over.set()

    def _stories(self):
        chance = random.Random(SEED)
        for number, (start, plot) in enumerate(zip(dealt(STARTS, chance), dealt(PLOTS, chance), strict=True)):
            if self.is_calm and number >= len(PLOTS):
                return
            yield Story(self.stage, number, start, plot, chance.random())

    def _keep_striking(self):
        chance = random.Random(SEED)
        for number, aim in enumerate(itertools.chain(FIRST_AIMS, dealt(AIMS, chance))):
            if number >= len(FIRST_AIMS) and self.pair.strikes.total() + self.world.races.total() >= FAULTS:
                break
            struck = self._strike(aim)
            self.pair.bury(struck, aim.signal, str(aim))
            self.pair.start(struck, grace_seconds=chance.choice([0, 0, 15]))
        self.is_calm = True
        connection.close()

    def _strike(self, aim):
        struck = []

        def kill_both():
            self.world.on_effect = lambda: None
            self.pair.kill_both()
            struck.extend(self.pair.servers)

        def has_struck():
            assert not self.stage.is_over.is_set()
            return struck or self.pair.struck()

        if aim is DURING_EFFECT:
            self.world.on_effect = kill_both
        else:
            aim.arm(self.pair.folder)
        return eventually(has_struck, PATIENCE_SECONDS, f"no server comes to the moment {aim}")


def exported_calls():
    output = StringIO()
    call_command("export_audit", kind="call", stdout=output)
    return [json.loads(line) for line in output.getvalue().splitlines()]


def figures(world, pair, audit):
    effects = {entry for entry, call in world.calls.items() if call.effects}
    attempts = {each.sent: each for call in world.calls.values() for each in call.attempts if each.by}
    return {
        "strikes": Counter(name for name, _ in pair.strikes.elements()),
        "moments": {f"{name} {moment}": count for (name, moment), count in sorted(pair.strikes.items())},
        "turns running at those": pair.turns_running,
        "double decisions": world.races.total(),
        "their statuses": {": ".join(names): count for names, count in sorted(world.races.items())},
        "chats": Counter(story.start.__name__ for story in world.stories.values()),
        "answers to decisions": Counter(each.answer for each in attempts.values() if each.answer != "refused"),
        "calls with an effect": Counter(each["outcome"] for each in audit if each["arguments"]["entry"] in effects),
        "calls without": Counter(each["outcome"] for each in audit if each["arguments"]["entry"] not in effects),
    }


@pytest.mark.timeout(900 + FAULTS * 10)
def test_no_call_runs_twice_or_unapproved_and_no_decision_is_lost(stage):
    try:
        Trial(stage).run()
    finally:
        audit = exported_calls()
        print(json.dumps(figures(stage.world, stage.pair, audit), indent=1))
    found = list(faults(stage.world, audit))
    assert not found, "\n".join([str(Counter(each.split(":")[0] for each in found)), *found[:20]])
    assert any(call.effects for call in stage.world.calls.values())
    assert "Traceback" not in stage.pair.log()
