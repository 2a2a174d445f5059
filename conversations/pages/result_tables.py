"""A query's result, as the page and the exports show it."""

from typing import Any

from django.utils.safestring import SafeString
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from agents.runtime.result_tables import ResultTable
from agents.tables.charts import chart_svg
from agents.tables.limits import SHOWN_ROWS
from conversations.usage.numbers import whole

FEW_ROWS = 5  # more may be scrolled out of sight
_CAUTIONS = {
    "odd_values": gettext_lazy("Cells of “%(subject)s” that count as empty, being unlike the rest: %(count)s."),
    "non_numbers": gettext_lazy("Cells of “%(subject)s” that are not numbers, and are in no sum: %(count)s."),
    "totals": gettext_lazy("Rows of “%(subject)s” that were left out as totals: %(count)s."),
    "unequal_totals": gettext_lazy("Totals in “%(subject)s” that are not the sum of its other rows: %(count)s."),
    "possible_totals": gettext_lazy("Rows of “%(subject)s” that may be totals, and were not left out: %(count)s."),
    "hidden_rows": gettext_lazy(
        "Rows of “%(subject)s” that are hidden in the sheet, and were not left out: %(count)s."
    ),
    "uneven_rows": gettext_lazy("Rows of “%(subject)s” that are malformed in the file: %(count)s."),
    "no_header": gettext_lazy("“%(subject)s” seems to have no header, so its first row is counted."),
    "figure_header": gettext_lazy("The first row of “%(subject)s” was taken for its header, and is not counted."),
}


def shown_table(table: ResultTable) -> dict[str, Any]:
    return {
        "chart": SafeString(chart_svg(table)) if table.chart else "",  # its values are escaped as it is built
        "columns": list(zip(table.columns, table.kinds, strict=True)),
        "rows": [list(zip(row, table.kinds, strict=True)) for row in table.rows[:SHOWN_ROWS]],
        "extent": extent_of(table),
        "cautions": cautions_of(table),
    }


def extent_of(table: ResultTable) -> str:
    counts = {"shown": whole(min(len(table.rows), SHOWN_ROWS)), "count": whole(table.row_count)}
    if table.has_more:
        return _("The first %(shown)s rows. The download stops after %(count)s, and the result has more.") % counts
    if not table.rows:
        return _("No rows.")
    if counts["shown"] != counts["count"]:
        return _("The first %(shown)s of %(count)s rows. The download has all.") % counts
    return _("Rows: %(count)s") % counts if table.row_count > FEW_ROWS else ""


def cautions_of(table: ResultTable) -> list[str]:
    return [
        str(_CAUTIONS[each.kind]) % {"subject": each.subject, "count": whole(each.count)} for each in table.cautions
    ]
