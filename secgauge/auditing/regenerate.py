"""New responses to a small sample, for the findings that stored ones cannot measure."""

from collections.abc import Sequence

import polars as pl

from secgauge.cells.stored import StoredCell
from secgauge.runs.dry_run import FORECAST, forecast
from secgauge.runs.own_models import require_unchanged
from secgauge.runs.plan import Plan, check_plan
from secgauge.schemas.cell import Cell
from secgauge.schemas.errors import BadInputError, SecgaugeError
from secgauge.schemas.model import IMPORTED
from secgauge.schemas.pipeline import Overrides
from secgauge.schemas.run import CellRecord
from secgauge.schemas.suite import Suite
from secgauge.tasks.context import Context
from secgauge.tasks.graph import run_cell


def trial_cells(wanted: Sequence[tuple[CellRecord, Overrides]], limit: int) -> list[Cell]:
    """Return a cell for each trial, on a seeded sample of up to `limit` of its own cell's items."""
    if limit < 1:
        raise BadInputError(f"--limit {limit}: give a number of items, 1 or more.")
    cells: list[Cell] = []
    for record, changes in wanted:
        pipeline = record.cell.pipeline
        if record.cell.model.provider == IMPORTED or not all(map(pipeline.is_sent, changes)):
            continue
        size = min(limit, pipeline.dataset.limit or limit)
        trial = pipeline.changed({**changes, "dataset.limit": size, "generate.repeats": 1})
        fields = ", ".join(field for field in changes if not field.startswith("extract."))
        cell = record.cell.changed(trial.renamed(f"{pipeline.name}, another {fields}"))
        if cell not in cells:
            cells.append(cell)
    return cells


def feasible(
    cells: Sequence[Cell], source: StoredCell, context: Context
) -> tuple[list[Cell], pl.DataFrame]:
    """Return the cells that can be run, and their forecast. Warn of each of the others."""
    kept, rows = [], [FORECAST.to_frame()]
    for cell in cells:
        plan = _plan(cell, source.run.suite)
        try:
            require_unchanged(cell)
            rows.append(forecast(plan, context))
        except SecgaugeError as error:
            context.reporter.warn(f"{cell.title}: left out. {error}")
        else:
            kept.append(cell)
    return kept, pl.concat(rows)


def run_trials(cells: Sequence[Cell], source: StoredCell, context: Context) -> list[CellRecord]:
    """Run the trials through the ordinary stages. They make no run, so `latest` stays as it is."""
    for cell in cells:
        check_plan(_plan(cell, source.run.suite), context)
    context = context.outside_a_run("audit")
    records = []
    for cell in cells:
        record = run_cell(CellRecord(cell=cell), context)
        # An endpoint that lacks one mode or route can still answer the next trial.
        context.control.stopped_models.clear()
        for problem in record.problems:
            context.reporter.warn(problem)
        if record.scored:
            records.append(record)
    return records


def _plan(cell: Cell, suite: Suite) -> Plan:
    return Plan(suite.model_copy(update={"models": [cell.model]}), [CellRecord(cell=cell)])
