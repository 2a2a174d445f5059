"""Where a reply's parts are shown, live and after a reload."""

import asyncio
import re
from itertools import pairwise

import pytest
from django.utils.html import strip_tags
from hypothesis import given, settings
from hypothesis import strategies as st

from agents.runtime.parts import (
    ApprovalRequested,
    Continued,
    FileRef,
    Notice,
    Reasoning,
    RoundEnded,
    RoundStarted,
    Text,
    ToolEnded,
    ToolRequested,
)
from conversations.chats.layout import Layout
from conversations.pages.blocks import render_block, render_blocks
from conversations.pages.folds import with_folds
from conversations.pages.live import LiveReply
from tests.markdown.dom import Element, parse

RUNNING = {"session_id": 1, "csrf_token": "token", "status": "running"}
RETRIED = [RoundStarted(), RoundEnded(outcome="retried", cause="overloaded")]
FELL_BACK = [RoundStarted(), RoundEnded(outcome="failed", cause="key"), RoundStarted(number=2)]
CONTINUED = [
    RoundStarted(),
    Text("```\nprice * "),
    Text("quan"),
    RoundEnded(outcome="cut"),
    Notice("output_limit"),
    Continued(),
    *FELL_BACK,
    Notice("fallback_used", "spare"),
    Reasoning("Go "),
    Reasoning("on."),
    Text("ti"),
    Reasoning(" Nearly."),
    Text("ty\n```\nLooking."),
    RoundEnded(number=2),
    ToolRequested(call_id="a", offered_name="look", name="look"),
    ToolEnded("a", "seen", "ok"),
    RoundStarted(number=3),
    RoundEnded(number=3, outcome="retried"),
    RoundStarted(number=4),
    Text("\n\nDone."),
    RoundEnded(number=4, outcome="cut"),
    Notice("content_filter"),
]


def reloaded(parts, status="running"):
    html = "".join(render_block(block, RUNNING | {"status": status}) for block in with_folds(Layout(parts).blocks))
    return parse(html.replace("/>", "></use>"))


async def followed(*updates):
    """Applies edits as static/js/transcript.js does."""
    live, page = LiveReply(RUNNING, "en"), Element()
    for parts in updates:
        for edit in await live.edits(parts):
            if "keep" in edit:
                del page.children[edit["keep"] :]
            elif "html" in edit:
                assert edit["block"] <= len(page.children)
                page.children[edit["block"] : edit["block"] + 1] = parse(edit["html"].replace("/>", "></use>")).children
            else:
                block = page.children[edit["block"]]
                (block.children[-1] if block.tag == "details" else block).apply(edit["patches"])
    return page


def test_nothing_but_a_tool_call_divides_a_text():
    reasoning, text, fallback, _fold, call, last_text, last_notice = reloaded(CONTINUED).children
    assert "Go on. Nearly." in reasoning.text
    assert [code.strip() for code in text.texts("pre")] == ["price * quantity"]
    assert text.texts("p") == ["Looking."]
    assert "spare" in fallback.text and "seen" in call.text and "filter" in last_notice.text
    assert last_text.texts("p") == ["Done."]


@given(st.sets(st.integers(1, len(CONTINUED) - 1)))
def test_however_the_parts_arrive_the_live_reply_ends_as_the_reloaded_one(cuts):
    edges = [0, *sorted(cuts), len(CONTINUED)]
    updates = [CONTINUED[start:end] for start, end in pairwise(edges)]
    assert asyncio.run(followed(*updates)) == reloaded(CONTINUED)


@pytest.mark.parametrize("waiting", [RETRIED, [*RETRIED, RoundStarted(number=2)], FELL_BACK])
async def test_a_retry_is_shown_while_it_lasts(waiting):
    assert "Trying again" in (await followed(waiting)).text
    assert "Trying again" in reloaded(waiting).text
    assert (await followed(waiting, [Text("Here")])).text.strip() == "Here"
    assert reloaded(waiting, "stopped").text == ""


def test_a_request_that_is_only_reworded_is_not_shown_as_a_retry():
    assert reloaded([RoundStarted(), RoundEnded(outcome="retried", cause="refused")]).text == ""


def test_an_approval_card_names_the_address_that_it_asks_about():
    call = ToolRequested(call_id="a", offered_name="fetch", name="fetch", made_up_addresses=("evil.com/<b>\u202e",))
    card = reloaded([RoundEnded(), call, ApprovalRequested("a")], "awaiting_approval")
    assert "This address did not come from you" in card.text
    assert card.texts("pre")[-1].strip() == "evil.com/<b>U+202E"


def step(name, outcome="ok", **end):
    request = ToolRequested(call_id=name, offered_name="look", name="look", arguments={"path": name})
    return [Reasoning("Next."), Text("\n\n"), RoundEnded(), request, ToolEnded(name, "seen", outcome, **end)]


SUMS = FileRef("0b0e3c52-5f0c-4e4e-9d55-0f5d3a5a1c11", "sums.csv", "text/csv")
JOB = [
    *step("a"),
    *step("b", "error"),
    Notice("round_limit"),
    Continued(),
    *step("c", files=(SUMS,)),
    *step("d", "denied"),
    *step("e", "unknown"),
    *step("f", files=(SUMS,), whole_file=SUMS.id),
    Text("Halfway."),
    *step("g"),
    *step("h"),
]


def test_a_run_of_calls_folds_except_for_what_the_user_must_see():
    html = render_blocks(JOB, RUNNING)
    long_run, short_run = html.split('<div class="steps"')[1:]
    assert "6 steps, 1 failed, 1 denied" in strip_tags(long_run)
    assert re.findall(r'data-key="(\w)" data-state="\w+" data-folds', long_run) == ["a", "b", "d", "f"]
    assert 'data-key="steps-g" hidden' in short_run and 'data-key="steps-a" hidden' not in long_run
    assert "limit" not in html


@settings(max_examples=10, deadline=None)
@given(st.sets(st.integers(1, len(JOB) - 1)))
def test_however_the_parts_arrive_a_live_run_folds_as_the_reloaded_one(cuts):
    updates = [JOB[start:end] for start, end in pairwise([0, *sorted(cuts), len(JOB)])]
    assert asyncio.run(followed(*updates)) == reloaded(JOB)
