"""Finding scripts, and saying what makes one unusable before anything runs."""

import re
import time
from collections.abc import Iterator
from pathlib import Path
from re import _parser  # type: ignore[attr-defined, unused-ignore]
from typing import Any, TypeVar

import regex
from django.utils.translation import gettext as _

from chatproject.core.refusals import Refusal
from chatproject.core.yaml_files.reading import MAX_PROBLEMS_SHOWN, Document, DocumentError
from chatproject.core.yaml_files.yaml_tree import KeyPath
from conversations.chats.uploads import check_count
from conversations.evals.scripts.format import Script
from conversations.turns.start import checked_text

S = TypeVar("S", bound=Script)

SUFFIXES = (".yaml", ".yml", ".json")
MAX_PATTERN_STEPS = 100_000  # `regex` writes counted repeats out, at 300 bytes a step
COMPILE_SECONDS = 1  # of CPU, for all of a script's patterns; it takes thousands of ordinary ones


def script_files(path: Path) -> list[Path]:
    """The path itself, or for a folder the scripts at any depth in it, hidden ones aside."""
    if not path.is_dir():
        return [path]
    found = (each for each in path.rglob("*") if each.suffix.lower() in SUFFIXES and not each.is_dir())
    return sorted(each for each in found if not any(part.startswith(".") for part in each.relative_to(path).parts))


def checked_script(document: Document, kind: type[S]) -> S:
    """Raises DocumentError."""
    script = document.validate(kind)
    found = (*_refused_messages(script), *_unjudged_rubrics(script), *_bad_patterns(script))
    problems = [document.describe(*each) for each in found]
    if problems:
        raise DocumentError("\n".join(problems[:MAX_PROBLEMS_SHOWN]))
    return script


def _refused_messages(script: Script) -> Iterator[tuple[KeyPath, str]]:
    for number, turn in enumerate(script.turns):
        try:
            checked_text(turn.say)
        except Refusal as refusal:
            yield ("turns", number, "say"), str(refusal)
        try:
            check_count(len(turn.attach))
        except Refusal as refusal:
            yield ("turns", number, "attach"), str(refusal)


def _unjudged_rubrics(script: Script) -> Iterator[tuple[KeyPath, str]]:
    for number, turn in enumerate(script.turns):
        if turn.expect.rubric and not script.judge:
            cause = _("A rubric needs a judge. Name an LLM config under “judge”, at the top of the script.")
            yield ("turns", number, "expect", "rubric"), cause
            return


def _bad_patterns(script: Script) -> Iterator[tuple[KeyPath, str]]:
    deadline = time.thread_time() + COMPILE_SECONDS
    for number, turn in enumerate(script.turns):
        for index, pattern in enumerate(turn.expect.matches):
            place: KeyPath = ("turns", number, "expect", "matches", index)
            try:
                if _written_out(_parser.parse(pattern)) > MAX_PATTERN_STEPS:
                    yield place, _("This regular expression repeats too much. Use smaller counts.")
                else:
                    regex.compile(pattern)
            except (re.error, regex.error, OverflowError, RecursionError, ValueError) as error:
                yield place, _("This is not a regular expression: %s.") % error
            if time.thread_time() > deadline:
                yield place, _("The regular expressions up to this one are too complex. Use fewer or simpler ones.")
                return


def _written_out(node: Any) -> int:
    match node:
        case operation, (least, _most, repeated) if str(operation).endswith("REPEAT"):
            return (least + 1) * _written_out(repeated)
    if isinstance(node, _parser.SubPattern | list | tuple):
        return max(sum(map(_written_out, node)), 1)
    return 0
