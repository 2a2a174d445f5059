"""A CSV or a workbook as tables for a chat, or as text for a knowledge base."""

import gc
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice

from agents.files.plain_text import read_text
from agents.files.results import Content, Omission, Options, PagedText, check_length
from agents.files.tables.cells import Sheet, filled, line_of, one_line, pipe_row
from agents.files.tables.delimited import is_delimited, read_delimited
from agents.files.tables.description import Table
from agents.files.tables.layout import Region, column_names, regions

WHOLE_CHARS = 8_000  # a file up to this size is also sent whole: some 4,000 tokens of figures
MAX_TABLES = 200
MAX_NAMED_CELLS = 10


@contextmanager
def _without_collection() -> Iterator[None]:
    """Python's collector would walk millions of rows again and again, and find nothing."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


@_without_collection()
def read_csv(data: bytes, options: Options) -> Content:
    content = read_text(data, options)
    if not is_delimited(content.text, options.suffix):
        return content
    sheet = read_delimited(content.text)
    found = list(regions(sheet))
    if not any(region.body for region in found):
        return content
    if not options.for_chat:
        return replace(content, text=_joined(line for region in found for line in _passages(sheet, region)))
    whole = content.text if len(content.text) <= WHOLE_CHARS else ""
    content = replace(content, media_type="text/csv", text=whole)  # which frees a long text
    return _with_tables(content, [(sheet, found)])


@_without_collection()
def read_workbook(data: bytes, options: Options) -> Content:
    from agents.files.tables.workbooks import read_sheets

    return _workbook(*read_sheets(data), options)


def _workbook(sheets: list[Sheet], omissions: list[Omission], options: Options) -> Content:
    if uncomputed := [f"{sheet.name}!{cell}" for sheet in sheets for cell in sheet.uncomputed]:
        more = f" (+{len(uncomputed) - MAX_NAMED_CELLS})" if len(uncomputed) > MAX_NAMED_CELLS else ""
        omissions.append(Omission("formulas", ", ".join(uncomputed[:MAX_NAMED_CELLS]) + more))
    found = [(sheet, list(regions(sheet))) for sheet in sheets]
    as_tables = options.for_chat and any(region.body for _, own in found for region in own)
    paged = PagedText()
    for number, (sheet, own) in enumerate(found, 1):
        if as_tables:
            text = "\n".join(islice(_grid(sheet), WHOLE_CHARS // 4))[: WHOLE_CHARS + 1]  # enough to tell if it is long
        else:
            text = _joined(line for region in own for line in _passages(sheet, region))
        paged.add(number, text, "sheet", sheet.name + " (hidden)" * sheet.is_hidden)
    content = Content("application/vnd.ms-excel", paged.text, paged.pages, omissions)
    if not as_tables:
        return content
    if len(content.text) > WHOLE_CHARS:
        content = replace(content, text="", pages=())
    return _with_tables(content, found)


def _with_tables(content: Content, found: list[tuple[Sheet, list[Region]]]) -> Content:
    from agents.files.tables.builder import build_tables, lines_around

    is_one_sheet = sum(any(region.body for region in own) for _, own in found) == 1
    tables: list[Table] = []
    parquets, loose, left_out = [], [], {}
    for sheet, own in found:
        for region in own:
            if not region.body:
                text = lines_around(replace(region, above=region.above + region.header))
                loose += [f"{sheet.name}: {line}" for line in text]
            elif len(tables) >= MAX_TABLES:
                left_out[sheet.name] = True
            else:
                for table, parquet in build_tables(sheet, region, "" if is_one_sheet else sheet.name):
                    tables.append(table)
                    parquets.append(parquet)
    tables[-1].lines.extend(loose)
    omissions = [*content.omissions, Omission("tables", ", ".join(left_out) or "…")] if left_out else content.omissions
    return replace(content, tables=tables, parquets=parquets, omissions=omissions)


def _grid(sheet: Sheet) -> Iterator[str]:
    for row in sheet.rows:
        if places := filled(row):
            yield pipe_row(row[: places[-1] + 1])


def _passages(sheet: Sheet, region: Region) -> Iterator[str]:
    """Each row names its columns, since a passage is read without the header."""
    yield from map(line_of, region.at(region.above if region.body else region.above + region.header))
    names = column_names(region, sheet)
    for row in region.at(region.body):
        cells = (f"{names[place]}: {one_line(row[place])}".removeprefix(": ") for place in filled(row))
        yield f"- {'; '.join(cells)}"
    yield from map(line_of, region.at(region.below))


def _joined(lines: Iterable[str]) -> str:
    kept, length = [], 0
    for line in lines:
        kept.append(line)
        length += len(line) + 1
        check_length(length)
    return "\n".join(kept)
