"""How often a real model calls the right tool, with its tools in view and with them hidden.

    python -m benchmarks.tool_use
    python -m benchmarks.tool_use --provider ollama --model qwen3

The first runs the starter model. A request passes if its tool runs with the argument that the request names.
"""

import argparse
import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from benchmarks.installation import installation

CONTEXT_TOKENS = 2200  # so small that these few tools are hidden on the defaults

# A tool, its description, its argument, a request for it, and the argument's value in that request.
JOBS = [
    ("get_weather", "Gives the weather forecast for a city.", "city", "Will it rain in Oslo?", "Oslo"),
    ("get_local_time", "Gives the current time in a city.", "city", "What time is it in Lima?", "Lima"),
    ("get_stock_price", "Gives a stock's latest price.", "symbol", "What is MSFT trading at?", "MSFT"),
    ("track_parcel", "Says where a parcel is.", "tracking_number", "Where is my package ZX81?", "ZX81"),
    ("get_invoice", "Gives an invoice with its lines.", "invoice_id", "Show me bill INV-204.", "INV-204"),
    ("refund_order", "Refunds an order in full.", "order_id", "Give the money back for order A17.", "A17"),
    ("cancel_order", "Cancels an order that has not shipped.", "order_id", "Call off order B52.", "B52"),
    ("get_inventory", "Counts the units of a product in stock.", "sku", "How many K-9 do we have left?", "K-9"),
    ("find_customer", "Finds a customer by name.", "name", "Look up our client Hansen.", "Hansen"),
    ("get_leave_balance", "Gives an employee's days of leave.", "employee", "How much holiday has Ada left?", "Ada"),
    ("get_phone_number", "Gives an employee's phone number.", "employee", "How can I ring Bob?", "Bob"),
    ("book_room", "Books a meeting room for the next hour.", "room", "Reserve the room Everest.", "Everest"),
    ("close_ticket", "Closes a support ticket.", "ticket_id", "Ticket T-88 is solved, so close it.", "T-88"),
    ("reset_password", "Sends a user a new password.", "username", "The user jdoe forgot his password.", "jdoe"),
    ("restart_server", "Restarts a server.", "host", "Reboot web3.", "web3"),
    ("get_server_logs", "Gives a server's latest log lines.", "host", "Show the logs of db1.", "db1"),
    ("create_folder", "Creates a folder on the shared drive.", "name", "Make a directory called drafts.", "drafts"),
    ("delete_file", "Deletes a file from the shared drive.", "path", "Remove old.txt.", "old.txt"),
    ("get_flight_status", "Says whether a flight is on time.", "flight", "Is LH400 delayed?", "LH400"),
    ("get_canteen_menu", "Gives the canteen's menu for a weekday.", "day", "What is for lunch on Friday?", "Friday"),
]


class Office(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/plain")
        self.end_headers()
        self.wfile.write(b"Done.")

    def log_message(self, *_args):
        pass


def office_config(base_url):
    """An OpenAPI service with a tool for each job."""
    paths = {}
    for name, description, argument, _request, _value in JOBS:
        parameter = {"name": argument, "in": "query", "required": True, "schema": {"type": "string"}}
        parameter["description"] = f"The {argument.replace('_', ' ')}, as the user gave it."
        paths[f"/{name}"] = {"get": {"operationId": name, "description": description, "parameters": [parameter]}}
    return {"document": json.dumps({"openapi": "3.1.0", "paths": paths}), "base_url": base_url}


def measure(folder, agent, jobs):
    scripts, report = [], folder / f"{agent.slug}.json"
    for name, _description, argument, request, value in jobs:
        turn = {"say": request, "expect": {"tools": [{"tool": name, "arguments": {argument: value}}]}}
        scripts.append(folder / f"{name}.json")
        scripts[-1].write_text(json.dumps({"name": name, "agent": agent.slug, "turns": [turn]}))
    subprocess.run([sys.executable, "manage.py", "chat", "--script", *scripts, "--json", report], stdout=sys.stderr)
    turns = [script["attempts"][0]["turns"][0] for script in json.loads(report.read_text())["scripts"]]
    passed = 0  # not the scripts' own verdict, since they also fail if the reply is cut short
    for (name, _description, argument, _request, value), turn in zip(jobs, turns, strict=True):
        ran = [call for call in turn["calls"] if call["tool"] == name and call["outcome"] == "ok"]
        passed += any(json.dumps(call["arguments"]).lower() == json.dumps({argument: value}).lower() for call in ran)
    return {
        "tools": agent.slug,
        "requests": len(turns),
        "passed": passed,
        "searched": sum(any(call["tool"] == "find_tools" for call in turn["calls"]) for turn in turns),
        "called_nothing": sum(not turn["calls"] for turn in turns),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--provider", default="local")
    parser.add_argument("--model", default="ibm-granite/granite-4.0-350m")
    parser.add_argument("--base-url", default="")
    parser.add_argument("--requests", type=int, default=len(JOBS), help="ask only the first so many")
    parser.add_argument("--tools", nargs="+", choices=["in-view", "hidden"], default=["in-view", "hidden"])
    options = parser.parse_args()
    server = ThreadingHTTPServer(("127.0.0.1", 0), Office)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    config = office_config(f"http://127.0.0.1:{server.server_port}")
    with installation() as site:
        from agents.models import Agent, LLMConfig, MCPService

        llm = LLMConfig(name="model", provider=options.provider, model=options.model, base_url=options.base_url)
        llm.context_tokens, llm.timeout_seconds, llm.parameters = (
            CONTEXT_TOKENS,
            1800,
            {"temperature": 0, "max_tokens": 80},
        )
        llm.full_clean()
        llm.save()
        about = "The company's systems, and facts such as the weather"
        office = MCPService.objects.create(name="office", description=about, protocol="openapi", config=config)
        for slug in options.tools:
            fields = {"system_prompt": "You are a helpful assistant.", "max_rounds": 2, "hide_tools": slug == "hidden"}
            agent = Agent.objects.create(slug=slug, name=slug, llm=llm, **fields)
            agent.mcp_services.add(office)
            print(json.dumps(measure(site.folder, agent, JOBS[: options.requests])), flush=True)


if __name__ == "__main__":
    main()
