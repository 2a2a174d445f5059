import pytest
from django.http import QueryDict
from django.template.loader import render_to_string

from agents.runtime.parts import ApprovalDecided, ApprovalRequested, Notice, QuestionAsked, Text, ToolRequested
from conversations.chats.unseen import revealed
from conversations.pages.blocks import render_block, render_blocks
from conversations.pages.live import LiveReply
from conversations.pages.question_forms import QuestionForm
from conversations.templatetags.chat import as_json
from tests.support.provider import says

CONTEXT = {"session_id": 1, "csrf_token": "token", "status": "running"}


def form_for(properties, data=None, required=()):
    schema = {"properties": properties, "required": list(required)}
    return QuestionForm(QuestionAsked("call", "question", "?", schema), data and QueryDict(data))


def test_a_service_that_needs_an_account_offers_to_connect_and_come_back():
    html = render_block(Notice("connect_required", "<Wiki>", 7), CONTEXT)
    assert "&lt;Wiki&gt;" in html and 'formaction="/oauth/7/connect"' in html and 'value="/chats/1/"' in html


@pytest.mark.parametrize(("approved", "state"), [(True, "Approved, not run yet"), (False, "Denied")])
def test_a_decided_call_says_so_while_the_rest_of_its_round_waits(approved, state):
    request = ToolRequested(call_id="a", offered_name="book", name="book")
    parts = [Text("Booking."), request, ApprovalRequested("a"), ApprovalDecided("a", approved, "owner")]
    assert state in render_blocks(parts, CONTEXT)


async def test_a_finished_paragraph_is_not_sent_again():
    live = LiveReply(CONTEXT, "en")
    assert "First" in str(await live.edits([Text("First.\n\nSecond")]))
    later = str(await live.edits([Text(" goes **on**")]) + await live.edits([Notice("output_limit")]))
    assert "goes" in later and "output limit" in later and "First" not in later


def test_the_stream_brings_text_before_the_reply_ends(visitor, url, chat, provider, gate):
    provider.will(says("Early **bird**", gate, " late"))
    message_id = chat.send().until("start")["message_id"]
    frames = visitor.frames(f"{url}stream")
    assert next(frames) == {"message": message_id}
    assert "<strong>bird</strong>" in str(next(frames))
    gate.set()
    assert list(frames)[-1] == {"ended": "complete"}


@pytest.mark.parametrize("character", "\u202e\u2066\u200b\u200d\ufeff\xa0\xad\u3164\ufe0f\U000e0041\u2028\x7f\u2800")
def test_a_character_that_cannot_be_seen_is_shown_by_its_number(character):
    assert f"a<mark>U+{ord(character):04X}</mark>b" in revealed(as_json({"to": f"a{character}b"}))


def test_visible_text_in_any_script_is_only_escaped():
    assert revealed("é 中文 привет\n<b>") == "é 中文 привет\n&lt;b&gt;"


def test_answers_get_the_types_that_the_tool_asked_for():
    properties = {
        "csrfmiddlewaretoken": {"type": "string"},
        "count": {"type": "integer"},
        "share": {"type": "number"},
        "agreed": {"type": "boolean"},
        "day": {"type": "string", "format": "date"},
        "size": {"type": "string", "oneOf": [{"const": "s", "title": "Small"}]},
        "floor": {"type": "integer", "enum": [1, 2], "enumNames": ["Ground", "Top"]},
        "sides": {"type": "array", "items": {"enum": ["rice", "chips"]}},
        "skipped": {"type": "string"},
    }
    form = form_for(
        properties, "field0=x&field1=0&field2=0.5&field4=2026-03-01&field5=s&field6=2&field7=rice", ["agreed"]
    )
    assert form.is_valid()
    assert list(form.values().values()) == ["x", 0, 0.5, False, "2026-03-01", "s", 2, ["rice"]]


@pytest.mark.parametrize("junk", [None, True, 3, "<b>", [["<b>"]], {"<b>": {}}])
def test_a_schema_full_of_junk_still_makes_a_form_without_markup(junk):
    keys = ["type", "format", "title", "description", "default", "enum", "enumNames", "oneOf", "items"]
    fields = {kind: dict.fromkeys(keys, junk) | {"type": kind} for kind in ("string", "array", "integer", "boolean")}
    form = form_for(fields | {"<b>": junk, "all": dict.fromkeys(keys, junk)})
    html = render_to_string("fields.html", {"form": form})
    assert html.count('class="field"') == 6 and "<b>" not in html
