"""CSV that is safe to open in a spreadsheet."""

import codecs
import csv
import io
import re
from collections.abc import Iterable

CSV_START = codecs.BOM_UTF8  # without the mark, Excel guesses another encoding
# Where a cell can begin. Set to a language with decimal commas, Excel splits at semicolons, quoted or not.
_FORMULA_START = re.compile(r'(^|[;\t\r\n])(?=[\s"]*[=+\-@＝＋－＠])')


def as_text(text: str) -> str:
    return _FORMULA_START.sub(r"\1'", text)


def csv_lines(rows: Iterable[Iterable[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue().encode()
