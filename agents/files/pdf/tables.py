"""Tables, and how those with lines are found."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby, pairwise, product

from agents.files.blocks import text_table
from agents.files.pdf.marks import RULE_POINTS, Artwork, Piece, Rule
from agents.files.pdf.phrases import Phrase, by_line, phrases_of, reads_from_right, runs_on

MAX_CELL_LINES = 25  # more is a frame around a page's text
WATERMARK_POINTS = 24  # slanted type above this size lies over a table, and not in it
MAX_RULES = 1000  # of each direction

Cell = list[Phrase]
Row = list[Cell]


@dataclass
class Table:
    rows: list[Row]
    covered: dict[tuple[int, int], str] = field(default_factory=dict)  # places in merged cells, with their arrows
    header: Row = field(default_factory=list)  # from an earlier page, if the table began there

    @property
    def phrases(self) -> list[Phrase]:
        return [phrase for row in self.rows for cell in row for phrase in cell]

    @property
    def order(self) -> int:
        return min(phrase.order for phrase in self.phrases)

    @property
    def top(self) -> float:
        return min(phrase.top for phrase in self.phrases)

    def markdown(self) -> str:
        rows = [[_cell_text(cell) for cell in self.header]] if self.header else []
        rows += [
            [_cell_text(cell) or self.covered.get((number, column), "") for column, cell in enumerate(part)]
            for number, row in enumerate(self.rows)
            for part in _unstacked(row)
        ]
        if reads_from_right(self.phrases):
            rows = [[text.replace("←", "→") for text in reversed(row)] for row in rows]
        return "\n\n".join(block.text for block in text_table(rows))


def _cell_text(cell: Cell) -> str:
    """A cell's lines run on, unless it has columns of its own or two figures would meet."""
    line_break = "\n" if _has_columns(cell) else " "
    text = cell[0].text if cell else ""
    for before, phrase in pairwise(cell):
        if before.is_level_with(phrase):
            text += " "
        elif not runs_on(before.text, phrase.text):
            text += "\n" if before.text[-1].isdigit() and phrase.text[0].isdigit() else line_break
        text += phrase.text
    return text


def _has_columns(cell: Cell) -> bool:
    return len(cell) > 3 and sum(len(line) > 1 for line in by_line(cell)) > 1


def _unstacked(row: Row) -> list[Row]:
    """A row for each line of text, if these are rows with no rule between them rather than cells that wrap."""
    column_of = {phrase: column for column, cell in enumerate(row) for phrase in cell}
    phrases = sorted((phrase for cell in row for phrase in cell), key=lambda each: each.order)
    visits = [column for column, _ in groupby(column_of[phrase] for phrase in phrases)]
    is_written_by_line = len(visits) > len(set(visits)) + 1
    has_stacked_figures = any(len(by_line(cell)) > 1 and all(each.is_figure for each in cell) for cell in row)
    if not is_written_by_line and not has_stacked_figures:
        return [row]
    parts: list[Row] = []
    baseline = float("-inf")
    for line in by_line(phrases):
        cells = [[phrase for phrase in line if column_of[phrase] == column] for column in range(len(row))]
        # What is centred beside two rows stands half a line below the first.
        if line[0].baseline - baseline < 0.8 * line[0].size:
            parts[-1] = [above + cell for above, cell in zip(parts[-1], cells, strict=True)]
        else:
            parts.append(cells)
            baseline = line[0].baseline
    return parts


def ruled_tables(pieces: list[Piece], artwork: Artwork) -> tuple[list[Table], list[Piece]]:
    """The tables that have lines both ways, and the pieces that are in none of them."""
    tables = []
    for grid in _grids(_joined(artwork.across), _joined(artwork.down)):
        cells: dict[tuple[int, int], list[Piece]] = defaultdict(list)
        outside: list[Piece] = []
        for piece in pieces:
            place = grid.cell_at((piece.left + piece.right) / 2, piece.baseline - piece.size / 4)
            is_watermark = not piece.is_upright and piece.size > WATERMARK_POINTS
            (cells[place] if place and not is_watermark else outside).append(piece)
        divided = {place for place in list(cells) if _divide(cells, place, grid)}
        rows, columns = sorted({row for row, _ in cells}), sorted({column for _, column in cells})
        if len(rows) < 2 or len(columns) < 2 or len(cells) == len(rows):
            continue
        table = Table([[phrases_of(cells.get((row, column), ())) for column in columns] for row in rows])
        for (number, row), (index, column) in product(enumerate(rows), enumerate(columns)):
            first = grid.first_of_merged(row, column)
            if first != (row, column) and first in cells and first not in divided:
                table.covered[number, index] = "←" if first[0] == row else "↑"
        if not _is_frame(table):
            tables.append(table)
            pieces = _take_labels(table, outside)
    return tables, pieces


