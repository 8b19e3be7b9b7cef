"""`ScoreMatrix`: several models' scores on the same items of one benchmark."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from secgauge.cells.stored import StoredCell
from secgauge.schemas.metric import Metric
from secgauge.stats.intervals import Interval, interval, item_groups
from secgauge.stats.matrices import Integers
from secgauge.stats.paired import Floats, item_gaps
from secgauge.tasks.aggregate.sample_scores import interval_of

NORMALIZED = Metric("normalized")


@dataclass(frozen=True, eq=False)
class Outcomes:
    """Each model's table by item, for a metric that is no mean."""

    metric: Metric
    tables: Sequence[pl.DataFrame]
    units: pl.DataFrame
    """The `row` of each `item_id` in a resample, which the items of one cluster share."""


@dataclass(frozen=True, eq=False)
class ScoreMatrix:
    """The sum and the number of counted scores, with items as rows and models as columns."""

    benchmark: str
    family: str
    metric: Metric
    models: Sequence[str]
    totals: Floats
    counts: Floats
    unreliable: frozenset[str] = frozenset()
    """The models whose stored result is marked as not reliable."""
    clusters: Integers | None = None
    """A number for each item, which those of one cluster share; None if each stands alone."""
    outcomes: Outcomes | None = None
    """Set where the metric is no mean. `totals` then only add up to it, and are no scores."""
    weighted: frozenset[str] = frozenset()
    """The models whose `counts` are sums of weights."""
    only_valid: bool = False
    """Whether some model's denominator leaves out its unanswered samples."""

    @property
    def n_items(self) -> int:
        return len(self.totals)

    @property
    def n_counted_items(self) -> int:
        """The items that the metric is about, which for a class's recall are not all."""
        return self.n_items if self.only_valid else int(np.count_nonzero(self.counts.sum(axis=1)))

    @property
    def values(self) -> Floats:
        """Each model's score over all the items."""
        return np.asarray(self.totals.sum(axis=0) / self.counts.sum(axis=0))

    @cached_property
    def means(self) -> Floats:
        """Each model's mean score on each item; NaN where it has none."""
        return self.totals / np.where(self.counts > 0, self.counts, np.nan)

    @cached_property
    def by_cluster(self) -> "ScoreMatrix":
        """The matrix with a row for each independent unit, which is what to resample or test."""
        if self.clusters is None:
            return self
        _, rows = np.unique(self.clusters, return_inverse=True)
        totals, counts = (
            np.column_stack([np.bincount(rows, column) for column in each.T]).astype(float)
            for each in (self.totals, self.counts)
        )
        return replace(self, totals=totals, counts=counts, clusters=None)

    def with_items(self, kept: NDArray[np.bool_]) -> "ScoreMatrix":
        assert self.outcomes is None
        clusters = None if self.clusters is None else self.clusters[kept]
        return replace(self, totals=self.totals[kept], counts=self.counts[kept], clusters=clusters)

    def with_models(self, models: Sequence[str]) -> "ScoreMatrix":
        columns = [self.models.index(model) for model in models]
        totals, counts, own = self.totals[:, columns], self.counts[:, columns], self.outcomes
        outcomes = own and replace(own, tables=[own.tables[column] for column in columns])
        return replace(self, models=models, totals=totals, counts=counts, outcomes=outcomes)

    def normalized(self) -> "ScoreMatrix":
        """Return the matrix scaled so that the worst possible score is 0 and the best 1."""
        totals = np.nan_to_num(self.metric.normalize(self.means)) * self.counts
        metric = replace(NORMALIZED, weighted_by=self.metric.weighted_by)
        return replace(self, metric=metric, totals=totals)

    def interval(self, column: int) -> Interval:
        """Return one model's interval, computed as in `results`."""
        if self.outcomes:
            return interval_of(self.outcomes.tables[column], self.outcomes.metric)
        own = self.with_items(self.counts[:, column] > 0)
        totals = {"total": own.totals[:, column], "count": own.counts[:, column]}
        clusters = {} if own.clusters is None else {"cluster": own.clusters}
        is_weighted = self.models[column] in self.weighted
        return interval(item_groups(pl.DataFrame(totals | clusters)), self.metric, is_weighted)

    def gaps(self, one: int, other: int) -> Floats:
        """Return each item's or cluster's part in the difference of two scores: their mean."""
        totals, counts = self.by_cluster.totals.T, self.by_cluster.counts.T
        return item_gaps(totals[one], counts[one], totals[other], counts[other])


def score_matrix(
    cells: Mapping[str, StoredCell],
    item_ids: pl.Series,
    metric: Metric,
    *,
    errors: Literal["as_scored", "left_out"],
) -> ScoreMatrix | None:
    """Return the scores of cells, named by model, on these items; None if none has any.

    Failed requests count as they do in `results`, or are left out. A model without a score on
    any of the items gets no column. One cell is in memory at a time. Where the cells' clusters
    differ, the coarsest are used.
    """
    items, columns = item_ids.to_frame("item_id"), {}
    clusters, fewest, tables, weighted = None, len(items), {}, set()
    for name, cell in cells.items():
        scores = cell.scores().without_errors() if errors == "left_out" else cell.scores()
        by_item = scores.by_item(metric.name)
        if "samples" in by_item:
            weighted.add(name)
        if metric.statistic:
            from secgauge.stats.tallies import as_totals

            tables[name] = by_item.join(items, "item_id", "semi", maintain_order="left")
            by_item = as_totals(tables[name], metric.statistic)
        rows = items.join(by_item, "item_id", "left", maintain_order="left")
        if rows["count"].sum():
            columns[name] = rows["total", "count"].fill_null(0).cast(pl.Float64).to_numpy().T
        if (own := scores.clusters()) is not None:
            names = item_ids.replace(own["item_id"], own["cluster"])
            if names.n_unique() < fewest:
                clusters, fewest = names.rank("dense").cast(pl.Int64).to_numpy(), names.n_unique()
    if not columns:
        return None
    totals, counts = np.stack(list(columns.values()), axis=-1)
    benchmark = cells[next(iter(columns))].spec.benchmark
    matrix = ScoreMatrix(
        benchmark.name, benchmark.family, metric, list(columns), totals, counts, clusters=clusters
    )
    only_valid = any(cell.counts_only_valid for cell in cells.values())
    matrix = replace(matrix, weighted=frozenset(weighted), only_valid=only_valid)
    if not tables:
        return matrix
    units = items if clusters is None else items.with_columns(cluster=clusters)
    kept = (tables[name].drop("cluster", strict=False) for name in columns)
    joined = [each.join(units, "item_id", maintain_order="left") for each in kept]
    row = pl.col("item_id" if clusters is None else "cluster").rank("dense") - 1
    return replace(matrix, outcomes=Outcomes(metric, joined, units.select("item_id", row=row)))
