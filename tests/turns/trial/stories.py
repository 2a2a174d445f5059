"""What people and programs do in the trial. A story is a way to start a chat, and a plot for deciding its calls.

Clients try again until they get an answer. They read the database only to know when to act, since a request to the
server can set a stuck turn going, and one that approvers have decided must go on by itself.
"""

import random
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

import httpx2
from django.db import connection
from django.utils import timezone

from conversations.models import ApprovalRequest, Message, Status, Trigger, TriggerRun
from conversations.models.turn import HEARTBEAT_TIMEOUT
from tests.support.api import SESSIONS
from tests.support.waiting import eventually
from tests.turns.trial.servers import PATIENCE_SECONDS
from tests.turns.trial.world import HUGE, LARGE, NEVER_MIND, OWNER, SMALL, Attempt, tick

SECRET = "hook-secret-0123456789abcdef"
LOST = None  # in place of a status, when the connection broke


@dataclass
class Stage:
    world: object
    pair: object
    agent: object
    owners: list  # clients
    approvers: dict  # two clients for each group
    is_over: threading.Event


class Story:
    def __init__(self, stage, number, start, plot, seed):
        self.stage, self.world, self.name = stage, stage.world, f"story-{number}"
        self.start, (self.plot, self.rounds) = start, plot
        self.chance = random.Random(seed)
        self.owner = self.chance.choice(stage.owners)
        self.calls, self.openings = [], []  # the model adds to these
        self.continuations = 0
        self.promised_chats = set()
        self.chat_id = self.trigger = None
        self.world.stories[self.name] = self

    def __str__(self):
        return f"{self.name} ({self.start.__name__}, {self.plot.__name__})"

    def tell(self):
        try:
            self.start(self)
            while (reply := self.wait("its reply to stop running", self._settled))["status"] != "complete":
                if reply["status"] == "awaiting_approval":
                    self._decide(reply["meta"].get("pending_approvals", []))
                else:
                    assert reply["status"] == "interrupted", f"{self} has ended as {reply}"
                    self.continuations += 1
                    self.request(self.owner, "POST", f"{self.path}/continue", refusals=[409])
            if self.trigger:
                self.wait("its run to end", lambda: not self.trigger.runs.filter(ended_at=None).exists())
            if self.start is by_webhook:
                self.insist(self.deliver)
        finally:
            connection.close()

    @property
    def path(self):
        return f"{SESSIONS}/{self.chat_id}"

    def wait(self, what, check):
        def is_done():
            assert not self.stage.is_over.is_set(), "another story has failed"
            return check()

        return eventually(is_done, PATIENCE_SECONDS, f"{self} still waits for {what}", longest_pause=0.5)

    def _stored_reply(self):
        return Message.objects.filter(session=self.chat_id).select_related("turn").last()

    def _settled(self):
        stored = self._stored_reply()
        if stored.status == Status.RUNNING and stored.turn.heartbeat_at > timezone.now() - HEARTBEAT_TIMEOUT:
            return None
        status, body = self.request(self.owner, "GET", f"{self.path}/messages")
        return status == 200 and body["items"][-1]["status"] != "running" and body["items"][-1]

    def _decide(self, pending):
        waiting = [Waiting(self, each) for each in pending]
        if waiting:
            self.plot(self, *waiting)
        if any(each.call.seats != [OWNER] for each in waiting) or not waiting:
            self.wait("a decision to be acted on", partial(self._has_gone_on, waiting))

    def _has_gone_on(self, waiting):
        calls = self._stored_reply().reply.calls
        states = {calls[each.id].state for each in waiting if each.id in calls} or {
            each.state for each in calls.values()
        }
        return "queued" not in states or "awaiting_approval" in states

    def request(self, client, method, path, server=None, refusals=(), **options):
        """One try. Returns the status, and the body unless that is a stream."""
        up = [each for each in self.stage.pair.servers if each.is_up]
        if not (server or up):
            return 503, None
        try:
            with client.stream(method, (server or self.chance.choice(up)).url + path, **options) as response:
                status = response.status_code
                is_json = response.headers.get("Content-Type", "").startswith("application/json")
                body = response.read() and response.json() if is_json else None
        except httpx2.ConnectError:
            return 503, None
        except httpx2.TransportError:
            return LOST, None
        assert status < 400 or status in (503, *refusals), f"{self}: {method} {path} gave {status} {body}"
        return status, body

    def insist(self, send):
        def answer():
            status, body = send(server=None)
            return status not in (LOST, 503) and (status, body)

        return self.wait("an answer", answer)

    def ask(self, client, method, path, **options):
        return self.insist(partial(self.request, client, method, path, **options))[1]

    def at_once(self, *sends):
        """One through each server. Returns the statuses of these first tries."""
        servers = self.stage.pair.servers
        self.wait("both servers", lambda: all(server.is_up for server in servers))
        barrier = threading.Barrier(len(sends))

        def send_with_the_other(send, server):
            barrier.wait()
            status, _ = send(server)
            if status in (LOST, 503):
                self.insist(send)
            return status

        with ThreadPoolExecutor(len(sends)) as pool:
            return list(pool.map(send_with_the_other, sends, self.chance.sample(servers, 2)))

    def race(self, name, first, second):
        statuses = self.at_once(first, second)
        if 503 not in statuses:  # or one of the two met no server
            self.world.count_race(name, " and ".join(str(status or "lost") for status in statuses))

    def attempt(self, waiting, client, path, verb, seat, reason="", **options):
        """A request that is noted on each call that it is about."""

        def send(server):
            attempt = Attempt(verb, client.user.username, seat, reason)
            for each in waiting:
                each.call.attempts.append(attempt)
            status, body = self.request(client, "POST", path, server, refusals=[409], **options)
            if status is not LOST:
                attempt.answer = "promised" if status < 400 else "refused"
            return status, body

        return send

    def approve_all(self, waiting):
        form = {"approve": "-".join(each.id for each in waiting)}
        return self.attempt(waiting, self.owner, f"/chats/{self.chat_id}/decide", "approve", OWNER, data=form)

    def move_on(self, waiting):
        options = {"json": {"content": NEVER_MIND}, "headers": {"Idempotency-Key": uuid.uuid4().hex}}
        return self.attempt(waiting, self.owner, f"{self.path}/messages/stream", "move on", OWNER, **options)

    def add_trigger(self, **fields):
        self.trigger = Trigger.objects.create(
            name=self.name, user=self.owner.user, agent=self.stage.agent, prompt=self.name, **fields
        )

    def deliver(self, server):
        headers = {"Authorization": f"Bearer {SECRET}", "Idempotency-Key": self.name}
        status, body = self.request(self.owner, "POST", f"/hooks/{self.name}", server, headers=headers, json={})
        if status == 202:
            self.chat_id = body["session_id"]
            self.promised_chats.add(self.chat_id)
        return status, body


