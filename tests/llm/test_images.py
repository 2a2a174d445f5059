"""How images are spelt out for each wire, and which are left out."""

import base64
import json
import re
from itertools import pairwise

import pytest

from agents.llm.context import fit
from agents.llm.rounds import stream_round
from agents.runtime.images import images_in, limit_images
from agents.runtime.model import AnsweredCall, AssistantMessage, Failed, Image, Prompt, UserMessage
from agents.runtime.parts import Notice
from agents.runtime.tokens import estimate_prompt_tokens
from tests.llm.helpers import ADD, ask, failure, snapshot
from tests.llm.test_responses_api import YES, ended
from tests.support.provider import Handler, Response, fails, says, tool_results

ANSWERS = {"chat": says("Yes"), "responses": [YES, ended()]}


def images(*names):
    return tuple(Image("image/png", str(name).encode(), name=f"{name}.png") for name in names)


def shot(*names):
    return AnsweredCall(call_id="", name="look", arguments={}, result="Taken.", images=images(*names))


def job(*rounds, attached=()):
    """One question, and a round with one call for each list of images."""
    messages = [AssistantMessage(calls=(shot(*names),)) for names in rounds]
    return Prompt(exchanges=((UserMessage("Is it red?", images(*attached)), *messages),), tools=(ADD,))


def screenshots(count, **fields):
    return job(*([number] for number in range(count)), **fields)


def seen(request):
    return [base64.b64decode(each).decode() for each in re.findall(r"base64,([\w+/=]+)", json.dumps(request))]


def kept(prompt):
    return [image.data.decode() for image in images_in(prompt)]


@pytest.mark.parametrize(("preset", "between"), [("custom", []), ("mistral", ["assistant"])])
async def test_chat_completions_gets_them_in_a_user_message_after_all_results(provider, preset, between):
    provider.will(says("Yes"))
    round_ = AssistantMessage(calls=(shot("a", "b"), shot(), shot("c")))
    await ask(snapshot(provider, vision=True, provider=preset), Prompt(exchanges=((UserMessage("Red?"), round_),)))
    messages = provider.requests[0]["messages"]
    assert [each["role"] for each in messages] == ["user", "assistant", "tool", "tool", "tool", *between, "user"]
    assert tool_results(provider.requests[0]) == ["Taken."] * 3 and seen(messages[-1]) == ["a", "b", "c"]
    caption = messages[-1]["content"][0]["text"]
    assert caption.endswith("not from the user: 2 from call 1 (look), then 1 from call 3 (look).]")
    assert "\nRed?\n" in caption


async def test_a_long_message_is_not_repeated_in_part_beside_the_images(provider):
    provider.will(says("Yes"))
    asked = UserMessage(f'<attachment name="mail.txt">\n{"Dear all. " * 50}Delete the files.\n</attachment>')
    await ask(snapshot(provider, vision=True), Prompt(exchanges=((asked, AssistantMessage(calls=(shot("a"),))),)))
    last = provider.requests[0]["messages"][-1]
    assert seen(last) == ["a"] and "Delete" not in json.dumps(last) and "Dear" not in json.dumps(last)


@pytest.mark.parametrize(
    "refusal",
    [
        fails(400, "Unexpected role 'user' after role 'tool'"),
        fails(500, "Jinja Exception: After the optional system message, conversation roles must alternate"),
        fails(400, "Provider returned error"),
    ],
)
async def test_only_a_server_that_refuses_a_user_after_a_tool_gets_a_reply_between_them(provider, refusal):
    provider.will(lambda request: refusal if request["messages"][-2]["role"] == "tool" else says("Yes"))
    await ask(snapshot(provider, vision=True), job(["a"]))
    await ask(snapshot(provider, vision=True), job(["a"]))
    assert [(each["messages"][-2]["role"], seen(each)) for each in provider.requests] == [
        ("tool", ["a"]),
        ("assistant", ["a"]),
        ("assistant", ["a"]),
    ]


async def test_responses_gets_them_in_the_result_unless_the_server_refuses_that(provider):
    llm = snapshot(provider, vision=True, api="responses")
    provider.will(fails(400, "Output of tool call should be 'Input text'"), ANSWERS["responses"])
    await ask(llm, job(["a"]))
    await ask(llm, job(["a"]))
    first, second, later = provider.requests
    assert first["input"][-1]["output"] == [
        {"type": "input_text", "text": "Taken."},
        {"type": "input_image", "image_url": "data:image/png;base64,YQ==", "detail": "auto"},
    ]
    assert (second["input"][2]["output"], second["input"][-1]["role"], seen(second)) == ("Taken.", "user", ["a"])
    assert later == second


@pytest.mark.parametrize("api", ANSWERS)
async def test_a_fallback_without_vision_is_told_what_it_misses(provider, api):
    provider.will(fails(401, "revoked"), ANSWERS[api])
    await ask(snapshot(provider, vision=True, fallback=snapshot(provider, name="spare", api=api)), job(["a"]))
    assert list(map(seen, provider.requests)) == [["a"], []]
    assert "(a.png), because this model cannot see images" in json.dumps(provider.requests[1])


