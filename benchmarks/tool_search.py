"""How often `find_tools` has a right tool among its first five.

    python -m benchmarks.tool_search TOOLS.json [REQUESTS.txt]

TOOLS.json maps each server's name to its `tools/list`. No service has a description. REQUESTS.txt has a `[group]`
line, and then lines of `request | tool tool`.
"""

import argparse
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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tools", type=Path)
    parser.add_argument("requests", type=Path, nargs="?", default=Path(__file__).with_name(HELD_OUT))
    parser.add_argument("--misses", action="store_true", help="print each request that fails, and what it found")
    options = parser.parse_args()
    with installation():
        from agents.tools.builtin.finder import MAX_FOUND
        from agents.tools.builtin.tool_search import best_tools

        tools, seconds = tools_in(options.tools), []
        for group, requests in requests_in(options.requests).items():
            first = within = 0
            for request, answers in requests:
                began = time.perf_counter()
                found = [tool.name for tool in best_tools(request, tools, {}, MAX_FOUND)]
                seconds.append(time.perf_counter() - began)
                first += bool(answers.intersection(found[:1]))
                within += bool(answers.intersection(found))
                if options.misses and not answers.intersection(found):
                    print(f"  {request}: {' '.join(found)}")
            print(json.dumps({"requests": group, "count": len(requests), "first": first, "first_five": within}))
    times = {"first_search_ms": seconds[0], "search_ms": statistics.median(seconds)}
    print(json.dumps({"tools": len(tools)} | {name: round(value * 1000) for name, value in times.items()}))


if __name__ == "__main__":
    main()