class Waiting:
    """A call as its owner is shown it, and the requests that decide it."""

    def __init__(self, story, pending):
        self.story, self.id, self.groups = story, pending["call_id"], pending.get("waits_for", [])
        self.call = story.world.calls[pending["arguments"]["entry"]]
        self.call.shown.append((tick(), pending["arguments"]))

    def by_owner(self, verb):
        reason = uuid.uuid4().hex if verb in ("deny", "withdraw") else ""
        body = {"call_id": self.id, "approve": not reason, "reason": reason, "remember": verb == "allow"}
        return self.story.attempt(
            [self], self.story.owner, f"{self.story.path}/approvals", verb, OWNER, reason, json=body
        )

    def by_group(self, group, verb, member=0):
        client, reason = self.story.stage.approvers[group][member], uuid.uuid4().hex
        inbox = self.story.ask(client, "GET", "/api/approvals")["items"]
        items = [item for item in inbox if item["arguments"]["entry"] == self.call.arguments["entry"]]
        assert len(items) == 1, f"{self.story}: the inbox of {group} has {items}"
        self.call.shown.append((tick(), items[0]["arguments"]))
        body = {"approve": verb == "approve", "comment": reason}
        return self.story.attempt([self], client, f"/api/approvals/{items[0]['id']}", verb, group, reason, json=body)

    def expiry(self):
        """Its time runs out in 0.01 to 2 seconds, so on any machine some approvals are early and some late."""
        delay = timedelta(seconds=10 ** self.story.chance.uniform(-2, 0.3))

        def move(server):
            self.call.attempts.append(Attempt("expire"))
            moment = timezone.now() + delay
            ApprovalRequest.objects.waiting().filter(call_id=self.id).update(expires_at=moment, due_at=moment)
            connection.close()
            return 409, None

        return move

    def approve(self):
        for send in [self.by_group(group, "approve") for group in self.groups] or [self.by_owner("approve")]:
            self.story.insist(send)


