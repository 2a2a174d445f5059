"""A tool's images reach a model that sees images, and the same way in every request."""

import base64
import json
import re
import threading
from io import BytesIO

import pytest
from PIL import Image

from agents.models import LLMConfig
from chatproject.core.recent import Recent
from conversations.models import Attachment
from tests.files.conftest import stored_files, vision  # noqa: F401
from tests.files.samples import png, saved
from tests.support.provider import calls, delta, fails, finish, says, tool_results

pytestmark = pytest.mark.usefixtures("workbench")
DRAW = ("draw", {})


def pictures(request):
    found = re.findall(r"data:image/\w+;base64,([\w+/=]+)", json.dumps(request))
    return [(image.format, image.size) for image in (Image.open(BytesIO(base64.b64decode(each))) for each in found)]


def files_under(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


@pytest.fixture
def drawing(tmp_path):
    def call(data, format):
        (tmp_path / format).write_bytes(data)
        return "draw", {"path": str(tmp_path / format), "format": format}

    return call


@pytest.mark.usefixtures("vision")
def test_each_later_request_repeats_the_image_until_the_chat_is_deleted(chat, provider, ledger, settings):
    booking, cut = calls(("book", {"ledger": str(ledger)})), [delta(content="It is"), *finish("length")]
    provider.will(calls(DRAW), booking, cut, says(" black."))
    paused = chat.ask()
    assert chat.decide(paused.of_type("approval_required")[0]["call_id"]).finish().ending == "truncated"
    chat.carry_on().finish()
    chat.ask("Are you sure?")

    first, *later = provider.requests[1:]
    assert pictures(first) == [("PNG", (1, 1))] and len(later) == 3
    assert all(each["messages"][: len(first["messages"])] == first["messages"] for each in later)
    assert [file["media_type"] for file in paused.of_type("tool_end")[0]["files"]] == ["image/gif"]
    assert len(files_under(settings.MEDIA_ROOT)) == 2
    chat.api.delete(chat.url).raise_for_status()
    assert not files_under(settings.MEDIA_ROOT)


@pytest.mark.usefixtures("vision")
def test_an_image_is_sent_upright_and_bounded_and_an_unreadable_one_is_described(chat, provider, drawing):
    sideways = Image.Exif()
    sideways[0x0112] = 6
    photo = saved(Image.new("RGB", (3000, 1500)), "JPEG", exif=sideways)
    provider.will(calls(drawing(photo, "jpeg"), drawing(png()[:60], "png"), drawing(b"<svg/>", "svg+xml")), says("Hm."))
    stream = chat.ask()
    assert (stream.ending, pictures(provider.requests[-1])) == ("complete", [("JPEG", (1000, 2000))])
    good, damaged, vector = tool_results(provider.requests[-1])
    assert "is 1500x3000 pixels, and your copy is 1000x2000. Multiply positions in the copy by 1.5 " in good
    assert "left out" not in good and "it is damaged" in damaged and "cannot see SVG" in vector
    assert [len(end["files"]) for end in stream.of_type("tool_end")] == [1, 1, 1]


@pytest.mark.usefixtures("vision")
def test_the_model_is_told_that_it_sees_one_frame_of_an_animation(chat, provider, drawing):
    red, blue = (Image.new("RGB", (8, 8), colour) for colour in ("red", "blue"))
    provider.will(calls(drawing(saved(red, "GIF", save_all=True, append_images=[blue]), "gif"), DRAW), says("Red."))
    chat.ask()
    animated, still = tool_results(provider.requests[-1])
    assert "first frame" in animated and still.endswith("is shown to the user]")


@pytest.mark.usefixtures("vision")
def test_an_image_that_a_stop_kept_from_being_converted_is_described(chat, provider, monkeypatch, gate):
    began = threading.Event()
    monkeypatch.setattr("conversations.turns.images.read_isolated", lambda *_: began.set() or gate.wait(30))
    provider.will(calls(DRAW), says("I cannot see it."))
    stream = chat.send()
    assert began.wait(30)
    chat.stop()
    gate.set()
    assert len(stream.finish().of_type("tool_end")[0]["files"]) == 1
    chat.carry_on().finish()
    assert "(image-1.gif), because the reply was stopped" in tool_results(provider.requests[-1])[0]


def test_a_model_without_vision_is_told_so_and_no_copy_is_made(chat, provider):
    provider.will(calls(DRAW), says("There."))
    chat.ask()
    assert "this model cannot see images" in tool_results(provider.requests[-1])[0]
    assert (pictures(provider.requests[-1]), Attachment.objects.count()) == ([], 1)


def test_a_fallback_sees_what_the_first_model_cannot(chat, provider, llm):
    llm.fallback = LLMConfig.objects.create(name="spare", base_url=provider.url, model="small", vision=True)
    llm.save()
    provider.will(calls(DRAW), fails(401, "revoked"), says("There."))
    chat.ask()
    assert [len(pictures(request)) for request in provider.requests] == [0, 0, 1]


@pytest.mark.usefixtures("vision")
def test_an_image_whose_file_is_gone_is_described(chat, provider, settings, monkeypatch):
    provider.will(calls(DRAW), says("There."))
    chat.ask()
    for path in files_under(settings.MEDIA_ROOT):
        path.unlink()
    monkeypatch.setattr("conversations.turns.images._spooled", Recent(1, lambda image: 1))  # as in another process
    assert chat.ask().ending == "complete" and "no longer stored" in tool_results(provider.requests[-1])[0]


@pytest.mark.usefixtures("vision")
def test_without_a_chat_the_model_sees_it_and_nothing_is_stored(api, provider):
    provider.will(calls(DRAW), calls(DRAW), says("There."))
    body = {"model": "helper", "messages": [{"role": "user", "content": "Draw"}]}
    api.post("/v1/chat/completions", json=body).raise_for_status()
    assert [len(pictures(request)) for request in provider.requests] == [0, 1, 2]
    assert not Attachment.objects.exists()
