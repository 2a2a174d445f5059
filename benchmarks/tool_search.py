"""How often `find_tools` has a right tool among its first five.

    python -m benchmarks.tool_search TOOLS.json [REQUESTS.txt]

TOOLS.json maps each server's name to its `tools/list`. No service has a description. REQUESTS.txt has a `[group]`
line, and then lines of `request | tool tool`.
"""

import argparse
import asyncio
import json
import statistics
import time
from collections import defaultdict
from pathlib import Path

from benchmarks.installation import installation

HELD_OUT = "tool_requests_held_out.txt"


def requests_in(path):
    groups, group = defaultdict(list), ""
    for line in path.read_text(encoding="utf-8").splitlines():
        if line.startswith("["):
            group = line.strip("[]")
        elif line and not line.startswith("#"):
            request, _bar, answers = line.partition("|")
            groups[group].append((request.strip(), set(answers.split())))
    return groups


def tools_in(path):
    from agents.runtime.tools import OfferedTool
    from agents.tools.names import offered_names
    from agents.tools.schemas import provider_schema

    servers = json.loads(path.read_text(encoding="utf-8"))
    names = offered_names([(server, tool["name"]) for server, tools in servers.items() for tool in tools])
    return [
        OfferedTool(
            offered_name=names[server, tool["name"]],
            name=tool["name"],
            service=server,
            service_id=number,
            description=tool.get("description") or tool["name"],
            parameters=provider_schema(tool["inputSchema"]),
            read_only=True,
            needs_approval=False,
        )
        for number, (server, tools) in enumerate(servers.items(), 1)
        for tool in tools
    ]


async def use_local_embedder(tools):
    """Returns the seconds until every tool has its vector."""
    from agents.knowledge.embedding import catch_up
    from agents.models import Embedder
    from agents.tools.builtin.tool_vectors import closest_tools

    embedder = Embedder.objects.create(name="small", provider="local", searches_tools=True)
    await catch_up(embedder.pk)
    embedder.refresh_from_db()
    assert embedder.is_checked, embedder.problem
    began = time.monotonic()
    while not await closest_tools(tools[0].description, tools, embedder):
        assert time.monotonic() - began < 1800
    return round(time.monotonic() - began)


async def measure(options):
    from agents.llm import client
    from agents.tools.builtin.finder import MAX_FOUND
    from agents.tools.builtin.tool_search import search_tools

    tools, seconds = tools_in(options.tools), []
    if options.local:
        print(json.dumps({"embedding_s": await use_local_embedder(tools)}))
    for path in options.requests:
        for group, requests in requests_in(path).items():
            first = within = 0
            for request, answers in requests:
                began = time.perf_counter()
                found = [tool.name for tool in await search_tools(request, tools, {}, MAX_FOUND)]
                seconds.append(time.perf_counter() - began)
                first += bool(answers.intersection(found[:1]))
                within += bool(answers.intersection(found))
                if options.misses and not answers.intersection(found):
                    print(f"  {request}: {' '.join(found)}")
            print(json.dumps({"requests": group, "count": len(requests), "first": first, "first_five": within}))
    times = {"first_search_ms": seconds[0], "search_ms": statistics.median(seconds)}
    print(json.dumps({"tools": len(tools)} | {name: round(value * 1000) for name, value in times.items()}))
    await client.close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tools", type=Path)
    parser.add_argument("requests", type=Path, nargs="*", default=[Path(__file__).with_name(HELD_OUT)])
    parser.add_argument("--local", action="store_true", help="search by meaning too, with the local embedder")
    parser.add_argument("--misses", action="store_true", help="print each request that fails, and what it found")
    arguments = parser.parse_args()
    with installation():
        asyncio.run(measure(arguments))
