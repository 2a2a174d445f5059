"""Phrases: the text of one line, up to a gap too wide for a space."""

import re
import unicodedata
from bisect import bisect
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from agents.files.blocks import ORDINAL_ENDINGS
from agents.files.pdf.marks import RIGHT_TO_LEFT, Piece, Rule

GAP = 0.9  # in ems. A typewriter's space has 0.6, and LaTeX leaves 1.2 between a table's columns
STRIKE_POINTS = 12  # the most that a line through text lies above its baseline
LINE_END_HYPHEN = "\x02"  # as PDFium gives it
UNSPACED = "\u2e80-\u30ff\u3400-\u9fff\uf900-\ufaff\uff00-\uff60"  # Chinese and Japanese, with their punctuation

_RIGHT_TO_LEFT = re.compile(f"[{RIGHT_TO_LEFT}]")
_UNSPACED = re.compile(f"[{UNSPACED}]")
_MIRRORED = str.maketrans("()[]{}", ")(][}{")


@dataclass(slots=True, eq=False)
class Phrase:
    text: str
    left: float
    right: float
    baseline: float
    size: float
    order: int  # its place in the file
    pieces: Sequence[Piece] = ()

    @property
    def top(self) -> float:
        return self.baseline - 0.7 * self.size

    def is_level_with(self, other: "Phrase | Piece") -> bool:
        return abs(self.baseline - other.baseline) < max(self.size, other.size) / 2


def mark_struck(pieces: list[Piece], rules: list[Rule]) -> None:
    """Put ~~ around text that a line of just its length runs through, so that it does not join its correction."""
    by_baseline = sorted(pieces, key=lambda piece: piece.baseline)
    baselines = [piece.baseline for piece in by_baseline]
    for rule in rules:
        near = by_baseline[bisect(baselines, rule.position) : bisect(baselines, rule.position + STRIKE_POINTS)]
        struck = [
            piece
            for piece in near
            if 0.15 < (piece.baseline - rule.position) / piece.size < 0.45
            and rule.start < (piece.left + piece.right) / 2 < rule.end
        ]
        if not struck or not any(piece.text.isalnum() for piece in struck):
            continue
        first, last = min(struck, key=lambda piece: piece.left), max(struck, key=lambda piece: piece.right)
        if max(abs(first.left - rule.start), abs(last.right - rule.end)) < first.size / 2:
            first.text = f"~~{first.text}"
            last.text += "~~"


def phrases_of(pieces: Iterable[Piece], gap: float = GAP) -> list[Phrase]:
    """In the order of the file."""
    phrases = []
    for line in _lines(pieces):
        has_right_to_left = bool(_RIGHT_TO_LEFT.search("".join(piece.text for piece in line)))
        if has_right_to_left:
            # PDFium reverses some of such a line and not the rest, so only the positions can be trusted.
            runs = _runs(sorted(line, key=lambda piece: piece.left + piece.right), gap)
            phrases += [_phrase(run, _reading_order(_spelled_by_gaps(run))) for run in reversed(runs)]
        else:
            phrases += [_phrase(run, "".join(_spelled(run))) for run in _runs(line, gap)]
    return [phrase for before, phrase in pairwise([None, *phrases]) if phrase and not _overprints(phrase, before)]


def _overprints(phrase: Phrase, before: Phrase | None) -> bool:
    """Some programs make text bold by drawing it again."""
    if not before or before.text != phrase.text:
        return False
    return max(abs(phrase.left - before.left), abs(phrase.baseline - before.baseline)) < phrase.size / 10


def _lines(pieces: Iterable[Piece]) -> Iterator[list[Piece]]:
    line: list[Piece] = []
    for piece in pieces:
        if line and not _is_same_line(line[-1], piece):
            yield line
            line = []
        line.append(piece)
    if line:
        yield line


def _is_same_line(before: Piece, piece: Piece) -> bool:
    if not (before.is_upright and piece.is_upright):
        return before.is_upright == piece.is_upright
    return abs(piece.baseline - before.baseline) < 0.6 * max(piece.size, before.size)


