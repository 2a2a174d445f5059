"""The server's CPU, in all its threads, for a plain turn and for a round of an agent at work. Linux only.

The agent has 40 tools and a chat of 30 turns. It then takes 30 more, each with five calls that return 2 to 11 KB.
0.1.0 has neither Anthropic's wire nor Python and OpenAPI tools.
"""

import argparse
import json
import sys
import threading
from http.server import ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

from benchmarks import catalogue
from benchmarks.beside import run_benchmark
from benchmarks.installation import Person
from benchmarks.scripted import ANSWER, WIRES, ScriptedModel
from benchmarks.streams import resources
from tests.support.provider import Handler, Response

STEPS = (1, 3, 7, 1, 7)  # of catalogue.py, which choose the sizes of the results
UNLIMITED = {"MAX_RUNNING_TURNS_PER_USER": "0", "MAX_TURNS_PER_MINUTE": "0"}
CHINESE_ANSWER = "这是回答里的几句话。" * 40


class CatalogueAPI(Handler):
    def do_GET(self):
        step = int(parse_qs(urlsplit(self.path).query)["step"][0])
        self.respond(Response(200, {"entries": catalogue.result(step).splitlines()}))


def catalogue_config(count):
    return {"command": sys.executable, "args": [catalogue.__file__, str(count)]}


def openapi_config(tools):
    api = ThreadingHTTPServer(("127.0.0.1", 0), CatalogueAPI)
    threading.Thread(target=api.serve_forever, daemon=True).start()
    paths = {}
    for tool in tools:
        properties = tool["inputSchema"]["properties"]
        parameters = [{"name": name, "in": "query", "schema": schema} for name, schema in properties.items()]
        operation = {"operationId": tool["name"], "summary": tool["description"], "parameters": parameters}
        paths[f"/{tool['name']}"] = {"get": operation}
    document = {"openapi": "3.1.0", "paths": paths}
    return {"document": json.dumps(document), "base_url": f"http://127.0.0.1:{api.server_port}"}


def service_config(options):
    if options.protocol == "python":
        return {"module": "benchmarks.python_catalogue"}
    if options.protocol == "openapi":
        return openapi_config(catalogue.definitions(options.tools))
    return catalogue_config(options.tools)


def ask_by_api(api, person, chat):
    assert chat.ask("Go on with the work.").ending == "complete"


def ask_by_page(api, person, chat):
    headers = person.by_cookie | {"Authorization": ""}
    sent = api.post(f"/chats/{chat.id}/send", data={"content": "Go on with the work."}, headers=headers)
    assert sent.status_code < 400, sent.text
    api.get(f"/chats/{chat.id}/stream", headers=headers).raise_for_status()


def measure(site, options):
    from conversations.models import ToolRun
    from tests.support.api import API

    model, person = ScriptedModel(options.wire), Person("ada")
    llm = {"api": options.wire, "context_tokens": options.context or None}
    plain, worker = site.agent(model.url, "plain", **llm), site.agent(model.url, "worker", **llm)
    config = service_config(options)
    worker.mcp_services.create(name="catalogue", protocol=options.protocol, config=config, approval="never")
    port, pids = site.serve(**UNLIMITED, CATALOGUE_TOOLS=options.tools)
    api = API(SimpleNamespace(url=f"http://127.0.0.1:{port}"), person.user)
    ask, tool = ask_by_page if options.page else ask_by_api, catalogue.definitions(1)[0]["name"]

    def cpu_ms(chats, steps):
        before = resources(pids)[0]
        for chat in chats:
            steps_sent = [-step for step in steps] if options.chinese else steps
            model.will_call(tool, steps_sent, CHINESE_ANSWER if options.chinese else ANSWER)
            ask(api, person, chat)
        return round((resources(pids)[0] - before) * 1000 / len(chats) / (len(steps) + 1), 1)

    long_chat = api.chat(worker)
    cpu_ms([long_chat] * options.earlier_turns, options.steps[:1])
    figures = {
        "plain_turn_ms": cpu_ms([api.chat(plain) for _ in range(options.plain_turns)], ()),
        "round_ms": cpu_ms([long_chat] * options.turns, options.steps),
    }
    assert ToolRun.objects.filter(outcome="ok").count() == options.earlier_turns + options.turns * len(options.steps)
    return figures


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--wire", choices=WIRES, default="chat")
    parser.add_argument("--protocol", choices=["stdio", "python", "openapi"], default="stdio")
    parser.add_argument("--tools", type=int, default=40, help="hundreds of them get hidden")
    parser.add_argument("--context", type=int, default=128_000, help="in tokens. With 0, the config names no size")
    parser.add_argument("--plain-turns", type=int, default=200, help="each in a new chat, with no tools")
    parser.add_argument("--earlier-turns", type=int, default=30, help="each with one call, and not measured")
    parser.add_argument("--turns", type=int, default=30)
    parser.add_argument("--steps", type=int, nargs="+", default=STEPS, help="each turn's calls. Step 6 returns 42 KB")
    parser.add_argument("--chinese", action="store_true", help="in results and answers")
    parser.add_argument("--page", action="store_true", help="read the page's rendered stream, not the API's")
    run_benchmark(parser, measure)
