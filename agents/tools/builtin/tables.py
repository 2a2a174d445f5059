"""`query_tables`: SQL over the CSVs and workbooks of a chat."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from django.utils import translation
from pydantic import BaseModel, Field

from agents.runtime.builtins import BuiltinTool
from agents.runtime.result_tables import ChartKind
from agents.runtime.tools import ToolResult
from agents.tables.catalog import NamedTable
from agents.tables.queries import run_query, tables_for

DESCRIPTION = (
    "Run one DuckDB SELECT on the tables attached to this chat. Use it for every sum, count, average or lookup. "
    "The user sees the result as a table and can download it. To draw a chart of it, also set chart."
)
# Each runs a process, so this is also how many of those there are at a time.
_workers = ThreadPoolExecutor(2, "tables")

RowLoader = Callable[[Sequence[NamedTable]], Awaitable[list[bytes]]]  # gives none if any is gone


class Query(BaseModel):
    sql: str = Field(max_length=50_000)
    chart: ChartKind | None = Field(
        None, description="Only if a chart is wanted. The first column is x, and each other is a series of numbers."
    )


def query_tables(tables: Sequence[NamedTable], load_rows: RowLoader) -> BuiltinTool[Query]:
    one_at_a_time = asyncio.Lock()  # so that a turn with many calls keeps nobody else waiting

    async def run(query: Query) -> ToolResult:
        async with one_at_a_time:
            parquets = await load_rows(tables_for(query.sql, tables))
            if not parquets:
                return ToolResult(
                    "A file was changed during this reply. Ask the user to send their message again.", "error"
                )
            stop = Future[None]()
            in_language = translation.override(translation.get_language())  # for the chart's title
            work = _workers.submit(in_language(run_query), query.sql, query.chart, tables, parquets, stop)
            try:
                return await asyncio.wrap_future(work)
            finally:
                stop.cancel()  # or a query that the user stopped would keep others waiting

    return BuiltinTool("query_tables", DESCRIPTION, Query, run)
