"""Phrases: the text of one line, up to a gap too wide for a space."""

import re
import unicodedata
from bisect import bisect
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, product

from agents.files.blocks import ORDINAL_ENDINGS
from agents.files.pdf.marks import CELL_GAP, RIGHT_TO_LEFT, TOUCH_GAP, Piece, Rule

GAP = 0.9  # in ems. A typewriter's space has 0.6, and LaTeX leaves 1.2 between a table's columns
PROSE_CHARS = 18  # a line of the narrowest newspaper column
STRIKE_POINTS = 12  # the most that a line through text lies above its baseline
LINE_END_HYPHEN = "\x02"  # as PDFium gives it
UNSPACED = "\u2e80-\u30ff\u3400-\u9fff\uf900-\ufaff\uff00-\uff60"  # Chinese and Japanese, with their punctuation

_RIGHT_TO_LEFT = re.compile(f"[{RIGHT_TO_LEFT}]")
_UNSPACED = re.compile(f"[{UNSPACED}]")
_FIGURE = re.compile(r"(?:[A-Z]{3} )?\W*\d[\d\W]*(?: [^\W\d]{1,3}\.?)?")  # with its currency or unit
_LEADER = re.compile(r" ?(?:\. ?){6,}")  # the dots that lead the eye to a page number or a price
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

    @property
    def is_figure(self) -> bool:
        return bool(_FIGURE.fullmatch(self.text))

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


def phrases_of(pieces: Iterable[Piece]) -> list[Phrase]:
    """In the order of the file."""
    phrases = []
    for line in _lines(pieces):
        if _RIGHT_TO_LEFT.search("".join(piece.text for piece in line)):
            # PDFium reverses some of such a line and not the rest, so only the positions can be trusted.
            phrases += [_phrase(run, is_mixed=True) for run in reversed(_runs(_by_position(line)))]
        elif _is_shuffled(line):
            phrases += [_phrase(run) for run in _runs(_by_position(line))]
        else:
            phrases += [_phrase(run) for run in _runs(line)]
    return _without_overprints(phrases)


def _is_shuffled(line: list[Piece]) -> bool:
    """Whether characters were drawn into gaps that were left for them, as the point after both digits of 1.9."""
    if not any(piece.left < before.left for before, piece in pairwise(line)):
        return False
    placed = sorted(line, key=lambda piece: piece.left)
    return line[0].is_upright and all(b.left > a.right - TOUCH_GAP * 2 * b.size for a, b in pairwise(placed))


def _by_position(line: list[Piece]) -> list[Piece]:
    """From the left, with its words told apart by their gaps."""
    placed = [replace(piece) for piece in sorted(line, key=lambda piece: piece.left + piece.right)]
    words = [piece.word for piece in placed]
    right = placed[0].right
    for index, (before, piece) in enumerate(pairwise(placed), 1):
        gap = (piece.left - right) / piece.size
        piece.word = before.word + (gap > TOUCH_GAP * (2 if words[index] == words[index - 1] else 1))
        piece.may_start_cell = gap > CELL_GAP
        right = max(right, piece.right)
    return placed


def parts_of(phrase: Phrase, at_wide_spaces: bool = False) -> list[Phrase]:
    """The phrase, cut wherever it may run from one cell of a table into the next."""
    cuts = [
        index
        for index, (before, piece) in enumerate(pairwise(phrase.pieces), 1)
        if piece.may_start_cell or (at_wide_spaces and piece.left - before.right > CELL_GAP * piece.size)
    ]
    if cuts[:1] == [1] and is_bullet(phrase.pieces[0].text):
        del cuts[0]
    if not cuts:
        return [phrase]
    is_mixed = bool(_RIGHT_TO_LEFT.search(phrase.text))
    return [_phrase(phrase.pieces[start:end], is_mixed) for start, end in pairwise([0, *cuts, len(phrase.pieces)])]


def joined(first: Phrase, second: Phrase) -> Phrase:
    """Two parts of a phrase as one again."""
    return _phrase([*first.pieces, *second.pieces], bool(_RIGHT_TO_LEFT.search(first.text + second.text)))


