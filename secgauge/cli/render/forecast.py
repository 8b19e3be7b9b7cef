"""What a plan would request and cost, shown before it does."""

from typing import Any

import polars as pl

from secgauge.cli.options import TableFormat
from secgauge.cli.output import print_aligned, print_table
from secgauge.formatting import UNKNOWN, dollars
from secgauge.runs.dry_run import forecast_summary
from secgauge.tasks.context import Context

_HEADINGS = {
    **{name: name for name in ("model", "benchmark", "pipeline")},
    "n_samples": "samples",
    "n_reused": "to reuse",
    "n_requests": "to request",
    "input_tokens": "tokens in",
    "estimated_cost_usd": "likely cost",
    "most_cost_usd": "at most",
    "n_within_cap": "the cap buys",
}
_NUMERIC = list(_HEADINGS.values())[3:]


def _line(row: dict[str, Any]) -> list[str]:
    def shown(name: str, value: Any) -> str:
        if name.endswith("_usd"):
            return dollars(value)
        return UNKNOWN if value is None else value if isinstance(value, str) else f"{value:,}"

    return [shown(name, row[name]) for name in _HEADINGS if name in row]


def print_forecast(table: pl.DataFrame, context: Context, format: TableFormat) -> None:
    if format == "table":
        headings = [heading for name, heading in _HEADINGS.items() if name in table]
        print_aligned(headings, map(_line, table.to_dicts()), _NUMERIC)
    else:
        print_table(table, format)
    context.reporter.say(f"\n{forecast_summary(table)} Nothing was sent.")
