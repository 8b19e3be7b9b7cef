"""Recomputing a bundle's numbers in an empty store, and naming what differs."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace

import polars as pl

from secgauge.bundle.comparing import Revision, compare_run, same
from secgauge.bundle.difference import Difference
from secgauge.bundle.reading import Bundle
from secgauge.bundle.restoring import (
    missing_plugins,
    restore_cells,
    score_again,
    withheld_differences,
)
from secgauge.bundle.scrubbing import as_received
from secgauge.bundle.tables import BundleTable
from secgauge.cells.metrics import undeclared_metrics
from secgauge.cells.results import IS_PARTIAL, primary_rows, rows_of, with_doubts
from secgauge.cells.selection import scored_cells
from secgauge.formatting import Row
from secgauge.schemas.bundle import BundledCell
from secgauge.schemas.cell import Cell
from secgauge.schemas.errors import BadInputError
from secgauge.store import Store
from secgauge.tasks.aggregate.sample_scores import NoValue, SampleScores
from secgauge.tasks.context import Context


@dataclass(frozen=True)
class Verification:
    differences: list[Difference]
    revisions: list[Revision]
    recomputed: list[Cell]
    n_samples: int
    private: list[Cell]
    """Cells that came without responses: at most their mean was checked."""
    unchecked: list[Cell]
    """Cells whose settings could not be compared with their requests."""
    partial: list[Row]
    """The recomputed results, `with_doubts`, of the cells in which some samples were not asked."""


def verify(bundle: Bundle, context: Context) -> Verification:
    """Recompute the bundle's numbers in an empty store, and return what differs."""
    with tempfile.TemporaryDirectory(prefix="secgauge-") as folder:
        context = replace(context, store=Store.at(folder).create())
        cells = restore_cells(bundle, context)
        differences = [difference for cell in cells for difference in cell.differences]
        if not differences and (lacks := missing_plugins(cells)):
            raise BadInputError(" ".join(f"{bundle.path} {lack}." for lack in lacks))
        n_samples, revisions, partial = 0, list[Revision](), list[Row]()
        if cells:
            run = score_again(bundle, cells, None, context)
            for restored, record in zip(cells, run.cells, strict=True):
                if not (record.scored or restored.differences):
                    title = record.cell.title
                    raise BadInputError(record.failure or f"{title} cannot be scored here.")
            scored = scored_cells(context.store, run)
            primary = primary_rows(with_doubts(rows_of(scored, "results"), scored))
            n_samples = int((primary["n_samples"] - primary["n_not_asked"]).sum())
            partial = primary.filter(IS_PARTIAL).to_dicts()
            found, revisions = compare_run(bundle, cells, run, context)
            differences += found
    private = [
        (as_received(record.cell, {}), bundled)
        for record, bundled in zip(bundle.index.run.cells, bundle.index.cells, strict=True)
        if bundled.contents == "scores-only"
    ]
    differences += withheld_differences(bundle)
    for spec, bundled in private:
        differences += _mean_differences(bundle, spec, bundled)
    differences += (Difference(f"file {name} is {how}") for name, how in bundle.altered.items())
    recomputed = [each.cell.spec for each in cells]
    unchecked = [each.cell.spec for each in cells if each.has_unchecked_requests]
    withheld = [spec for spec, _ in private]
    return Verification(differences, revisions, recomputed, n_samples, withheld, unchecked, partial)


def _mean_differences(bundle: Bundle, cell: Cell, bundled: BundledCell) -> Iterator[Difference]:
    """Yield a difference if a private cell's scores do not give its value. No plugin is needed."""
    scores = bundle.table(bundled, BundleTable.SCORES).with_columns(detail=pl.lit(None, pl.String))
    stated = primary_rows(bundle.table(bundled, BundleTable.RESULTS))
    # A vote needs the answers, and a weight the items, which both stayed behind.
    settings = cell.pipeline.aggregate
    if settings.policy == "vote" or settings.weight or stated["value"].is_null().all():
        return
    metrics = undeclared_metrics(cell, lambda: stated)
    estimate = SampleScores(settings, metrics, scores).estimate()
    value = None if isinstance(estimate, NoValue) else estimate
    if not same(stated["value"][0], value):
        yield Difference(f"value of {stated['metric'][0]}", stated["value"][0], value, cell)
