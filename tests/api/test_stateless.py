import pytest

from agents.models import LLMConfig
from conversations.models import Message, Turn
from tests.support.provider import CUT, delta, fails, says
from tests.support.waiting import eventually


@pytest.mark.parametrize("key", ["systemMessage", "system_message"])
def test_content_frames_end_in_done(api, llm, provider, key):
    provider.will(says("It works"))
    body = {"prompt": "Hi", "systemMessage": None, "system_message": "", "extra": 1} | {key: "Be terse."}
    frames = api.post("/api/chat/stream", json=body).text.split("\n\n")
    assert [frame for frame in frames if frame != ": keep-alive"] == [
        'data: {"content": "It works"}',
        "data: [DONE]",
        "",
    ]
    assert provider.requests[0]["messages"][0] == {"role": "system", "content": "Be terse."}


def test_a_buffered_reply_names_its_model_and_stores_only_usage(api, llm, provider):
    provider.will(says("a", "b", {"choices": [], "usage": {"prompt_tokens": 4, "completion_tokens": 2}}))
    response = api.post("/api/chat", json={"prompt": "Hi", "model": "", "systemMessage": None})
    assert response.json() == {"content": "ab", "model": "main"}
    assert not Message.objects.exists()
    assert Turn.objects.values_list("source", "prompt_tokens", "completion_tokens").get() == ("chat_api", 4, 2)


def test_a_providers_failure_is_a_502_or_a_last_error_frame(api, llm, provider, gate):
    provider.will(fails(401, "no"), [delta(content="Half"), gate, CUT])
    assert api.post("/api/chat", json={"prompt": "Hi"}).status_code == 502
    frames = iter(api.open("POST", "/api/chat/stream", {"prompt": "Hi"}))
    assert next(frames) == {"content": "Half"}
    gate.set()
    assert [list(frame) for frame in frames] == [["error"]]


def test_a_disconnect_cancels_the_providers_request(api, llm, provider, gate):
    provider.will(says("word", gate))
    stream = api.open("POST", "/api/chat/stream", {"prompt": "Hi"})
    next(iter(stream))
    stream.hang_up()
    assert provider.abandoned.wait(10)
    eventually(Turn.objects.filter(status="stopped").exists)


def test_mistakes_are_named(api, llm):
    LLMConfig.objects.create(name="private", base_url=llm.base_url, model="x")
    assert api.open("POST", "/api/chat/stream", {"message": "Hi"}).refusal == (
        400,
        "`prompt` is missing or empty. These keys are unknown: `message`.",
    )
    assert api.open("POST", "/api/chat", {"prompt": "Hi", "model": "private"}).refusal == (
        400,
        "There is no model `private`. Available: main.",
    )


def test_a_default_model_that_is_not_offered_stays_closed(api, llm):
    LLMConfig.objects.update(chat_api=False)
    assert api.post("/api/chat", json={"prompt": "Hi"}).status_code == 400


def test_health_needs_no_token_and_contacts_no_provider(api, llm, provider):
    health = api.get("/api/chat/health", headers={"Authorization": ""}).json()
    assert health == {"status": "healthy", "service": "Agent Chat", "availableModels": ["main"]}
    assert provider.requests == []
