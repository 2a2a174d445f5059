"""The result of a query, as the user is shown it. It is part of the stored format of a reply."""

from dataclasses import dataclass
from typing import Literal

ChartKind = Literal["bar", "line", "scatter"]
ColumnKind = Literal["number", "date", "text"]
Values = tuple[str | None, ...]  # as text, so that no digit is lost on the way


@dataclass(frozen=True, slots=True)
class Caution:
    """Something about a table that the user should know when they read a result from it."""

    kind: str
    subject: str  # the table, or its column
    count: int


@dataclass(frozen=True, slots=True, kw_only=True)
class ResultTable:
    columns: tuple[str, ...]
    kinds: tuple[ColumnKind, ...]
    rows: tuple[Values, ...]  # the first ones, or all that a chart is drawn from
    row_count: int  # of those in the download
    has_more: bool = False  # than the download may hold
    chart: ChartKind | None = None
    cautions: tuple[Caution, ...] = ()
