"""Examples from the manual of 0.1.0, as it printed them. People have copied these, so they are never changed."""

import json
from xml.etree import ElementTree

import pytest
import yaml
from django.core.management import get_commands, load_command_class

from agents.models import MCPService, Tool
from tests.config.conftest import dump, load  # noqa: F401
from tests.evals.scripts.conftest import chat_command
from tests.rules.test_services import serve
from tests.support.provider import calls, says

CONFIG = """
llms:
  - name: main
    base_url: https://api.example.com/v1
    model: some-model
    api_key: ${MAIN_KEY}
    chat_api: true
    parameters: {temperature: 0.2}
    fallback: spare
  - name: spare
    provider: ollama
    model: qwen3

mcp_services:
  - name: clock
    protocol: stdio
    config: {command: mcp-server-time, args: [--local-timezone, UTC]}
  - name: tracker
    protocol: http
    config:
      url: https://tracker.example.com/mcp
      headers:
        Authorization: Bearer ${TRACKER_TOKEN}
    tools: {delete_issue: off}

agents:
  - slug: helper
    name: Helper
    system_prompt: Answer briefly.
    llm: main
    mcp_services: [clock, tracker]
    tools: {tracker: [search, create_issue]}
    groups: [support]
"""

SCRIPT = """
name: Books the table that was asked for
agent: helper
turns:
  - Hello                          # a turn can be a bare message
  - say: Book a table for 4 on Friday.
    approve: [book]
    recorded:
      - {tool: free_tables, result: "Table 7 seats 4."}
      - {tool: book, arguments: {table: 7, guests: 4}, result: Confirmed}
    expect:
      contains: Friday
      tools: [free_tables, {tool: book, arguments: {guests: 4}}]
      not_tools: [cancel]
      max_seconds: 30
"""

COMMANDS = [
    "start --port 5071 --host 127.0.0.1",
    "load_config config.yaml --override REASON",
    "dump_config",
    "create_token ada --create-user --group support --expires-days 90",
    "chat --agent tools-demo --user ada Hello",
    "chat --script checks/ extra.yaml --parallel 4 --junit report.xml",
    "chat --scripts-of helper --draft",
    "apply_retention --dry-run",
    "rotate_encryption_key",
    "backup backup.zip",
    "restore backup.zip",
]


def test_the_config_file_loads(load, dump, monkeypatch):  # noqa: F811
    monkeypatch.setenv("MAIN_KEY", "sk-main")
    monkeypatch.setenv("TRACKER_TOKEN", "tracker-token")
    load(CONFIG)
    dumped = yaml.safe_load(dump())
    main, (helper,) = dumped["llms"][0], dumped["agents"]
    assert (main["fallback"], main["parameters"], helper["groups"]) == ("spare", {"temperature": 0.2}, ["support"])
    assert set(helper["tools"]["tracker"]) == {"search", "create_issue"}
    assert MCPService.objects.get(name="tracker").config["headers"] == {"Authorization": "Bearer tracker-token"}
    assert Tool.objects.get(name="delete_issue").policy == "off"


def test_the_script_passes_and_is_reported(transactional_db, agent, provider, tmp_path):
    service = agent.mcp_services.create(name="tables", config={"command": "never-started"})
    serve(service, "free_tables", "book")
    Tool.objects.filter(name="free_tables").update(policy="allow")
    script, report, junit = (tmp_path / name for name in ("booking.yaml", "report.json", "report.xml"))
    script.write_text(SCRIPT)
    provider.will(says("Hi."), calls(("free_tables", {})), calls(("book", {"table": 7, "guests": 4})), says("Friday."))
    status, said = chat_command("--script", script, "--repeat", 1, "--json", report, "--junit", junit)
    assert status == 0, said
    (result,) = json.loads(report.read_text())["scripts"]
    assert (result["pass_rate"], len(result["attempts"])) == (1, 1)
    assert len(ElementTree.parse(junit).findall("testsuite/testcase")) == 2


@pytest.mark.parametrize("line", COMMANDS)
def test_a_command_takes_its_options(line):
    name, *options = line.split()
    parser = load_command_class(get_commands()[name], name).create_parser("agentchat", name)
    assert parser.parse_known_args(options)[1] == []
