"""The order in which a slide is read. Its file lists shapes as they were drawn, which parts figures from labels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain

from agents.files.blocks import Block, Cell, table

MARGIN = 0.15  # of a shape's size. Boxes are drawn larger than their text, so neighbours often overlap

Span = tuple[float, float]


@dataclass(frozen=True)
class Box:
    left: float
    top: float
    width: float
    height: float


@dataclass(frozen=True)
class Placed:
    box: Box
    blocks: Sequence[Block]


def in_reading_order(shapes: Sequence[Placed]) -> list[Block]:
    """Row by row, and each row from the left. Rows of texts that line up are a table."""
    rows = [_split(row, _across) for row in _split(shapes, _down)]
    if len(rows) == 1 and len(rows[0]) == 1:  # they overlap
        ordered = sorted(shapes, key=lambda shape: (shape.box.top, shape.box.left))
        return [block for shape in ordered for block in shape.blocks]
    grids: list[list[list[list[Placed]]]] = []
    for row in rows:
        if grids and _line_up(grids[-1][-1], row):
            grids[-1].append(row)
        else:
            grids.append([row])
    blocks = []
    for grid in grids:
        cells = [[in_reading_order(cell) for cell in row] for row in grid]
        by_column = [block for column in zip(*cells, strict=True) for cell in column for block in cell]
        if len(grid) == 1 or any(block.kind == "table" for block in by_column):
            blocks += by_column
        else:
            blocks += table([[Cell(cell) for cell in row] for row in cells])
    return blocks


def _line_up(above: list[list[Placed]], below: list[list[Placed]]) -> bool:
    columns = _split([*chain(*above, *below)], _across)
    return len(above) == len(below) == len(columns) > 1


def _split(shapes: Sequence[Placed], span: Callable[[Placed], Span]) -> list[list[Placed]]:
    """The groups that have a gap between them."""
    groups: list[list[Placed]] = []
    reach = float("-inf")
    for shape in sorted(shapes, key=span):
        start, end = span(shape)
        if start > reach:
            groups.append([])
        groups[-1].append(shape)
        reach = max(reach, end)
    return groups


def _across(shape: Placed) -> Span:
    return _inner(shape.box.left, shape.box.width)


def _down(shape: Placed) -> Span:
    return _inner(shape.box.top, shape.box.height)


def _inner(start: float, size: float) -> Span:
    return start + MARGIN * size, start + (1 - MARGIN) * size
