"""The HTML of a reply's blocks. Saved and live replies are rendered alike."""

from typing import Any

from django.template.loader import render_to_string
from django.utils.safestring import SafeString

from agents.runtime.parts import ImageDrawn, Notice, Part
from agents.runtime.reply import Call
from conversations.chats.layout import Block, Layout, Retry, Writing
from conversations.chats.notices import decision_text, link_warnings, notice_text, retry_text
from conversations.markdown import render_markdown
from conversations.pages.folds import Fold, folds, grouped, with_folds
from conversations.pages.question_forms import QuestionForm
from conversations.pages.result_tables import shown_table


def render_blocks(parts: list[Part], context: dict[str, Any]) -> SafeString:
    return grouped((block, render_block(block, context)) for block in with_folds(Layout(parts).blocks))


def render_block(block: Block | Fold, context: dict[str, Any]) -> SafeString:
    """`context` has the `session_id`, the `csrf_token` and the reply's `status`."""
    own: dict[str, Any]
    match block:
        case Writing():
            name, own = block.kind, {"html": render_markdown(block.text, block.sources)}
        case Notice():
            name, own = "notice", {"notice": block, "text": notice_text(block)}
        case Retry():
            name, own = "retry", {"text": retry_text(block.failed)}
        case ImageDrawn():
            name, own = "image", {"files": [block.file]}
        case Call():
            name, own = "call", _call_context(block)
        case Fold():
            name, own = "fold", {"fold": block}
    return SafeString(render_to_string(f"chat/blocks/{name}.html", context | own).strip())


def _call_context(call: Call) -> dict[str, Any]:
    context: dict[str, Any] = {"call": call, "folds": folds(call), "form": None, "link": None}
    context["last_decision"] = call.decisions[-1] if call.decisions else None
    context["decisions"] = [(each, text) for each in call.decisions if (text := decision_text(each))]
    if call.end and call.end.table:
        context["result"] = shown_table(call.end.table)
    if call.question:
        context["form"] = QuestionForm(call.question)
        if link := call.question.link:
            context |= {"link": link, "link_warnings": link_warnings(link)}
    return context
