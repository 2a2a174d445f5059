"""What has not changed is worked out once, and what has changed is never served from memory."""

import base64
import errno
import gc
import io
import json
import re
import tracemalloc
import weakref

import pytest

from agents.llm import bodies, retries
from agents.llm.presets import Quirks
from agents.llm.registry import WIRES
from agents.models import LLMConfig
from agents.runtime import spool
from agents.runtime.model import Prompt, UserMessage
from agents.runtime.parts import Text, ToolEnded, ToolRequested, dump_parts
from chatproject.core import recent
from chatproject.core.recent import Recent
from conversations.models import Attachment, Message
from conversations.turns import history, images
from tests.files.conftest import stored_files, vision  # noqa: F401
from tests.files.samples import png
from tests.support.api import API
from tests.support.provider import calls, fails, says
from tests.support.waiting import eventually

ADD = ("add", {"a": 1, "b": 2})


def calls_of(monkeypatch, owner, name):
    """Collects the arguments of each call."""
    seen, real = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *arguments: seen.append(arguments) or real(*arguments))
    return seen


def texts(request):
    return [message.get("content") for message in request["messages"][1:]]


def photo_for(chat, data):
    fields = {"user": chat.api.user, "name": "photo.png", "media_type": "image/png"}
    return str(Attachment.objects.create_with_file(data, **fields).pk)


def photos_in(request):
    return [base64.b64decode(each) for each in re.findall(r"base64,([\w+/=]+)", json.dumps(request))]


@pytest.mark.usefixtures("workbench")
def test_old_messages_and_tools_are_neither_parsed_nor_encoded_again(chat, provider, monkeypatch):
    provider.will(calls(ADD), says("An old answer."), says("Next."), calls(ADD), says("Last."))
    chat.ask("An old question")
    chat.ask()
    parsed, encoded = calls_of(monkeypatch, history, "load_parts"), calls_of(monkeypatch, bodies.Item, "__init__")
    assert chat.ask("A new question").ending == "complete"
    assert "An old answer." in texts(provider.requests[-1])
    assert (
        "An old" not in str(parsed + encoded)
        and str([fields for _item, fields in encoded]).count("A new question") == 1
    )
    assert [fields["function"]["name"] for _item, fields in encoded if "function" in fields] == ["read_result"]


def test_a_reply_or_question_that_has_changed_is_read_afresh(chat, provider):
    provider.will(says("Yes"))
    for question in "abc":
        chat.ask(question)
    stored = Message.objects.filter(session=chat.id).order_by("pk")
    stored.filter(content="a").update(content="A")
    reply = stored[3]
    stored.filter(pk=reply.pk).update(parts=json.loads(json.dumps(reply.parts).replace("Yes", "Nay")))
    chat.ask("d")
    assert texts(provider.requests[-1]) == ["A", "Yes", "b", "Nay", "c", "Yes", "d"]


@pytest.mark.usefixtures("workbench")
def test_a_change_of_wire_applies_to_the_whole_chat(chat, provider):
    provider.will(calls(ADD), says("Three."))
    chat.ask()
    chat.ask()
    LLMConfig.objects.update(api="responses")
    provider.will(fails(401, "Only the request matters."))
    chat.ask()
    kinds = [item["type"] for item in provider.requests[-1]["input"]]
    assert kinds[:3] == ["message", "function_call", "function_call_output"]


@pytest.mark.usefixtures("workbench", "vision")
def test_a_photo_is_encoded_once_for_all_rounds_retries_and_turns(chat, provider, monkeypatch):
    monkeypatch.setattr(retries, "BACKOFF_SECONDS", (0,))
    monkeypatch.setattr(spool, "_CHUNK_BYTES", 7)
    spooled, photos = calls_of(monkeypatch, spool.SpooledImage, "__init__"), [png(), b"another photo"]
    provider.will(fails(503, "Busy"), calls(ADD), says("Two."))
    assert chat.ask(attachments=[photo_for(chat, each) for each in photos]).ending == "complete"
    chat.ask()
    assert [sorted(photos_in(request)) for request in provider.requests] == [sorted(photos)] * 4
    assert len(spooled) == 2 and "Transfer-Encoding" not in provider.headers[0]


