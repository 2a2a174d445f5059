"""The shorter forms of a tool's result. Each says that it is a part, and how to get the rest."""

from agents.runtime.model import AnsweredCall

READER = "read_result"
EARLIER = "earlier"  # the handle of the messages that were left out

WHOLE_CHARS = 24_000  # a long article or source file. Up to here, a second call would cost more than it saves
STUB_CHARS = 200  # enough to recognise an old result
_EDGE_CHARS = 200  # how far a cut moves to fall between lines or words


def handle(call_id: str) -> str:
    return f"result:{call_id}"


def id_in(written: str) -> str:
    """Models give the id with or without the start of its handle."""
    return written.strip().removeprefix("result:")


def preview(call: AnsweredCall, chars: int, can_read: bool = True) -> str:
    """The start and the end, where logs and tracebacks put their conclusion."""
    head, tail = head_of(call.result, chars * 3 // 4), tail_of(call.result, chars // 4)
    if not can_read:
        return _shorter(call, f"{head}\n{_gap(call.size - len(head) - len(tail))}\n{tail}")
    name = handle(call.call_id)
    return _shorter(
        call,
        f"[This is only a part of {name}, which has {call.size:,} characters. "
        "Do not count or sum from this part, or conclude that something is missing.]\n"
        f"{head}\n[… left out from offset {len(head)} …]\n{tail}\n"
        # Small models heed what comes last, and would search for any noun in it, such as "middle".
        f"[Most of it is not shown. If you have not seen the answer, call {READER} now, "
        f'with id "{call.call_id}" and what the user asked about as the query. Or give an offset to read on.]',
    )


def stub(call: AnsweredCall, can_read: bool = True) -> str:
    head = head_of(call.result, STUB_CHARS)
    if not can_read:
        return _shorter(call, f"{head}\n{_gap(call.size - len(head))}")
    return _shorter(
        call,
        f"[Only the start of {handle(call.call_id)} is still shown. {READER} has all {call.size:,} characters.]\n"
        f"{head}…",
    )


def clipped(text: str, chars: int) -> str:
    head, tail = head_of(text, chars // 2), tail_of(text, chars // 2)
    return min(text, f"{head}\n{_gap(len(text) - len(head) - len(tail))}\n{tail}", key=len)


def head_of(text: str, chars: int) -> str:
    """At most so many characters. A number that is cut in two would be read as another number."""
    if len(text) <= chars:
        return text
    earliest = max(chars - _EDGE_CHARS, chars // 2)
    for separator in "\n。， ,":
        if (at := text.rfind(separator, earliest, chars)) >= 0:
            return text[: at + 1]
    return text[:chars]


def tail_of(text: str, chars: int) -> str:
    if len(text) <= chars:
        return text
    start = len(text) - chars
    for separator in "\n。， ,":
        if (at := text.find(separator, start - 1, start + min(_EDGE_CHARS, chars // 2))) >= 0:
            return text[at + 1 :]
    return text[start:]


def _gap(chars: int) -> str:
    return f"[{chars:,} characters are left out here, to fit the context.]"


def _shorter(call: AnsweredCall, text: str) -> str:
    return text if len(text) < call.size else call.result
