"""An MCP server on stdio with any number of tools, whose definitions are about as long as real ones.

    python benchmarks/catalogue.py COUNT

Whichever tool is called with {"step": N} answers with a text of that step's size, which has a code in its middle.
For a negative step, the text is Chinese.
"""

import hashlib
import json
import sys
from itertools import islice, product

AREAS = ("sales", "support", "finance", "people", "warehouse", "legal", "fleet", "research", "press", "facilities")
THINGS = (
    *("order", "invoice", "customer", "ticket", "contract", "shipment", "supplier", "budget", "meeting", "report"),
    *("asset", "policy", "claim"),
)
ACTIONS = {
    "get": "Returns one {thing} of the {area} system, with its history and the people who work on it.",
    "list": "Lists each {thing} of the {area} system, newest first, a page at a time.",
    "search": "Searches the {area} system for any {thing} whose title or notes hold the given words.",
    "create": "Creates a new {thing} in the {area} system, and returns its id.",
    "update": "Changes the given fields of one {thing} in the {area} system, and leaves the others.",
    "archive": "Moves one {thing} of the {area} system to its archive, from which it can be restored.",
    "export": "Exports each {thing} of the {area} system that matches, as rows of text.",
    "comment": "Adds a comment to one {thing} in the {area} system, and tells its followers.",
}
ARGUMENTS = {
    "step": ("integer", "The step of the job that this call belongs to."),
    "id": ("string", "The id of the {thing}, as another tool of this service has returned it."),
    "owner": ("string", "The username of the person who answers for the {thing}. Leave it out for anyone."),
    "since": ("string", "An ISO date. Whatever has not changed since then is left out."),
    "status": ("string", "One of draft, open, waiting, closed and cancelled."),
    "limit": ("integer", "How many entries to return at most, from 1 to 200."),
    "notes": ("string", "Free text that is kept with the {thing}, and shown to everyone who can read it."),
}
RESULT_CHARS = (700, 2500, 500, 11000, 1400, 1000, 42000, 3200)
ENGLISH_LINE = "entry {number:05} of step {step:03} is open and has no remarks"
CHINESE_LINE = "第{step}步的第{number:05}条记录仍未关闭而且没有任何备注"


def definitions(count):
    tools = []
    for number, (area, thing, action) in enumerate(islice(product(AREAS, THINGS, ACTIONS), count)):
        arguments = islice(ARGUMENTS.items(), 3 + number % 5)
        properties = {name: {"type": kind, "description": text.format(thing=thing)} for name, (kind, text) in arguments}
        advice = " If it fails, the answer names the cause. Ask the user before guessing at a value." * (number % 3)
        tools.append(
            {
                "name": f"{area}_{action}_{thing}",
                "description": ACTIONS[action].format(area=area, thing=thing) + advice,
                "inputSchema": {"type": "object", "properties": properties},
            }
        )
    return tools


def code(step):
    return hashlib.sha256(f"step {step}".encode()).hexdigest()[:12]


def result(step):
    count = RESULT_CHARS[abs(step) % len(RESULT_CHARS)] // 50
    line = ENGLISH_LINE if step >= 0 else CHINESE_LINE
    lines = [line.format(number=number, step=step) for number in range(count)]
    lines.insert(count // 2, f"The access code is {code(step)}")
    return "\n".join(lines)


def answer(method, params):
    match method:
        case "initialize":
            about = {"name": "catalogue", "version": "1"}
            return {"result": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about}}
        case "tools/list":
            return {"result": {"tools": definitions(int(sys.argv[1]))}}
        case "tools/call":
            return {"result": {"content": [{"type": "text", "text": result(params["arguments"].get("step", 0))}]}}
        case "ping":
            return {"result": {}}
    return {"error": {"code": -32601, "message": "There is no such method."}}


if __name__ == "__main__":
    for request in map(json.loads, sys.stdin):
        if "id" in request and "method" in request:
            response = {"jsonrpc": "2.0", "id": request["id"]} | answer(request["method"], request.get("params"))
            print(json.dumps(response), flush=True)
