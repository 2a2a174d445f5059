"""Whatever was stored, the request is one that strict providers accept."""

import json
import re
from dataclasses import replace
from itertools import pairwise
from operator import attrgetter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agents.llm.bodies import encoded_body
from agents.llm.config import Endpoint
from agents.llm.context import fit
from agents.llm.presets import Quirks
from agents.llm.registry import WIRES
from agents.llm.request import ModelRequest
from agents.runtime.model import AnsweredCall, AssistantMessage, Image, Prompt, Settled, UserMessage
from agents.runtime.snapshots import LLMSnapshot
from agents.runtime.tokens import estimate_prompt_tokens
from tests.llm.helpers import HELLO


def request(prompt, quirks, api="chat"):
    llm = LLMSnapshot(name="main", model="m", base_url="", api=api)
    return ModelRequest(llm, Endpoint("http://127.0.0.1/v1", ""), quirks, prompt)


def tuples(elements, max_size):
    return st.lists(elements, max_size=max_size).map(tuple)


OWN = request(None, None).origin
texts = st.sampled_from(["", " \n", "tide", "潮汐", "sand " * 300])
calls = st.builds(
    AnsweredCall,
    call_id=st.sampled_from(["", "call_0", "abcdefghi", "x" * 80]),
    name=st.sampled_from(["add", "", "a.b c", "9lives", "工具", "n" * 99]),
    arguments=st.sampled_from([{}, {"a": [1, "潮"]}]),
    result=texts,
    echo=st.sampled_from([{}, {"extra_content": {"google": {"thought_signature": "private"}}}]),
)
users = st.builds(UserMessage, texts, tuples(st.just(Image("image/png", b"png")), 1))
assistants = st.builds(
    AssistantMessage,
    text=texts,
    reasoning=st.sampled_from(["", "private"]),
    calls=tuples(calls, 3),
    origin=st.sampled_from(["", "another", OWN]),
    echo=st.just({"reasoning_field": "reasoning_content"}),
)
prompts = st.builds(Prompt, system=texts, exchanges=tuples(tuples(users | assistants, 4), 4))
quirks = st.builds(
    Quirks, needs_reasoning=st.booleans(), takes_system_role=st.booleans(), takes_past_calls=st.booleans()
)


def messages_of(prompt):
    return [message for exchange in prompt.exchanges for message in exchange]


@given(prompts, quirks)
def test_roles_alternate_and_every_call_is_answered_next(prompt, quirks):
    messages = request(prompt, quirks).written().body["messages"]
    letters = "".join("c" if "tool_calls" in message else message["role"][0] for message in messages)
    assert re.fullmatch(r"s?(u(ct+)*a)*u(ct+)*", letters)
    assert all(message.get("tool_calls") or str(message["content"]).strip() for message in messages)
    ids = []
    for at, message in enumerate(messages):
        for offset, call in enumerate(message.get("tool_calls", []), 1):
            assert messages[at + offset]["tool_call_id"] == call["id"]
            assert re.fullmatch(r"[a-zA-Z0-9]{9}", call["id"])
            assert re.fullmatch(r"[a-zA-Z_][a-zA-Z0-9_-]{0,63}", call["function"]["name"])
            assert isinstance(json.loads(call["function"]["arguments"]), dict)
            ids.append(call["id"])
    assert len(set(ids)) == len(ids) == letters.count("t")


@given(prompts, quirks, st.sampled_from(["chat", "responses"]))
def test_nothing_that_was_said_is_lost(prompt, quirks, api):
    said = [prompt.system] + [message.text for message in messages_of(prompt)]
    said += [call.result for message in messages_of(prompt) for call in getattr(message, "calls", ())]
    assert json.dumps(request(prompt, quirks, api).written().body, default=attrgetter("url_start")).count(
        "tide"
    ) == said.count("tide")


@given(prompts, quirks)
def test_responses_items_pair_each_call_with_a_later_output(prompt, quirks):
    items = request(prompt, quirks, "responses").written().body["input"]
    owed = []
    for item in items:
        if item["type"] == "function_call":
            owed.append(item["call_id"])
        elif item["type"] == "function_call_output":
            assert owed.pop(0) == item["call_id"]
        else:
            assert item["content"] and not owed
    assert not owed and items[0]["role"] == "user"
    assert all(a["role"] != b["role"] for a, b in pairwise(items) if "role" in a and "role" in b)


@given(prompts, quirks)
def test_reasoning_and_signatures_never_reach_another_origin(prompt, quirks):
    other = ModelRequest(
        LLMSnapshot(name="b", model="b", base_url=""), Endpoint("http://127.0.0.1/v1", ""), quirks, prompt
    )
    assert "private" not in json.dumps(other.written().body, default=attrgetter("url_start"))


@given(prompts, st.integers(0, 3000))
def test_fitting_leaves_a_prompt_that_fits_alone_and_never_touches_the_users_newest_words(prompt, budget):
    fitted = fit(prompt, budget)
    assert fitted.system == prompt.system
    for asked in prompt.exchanges[-1][:1] if prompt.exchanges else ():
        assert isinstance(asked, AssistantMessage) or asked.text in fitted.exchanges[-1][0].text
    if estimate_prompt_tokens(prompt) <= budget:
        assert fitted == prompt


def test_a_tool_is_sent_with_the_fields_of_its_api_and_no_others():
    estimate_prompt_tokens(HELLO)  # which caches things
    function = {"name": "add", "description": "Adds.", "parameters": {"type": "object", "properties": {}}}
    chat, responses = (request(HELLO, Quirks(), api).written().body["tools"] for api in ("chat", "responses"))
    assert chat == [{"type": "function", "function": function}]
    assert responses == [{"type": "function", **function, "strict": False}]


@given(prompts, st.lists(st.tuples(quirks, st.sampled_from(list(WIRES)), st.sampled_from([None, 300])), max_size=4))
def test_what_earlier_requests_left_in_memos_changes_no_later_one(prompt, requests):
    def fresh(prompt):
        return replace(prompt, exchanges=tuple(tuple(map(replace, each)) for each in prompt.exchanges))

    settled = replace(prompt, exchanges=tuple(map(Settled, prompt.exchanges)))
    for quirks, api, budget in requests:
        used, unused = (request(fit(each, budget), quirks, api) for each in (settled, fresh(prompt)))
        assert (used.written(), used.estimated_tokens) == (unused.written(), unused.estimated_tokens)


@pytest.mark.parametrize("body", [{"a": []}, {"a": [1e-7, []], "潮": {"b": ["\n"]}, "c": [], "d": None, "e": [""]}])
def test_a_body_is_plain_json(body):
    assert encoded_body(body) == json.dumps(body, ensure_ascii=False, separators=(",", ":")).encode()
