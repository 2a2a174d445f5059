"""The light Markdown that documents are read into: headings, paragraphs, list items and tables."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Literal, NamedTuple

from agents.files.results import Unreadable, check_length

MAX_HEADING_CHARS = 200  # contracts set whole clauses in a heading's style, to have them numbered
MAX_ADDRESS_CHARS = 500  # longer ones are for tracking, or hold a file
MAX_TABLE_CELLS = 2_000_000  # a few bytes can claim any number, by spans and repeats
MAX_LABEL_CHARS = 100
MAX_NESTED_CHARS = 1500  # a cell with more than this, and with headings or tables of its own, is a part of a page

ORDINAL_ENDINGS = {"st", "nd", "rd", "th", "er", "re", "ère", "ème", "º", "ª", "®", "™", "°"}
_LIKE_MARKUP = re.compile(r"^(?= {0,3}(?:#{1,6}\s|```|~~~))", re.MULTILINE)
_WHITE_SPACE = re.compile(r"[ \t\r\n\f]+")
_PLAIN_FORMS = str.maketrans({"\u2011": "-", "\xa0": " ", "\xad": None, "\u200b": None, "\ufeff": None})


class Run(NamedTuple):
    """A piece of a paragraph, with only the formatting that changes what it says."""

    text: str
    is_struck: bool = False
    shift: str = ""  # "^" if it is raised, and "_" if it is lowered
    link: str = ""


@dataclass(frozen=True)
class Block:
    text: str
    kind: Literal["paragraph", "heading", "item", "code", "table", "markdown"] = "paragraph"
    level: int = 0  # a heading's from 1, and an item's from 0


@dataclass
class Cell:
    blocks: Sequence[Block] = ()
    columns: int = 1
    rows: int = 1


def line(runs: Iterable[Run]) -> str:
    text = ""
    for address, linked in groupby((run for run in runs if run.text), lambda run: run.link):
        words = ""
        for is_struck, alike in groupby(linked, lambda run: run.is_struck):
            shifted = _with_shifts(alike)
            words += _enclosed(shifted, "~~", "~~") if is_struck else shifted
        text += _with_address(words, address)
    return text.translate(_PLAIN_FORMS)


def _with_shifts(runs: Iterable[Run]) -> str:
    """Keeps 10⁶ from becoming 106, and leaves "1st" and "CO2" as people search for them."""
    pieces = [(shift, "".join(run.text for run in alike)) for shift, alike in groupby(runs, lambda run: run.shift)]
    text = ""
    for index, (shift, piece) in enumerate(pieces):
        word = piece.strip()
        if not shift or word in ORDINAL_ENDINGS or (shift == "_" and word.isdigit() and text[-1:].isalpha()):
            text += piece
        elif word.isalnum() and not any(after[:1].isalnum() for _, after in pieces[index + 1 : index + 2]):
            text += _enclosed(piece, shift, "")
        else:
            text += _enclosed(piece, f"{shift}(", ")")
    return text


def _with_address(words: str, address: str) -> str:
    scheme, _, rest = address.partition(":")
    if scheme.lower() not in {"http", "https", "mailto"} or len(address) > MAX_ADDRESS_CHARS:
        return words
    if rest.strip("/") in words:
        return words
    return _enclosed(words, "[", f"]({address})")


def _enclosed(text: str, before: str, after: str) -> str:
    if word := text.strip():
        return text.replace(word, f"{before}{word}{after}", 1)
    return text


def one_line(text: str) -> str:
    return " ".join(text.split())


def collapsed(text: str) -> str:
    """In markup, any stretch of spaces and line ends stands for one space."""
    return _WHITE_SPACE.sub(" ", text)


def paragraph(text: str, label: str = "", depth: int = 0, heading: int = 0) -> list[Block]:
    """One block, or none if there is no text. `label` is its bullet or number, and `depth` its depth in a list."""
    if not (text := text.strip()):
        return []
    if heading and len(text) <= MAX_HEADING_CHARS:
        return [Block(one_line(f"{label.removeprefix('-')} {text}"), "heading", heading)]
    if label:
        return [Block(f"{label} {text}", "item", depth)]
    return [Block(text)]


def labelled(label: str, blocks: Sequence[Block], depth: int = 0) -> list[Block]:
    """A list item of several blocks."""
    if blocks and blocks[0].kind in {"paragraph", "heading"}:
        return [*paragraph(blocks[0].text, label, depth, blocks[0].level), *blocks[1:]]
    return list(blocks) if label == "-" else [Block(label, "item", depth), *blocks]


def aside(label: str, blocks: Iterable[Block]) -> list[Block]:
    """A note, header or the like, whose headings are not the document's."""
    inner = [Block(block.text) if block.kind == "heading" else block for block in blocks]
    if inner and inner[0].kind == "paragraph":
        return [Block(f"{label} {inner[0].text}"), *inner[1:]]
    return inner and [Block(label), *inner]


