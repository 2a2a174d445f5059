"""Each wire against a real llama.cpp server."""

from dataclasses import replace

import pytest

from agents.llm.local import files, process
from agents.llm.probe import probe
from agents.llm.registry import WIRES
from agents.runtime.model import AssistantMessage, Prompt, UserMessage
from agents.runtime.parts import Notice
from agents.runtime.snapshots import LLMSnapshot
from tests.llm.helpers import ask
from tests.support.waiting import free_port

pytestmark = [pytest.mark.local_model, pytest.mark.timeout(900), pytest.mark.django_db(transaction=True)]


@pytest.fixture(scope="module", autouse=True)
def server():
    files.download()
    yield
    if process._running:
        process._running.stop()


@pytest.fixture(params=["chat", "responses"])
def llm(request, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", f"http://127.0.0.1:{free_port()}")  # the starter model must bypass it
    parameters = {"temperature": 0, "max_tokens": 60}
    small = {"provider": "local", "local_context_tokens": 1024}  # a full one takes the processor a minute
    return LLMSnapshot(name="local", model="m", base_url="", api=request.param, parameters=parameters, **small)


@pytest.mark.parametrize("llm", WIRES, indirect=True)
async def test_the_model_streams_calls_a_tool_and_takes_its_result(llm):
    steps = await probe(llm)
    assert [step.ok for step in steps] == [True] * 3, steps


async def test_a_chat_that_the_server_finds_too_long_is_shortened(llm):
    long_ago = (UserMessage("tide " * 1200), AssistantMessage(text="Noted."))
    lately = (UserMessage("Hi."), AssistantMessage(text="Hello."))
    round_ = await ask(llm, Prompt(exchanges=(long_ago, lately, (UserMessage("Say yes."),))))
    assert round_.notices == [Notice("history_shortened")]
    assert round_.text and round_.end.usage.prompt_tokens < 1024 and round_.end.usage.completion_tokens


async def test_the_output_limit_is_reported(llm):
    llm = replace(llm, parameters={"temperature": 0, "max_tokens": 3})
    round_ = await ask(llm, Prompt(exchanges=((UserMessage("Count from one to fifty."),),)))
    assert round_.end.cut_by == "output_limit"
