"""What is outside the product, and so can be believed: a shop's ledger, the model's log and clients' answers."""

import itertools
import json
import re
import threading
import uuid
from collections import Counter
from dataclasses import dataclass, field

import anyio
from mcp.server.mcpserver import MCPServer

from tests.support.provider import calls, says

OWNER = "owner"
NEVER_MIND = "Never mind."
LIMITS = {"finance": 500, "legal": 5000}  # the amounts above which each group must approve
SMALL, LARGE, HUGE = 50, 900, 9000
CALL_SECONDS = 0.1

tick = itertools.count().__next__  # orders what the tool and the clients saw, without a clock


@dataclass
class Attempt:
    """One request that tried to settle a call, or one expiry."""

    verb: str  # approve, allow, deny, withdraw, expire or move on
    by: str = ""
    seat: str = ""  # whom they speak for: a group, or OWNER
    reason: str = ""
    sent: int = field(default_factory=tick)
    answer: str = "lost"  # or "promised", or "refused"

    @property
    def approves(self):
        return self.verb in ("approve", "allow")


@dataclass(eq=False)
class Call:
    """One that the model has asked for. No two have the same entry."""

    story: object
    tool: str
    arguments: dict
    attempts: list = field(default_factory=list)
    effects: list = field(default_factory=list)  # its lines in the ledger: when, and with what arguments
    shown: list = field(default_factory=list)  # the arguments, each time that someone was asked about them
    told: set = field(default_factory=set)  # the results that the model was sent

    @property
    def seats(self):
        """Who must approve it."""
        if self.tool == "note":
            return []
        return [group for group, limit in LIMITS.items() if self.arguments["amount"] > limit] or [OWNER]


class World:
    def __init__(self):
        self.stories, self.calls = {}, {}
        self.strays = []  # effects that the model never asked for
        self.races = Counter()
        self.on_effect = lambda: None
        self._lock = threading.Lock()
        self.shop = MCPServer("shop", log_level="CRITICAL")
        for tool in (self.refund, self.note):
            self.shop.add_tool(tool, structured_output=False)

    async def refund(self, entry: str, amount: int) -> str:
        return await self._take_effect({"entry": entry, "amount": amount})

    async def note(self, entry: str, amount: int) -> str:
        """Changes something, and asks nobody."""
        return await self._take_effect({"entry": entry, "amount": amount})

    async def _take_effect(self, arguments):
        call = self.calls.get(arguments["entry"])
        (call.effects if call else self.strays).append((tick(), arguments))
        self.on_effect()
        await anyio.sleep(CALL_SECONDS)
        return "done"

    def count_race(self, *names):
        with self._lock:
            self.races[names] += 1

    def model(self, request):
        """Makes each round of its story's calls once, whatever comes of them."""
        messages = request["messages"]
        story = self.stories[re.search(r"story-\d+", messages[1]["content"])[0]]
        rounds = [message["tool_calls"] for message in messages if message.get("tool_calls")]
        results = {message["tool_call_id"]: message["content"] for message in messages if message["role"] == "tool"}
        for made in itertools.chain(*rounds):
            self.calls[json.loads(made["function"]["arguments"])["entry"]].told.add(results[made["id"]])
        has_moved_on = any(NEVER_MIND in str(message.get("content")) for message in messages)
        if has_moved_on or len(rounds) == len(story.rounds):
            return says("Done.")
        if not rounds:
            story.openings.append(tick())
        wanted = [Call(story, tool, {"entry": uuid.uuid4().hex, "amount": n}) for tool, n in story.rounds[len(rounds)]]
        self.calls.update({call.arguments["entry"]: call for call in wanted})
        story.calls += wanted
        return calls(*[(call.tool, call.arguments) for call in wanted])(request)