def _take_labels(table: Table, pieces: list[Piece]) -> list[Piece]:
    """Add the rows' names as a column, if the lines enclose only their figures. Returns the other pieces."""
    top, bottom = table.top, max(phrase.baseline for phrase in table.phrases)
    left = min(phrase.left for phrase in table.phrases)

    def is_beside(piece: Piece) -> bool:
        return top < piece.baseline < bottom + 1 and piece.right < left

    labels = phrases_of(filter(is_beside, pieces))
    figures = [[each for each in row[0][:1] if each.is_figure] for row in table.rows]
    names = [[each for each in labels if any(map(each.is_level_with, first))] for first in figures]
    if len(labels) < 3 or sum(map(bool, names)) < len(labels) or sum(map(len, names)) > len(labels):
        return pieces
    table.rows = [[name, *row] for name, row in zip(names, table.rows, strict=True)]
    table.covered = {(row, column + 1): arrow for (row, column), arrow in table.covered.items()}
    return [piece for piece in pieces if not is_beside(piece)]


def _divide(cells: dict[tuple[int, int], list[Piece]], place: tuple[int, int], grid: "_Grid") -> bool:
    """Part a cell that only seems merged, since its text keeps to the columns. A shaded header has no lines."""
    phrases = phrases_of(cells[place])
    columns = [grid.column_at(phrase.left + 1) for phrase in phrases]
    is_inside = all(grid.cell_at(phrase.left + 1, phrase.baseline - phrase.size / 4) == place for phrase in phrases)
    if not is_inside or len(set(columns)) < 2 or columns != [grid.column_at(phrase.right - 1) for phrase in phrases]:
        return False
    del cells[place]
    for column, phrase in zip(columns, phrases, strict=True):
        cells[place[0], column] += phrase.pieces
    return True


def _is_frame(table: Table) -> bool:
    """Whether the lines only divide up the page, around its text and its real tables."""
    cells = [cell for row in table.rows for part in _unstacked(row) for cell in part]
    if any(len(by_line(cell)) > MAX_CELL_LINES for cell in cells):
        return True
    return sum(len(cell) for cell in cells if _has_columns(cell)) > len(table.phrases) / 2


def _joined(rules: list[Rule]) -> list[Rule]:
    """Make one line of those that continue or double each other."""
    levels: list[list[Rule]] = []
    for rule in sorted(rules):
        if not levels or rule.position - levels[-1][0].position > RULE_POINTS:
            levels.append([])
        levels[-1].append(rule)
    joined: list[Rule] = []
    for level in levels:
        position, end = level[0].position, float("-inf")
        for rule in sorted(level, key=lambda each: each.start):
            start = joined.pop().start if rule.start <= end + RULE_POINTS else rule.start
            end = max(end, rule.end)
            joined.append(Rule(position, start, end))
    return joined if len(joined) <= MAX_RULES else []


def _covers(rule: Rule, position: float) -> bool:
    return rule.start - RULE_POINTS <= position <= rule.end + RULE_POINTS


class _Grid:
    def __init__(self, across: list[Rule], down: list[Rule]) -> None:
        self._across, self._down = across, down
        # A table may have no outer lines.
        self._xs = _edges(down, across)
        self._ys = _edges(across, down)
        self._cells: dict[tuple[int, int], tuple[int, int]] = {}

    def cell_at(self, x: float, y: float) -> tuple[int, int] | None:
        """Its row and column. Those of a merged cell are its first."""
        place = bisect(self._ys, y) - 1, self.column_at(x)
        if not (0 <= place[0] < len(self._ys) - 1 and 0 <= place[1] < len(self._xs) - 1):
            return None
        if place not in self._cells:
            self._cells[place] = self.first_of_merged(*place)
        return self._cells[place]

    def column_at(self, x: float) -> int:
        return bisect(self._xs, x) - 1

    def first_of_merged(self, row: int, column: int) -> tuple[int, int]:
        x, y = sum(self._xs[column : column + 2]) / 2, sum(self._ys[row : row + 2]) / 2
        above = [rule.position for rule in self._across if rule.position < y and rule.start < x < rule.end]
        beside = [rule.position for rule in self._down if rule.position < x and rule.start < y < rule.end]
        return self._ys.index(max(above, default=self._ys[0])), self._xs.index(max(beside, default=self._xs[0]))


def _edges(rules: list[Rule], crossing: list[Rule]) -> list[float]:
    positions = {rule.position for rule in rules}
    ends = [min(rule.start for rule in crossing), max(rule.end for rule in crossing)]
    open_ends = {end for end in ends if all(abs(end - position) > RULE_POINTS for position in positions)}
    return sorted(positions | open_ends)


def _grids(across: list[Rule], down: list[Rule]) -> Iterator[_Grid]:
    """One for each set of lines that are connected."""
    groups: list[tuple[set[Rule], list[Rule]]] = []
    for upright in down:
        crossed = {rule for rule in across if _covers(upright, rule.position) and _covers(rule, upright.position)}
        if not crossed:
            continue
        uprights = [upright]
        for group in [group for group in groups if group[0] & crossed]:
            groups.remove(group)
            crossed |= group[0]
            uprights += group[1]
        groups.append((crossed, uprights))
    for crossed, uprights in groups:
        yield _Grid(list(crossed), uprights)
