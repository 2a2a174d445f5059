"""What a provider would bill for three kinds of work, on the default settings.

A scripted model does the work, and fails unless it comes by every fact that it needs. Four characters count as a
token. As far as a request begins like an earlier one, in its tools and then message by message, it costs a tenth.
"""

import argparse
import json
import random
import re
import sys
from dataclasses import dataclass, replace
from types import SimpleNamespace
from unittest.mock import patch

from benchmarks import catalogue
from benchmarks.installation import installation
from tests.support.provider import Provider, calls, fails, says, tool_results

CACHED_PRICE = 0.1
CHARS_PER_TOKEN = 4
TOOLS_IN_USE = 10


@dataclass(frozen=True)
class Work:
    tools: int
    turns: int
    calls_per_turn: int
    answer_words: int
    context_tokens: int


WORK = {
    "job": Work(tools=100, turns=6, calls_per_turn=8, answer_words=80, context_tokens=200_000),
    "catalogue": Work(tools=510, turns=2, calls_per_turn=3, answer_words=80, context_tokens=200_000),
    "long-chat": Work(tools=0, turns=120, calls_per_turn=0, answer_words=400, context_tokens=16_000),
}


class Worker:
    """Its generators are sent each request, and yield the round that answers it."""

    def __init__(self, work, seed):
        self.work, self.chance = work, random.Random(seed)
        self.tools = self.chance.sample(catalogue.definitions(work.tools), min(work.tools, TOOLS_IN_USE))
        self.request, self.places = None, {}

    def rounds(self):
        self.request, work = (yield), self.work
        for turn in range(work.turns):
            for step in range(turn * work.calls_per_turn, (turn + 1) * work.calls_per_turn):
                yield from self.use(self.chance.choice(self.tools), step)
                yield from self.recall(step)
            if work.calls_per_turn and turn == work.turns - 1:
                yield from self.recall(1)
            self.request = yield says("word " * work.answer_words)

    def call(self, tool, /, **arguments):
        self.request = yield calls((tool, arguments))(self.request)

    def use(self, tool, step):
        name = tool["name"]
        if any(offered["function"]["name"] == name for offered in self.request["tools"]):
            yield from self.call(name, step=step)
        else:
            if not self.sees(f'"name":"{name}"'):
                yield from self.call("find_tools", query=" ".join(tool["description"].split()[:10]))
                assert self.sees(f'"name":"{name}"'), f"find_tools did not bring {name}"
            yield from self.call("use_tool", name=name, arguments={"step": step})
        self.places[step] = len(tool_results(self.request)) - 1

    def recall(self, step):
        if not self.sees(catalogue.code(step)):
            handle = re.search(r"result:(\w+)", tool_results(self.request)[self.places[step]])
            assert handle, f"the result of step {step} is cut, and names no handle"
            yield from self.call("read_result", id=handle[1], query="access code")
            assert self.sees(catalogue.code(step)), f"read_result lost the code of step {step}"

    def sees(self, text):
        return any(text in result for result in tool_results(self.request))


def bill(requests):
    prefixes, sent, cached = {}, 0, 0
    for request in requests:
        longer = prefixes
        for piece in (request.get("tools", []), *request["messages"]):
            text = json.dumps(piece, ensure_ascii=False)
            sent += len(text) / CHARS_PER_TOKEN
            cached += len(text) / CHARS_PER_TOKEN if text in longer else 0
            longer = longer.setdefault(text, {})
    billed = sent - cached * (1 - CACHED_PRICE)
    return {
        "requests": len(requests),
        "sent": round(sent),
        "cached_share": round(cached / sent, 2),
        "billed": round(billed),
    }


def measure(site, port, name, work, seed, hide_tools=True):
    from chatproject.accounts.models import User
    from tests.support.api import API

    provider, faults = Provider(), []
    rounds = Worker(work, seed).rounds()
    next(rounds)

    def answer(request):
        try:
            return rounds.send(request)
        except (AssertionError, StopIteration) as fault:
            faults.append(fault)
            return fails(401, "The worker cannot go on.")

    provider.will(answer)
    agent = site.agent(provider.url, name, context_tokens=work.context_tokens)
    agent.hide_tools = hide_tools
    agent.save()
    if work.tools:
        config = {"command": sys.executable, "args": [catalogue.__file__, str(work.tools)]}
        agent.mcp_services.create(name=name, protocol="stdio", config=config, approval="never")
    with API(SimpleNamespace(url=f"http://127.0.0.1:{port}"), User.objects.create_user(name)) as api:
        chat = api.chat(agent)
        for turn in range(work.turns):
            assert chat.ask(f"Do part {turn} of the work.").ending == "complete", faults
    provider.close()
    return bill(provider.requests)


def compare_hiding(site, seed):
    """The same jobs with every tool in view, and with the tools hidden however few they are."""
    from tests.support.servers import ThreadServer

    server = ThreadServer()  # in this process, so that the patch reaches it
    with patch("agents.tools.builtin.finder.HIDDEN_PAST_COUNT", 0):
        for tools in (10, 20, 30, 40, 80):
            billed = {}
            for turns, calls_per_turn in ((1, 2), (2, 3), (6, 8)):
                work = replace(WORK["job"], tools=tools, turns=turns, calls_per_turn=calls_per_turn)
                for way in ("in-view", "hidden"):
                    job = f"{turns * calls_per_turn}-calls-{way}"
                    billed[job] = measure(site, server.port, f"{tools}-{job}", work, seed, way == "hidden")["billed"]
            tokens = round(len(json.dumps(catalogue.definitions(tools))) / CHARS_PER_TOKEN)
            print(json.dumps({"tools": tools, "tokens": tokens} | billed), flush=True)
    server.close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1, help="chooses the tools that the work needs")
    parser.add_argument("--hiding", action="store_true", help="find the number of tools from which hiding them pays")
    options = parser.parse_args()
    with installation() as installed:
        if options.hiding:
            compare_hiding(installed, options.seed)
        else:
            port, _pids = installed.serve()
            print(json.dumps({name: measure(installed, port, name, WORK[name], options.seed) for name in WORK}))
