import asyncio

import pytest

from agents.llm.probe import probe
from tests.conftest import API_KEY
from tests.llm.helpers import snapshot
from tests.support.provider import Handler, Response, calls, fails, says, tool_results
from tests.support.waiting import free_port

WORKING = says("Hello"), calls(("add", {"a": 17, "b": 25})), says("42")


def test_a_working_model_passes_every_step_on_a_short_lived_loop(provider):
    provider.will(*WORKING)
    steps = asyncio.run(probe(snapshot(provider, model="scripted")))
    assert [step.ok for step in steps] == [True] * 3 and "among them" in steps[0].detail
    assert tool_results(provider.requests[-1]) == ["42"]


async def test_a_misspelt_model_gets_the_nearest_names(provider):
    provider.will(fails(404, "no such model"))
    models, reply = await probe(snapshot(provider, model="scriptd"))
    assert "scripted" in models.detail and not reply.ok and "model's name" in reply.detail


async def test_a_server_without_a_list_of_models_still_passes(provider, monkeypatch):
    monkeypatch.setattr(Handler, "do_GET", lambda handler: handler.respond(Response(404, "no")))
    provider.will(*WORKING)
    assert [step.ok for step in await probe(snapshot(provider))] == [True] * 3


@pytest.mark.parametrize(("status", "cause"), [(401, "API key"), (503, "error of its own")])
async def test_a_failure_is_named_at_once_without_the_key_or_the_fallback(provider, status, cause):
    provider.will(fails(status, f"no, {API_KEY}"))
    last = (await probe(snapshot(provider, fallback=snapshot(provider))))[-1]
    assert not last.ok and cause in last.detail and API_KEY not in last.detail
    assert len(provider.requests) == 1


async def test_a_dead_server_and_a_bad_url_are_named(provider):
    steps = await probe(snapshot(provider, base_url=f"http://127.0.0.1:{free_port()}/v1"))
    assert [(step.ok, "cannot be reached" in step.detail) for step in steps] == [(False, True)] * 2
    [step] = await probe(snapshot(provider, base_url="127.0.0.1/v1"))
    assert not step.ok and "http://" in step.detail


async def test_a_dropped_parameter_and_a_missing_tool_call_are_reported(provider):
    provider.will(lambda request: fails(400, "Unsupported: top_k") if "top_k" in request else says("42"))
    _, reply, tool = await probe(snapshot(provider, parameters={"top_k": 3}))
    assert reply.ok and "top_k" in reply.detail
    assert not tool.ok and "no usable tool call" in tool.detail


async def test_a_connection_that_closes_as_it_is_reused_is_not_a_failure(provider):
    def hang_up(request):
        raise ConnectionResetError

    provider.will(hang_up, *WORKING)
    assert [step.ok for step in await probe(snapshot(provider))] == [True] * 3
