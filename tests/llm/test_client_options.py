from dataclasses import replace

import pytest

from agents.runtime.client_options import ClientOptions
from agents.runtime.parts import Notice
from tests.llm.helpers import ADD, HELLO, ask, failure, snapshot
from tests.llm.test_responses_api import YES, ended, event
from tests.support.claude import claude
from tests.support.provider import fails, finish, says

SCHEMA = {"type": "object", "properties": {}}
FORMAT = {"type": "json_schema", "json_schema": {"name": "tide", "schema": SCHEMA, "strict": True}}
ALL = ClientOptions(
    response_format=FORMAT,
    stop=("END", "\n"),
    max_tokens=50,
    sampling={"seed": 7},
    must_call=True,
    one_call_at_a_time=True,
)
FORCED = replace(HELLO, tools=(replace(ADD, is_strict=True),), options=ALL, forced_tool="add")


def asking(**options):
    return replace(HELLO, options=ClientOptions(**options))


@pytest.mark.parametrize(
    ("staff", "sent"),
    [
        ({}, {"max_tokens": 50}),
        ({"max_tokens": 20}, {"max_tokens": 20}),
        ({"max_completion_tokens": 90}, {"max_completion_tokens": 50}),
        ({"max_completion_tokens": None, "max_tokens": -1}, {"max_tokens": 50}),
        ({"n_predict": 20}, {"n_predict": 20, "max_tokens": 20}),
    ],
)
async def test_the_lower_limit_holds_under_staffs_name_for_it(provider, staff, sent):
    provider.will(says("ok"))
    await ask(snapshot(provider, parameters=staff), asking(max_tokens=50))
    assert {name: value for name, value in provider.requests[0].items() if isinstance(value, int)} == sent | {
        "stream": True
    }


async def test_the_responses_api_gets_them_in_its_own_terms(provider):
    provider.will([YES, ended()])
    await ask(snapshot(provider, api="responses", parameters={"max_output_tokens": 90, "verbosity": "low"}), FORCED)
    (request,) = provider.requests
    assert request["text"] == {"verbosity": "low", "format": {"type": "json_schema", **FORMAT["json_schema"]}}
    assert (request["max_output_tokens"], request["tool_choice"]) == (50, {"type": "function", "name": "add"})
    assert request["tools"][0]["strict"] and not request.keys() & {"stop", "seed", "response_format", "max_tokens"}


async def test_anthropic_gets_them_in_its_own_terms(provider):
    provider.will(claude("Yes"))
    staff = {"stop_sequences": ["OVER"], "thinking": {"type": "enabled", "budget_tokens": 2000}}
    await ask(snapshot(provider, api="anthropic", parameters=staff), FORCED)
    (request,) = provider.requests
    assert request["output_config"] == {"format": {"type": "json_schema", "schema": SCHEMA}}
    assert request["tool_choice"] == {"type": "tool", "name": "add", "disable_parallel_tool_use": True}
    assert (request["max_tokens"], request["stop_sequences"]) == (50, ["OVER", "END"])
    assert request["tools"][0]["strict"] and "thinking" not in request


@pytest.mark.parametrize(
    ("pieces", "text"), [(["1 E", "ND 2"], "1 "), (["1 E", "Nd E"], "1 ENd E"), (["EEN", "D"], "E"), (["END"], "")]
)
async def test_a_stop_holds_where_the_provider_has_none(provider, pieces, text):
    steps = [step for piece in pieces for step in (event("output_text.delta", delta=piece), 0.01)]
    provider.will([*steps, ended()])
    answer = await ask(snapshot(provider, api="responses"), asking(stop=("END",)))
    assert (answer.text, answer.end.cut_by) == (text, None)


async def test_an_answer_that_begins_with_a_stop_is_not_asked_for_again(provider):
    provider.will(finish())
    assert (await ask(snapshot(provider), asking(stop=("END",)))).text == ""
    assert len(provider.requests) == 1


@pytest.mark.parametrize(
    ("said", "option"),
    [
        ("Unsupported parameter: 'response_format' of type 'json_schema'", "response_format"),
        ("stop is not supported with this model", "stop"),
        ("deepseek-reasoner does not support this tool_choice", "tool_choice"),
    ],
)
async def test_what_changes_the_answer_is_never_left_out(provider, said, option):
    provider.will(fails(400, said), says("ok"))
    assert f"`{option}`" in (await failure(snapshot(provider), FORCED)).message


async def test_a_callers_parameter_goes_before_staffs_and_teaches_nothing(provider):
    llm = snapshot(provider, parameters={"temperature": 0.2})
    provider.will(fails(400, "`temperature` and `top_p` cannot both be specified for this model."), says("ok"))
    assert (await ask(llm, asking(sampling={"top_p": 0.5}))).notices == [Notice("parameter_refused", "top_p")]
    await ask(llm, asking(sampling={"top_p": 0.9}))
    sent = [(request.get("temperature"), request.get("top_p")) for request in provider.requests]
    assert sent == [(0.2, 0.5), (0.2, None), (0.2, 0.9)]


async def test_a_limit_above_the_models_own_is_no_error(provider):
    provider.will(fails(400, "max_tokens is too large: 99000. This model supports at most 4096."), says("ok"))
    assert (await ask(snapshot(provider), asking(max_tokens=99_000))).text == "ok"
