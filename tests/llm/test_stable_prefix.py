"""Random chats, round by round, through the stored parts and both wires."""

import json
import random
from dataclasses import replace
from itertools import pairwise
from statistics import median

import pytest

from agents.llm.config import Endpoint
from agents.llm.context import fit, for_model
from agents.llm.presets import Quirks
from agents.llm.request import ModelRequest
from agents.runtime.model import AnsweredCall, AssistantMessage, Image, Prompt, ToolSpec, UserMessage
from agents.runtime.parts import Reasoning, RoundEnded, Text, ToolEnded, ToolRequested, dump_parts, load_parts
from agents.runtime.reply import Reply
from agents.runtime.snapshots import LLMSnapshot
from agents.runtime.tokens import estimate_prompt_tokens
from agents.runtime.windows import NO_CUT
from agents.tools.definitions import Definition

READER = ToolSpec("read_result", "Reads.", {"type": "object", "properties": {}})
BUDGET = 6000
LLM = LLMSnapshot(name="main", model="m", base_url="", context_tokens=8000)


def request(llm, prompt):
    return ModelRequest(llm, Endpoint("http://127.0.0.1/v1", ""), Quirks(), prompt)


def as_postgresql_keeps(value):
    return json.loads(json.dumps(value, sort_keys=True))


