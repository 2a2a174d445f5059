"""An image that the model itself draws is shown, kept as a file, and seen by the model later."""

import base64
import json

import pytest

from agents.models import LLMConfig
from conversations.models import Attachment, Message
from tests.files.conftest import stored_files, vision  # noqa: F401
from tests.files.samples import png
from tests.support.api import API
from tests.support.provider import delta, says
from tests.turns.test_tool_images import pictures

IMAGE = png()
ENCODED = base64.b64encode(IMAGE).decode()
CALL = {"type": "image_generation_call", "id": "ig_1", "status": "completed", "output_format": "png", "result": ENCODED}


def draws(url=f"data:image/png;base64,{ENCODED}"):
    return delta(content="", images=[{"type": "image_url", "image_url": {"url": url}}])


ANSWERS = {
    "chat": says(draws(), draws()),
    "responses": [
        {"type": "response.image_generation_call.partial_image", "partial_image_b64": "AAAA"},
        {"type": "response.output_item.done", "item": CALL},
        {"type": "response.completed", "response": {"status": "completed", "output": [CALL]}},
    ],
}


@pytest.mark.parametrize("wire", ANSWERS)
def test_it_is_kept_once_as_a_file_that_only_its_owner_gets(chat, provider, server, stranger, wire):
    LLMConfig.objects.update(api=wire, parameters={"tools": [{"type": "image_generation"}]})
    provider.will(ANSWERS[wire])
    stream = chat.ask()
    (event,) = stream.of_type("image")
    assert stream.ending == "complete" and chat.reply()["meta"]["images"] == [event["file"]]
    assert provider.requests[0].get("tools") == ([{"type": "image_generation"}] if wire == "responses" else None)
    assert ENCODED not in json.dumps(list(Message.objects.values_list("parts")))
    url = Attachment.objects.get().url
    assert chat.api.get(url).content == IMAGE
    with API(server, stranger) as other:
        assert other.get(url).status_code == 404


def test_it_is_in_the_page_and_the_exports(chat, provider, client, owner):
    provider.will(says("Here.", draws()))
    chat.ask()
    client.force_login(owner)
    assert f'<img src="{Attachment.objects.get().url}"' in client.get(f"/chats/{chat.id}/").text
    assert "File: image-1.png" in chat.api.get(f"/export/{chat.id}").text
    (session,) = chat.api.get("/export").json()["sessions"]
    assert [part["type"] for part in session["messages"][-1]["parts"]] == ["text", "image"]


@pytest.mark.usefixtures("vision")
def test_a_model_that_sees_can_be_asked_to_change_it(chat, provider):
    provider.will(says(draws()), says("ok"))
    chat.ask("Draw a lighthouse")
    chat.ask("Make it blue")
    _system, _asked, drew, again = provider.requests[1]["messages"]
    assert "drew an image" in drew["content"] and len(pictures(again)) == 1 and "Make it blue" in json.dumps(again)


def test_a_program_gets_it_with_its_answer(api, agent, provider):
    provider.will(says(draws()))
    asked = {"model": agent.slug, "messages": [{"role": "user", "content": "Draw"}]}
    for answer in (api.post("/v1/chat/completions", json=asked), api.post("/api/chat", json={"prompt": "Draw"})):
        assert answer.json()["files"] == [{"name": "image-1.png", "media_type": "image/png", "data": ENCODED}]


def test_a_damaged_one_is_named_and_one_that_is_elsewhere_is_only_linked(chat, provider):
    provider.will(says(draws("data:image/png;base64,A"), draws(f"{provider.url}/a.png")))
    stream = chat.ask()
    assert [each["code"] for each in stream.of_type("notice")] == ["image_lost"]
    assert f"<{provider.url}/a.png>" in stream.text and not Attachment.objects.exists()