def by_message(story):
    key = {"Idempotency-Key": story.name}
    new = {"agent": story.stage.agent.slug, "title": story.name}
    story.chat_id = story.ask(story.owner, "POST", SESSIONS, json=new, headers=key)["id"]
    story.ask(story.owner, "POST", f"{story.path}/messages/stream", json={"content": story.name}, headers=key)


def by_schedule(story):
    """The row is moved once, to the schedule's last real time. From then on only the servers write it."""
    story.add_trigger(schedule="0 8 1 1 *", time_zone="UTC")
    next_at = story.trigger.next_at
    Trigger.objects.filter(pk=story.trigger.pk).update(next_at=next_at.replace(year=next_at.year - 1))
    story.chat_id = story.wait("its time to fire", story.trigger.runs.exclude(session_id=None).first).session_id


def by_webhook(story):
    story.add_trigger(secret=SECRET)
    story.at_once(story.deliver, story.deliver)
    # A server that is shutting down only queues it.
    story.wait(
        "its delivery to start", lambda: not story.trigger.runs.filter(outcome=TriggerRun.Outcome.QUEUED).exists()
    )


def approvals(story, *waiting):
    for each in story.chance.sample(waiting, len(waiting)):
        each.approve()


def two_approvals(story, call):
    story.race("approve, approve", call.by_group("finance", "approve"), call.by_group("finance", "approve", member=1))


def approval_and_denial(story, call):
    story.race("approve, deny", call.by_group("finance", "approve"), call.by_group("finance", "deny", member=1))


def approval_and_withdrawal(story, call):
    story.race("approve, withdraw", call.by_group("finance", "approve"), call.by_owner("withdraw"))


def approval_and_expiry(story, call):
    story.race("approve, expire", call.by_group("finance", "approve"), call.expiry())
    story.wait("its request to close", lambda: not ApprovalRequest.objects.waiting().filter(call_id=call.id).exists())


def approval_and_message(story, call):
    story.race("approve, new message", call.by_group("finance", "approve"), story.move_on([call]))


def two_groups(story, call):
    verb = story.chance.choice(["approve", "approve", "deny"])
    story.race(
        f"one group approves, another: {verb}", call.by_group("finance", "approve"), call.by_group("legal", verb)
    )


def two_tabs(story, call):
    verb = story.chance.choice(["approve", "deny"])
    story.race(f"owner approves, owner: {verb}", call.by_owner("approve"), call.by_owner(verb))


def approve_all_and_denial(story, *waiting):
    if len(waiting) == 3:
        story.race("Approve all, deny one", story.approve_all(waiting), waiting[1].by_owner("deny"))
    else:
        story.insist(story.approve_all(waiting))


def allowance_and_denial(story, *waiting):
    if waiting[0].call.arguments["amount"] == SMALL + 1:
        story.race("allow, deny", waiting[0].by_owner("allow"), waiting[0].by_owner("deny"))
    else:
        approvals(story, *waiting)


def refunds(*amounts):
    return [("refund", amount) for amount in amounts]


NOTE = [("note", 0)]
STARTS = [by_message, by_schedule, by_webhook]
# Each with the rounds of calls that the model makes.
PLOTS = [
    (approvals, [refunds(LARGE, HUGE) + NOTE]),
    (approvals, [refunds(SMALL, LARGE)]),
    (approvals, [NOTE, refunds(SMALL)]),
    (two_approvals, [refunds(LARGE)]),
    (approval_and_denial, [refunds(LARGE)]),
    (approval_and_withdrawal, [refunds(LARGE)]),
    (approval_and_expiry, [refunds(LARGE)]),
    (approval_and_message, [refunds(LARGE)]),
    (two_groups, [refunds(HUGE)]),
    (two_tabs, [refunds(SMALL)]),
    (approve_all_and_denial, [refunds(SMALL, SMALL, SMALL)]),
    (allowance_and_denial, [refunds(SMALL + 1), refunds(SMALL, LARGE)]),
]
