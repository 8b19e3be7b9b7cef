"""What a plan would request and cost, shown before it does."""

import sys

import polars as pl

from secgauge.cli.options import TableFormat
from secgauge.cli.output import print_table
from secgauge.figures import counted, dollars
from secgauge.tasks.context import Context


def print_forecast(table: pl.DataFrame, context: Context, format: TableFormat) -> None:
    print_table(table, format)
    sys.stdout.flush()
    context.reporter.say(f"\n{forecast_summary(table)} Nothing was sent.")


def forecast_summary(table: pl.DataFrame) -> str:
    def total(column: str) -> float | None:
        return None if table[column].has_nulls() else float(table[column].sum())

    requests, reused = int(table["n_requests"].sum()), int(table["n_reused"].sum())
    likely, most = total("estimated_cost_usd"), total("most_cost_usd")
    cost = "at an unknown cost" if likely is None else f"for about {dollars(likely)}"
    if most:
        cost += f" ({dollars(most)} if every response used its whole budget)"
    return f"{counted(requests, 'response')} to request {cost}, and {reused:,} to reuse."