def _runs(line: list[Piece], gap: float) -> list[list[Piece]]:
    runs = [[line[0]]]
    for before, piece in pairwise(line):
        size = max(piece.size, before.size)
        if piece.is_upright and (piece.left - before.right > gap * size or piece.right < before.left - size):
            runs.append([])
        runs[-1].append(piece)
    return runs


def _spelled(run: list[Piece]) -> list[str]:
    """The pieces' texts, with spaces, and with a mark before raised text so that 10² is not 102."""
    texts = [run[0].text]
    for before, piece in pairwise(run):
        is_raised = piece.size < 0.9 * before.size and piece.baseline < before.baseline - 0.2 * before.size
        if is_raised and piece.is_upright and piece.left - before.right < piece.size / 4:
            texts.append("" if piece.text in ORDINAL_ENDINGS or piece.text in "*†‡" else "^")
        elif piece.word != before.word:
            texts.append(" ")
        texts.append(piece.text)
    return texts


def _spelled_by_gaps(run: list[Piece]) -> list[str]:
    """In right-to-left text PDFium misplaces spaces too."""
    texts, right = [run[0].text], run[0].right
    for before, piece in pairwise(run):
        if piece.left - right > piece.size * (0.2 if piece.word == before.word else 0.1):
            texts.append(" ")
        texts.append(piece.text)
        right = max(right, piece.right)
    return texts


def _phrase(run: list[Piece], text: str) -> Phrase:
    main = max(run, key=lambda piece: (len(piece.text) > 1, piece.size))
    left, right = min(piece.left for piece in run), max(piece.right for piece in run)
    return Phrase(text, left, right, main.baseline, main.size, run[0].word, run)


def _reading_order(seen: list[str]) -> str:
    """Undo the bidirectional layout of texts that are given as they are seen, from left to right."""
    kinds = "".join(_direction(text) for text in seen)
    if "R" not in kinds:
        return "".join(seen)
    if sum(len(text) for text, kind in zip(seen, kinds, strict=True) if kind == "L") > 2 * kinds.count("R"):
        # Latin text that quotes a few such words.
        return "".join(_with_reversed(seen, kinds, "R(?:[^L]*R)?"))
    # Numbers and Latin words still run from the left.
    text = "".join(reversed(_with_reversed(seen, kinds, r"L(?:[^R]*[LN])?|N(?:,?N)*%?")))
    # Programs differ in whether they store a bracket as it looks or as it is meant.
    if re.search(r"(?:^|\s)[)\]}]\w|\w[(\[{](?:\W|$)", text):
        return text.translate(_MIRRORED)
    return text


def _direction(text: str) -> str:
    kinds = {"R": "R", "AL": "R", "NSM": "R", "L": "L", "EN": "N", "AN": "N", "CS": ",", "ES": ",", "ET": "%"}
    return kinds.get(unicodedata.bidirectional((text.strip("~") or " ")[0]), " ")


def _with_reversed(texts: list[str], kinds: str, pattern: str) -> list[str]:
    texts = list(texts)
    for match in re.finditer(pattern, kinds):
        texts[match.start() : match.end()] = texts[match.start() : match.end()][::-1]
    return texts


def reads_from_right(phrases: Sequence[Phrase]) -> bool:
    text = "".join(phrase.text for phrase in phrases)
    return 2 * len(_RIGHT_TO_LEFT.findall(text)) > sum(map(str.isalpha, text))


def runs_on(before: str, after: str) -> bool:
    """Whether a line break between these falls where no space belongs."""
    return before.endswith(LINE_END_HYPHEN) or bool(_UNSPACED.match(before[-1]) and _UNSPACED.match(after))


def by_line(phrases: Iterable[Phrase]) -> list[list[Phrase]]:
    """From the top down, whatever their order in the file."""
    lines: list[list[Phrase]] = []
    for phrase in sorted(phrases, key=lambda each: each.baseline):
        if not lines or not lines[-1][0].is_level_with(phrase):
            lines.append([])
        lines[-1].append(phrase)
    return [sorted(line, key=lambda each: each.order) for line in lines]