def is_bullet(text: str) -> bool:
    return len(text) == 1 and unicodedata.category(text) in {"Po", "So", "Co"}


def _without_overprints(phrases: list[Phrase]) -> list[Phrase]:
    """Some programs make text bold, or give it a shadow, by drawing it again."""
    kept: dict[tuple[str, int, int], Phrase] = {}
    for phrase in phrases:
        step = round(phrase.size) / 5 or 1
        x, y = round(phrase.left / step), round(phrase.baseline / step)
        if not any((phrase.text, x + right, y + down) in kept for right, down in product((0, -1, 1), repeat=2)):
            kept[phrase.text, x, y] = phrase
    return list(kept.values())


def has_overlaps(pieces: list[Piece]) -> bool:
    """Whether a figure lies over another, as when it was corrected. Which of the two is in sight is not known."""
    digits = [piece for piece in pieces if piece.is_upright and piece.text.isdigit()]
    digits.sort(key=lambda piece: (round(piece.baseline / 4), piece.left))
    return any(
        before.text != piece.text
        and abs(before.baseline - piece.baseline) < piece.size / 5
        and abs(before.left - piece.left) < (piece.right - piece.left) * 0.6
        and before.word != piece.word
        for before, piece in pairwise(digits)
    )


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


def _runs(line: list[Piece]) -> list[list[Piece]]:
    runs = [[line[0]]]
    for before, piece in pairwise(line):
        size = max(piece.size, before.size)
        if piece.is_upright:
            is_apart = piece.left - before.right > GAP * size or piece.right < before.left - size
        else:  # the next of several words that stand on end
            is_narrow = piece.right - piece.left < 2 * size
            is_apart = is_narrow and piece.word != before.word and abs(piece.left - before.left) > size
        if is_apart:
            runs.append([])
        runs[-1].append(piece)
    return runs


def _spelled(run: Sequence[Piece]) -> list[str]:
    """The pieces' texts, with spaces, and with a mark before raised text so that 10² is not 102."""
    texts = [run[0].text]
    for before, piece in pairwise(run):
        is_raised = piece.size < 0.9 * before.size and piece.baseline < before.baseline - 0.2 * before.size
        is_shifted = piece.is_upright and abs(piece.baseline - before.baseline) > piece.size / 10
        if is_raised and piece.is_upright and piece.left - before.right < piece.size / 4:
            texts.append("" if piece.text in ORDINAL_ENDINGS or piece.text in "*†‡" else "^")
        elif piece.word != before.word:
            texts.append(" ")
        elif is_shifted and before.text.isdigit() and piece.text.isdigit():
            texts.append("_" if piece.size < before.size else " ")  # 101 in base 2, or the logarithm of 8 to it
        texts.append(piece.text)
    return texts


def _phrase(run: Sequence[Piece], is_mixed: bool = False) -> Phrase:
    """`is_mixed` if its line has text that runs from the right."""
    text = _reading_order(_spelled(run)) if is_mixed else "".join(_spelled(run))
    text = _LEADER.sub(" ... ", text).strip() if "." in text else text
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
    if re.search(r"(?:^|\s)[)\]}]\w|\w[(\[{](?:\W|$)|^[^(]*\)[^()]*\d%?\(", text):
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
    """From the top down and in the direction of reading, whatever their order in the file."""
    lines: list[list[Phrase]] = []
    for phrase in sorted(phrases, key=lambda each: each.baseline):
        if not lines or not lines[-1][0].is_level_with(phrase):
            lines.append([])
        lines[-1].append(phrase)
    for line in lines:
        if len(line) > 1:
            line.sort(key=lambda each: each.left, reverse=reads_from_right(line))
    return lines


def text_length(phrase: Phrase) -> int:
    """Figures are no prose, and a Chinese character says as much as two letters."""
    return len(phrase.text) - sum(map(str.isdigit, phrase.text)) + len(_UNSPACED.findall(phrase.text))
