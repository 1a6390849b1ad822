"""The report of `gpufleet usage`, as plain data, as a table and as CSV."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from typing import Any

from gpufleet.fleet.cost import Cost
from gpufleet.fleet.fleet import Fleet
from gpufleet.operate.usage.accounting import Accountant, By, Row
from gpufleet.operate.usage.budget import Forecast
from gpufleet.operate.usage.history import History

Report = dict[str, Any]
FIGURES = ("gpuHoursHeld", "gpuHoursBusy", "gpuHoursPrepaid", "cost")
# What a spreadsheet would turn into a formula, a number, a date or a truth value.
_NOT_TEXT = re.compile(
    r"[^a-z]|(true|false)$|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*-?\d", re.I
)
_BARS, _NO_DATA, _MOST_GAPS = "▁▂▃▄▅▆▇█", "·", 5


def usage_report(fleet: Fleet, history: History, by: By, forecast: Forecast | None) -> Report:
    """The report as `usage --json` prints it."""
    accountant = Accountant(fleet)
    rows = accountant.rows(history, by)
    total = Row("total")
    for key in ("held", "busy", "unmeasured", "prepaid", "cost"):
        setattr(total, key, sum(getattr(row, key) for row in rows))
    return {
        "since": history.since.isoformat(),
        "until": history.until.isoformat(),
        "by": by,
        "rows": [_figures(row) | {"trend": [_rounded(each) for each in row.trend(history)]} for row in rows],
        "total": _figures(total) if history.readings else None,
        "hoursWithoutData": round(history.hours_without_data, 2),
        "gaps": [{"from": start.isoformat(), "to": end.isoformat()} for start, end in history.gaps],
        "notes": list(_notes(fleet, accountant, total)),
        "budget": forecast
        and {
            "maxMonthly": forecast.limit,
            "spent": round(forecast.spent, 2),
            "projected": _rounded(forecast.projected),
            "isOver": forecast.is_over,
        },
    }


def _figures(row: Row) -> Report:
    # A name can come from a pod's annotation.
    name = "".join(each if each.isprintable() else " " for each in row.name[:100])
    values = (row.held, row.known_busy, row.prepaid, row.cost)
    return {"name": name} | dict(zip(FIGURES, map(_rounded, values), strict=True))


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(max(value, 0.0), 4)


def _notes(fleet: Fleet, accountant: Accountant, total: Row) -> Iterator[str]:
    if total.unmeasured >= 0.05:
        yield f"{total.unmeasured:,.1f} of the GPU hours held were not measured, so they count as not busy."
    if total.prepaid >= 0.05:
        yield f"{total.prepaid:,.1f} of the GPU hours were in a prepaid Capacity Block, and add no cost."
    if accountant.has_spot_at_full_price:
        yield "Spot nodes are counted at the on-demand price. Run `gpufleet prices` for spot prices."
    if names := ", ".join(sorted(accountant.unpriced_types)):
        yield f"The cost leaves out {names}, whose price is unknown. Give it under gpufleet:instanceSpecs."
    yield f"These are the instances alone, at {Cost.of(fleet).basis}."


def table_rows(report: Report) -> list[tuple[str, ...]]:
    """The cells of the report's table, with its headings and its total."""

    def cells(row: Report) -> tuple[str, ...]:
        busy = "unknown" if row["gpuHoursBusy"] is None else f"{row['gpuHoursBusy']:,.1f}"
        return (
            row["name"],
            f"{row['gpuHoursHeld']:,.1f}",
            busy,
            f"${row['cost']:,.2f}",
            _bars(row.get("trend", ())),
        )

    headings = (report["by"].title(), "GPU hours held", "GPU hours busy", "Cost", "Trend")
    return [headings, *map(cells, (*report["rows"], report["total"]))]


def _bars(trend: Sequence[float | None]) -> str:
    """Only zero gets the lowest bar."""
    highest = max(filter(None, trend), default=1)
    return "".join(
        _NO_DATA if value is None else _BARS[value > 0 and max(round(value / highest * 7), 1)]
        for value in trend
    )


def remarks(report: Report) -> Iterator[str]:
    """The lines on gaps, prices and the budget."""
    if report["gaps"] or report["hoursWithoutData"] >= 0.1:
        yield (
            f"No data ({_NO_DATA}) for {report['hoursWithoutData']:,.1f} hours, which the figures leave out. "
            "Prometheus did not run, as in a hibernated stack, or no longer keeps that time."
        )
        yield from (f"  {minute(gap['from'])} to {minute(gap['to'])}" for gap in report["gaps"][:_MOST_GAPS])
        if more := report["gaps"][_MOST_GAPS:]:
            yield f"  and {len(more)} more gaps, which --json lists"
    yield from report["notes"]
    if budget := report["budget"]:
        course = "unknown" if budget["projected"] is None else f"${budget['projected']:,.0f}"
        verdict = " That is over the budget." if budget["isOver"] else ""
        yield (
            f"This month has cost ${budget['spent']:,.0f} so far, with the stack's fixed costs. "
            "The forecast for "
            f"its end is {course}, and the budget is ${budget['maxMonthly']:,.0f}.{verdict}"
        )


def minute(time: str) -> str:
    """Shortens an ISO time to its day and minute."""
    return time[:16].replace("T", " ")


def as_csv(report: Report) -> str:
    """The rows, with no total. A name that a spreadsheet could take for a formula or a
    number gets a quote.
    """
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow((report["by"], *FIGURES))
    for row in report["rows"]:
        name = row["name"].replace(";", " ")  # some spreadsheets split cells there
        writer.writerow((f"'{name}" if _NOT_TEXT.match(name) else name, *(row[key] for key in FIGURES)))
    return text.getvalue()