def comment(author: str, blocks: Iterable[Block], about: str = "", is_resolved: bool = False) -> list[Block]:
    label = "Resolved comment" if is_resolved else "Comment"
    if author:
        label += f" by {one_line(author)}"
    if about := one_line(about):
        label += f' on "{about}"'
    return aside(f"[{label}]", blocks)


def margins(label: str, versions: Iterable[Iterable[Block]]) -> list[Block]:
    """A document's headers or footers, with each that is the same in several sections given once."""
    distinct = dict.fromkeys(tuple(aside(f"[{label}]", blocks)) for blocks in versions)
    return [block for blocks in distinct for block in blocks]


def table(rows: Sequence[Sequence[Cell]]) -> list[Block]:
    """Rows as in HTML, which leave out the places that a cell above or to the left covers.

    A table that only lays out a page gives what is in its cells.
    """
    filled = [[cell for cell in row if cell.blocks] for row in rows]
    contents = [block for row in filled for cell in row for block in cell.blocks]
    if _is_layout(filled):
        return contents
    grid = _grid(rows)
    if not grid or len(grid[0]) == 1:
        return contents
    lines = [f"| {' | '.join(row)} |" for row in grid]
    lines.insert(1, "|" + " --- |" * len(grid[0]))
    return [Block("\n".join(lines), "table")]


def text_table(rows: Iterable[Iterable[str]]) -> list[Block]:
    return table([[Cell(paragraph(text)) for text in row] for row in rows])


def _is_layout(rows: Sequence[Sequence[Cell]]) -> bool:
    nested = [cell.blocks for row in rows for cell in row if _has_structure(cell.blocks)]
    if nested and sum(len(row) > 1 for row in rows) < 2:
        return True
    return any(sum(len(block.text) for block in blocks) > MAX_NESTED_CHARS for blocks in nested)


def _has_structure(blocks: Sequence[Block]) -> bool:
    kinds = {block.kind for block in blocks}
    return "table" in kinds or ("heading" in kinds and len(kinds) > 1)


def _grid(rows: Sequence[Sequence[Cell]]) -> list[list[str]]:
    """Each cell's text in its place, without the rows and columns in which no text starts.

    A figure is given once, or it would be counted twice. The other places that it covers point to it.
    """
    places: list[dict[int, str]] = [{} for _ in rows]
    used_rows, used_columns, size = set(), set(), 0
    for top, row in enumerate(rows):
        left = 0
        for cell in row:
            while left in places[top]:
                left += 1
            covered = places[top : top + max(cell.rows, 1)]
            width = max(cell.columns, 1)
            size += len(covered) * width
            if text := _cell_text(cell.blocks):
                used_rows.add(top)
                used_columns.add(left)
            if max(size, len(used_rows) * len(used_columns)) > MAX_TABLE_CELLS:
                raise Unreadable("too_complex")
            is_label = len(text) <= MAX_LABEL_CHARS and not any(map(str.isnumeric, text))  # 五百 too
            for place in covered:
                place.update(dict.fromkeys(range(left + 1, left + width), text and "←"))
                place[left] = text if is_label or place is covered[0] else "↑"
    columns = sorted(used_columns)
    return [[places[top].get(left, "") for left in columns] for top in sorted(used_rows)]


def _cell_text(blocks: Sequence[Block]) -> str:
    lines = []
    for block in blocks:
        if block.kind == "table":
            first, _, *rest = block.text.split("\n")
            lines += [row[2:-2].replace(" | ", "; ").replace("\\|", "|") for row in (first, *rest)]
        else:
            lines += block.text.split("\n")
    return "<br>".join(filter(None, map(one_line, lines))).replace("|", "\\|")


def markdown(blocks: Iterable[Block]) -> str:
    pieces, length, previous = [], 0, ""
    for block in blocks:
        pieces += ["\n" if block.kind == previous == "item" else "\n\n", _written(block)]
        previous = block.kind
        length += len(pieces[-1])
        check_length(length)
    return "".join(pieces[1:])


def _written(block: Block) -> str:
    match block.kind:
        case "heading":
            return f"{'#' * min(block.level, 6)} {block.text}"
        case "code":
            fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", block.text))])
            return f"{fence}\n{block.text}\n{fence}"
        case "table" | "markdown":
            return block.text
    return "  " * min(block.level, 9) + _escaped(block.text)


def _escaped(text: str) -> str:
    """Keeps a line of plain text from passing for a heading, by which passages are labelled, or a fence."""
    return _LIKE_MARKUP.sub(r"\\", text)
