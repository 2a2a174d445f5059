"""Turns exchanges of a conversation into a script, with what their tools returned."""

import textwrap
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from django.core.files import File
from django.db.models import QuerySet
from django.utils.text import Truncator
from django.utils.translation import gettext as _

from agents.config.dumper import as_yaml
from agents.files.names import unlike
from agents.runtime.builtins import BUILT_IN
from agents.runtime.reply import Call
from chatproject.accounts.models import User
from chatproject.core.storage import open_file
from conversations.evals.models import MAX_FILES, StoredScript, attached_name
from conversations.models import Attachment, Feedback, Message

QUOTED_CHARS = 200  # of a bad reply, which the script expects not to see again
REMARK_CHARS = 600


@contextmanager
def own_files(questions: QuerySet[Message], user: User) -> Iterator[dict[Attachment, File]]:
    """The files of these messages that a script may copy: only its owner can open one. Enter it in no transaction."""
    own = Attachment.objects.filter(user=user, messages__in=questions).order_by("messages", "position").only("file")
    opened: dict[Attachment, File] = {}
    with ExitStack() as stack:
        for each in own:
            if each not in opened and len(opened) < MAX_FILES:
                with suppress(FileNotFoundError):
                    opened[each] = stack.enter_context(open_file(each.file.name))
        yield opened


def file_names(replies: Sequence[Message], files: Collection[Attachment]) -> dict[Attachment, str]:
    """Those of `files` that these exchanges have, with their names in a script."""
    names: dict[Attachment, str] = {}
    for reply in replies:
        for each in reply.user_message.attachments.all():
            if each in files:
                names[each] = unlike(attached_name(each.name), set(names.values()))
    return names


def script_of(replies: Sequence[Message], files: Mapping[Attachment, str]) -> StoredScript:
    """Unsaved. It holds these replies and the messages that they answer, and nothing else of their chat."""
    turns = [_turn(reply, files) for reply in replies]
    text = _comment(_("No real tool is called: results come from “recorded”.")) + "recorded: []\nturns:\n"
    for reply, turn in zip(replies, turns, strict=True):
        text += textwrap.indent("".join(map(_comment, _remarks(reply, files))) + as_yaml([turn]), "  ")
    name = Truncator(" ".join(turns[0]["say"][:200].split())).chars(60)
    session = replies[0].session
    return StoredScript(
        agent_id=session.agent_id, name=name, text=text, quoted_user_id=session.user_id, quoted_session=session
    )


def _turn(reply: Message, files: Mapping[Attachment, str]) -> dict[str, Any]:
    calls = [call for call in reply.reply.calls.values() if not call.is_lookup]
    answered = [call for call in calls if call.state in ("ok", "error")]
    attachments = reply.user_message.attachments.all()
    turn = {
        "say": reply.user_message.content or ", ".join(each.name for each in attachments),
        "attach": [files[each] for each in attachments if each in files],
        "approve": sorted({call.request.name for call in calls if call.approved}),
        "recorded": [_recording(call) for call in answered if call.request.service_id != BUILT_IN],
        "expect": _expectations(reply, answered),
    }
    return {key: value for key, value in turn.items() if value}


def _recording(call: Call) -> dict[str, Any]:
    recording = {"tool": call.request.name, "arguments": call.request.arguments, "result": call.ending().result}
    return recording | ({"is_error": True} if call.state == "error" else {})


def _expectations(reply: Message, answered: list[Call]) -> dict[str, Any]:
    feedback = _feedback(reply)
    if feedback and feedback.rating == Feedback.Rating.DOWN:
        quoted = reply.text.strip()[:QUOTED_CHARS].strip()
        return {"not_contains": quoted} if quoted else {}
    return {"tools": [call.request.name for call in answered]} if answered or not reply.reply.calls else {}


def _remarks(reply: Message, files: Mapping[Attachment, str]) -> Iterator[str]:
    if names := ", ".join(each.name for each in reply.user_message.attachments.all() if each not in files):
        yield _("This message had files, which you can add below and list under “attach”: %s") % names
    if reply.user_message.delivery:
        yield _("This message came with a webhook's data, which is not in the script.")
    yield _("The reply was: %s") % reply.text
    if feedback := _feedback(reply):
        yield f"{feedback.get_rating_display()}. {feedback.comment}"


def _comment(text: str) -> str:
    """A line break or control character in a comment could end it, and add keys of a user's choosing."""
    plain = "".join(char if char.isprintable() else " " for char in Truncator(text).chars(REMARK_CHARS))
    return "".join(f"# {line}\n" for line in textwrap.wrap(plain, 100))


def _feedback(reply: Message) -> Feedback | None:
    return getattr(reply, "feedback", None)