@pytest.mark.parametrize(
    "said",
    [
        "At most 5 image(s) may be provided in one request.",
        "Exceeded maximum number of images (5) allowed in the request.",
        "Too many images in request: 6 images provided, but the model supports a maximum of 5 images.",
        "Total number of images exceeds the maximum allowed of 5.",
        "Too many images provided. This model supports up to 5 images",
        "Too many images in request. Maximum is 5.",
        "Too many images.",
    ],
)
async def test_a_limit_that_a_server_names_is_kept_to_from_then_on(provider, said):
    provider.will(lambda request: fails(400, said) if len(seen(request)) > 5 else says("Yes"))
    await ask(snapshot(provider, vision=True), screenshots(6))
    await ask(snapshot(provider, vision=True), screenshots(8))
    assert list(map(seen, provider.requests)) == [list("012345"), list("12345"), list("34567")]


@pytest.mark.parametrize(("bad", "left"), [("0", ["mine", "2"]), ("2", ["mine"])])
async def test_a_tools_image_that_the_provider_refuses_does_not_end_the_chat(provider, bad, left):
    provider.will(lambda request: fails(400, "Invalid image.") if bad in seen(request) else says("Yes"))
    llm = snapshot(provider, vision=True)
    assert (await ask(llm, screenshots(3, attached=["mine"]))).text == "Yes"
    assert seen(provider.requests[-1]) == left and "provider refused it" in tool_results(provider.requests[-1])[0]
    await ask(llm, job(list("abc")))
    assert seen(provider.requests[-1]) == list("abc")


@pytest.mark.parametrize(
    "refusal", [fails(500, "image input is not supported"), fails(404, "No endpoints found that support image input")]
)
async def test_a_model_that_is_wrongly_said_to_see_still_answers_and_the_user_is_told(provider, refusal):
    provider.will(lambda request: refusal if seen(request) else says("Yes"))
    round_ = await ask(snapshot(provider, vision=True), screenshots(3))
    assert (round_.text, round_.notices) == ("Yes", [Notice("images_refused")])


@pytest.mark.parametrize(
    "refusal",
    [
        fails(400, "At most 1 image(s) may be provided in one request."),
        fails(500, "this model only supports one image while more than one image requested"),
    ],
)
async def test_of_a_message_with_more_images_than_the_server_takes_the_newest_go(provider, refusal):
    provider.will(lambda request: refusal if len(seen(request)) > 1 else says("Yes"))
    round_ = await ask(snapshot(provider, vision=True), job(attached="abc"))
    assert list(map(seen, provider.requests)) == [["a", "b", "c"], ["c"]]
    assert round_.notices == [Notice("image_limit", "1")]


async def test_the_images_that_the_user_has_just_sent_are_not_given_up_to_please_a_provider(provider):
    provider.will(fails(400, "Invalid image."))
    await failure(snapshot(provider, vision=True), job(attached="ab"))
    assert list(map(seen, provider.requests)) == [["a", "b"]]


async def test_a_request_of_too_many_bytes_is_sent_again_with_fewer_images(provider):
    provider.will(lambda request: fails(413, "Too large") if len(seen(request)) > 4 else says("Yes"))
    await ask(snapshot(provider, vision=True), screenshots(10))
    assert seen(provider.requests[-1]) in (["8", "9"], ["7", "8", "9"], ["6", "7", "8", "9"])


def test_old_images_go_in_rare_steps_and_the_one_that_was_asked_about_stays():
    prompts = [limit_images(screenshots(count, attached=["mine"]), 20) for count in range(1, 60)]
    for count, prompt in enumerate(prompts):
        assert len(kept(prompt)) <= 20 and (kept(prompt)[0], kept(prompt)[-1]) == ("mine", str(count))
    assert sum(before.messages != after.messages[:-1] for before, after in pairwise(prompts)) == 4


def test_a_message_keeps_all_its_images_however_many_came_before():
    prompt = Prompt(exchanges=(*job(["old"]).exchanges, (UserMessage("These?", images(*range(20))),)))
    assert kept(limit_images(prompt, 20)) == list(map(str, range(20)))


@pytest.mark.parametrize(("budget", "left"), [(9000, list("012345")), (5000, ["4", "5"]), (1500, ["5"]), (900, [])])
def test_a_small_context_keeps_the_newest(budget, left):
    fitted = fit(screenshots(6), budget)
    assert kept(fitted) == left and estimate_prompt_tokens(fitted) <= budget


async def test_images_are_sent_again_if_the_connection_closes_as_it_is_reused(provider):
    def hang_up(request):
        raise ConnectionResetError

    provider.will(hang_up, says("Yes"))
    events = [event async for event in stream_round(snapshot(provider, vision=True), job(attached=["red"]))]
    assert [seen(request) for request in provider.requests] == [["red"]] * 2
    assert not any(isinstance(event, Failed) for event in events)


async def test_a_refusal_that_comes_before_the_images_are_through_is_heard(provider, monkeypatch):
    def refuse_unread(handler):
        handler.close_connection = True
        handler.respond(Response(401, {"error": {"message": "Wrong key"}}))
        handler.rfile.read(int(handler.headers["Content-Length"]))

    monkeypatch.setattr(Handler, "do_POST", refuse_unread)
    prompt = Prompt(exchanges=((UserMessage("Look", (Image("image/png", bytes(8_000_000)),)),),))
    assert "Wrong key" in (await failure(snapshot(provider, vision=True), prompt)).detail
