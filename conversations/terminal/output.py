"""Text from users, models and tools, on a terminal."""

import json
import re
from typing import TextIO

from agents.runtime.parts import Notice, Part, RoundEnded, Text, ToolEnded, ToolStarted
from agents.runtime.reply import Call, Reply
from conversations.chats.notices import notice_text, retry_text
from conversations.chats.unseen import UNSEEN

# These could move the cursor, retitle the window, or reorder the call that a person is asked to approve.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
RESULT_CHARS = 300


def printable(text: str) -> str:
    return _CONTROLS.sub(lambda match: "" if match[0] == "\r" else f"\\u{ord(match[0]):04x}", text)


def describe_call(call: Call) -> str:
    text = f"{call.request.name} {json.dumps(call.request.arguments, ensure_ascii=False)}"
    return UNSEEN.sub(lambda match: json.dumps(match[0])[1:-1], text)


class ReplyPrinter:
    """The answer goes to `out` and all else to `err`, so that a pipe gets the answer alone."""

    def __init__(self, out: TextIO, err: TextIO) -> None:
        self._out, self._err = out, err
        self._mid_line = False

    def show(self, part: Part, reply: Reply) -> None:
        match part:
            case Text():
                self._out.write(printable(part.text))
                self._out.flush()
                self._mid_line = not part.text.endswith("\n")
            case ToolStarted():
                self.remark(f"-> {describe_call(reply.calls[part.call_id])}")
            case ToolEnded():
                result = " ".join(part.result[:RESULT_CHARS].split()) + "…" * (len(part.result) > RESULT_CHARS)
                outcome = f" ({part.outcome})" if part.is_error else ""
                self.remark(f"<- {reply.calls[part.call_id].request.name}{outcome}: {result}")
            case RoundEnded(outcome="retried") if reply.is_retrying:
                self.remark(retry_text(part))
            case Notice():
                self.remark(notice_text(part))

    def remark(self, text: str) -> None:
        if self._out.isatty():
            self.end_line()
        self._err.write(f"{printable(text)}\n")
        self._err.flush()

    def end_line(self) -> None:
        if self._mid_line:
            self._out.write("\n")
            self._out.flush()
        self._mid_line = False