def words(chance, *sizes):
    return chance.choice(["tide and sand ", "潮汐与沙滩，", '{"id":"a81f3c"},']) * (chance.choice(sizes) // 14 + 1)


def a_round(chance, number, origin, window):
    signed = {"type": "reasoning", "id": f"rs_{number}", "encrypted_content": "sealed"}
    echo = {"reasoning_field": "reasoning_content", "reasoning": [signed], "reasoning_details": [signed]}
    parts = [Reasoning(words(chance, 50)), RoundEnded(number=number, origin=origin, echo=echo, window=window)]
    for call_id in (f"{chance.getrandbits(36):09x}" for _ in range(chance.choice([1, 1, 2]))):
        arguments = {"zone": {"y": 1, "x": 2.5}, "about": words(chance, 10, 300)}
        parts.append(ToolRequested(call_id=call_id, offered_name="look", name="look", arguments=arguments))
        parts.append(ToolEnded(call_id, words(chance, 20, 20, 100, 100, 300, 300, 900, 900, 3000, 30_000), "ok"))
    return parts


def fitted_prompts(seed, llm, turns, most_rounds):
    chance, exchanges, windows = random.Random(seed), [], ()
    origin = request(llm, None).origin
    for turn in range(1, turns + 1):
        question, reply = UserMessage(f"Question {turn}. {words(chance, 30, 30, 400, 3000)}", id=turn), Reply()
        for number in range(1, (rounds := chance.randint(0, most_rounds)) + 2):
            so_far = (*exchanges, (question, *reply.as_messages()))
            whole = Prompt(system="Be brief.", exchanges=so_far, tools=(READER,), windows=(*reply.windows, *windows))
            whole = for_model(whole, llm)
            yield whole, (fitted := fit(whole, BUDGET))
            answer = [Text(words(chance, 50, 1000, 1000, 9000)), RoundEnded(number=number, window=fitted.window)]
            reply.extend(a_round(chance, number, origin, fitted.window) if number <= rounds else answer)
        stored = Reply(load_parts(as_postgresql_keeps(dump_parts(reply.parts))))
        exchanges.append((question, *stored.as_messages()))
        windows = stored.windows


@pytest.mark.parametrize(("api", "field"), [("chat", "messages"), ("responses", "input")])
@pytest.mark.parametrize(("seed", "turns", "most_rounds"), [(1, 60, 0), (2, 25, 4), (3, 25, 4), (4, 2, 90)])
def test_a_request_begins_like_the_last_until_the_room_is_full_and_then_gives_up_much_at_once(
    api, field, seed, turns, most_rounds
):
    llm, sizes_after_moves = replace(LLM, api=api), []
    asked = list(fitted_prompts(seed, llm, turns, most_rounds))
    for (_whole, before), (whole, prompt) in pairwise(asked):
        tokens = estimate_prompt_tokens(prompt)
        assert tokens <= BUDGET and whole.exchanges[-1][0].text in prompt.exchanges[-1][0].text
        if prompt.window == before.window:
            last, new = (json.dumps(request(llm, each).written().body[field]) for each in (before, prompt))
            assert new.startswith(last.removesuffix("]"))
        elif prompt.window.old_before == before.window.old_before:
            assert estimate_prompt_tokens(fit(whole, None)) > BUDGET
            sizes_after_moves.append(tokens)
        assert tokens >= BUDGET / 2 or prompt.window.cut == NO_CUT
    assert median(sizes_after_moves) < BUDGET * 0.8


def test_a_client_that_sends_the_whole_chat_each_time_gets_a_stable_prefix_too():
    past = [(UserMessage(f"question {n}"), AssistantMessage(text="sand " * 200)) for n in range(80)]
    prompts = [fit(Prompt(exchanges=(*past[:turn], past[turn][:1])), BUDGET) for turn in range(80)]
    assert 3 < len({prompt.messages[0].text for prompt in prompts}) < 10
    assert all(BUDGET / 2 < estimate_prompt_tokens(prompt) <= BUDGET for prompt in prompts[30:])


def test_one_huge_message_is_shortened_rather_than_leave_the_room_empty():
    huge = (UserMessage(f"first {'tide ' * 9000} last"), AssistantMessage(text="Noted."))
    prompt = fit(Prompt(exchanges=(huge, (UserMessage("And?"),))), BUDGET)
    assert BUDGET / 2 < estimate_prompt_tokens(prompt) < BUDGET * 0.8
    assert all(word in prompt.messages[0].text for word in ("first", "characters are left out", "last"))


def look(number, result, name="look", images=(), **arguments):
    call = AnsweredCall(call_id=f"call{number:05}", name=name, arguments=arguments, result=result, images=images)
    return AssistantMessage(calls=(call,))


def results_of(*exchanges):
    prompt = fit(Prompt(exchanges=exchanges, tools=(READER,)), None)
    return [call.result for each in prompt.messages for call in getattr(each, "calls", ())]


def test_a_turn_keeps_its_own_results_and_the_next_turn_the_newest_of_them():
    job = (UserMessage("Compare them"), *(look(number, "x" * 9000) for number in range(8)))
    assert results_of(job) == ["x" * 9000] * 8
    *old, before_last, last = results_of(job, (UserMessage("And?"),))
    assert before_last == last == "x" * 9000
    assert all(f"result:call{number:05}" in result and len(result) < 400 for number, result in enumerate(old))


def talk(turns):
    return [(UserMessage(f"question {n}", id=n + 1), AssistantMessage(text="sand " * 200)) for n in range(turns)]


def fitted_in_turn(*chats, llm=LLM, budget=BUDGET):
    prompt = Prompt(exchanges=())
    for exchanges in chats:
        prompt = fit(for_model(Prompt(exchanges=exchanges, tools=(READER,), windows=(prompt.window,)), llm), budget)
    return prompt


def test_messages_come_back_once_the_results_that_pushed_them_out_are_old():
    llm, past = replace(LLM, context_tokens=32_000), talk(10)
    job = (UserMessage("Compare them", id=50), *(look(number, "x" * 23_000) for number in range(4)))
    during = fitted_in_turn((*past, job), llm=llm, budget=24_000)
    assert "question 0" not in str(during) and str(during).count("x" * 23_000) == 4
    after = fitted_in_turn((*past, job), (*past, job, (UserMessage("And?", id=60),)), llm=llm, budget=24_000)
    assert after.messages[0].text == "question 0"


def test_a_result_that_fits_a_small_context_arrives_whole():
    assert "x" * 12_000 in str(fitted_in_turn((*talk(20), (UserMessage("Count them", id=50), look(0, "x" * 12_000)))))


def test_a_result_that_does_not_fit_a_small_context_costs_no_message():
    prompt = fitted_in_turn((*talk(5), (UserMessage("Count them", id=50), look(0, "潮" * 7000))))
    assert prompt.messages[0].text == "question 0" and "only a part" in prompt.messages[-1].calls[0].result


def test_the_last_turns_result_outlasts_the_oldest_messages():
    job = (UserMessage("List them", id=50), look(0, "x" * 6000), AssistantMessage(text="Here."))
    prompt = fitted_in_turn((*talk(20), job, (UserMessage("And the third?", id=60),)))
    assert "x" * 6000 in str(prompt) and "question 0" not in str(prompt)


def test_a_file_that_the_model_wrote_loses_its_middle_rather_than_fail_the_turn():
    prompt = fitted_in_turn(((UserMessage("Write it"), look(0, "saved", path="a.txt", lines=["tide " * 9000])),))
    assert BUDGET / 2 < estimate_prompt_tokens(prompt) <= BUDGET
    assert prompt.messages[-1].calls[0].arguments["path"] == "a.txt"


def test_our_own_tools_results_arrive_whole_and_used_definitions_outlast_the_others():
    found = "\n".join(f'{{"name":"{name}","description":"{"d" * 15_000}"}}' for name in ("used", "idle"))
    uses = [replace(look(n, "x" * 20_000).calls[0], name="use_tool", arguments={"name": "used"}) for n in range(1, 4)]
    job = (UserMessage("Go"), look(0, found, "find_tools"), *(AssistantMessage(calls=(use,)) for use in uses))
    assert results_of(job)[0] == found
    later = results_of(job, (UserMessage("And?"),))[0]
    assert found.split("\n")[0] in later and "idle" not in later


def test_definitions_that_were_never_used_count_as_a_saving():
    found = "\n".join(f'{{"name":"idle{number}","description":"{"d" * 9000}"}}' for number in range(5))
    job = (UserMessage("Go"), look(0, found, "find_tools"), *(look(number, "x" * 11_000) for number in (1, 2)))
    assert "idle" not in results_of(job, (UserMessage("And?"),))[0]


def test_a_long_turn_gives_up_its_oldest_images_before_its_calls():
    shots = [look(number, "taken", images=(Image("image/png", b"png"),)) for number in range(10)]
    prompt = fit(Prompt(exchanges=((UserMessage("Click through"), *shots),)), BUDGET)
    has_image = [bool(each.calls[0].images) for each in prompt.messages[1:]]
    assert len(has_image) == 10 and has_image == sorted(has_image) and 1 < sum(has_image) < 6


def test_a_tools_definition_is_the_same_from_its_server_and_from_postgresql():
    place = {"type": "object", "properties": {"y": {}, "x": {}}, "default": {"y": 1, "x": 2}}
    schema = {"properties": {"to": place, "note": {}, "from": {"items": place}, "cc": {}}, "required": ["to", "from"]}
    live, stored = (Definition.of({"input_schema": each}).parameters for each in (schema, as_postgresql_keeps(schema)))
    assert json.dumps(live) == json.dumps(stored)
    assert list(live["properties"]) == ["to", "from", "cc", "note"]