@pytest.mark.usefixtures("vision")
def test_a_chat_that_names_anothers_photo_does_not_get_it_from_memory(chat, provider, server, stranger, agent):
    provider.will(says("Nice."))
    chat.ask(attachments=[photo := photo_for(chat, png())])
    with API(server, stranger) as api:
        (other := api.chat(agent)).ask()
        Message.objects.get(session=other.id, role="user").attachments.add(photo)
        other.ask()
    assert photos_in(provider.requests[0]) and not photos_in(provider.requests[-1])


@pytest.mark.usefixtures("vision")
def test_only_a_running_turn_holds_a_photo_for_which_there_is_no_room(chat, provider, monkeypatch):
    monkeypatch.setattr(images, "_spooled", Recent(0, lambda image: 1))
    spooled = calls_of(monkeypatch, spool.SpooledImage, "__init__")
    provider.will(says("Nice."))
    chat.ask(attachments=[photo_for(chat, png())])
    chat.ask()
    alive = [weakref.ref(image) for image, _data in spooled]
    spooled.clear()
    assert len(alive) == 2 and eventually(lambda: gc.collect() >= 0 and not any(each() for each in alive))


@pytest.mark.usefixtures("vision")
@pytest.mark.parametrize("photo", [b"small enough to wait in a buffer", bytes(100_000)], ids=["small", "large"])
@pytest.mark.parametrize("fault", ["full", "read-only"])
def test_photos_are_sent_from_memory_while_the_disk_takes_none(chat, provider, monkeypatch, caplog, photo, fault):
    class FullDisk(io.BytesIO):
        def write(self, data):
            raise OSError(errno.ENOSPC, "The disk is full")

    def temporary_file(**_options):
        if fault == "read-only":
            raise OSError(errno.EROFS, "The disk is read-only")
        return io.BufferedRandom(FullDisk())

    monkeypatch.setattr(spool, "TemporaryFile", temporary_file)
    provider.will(says("Nice."))
    assert chat.ask(attachments=[photo_for(chat, photo)]).ending == "complete"
    assert photos_in(provider.requests[0]) == [photo] and f"The disk is {fault}" in caplog.text
    assert not images._spooled.get(Attachment.objects.get().file.name)


@pytest.mark.parametrize(
    ("question", "arguments"),
    [("a" * 500_000, {}), ("字" * 500_000, {}), ("a" * 500_000 + "😀", {}), ("Add", {"rows": [{"a": [1]}] * 5000})],
    ids=["plain", "Chinese", "one emoji", "many objects"],
)
def test_a_kept_chat_counts_for_about_the_memory_that_it_takes(question, arguments):
    call = ToolRequested(call_id="call00001", name="add", arguments=arguments, offered_name="add", service="sums")
    stored = dump_parts([Text("Adding."), call, ToolEnded(call.call_id, "3", "ok")])
    tracemalloc.start()
    try:
        kept = history._parsed(UserMessage(question.encode().decode()), json.dumps(stored), is_first=True)
        WIRES["chat"].request(Prompt(exchanges=(kept.exchange,)), {}, Quirks())
        taken_bytes, _peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert 0.6 < taken_bytes / kept.memory_bytes < 1.4


def test_what_was_used_longest_ago_makes_room_and_what_is_too_large_is_not_kept():
    kept = Recent(4, len)
    kept.keep("a", "12")
    kept.keep("b", "12")
    kept.get("a")
    kept.keep("c", "12")
    kept.keep("c", "12345")
    assert [kept.get(key) for key in "abc"] == ["12", None, None]


async def test_what_is_unused_is_swept_away(monkeypatch):
    monkeypatch.setattr(recent, "_UNUSED_SECONDS", 0)
    kept, value = Recent(4, len), {1}
    kept.keep("a", value)
    alive = weakref.ref(value)
    del value
    assert alive()
    await recent.sweep_recent()
    assert not alive()
