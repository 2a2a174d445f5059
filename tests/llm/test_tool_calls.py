import threading

import pytest

from tests.llm.helpers import ask, failure, fragment, snapshot
from tests.support.provider import DONE, Response, delta, finish

ONE, TWO = '{"a": 1}', '{"a": 2}'
FIRST, SECOND = ("add", {"a": 1}), ("add", {"a": 2})
BOTH = ("x", "add", ONE), ("y", "add", TWO)
NESTED = '{"a": {"b": {}}}'

SHAPES = {
    "no index": ([fragment(None, "x", "add", ONE), fragment(None, "y", "add", TWO)], [FIRST, SECOND]),
    "no index, in pieces": ([fragment(None, "x", "add", ONE[:3]), fragment(None, None, None, ONE[3:])], [FIRST]),
    "no index or id": ([fragment(None, "", "add", ONE), fragment(None, "", "add", TWO)], [FIRST, SECOND]),
    "one index": ([fragment(0, "x", "add", ONE), fragment(0, "y", "add", TWO)], [FIRST, SECOND]),
    "one index, two tools": ([fragment(0, "", "add", ONE), fragment(0, "", "now", "{}")], [FIRST, ("now", {})]),
    "one index, no arguments": ([fragment(0, "x", "now"), fragment(0, "y", "now")], [("now", {}), ("now", {})]),
    "one id": ([fragment(0, "x", "add", ONE), fragment(1, "x", "add", TWO)], [FIRST, SECOND]),
    "the same call twice": ([fragment(0, "x", "add", ONE), fragment(1, "y", "add", ONE)], [FIRST, FIRST]),
    "index moves on": ([fragment(1, "x", "add", ONE[:3]), fragment(2, None, None, ONE[3:])], [FIRST]),
    "id changes": ([fragment(0, "x", "add", ""), fragment(0, "y", None, ONE)], [FIRST]),
    "id changes, name repeats": ([fragment(0, "x", "add", ONE[:3]), fragment(0, "y", "add", ONE[3:])], [FIRST]),
    "name repeats": ([fragment(0, "x", "add", piece) for piece in NESTED], [("add", {"a": {"b": {}}})]),
    "name in pieces": ([fragment(0, "x", "a"), fragment(0, None, "dd", ONE)], [FIRST]),
    "name comes last": ([fragment(0, "x", None, ONE), fragment(0, None, "add")], [FIRST]),
    "placeholder first": ([fragment(0, "x", "add", "{}"), fragment(0, None, None, ONE)], [FIRST]),
    "placeholder last": ([fragment(0, "x", "add", ONE), fragment(0, "x", "add", "{}")], [FIRST]),
    "repeated at the end": ([fragment(0, "x", "add", ONE), fragment(0, "x", "add", ONE)], [FIRST]),
    "repeated under a new index": ([fragment(0, "x", "add", ONE), fragment(1, "x", "add", ONE)], [FIRST]),
    "repeated with other spaces": ([fragment(0, "x", "add", '{"a":1}'), fragment(0, "x", "add", ONE)], [FIRST]),
    "all repeated without an index": (
        [
            fragment(index, *call)
            for indexes in ((0, 1), (None, None))
            for index, call in zip(indexes, BOTH, strict=True)
        ],
        [FIRST, SECOND],
    ),
    "empty fragment": ([fragment(0, "x", "add", ONE), fragment(1)], [FIRST]),
    "object": ([fragment(0, "x", "add", {"a": 1})], [FIRST]),
    "encoded twice": ([fragment(0, "x", "add", '"{\\"a\\": 1}"')], [FIRST]),
    "null": ([fragment(0, "x", "now", "null")], [("now", {})]),
    "raw line break": ([fragment(0, "x", "add", '{"a": "x\ny"}')], [("add", {"a": "x\ny"})]),
    "split surrogates": (
        [fragment(0, "x", "add", '{"a": "\\u0000\ud83d'), fragment(0, arguments='\ude00"}')],
        [("add", {"a": "\ufffd😀"})],
    ),
    "interleaved": (
        [fragment(0, "x", "add"), fragment(1, "y", "add"), fragment(1, arguments=TWO), fragment(0, arguments=ONE)],
        [FIRST, SECOND],
    ),
    "function_call": ([delta(function_call={"name": "add"}), delta(function_call={"arguments": ONE})], [FIRST]),
}


@pytest.mark.parametrize("case", SHAPES)
async def test_every_way_of_streaming_calls_gives_the_same_calls(provider, case):
    fragments, expected = SHAPES[case]
    provider.will(fragments + finish("stop"))
    calls = (await ask(snapshot(provider))).end.calls
    assert [(call.name, call.arguments) for call in calls] == expected
    assert not any(call.problem for call in calls)


async def test_calls_in_a_reply_that_is_not_streamed_are_read(provider):
    calls = [{"id": key, "function": {"name": "add", "arguments": text}} for key, text in (("x", ONE), ("y", TWO))]
    provider.will([Response(200, {"choices": [{"message": {"content": None, "tool_calls": calls}}]})])
    assert [call.arguments for call in (await ask(snapshot(provider))).end.calls] == [{"a": 1}, {"a": 2}]


@pytest.mark.parametrize(
    "arguments",
    ['{"a": 1,', "[1]", "7", '{"a": NaN}', '{"a": 1e999}', '{"a":' * 100 + "1" + "}" * 100, "[" * 100_000, ONE + TWO],
    ids=lambda text: text[:12],
)
async def test_unusable_arguments_become_a_problem_for_the_model(provider, arguments):
    provider.will([fragment(0, "x", "add", arguments), *finish()])
    [call] = (await ask(snapshot(provider))).end.calls
    assert call.arguments == {} and "JSON object" in call.problem


async def test_a_round_cut_by_the_output_limit_has_no_calls(provider):
    provider.will([fragment(0, "x", "add", ONE), fragment(1, "y", "add", TWO[:3]), *finish("length")])
    end = (await ask(snapshot(provider))).end
    assert (end.cut_by, end.calls) == ("output_limit", ())


@pytest.mark.parametrize("steps", [[fragment(0, "x", "add", ONE)], [fragment(0, "x", "wipe", ""), DONE]])
async def test_a_call_in_an_unfinished_stream_is_not_handed_on(provider, steps):
    provider.will(steps)
    assert "broke off" in (await failure(snapshot(provider))).message


@pytest.mark.parametrize(
    "frame",
    [
        fragment(0, "x", "add", "x" * 400),
        fragment(0, "x", "add", extra_content={"google": "x" * 400}),
        delta(reasoning_details=[{"type": "reasoning.encrypted", "data": "x" * 400}]),
    ],
)
async def test_endless_arguments_and_signatures_are_refused(provider, settings, frame):
    settings.MAX_REPLY_CHARS = 1000
    provider.will([frame] * 3 + [threading.Event()])
    assert "MAX_REPLY_CHARS" in (await failure(snapshot(provider))).detail


async def test_endless_calls_are_refused(provider):
    flood = delta(tool_calls=[{"index": index, "function": {"name": "a"}} for index in range(10_001)])
    provider.will([flood, threading.Event()])
    assert "tool calls in one round" in (await failure(snapshot(provider))).detail
