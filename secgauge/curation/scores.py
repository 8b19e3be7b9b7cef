"""Several models' scores on each item of one benchmark."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from secgauge.analysis.pairing import distinct
from secgauge.cells.matrix import ScoreMatrix, score_matrix
from secgauge.cells.stored import StoredCell
from secgauge.formatting import listed
from secgauge.schemas.errors import BadInputError
from secgauge.schemas.pipeline import STANDARD
from secgauge.stats.paired import Floats
from secgauge.tasks.context import Context

_SAME_ITEM = ("item_id", "question", "gold")


@dataclass(frozen=True, eq=False)
class ItemScores:
    """A score matrix, with the cell behind each column and the item behind each row."""

    cells: Sequence[StoredCell]
    items: pl.DataFrame
    matrix: ScoreMatrix

    @cached_property
    def normalized_means(self) -> Floats | None:
        """The means from 0, the worst, to 1. If the metric has no worst, all but the best are 0."""
        metric, means = self.matrix.metric, self.matrix.means
        if metric.best is None:
            return None
        if metric.width is None:
            return np.where(np.isnan(means), np.nan, np.isclose(means, metric.best))
        return metric.normalize(means)


def read_scores(cells: Sequence[StoredCell], context: Context) -> list[ItemScores]:
    """Return each benchmark's scores on the items that all its models were given."""
    if partial := [cell.title for cell in cells if cell.is_partial]:
        context.reporter.warn(f"Left out, as not every item was asked: {listed(partial)}.")
    whole = [cell for cell in cells if not cell.is_partial]
    found = [_item_scores(own, context) for own in _by_benchmark(whole, context)]
    if not any(found):
        score = "a whole score" if partial else "a score"
        raise BadInputError(f"No model has {score} on these benchmarks. `secgauge show` says why.")
    return [each for each in found if each]


def _by_benchmark(cells: Sequence[StoredCell], context: Context) -> Iterator[list[StoredCell]]:
    """Yield each benchmark's cells under one pipeline, with each model once."""
    for benchmark in distinct(cells, "benchmark"):
        own = [cell for cell in cells if cell.benchmark == benchmark]
        pipelines = distinct(own, "pipeline")
        pipeline = STANDARD if STANDARD in pipelines else pipelines[0]
        if pipelines[1:]:
            context.reporter.say(f"Using the pipeline {pipeline}. RUN,pipeline=P picks another.")
        own = [cell for cell in own if cell.pipeline == pipeline]
        newest = {cell.model: cell for cell in sorted(own, key=lambda cell: cell.run.started_at)}
        if len({(cell.run.run_id, cell.model) for cell in own}) > len(newest):
            context.reporter.say("Of a model that is in several runs, the newest is used.")
        yield list(newest.values())


def _item_scores(cells: Sequence[StoredCell], context: Context) -> ItemScores | None:
    benchmark, metric = cells[0].benchmark, cells[0].metric()
    if not all(cell.metric().is_comparable_to(metric) for cell in cells):
        names = list(dict.fromkeys(cell.metric().name for cell in cells))
        raise BadInputError(
            f"{benchmark}: the models were scored by {listed(names)}. "
            "Rescore them with one score.method."
        )
    items = cells[0].items()
    most = len(items)
    for other in (cell.items(*_SAME_ITEM) for cell in cells[1:]):
        items = items.join(other, _SAME_ITEM, "semi", maintain_order="left")
        most = max(most, len(other))
    if most > len(items):
        context.reporter.warn(
            f"{benchmark}: the models' items differ; the {len(items):,} in all are used."
        )
    # A failed request says nothing about an item.
    by_model = {cell.model: cell for cell in cells}
    matrix = score_matrix(by_model, items["item_id"], metric, errors="left_out")
    for model in by_model:
        if not matrix or model not in matrix.models:
            context.reporter.warn(f"{benchmark}: {model} has no score, and is left out.")
    if not matrix:
        return None
    kept = matrix.counts.sum(axis=1) > 0
    if not kept.all():
        context.reporter.say(f"{benchmark}: items that no model has a score on are left out.")
    matrix = matrix.with_items(kept)
    return ItemScores([by_model[model] for model in matrix.models], items.filter(kept), matrix)
