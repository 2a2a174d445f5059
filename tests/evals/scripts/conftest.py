import io

import pytest
from django.core.management import CommandError, call_command

from agents.models import LLMConfig, MCPService


def chat_command(*arguments):
    """The exit status, and all that was printed."""
    out = io.StringIO()
    try:
        call_command("chat", *map(str, arguments), stdout=out, stderr=out)
    except CommandError as error:
        return error.returncode, out.getvalue() + str(error)
    return 0, out.getvalue()


def expecting(expect):
    return f"agent: helper\nturns:\n  - say: Hi\n    expect: {expect}\n"


@pytest.fixture
def run(transactional_db, tmp_path, agent):
    def run_(text, *options):
        path = tmp_path / "script.yaml"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return chat_command("--script", path, *options)

    return run_


@pytest.fixture
def pinned(agent):
    """Gives the agent the accepted tools `add` and `book` of a service that cannot be started."""
    service = MCPService.objects.create(name="down", protocol="stdio", config={"command": "no-such-program"})
    for name in ("add", "book"):
        definition = {"description": name, "input_schema": {"type": "object"}, "read_only": name == "add"}
        service.tools.create(name=name, definition=definition, accepted_digests=[name])
    agent.mcp_services.add(service)
    return service


@pytest.fixture
def judge(llm):
    return LLMConfig.objects.create(name="wise", base_url=llm.base_url, model="judging", input_price=2, output_price=8)
