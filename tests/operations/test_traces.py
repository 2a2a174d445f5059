import json
import os

import pytest
from django.core.exceptions import ImproperlyConfigured
from mcp.server.mcpserver import Context, MCPServer

from agents.models import LLMConfig, MCPService
from chatproject.core.environment import Environment
from tests.knowledge.conftest import handbook  # noqa: F401
from tests.knowledge.shelf import shelve
from tests.support.api import API
from tests.support.otlp import Receiver
from tests.support.provider import calls, fails, says, tool_results
from tests.support.servers import manage
from tests.tools.openapi.conftest import site  # noqa: F401
from tests.tools.support import WebServer

# ruff: noqa: F811 - those imports are fixtures

TRACE, CALLER = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
WITH_CONTENT = {"OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "true"}


@pytest.fixture
def receiver():
    with Receiver() as started:
        yield started
        started.shutdown()


@pytest.fixture
def mirror(agent):
    """An MCP server that says which `traceparent` it was sent."""
    server = MCPServer("mirror", log_level="CRITICAL")

    @server.tool(structured_output=False)
    def parent(ctx: Context, note: str = "") -> str:
        if note == "private failure":
            raise ValueError(note)
        return (ctx.request_context.meta or {}).get("traceparent", "none")

    web = WebServer().start(server.streamable_http_app())
    config = {"url": f"{web.url}/mcp"}
    agent.mcp_services.add(MCPService.objects.create(name="mirror", protocol="http", config=config, approval="never"))
    yield
    web.stop(wait=False)


def parent_in(header):
    return tuple(header.split("-")[1:3])


def test_a_server_traces_turns(start_server, receiver, provider, owner, agent, mirror, handbook, site, gate):
    shelve(handbook, "leave", "The private allowance is thirty days.")
    agent.knowledge.add(handbook)
    agent.mcp_services.add(MCPService.objects.create(name="shop", protocol="openapi", config=site.config))
    wanted = [("parent", {}), ("search_documents", {"query": "private allowance"}), ("get_order", {"number": "7"})]
    failing = [("parent", {"note": "private failure"}), ("private_tool", {})]
    provider.will(fails(503, "private outage"), calls(*wanted, *failing), says("A private answer."))
    api = API(start_server(**receiver.environment), owner)
    chat = api.chat(agent)
    api.headers.update({"traceparent": f"00-{TRACE}-{CALLER}-01", "baggage": "private=1"})
    assert chat.ask("A private question").ending == "complete"

    turn, retried, first, mcp, *others, last = spans = receiver.next_turn()
    named = {span.name: span for span in others}
    assert (turn.name, turn.parent, turn.service) == ("invoke_agent helper", CALLER, "agentchat")
    assert {span.trace for span in spans} == {TRACE} and all(turn.start <= span.end <= turn.end for span in spans)
    assert [span.name for span in (retried, first, last)] == ["chat scripted"] * 3 and first.end <= mcp.start
    assert {span.name for span in spans if span.parent != turn.id} == {turn.name, "retrieval"}
    assert named["retrieval"].parent == named["execute_tool search_documents"].id
    assert named["retrieval"].attributes["agentchat.retrieval.hits"] == 1
    assert [span.attributes["gen_ai.response.finish_reasons"] for span in (retried, first, last)] == [
        ["error"],
        ["tool_call"],
        ["stop"],
    ]
    assert retried.has_failed and named["execute_tool parent"].has_failed and named["execute_tool unknown"].has_failed
    assert not (turn.has_failed or first.has_failed or mcp.has_failed)
    used = sum(span.attributes.get("gen_ai.usage.input_tokens", 0) for span in spans)
    assert used == chat.reply()["meta"]["usage"]["prompt_tokens"] > 0

    assert [parent_in(each["traceparent"]) for each in provider.headers] == [
        (TRACE, span.id) for span in (retried, first, last)
    ]
    assert parent_in(tool_results(provider.requests[-1])[0]) == (TRACE, mcp.id)
    assert parent_in(site.calls[-1].headers["traceparent"]) == (TRACE, named["execute_tool get_order"].id)
    assert b"private" not in receiver.received and "baggage" not in provider.headers[-1]

    # A stop ends the spans too, and a header that is not valid starts a new trace.
    api.headers["traceparent"] = "nonsense"
    provider.will(says("Half", gate))
    chat.send().until("delta")
    chat.stop()
    turn, round_ = receiver.next_turn()
    assert turn.trace == round_.trace != TRACE and not turn.parent
    assert turn.attributes["agentchat.turn.status"] == "stopped" and not turn.has_failed
    assert round_.attributes["gen_ai.usage.output_tokens"] > 0


def test_content_is_exported_when_asked_for(transactional_db, receiver, provider, agent, llm, mirror):
    down = LLMConfig.objects.create(name="down", base_url=provider.url, model="gone", fallback=llm)
    type(agent).objects.filter(pk=agent.pk).update(llm=down)
    refusal = fails(404, "no such model")
    provider.will(refusal, calls(("parent", {"note": "n" * 20_000})), refusal, says("Bonjour."))
    # The spans go out as the command exits. That takes an interpreter of its own, since a fork runs no exit handler.
    at_exit = {"OTEL_BSP_SCHEDULE_DELAY": "600000", "PYTHONUTF8": "1"}
    environment = receiver.environment | WITH_CONTENT | at_exit
    done = manage("chat", "--agent", "helper", "Hello", **environment, OTEL_SERVICE_NAME="ours")
    assert done.returncode == 0, done.stderr

    turn, failed, asked, call, _, answered = receiver.next_turn()
    assert (turn.service, failed.name, failed.has_failed, asked.name) == ("ours", "chat gone", True, "chat scripted")
    question = [{"role": "user", "parts": [{"type": "text", "content": "Hello"}]}]
    assert json.loads(turn.attributes["gen_ai.input.messages"]) == question
    assert json.loads(turn.attributes["gen_ai.output.messages"])[0]["parts"] == [
        {"type": "text", "content": "Bonjour."}
    ]
    assert "Be brief." in asked.attributes["gen_ai.system_instructions"]
    (request,) = json.loads(asked.attributes["gen_ai.output.messages"])[0]["parts"]
    (response,) = json.loads(answered.attributes["gen_ai.input.messages"])[0]["parts"]
    assert request["id"] == response["id"] == call.attributes["gen_ai.tool.call.id"]
    assert response["response"] == call.attributes["gen_ai.tool.call.result"]
    assert len(call.attributes["gen_ai.tool.call.arguments"]) == 10_000


def test_a_judge_is_not_traced_as_the_agent_that_it_grades(transactional_db, receiver, provider, agent, tmp_path):
    provider.will(says("Hello."), says("VERDICT: PASS"))
    script = tmp_path / "script.yaml"
    script.write_text("{agent: helper, judge: main, turns: [{say: Hi, expect: {rubric: Greets.}}]}")
    assert manage("chat", "--script", script, **receiver.environment).returncode == 0
    turns = [span.name for span in receiver.next_turn() if not span.parent]
    assert turns == ["invoke_agent helper", "invoke_agent (judge)"]


def test_nothing_is_passed_on_while_tracing_is_off(chat, provider, mirror):
    provider.will(calls(("parent", {})), says("ok"))
    chat.api.headers["traceparent"] = f"00-{TRACE}-{CALLER}-01"
    chat.ask()
    assert tool_results(provider.requests[-1]) == ["none"] and "traceparent" not in provider.headers[-1]


@pytest.fixture
def exporters_with(monkeypatch):
    def read(**variables):
        monkeypatch.setattr(os, "environ", {f"OTEL_{name}": value for name, value in variables.items()})
        monkeypatch.setattr(Environment, "ENVIRON", os.environ)
        return Environment().trace_exporters()

    return read


def test_the_standard_variables_choose_the_exporter(exporters_with):
    endpoint = {"EXPORTER_OTLP_TRACES_ENDPOINT": "http://127.0.0.1:4318/v1/traces"}
    assert exporters_with(**endpoint) == ["otlp_proto_http"]
    assert exporters_with(TRACES_EXPORTER="console, OTLP") == ["console", "otlp_proto_http"]
    assert not exporters_with(SERVICE_NAME="ours")
    assert not exporters_with(**endpoint, TRACES_EXPORTER="none")
    assert not exporters_with(**endpoint, SDK_DISABLED="True")
    with pytest.raises(ImproperlyConfigured, match="not installed: opentelemetry-exporter-otlp-proto-grpc"):
        exporters_with(**endpoint, EXPORTER_OTLP_PROTOCOL="grpc")
    with pytest.raises(ImproperlyConfigured, match="must be http/protobuf or grpc"):
        exporters_with(**endpoint, EXPORTER_OTLP_PROTOCOL="http/json")
