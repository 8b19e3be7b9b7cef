"""Which samples count under a cell's errata, denominator and policy, and what they add up to."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property

import polars as pl

from secgauge.schemas.errors import unknown
from secgauge.schemas.metric import Metric
from secgauge.schemas.settings import AggregateSettings
from secgauge.stats.intervals import ItemGroup, mean_of
from secgauge.tasks.score.base import PENDING, has_in_detail

_KEPT = ~pl.col("excluded")
_REACHED = _KEPT & pl.col("reached")
DECIDING_COUNTS = {
    "n_excluded": pl.col("excluded").sum(),
    "n_samples": _KEPT.sum(),
    "n_reached": _REACHED.sum(),
    "n_responses": (_REACHED & (pl.col("status") != "error")).sum(),
    "n_valid": (_REACHED & pl.col("valid")).sum(),
    "n_pending": (_REACHED & has_in_detail(PENDING)).sum(),
}
"""The counts that decide whether there is a value."""


def weight_in(index: int) -> pl.Expr:
    """Return the weight that the scorer gave each sample in the metric in this place."""
    return pl.col("weights").list.get(index).struct.field("value").fill_null(1.0)


def n_counted(totals: pl.DataFrame) -> int:
    """Return the number of samples behind a table of `by_item`."""
    return int(totals["samples" if "samples" in totals else "count"].sum())


class NoValue(Enum):
    """Why a cell or a slice has no value."""

    ALL_EXCLUDED = auto()
    NOT_ASKED = auto()
    VERDICTS_PENDING = auto()
    ALL_ERRORS = auto()
    NOTHING_COUNTS = auto()


def estimate(
    settings: AggregateSettings,
    metric: Metric,
    groups: Sequence[ItemGroup],
    counts: Mapping[str, int],
) -> float | NoValue:
    """Return the value of a cell or a slice, from its items' totals and its `DECIDING_COUNTS`."""
    only_valid = settings.denominator == "valid"
    if not counts["n_samples"] and counts["n_excluded"]:
        return NoValue.ALL_EXCLUDED
    if counts["n_samples"] and not counts["n_reached"]:
        return NoValue.NOT_ASKED
    if counts["n_pending"] and not (groups and only_valid):
        return NoValue.VERDICTS_PENDING
    if not counts["n_responses"]:
        return NoValue.ALL_ERRORS
    if groups:
        return mean_of(groups)
    if only_valid and not counts["n_valid"] and metric.if_none_valid is not None:
        return metric.if_none_valid
    return NoValue.NOTHING_COUNTS


@dataclass(frozen=True, eq=False)
class SampleScores:
    """A cell's scored samples, with the settings and metrics by which they are added up."""

    settings: AggregateSettings
    metrics: Sequence[Metric]
    samples: pl.DataFrame
    """As `scored_samples` gives them. Those that errata exclude or were not asked are here too."""
    clusters: Callable[[], pl.DataFrame | None] = lambda: None
    """Returns each item's cluster, if some items are not independent."""

    @cached_property
    def eligible(self) -> pl.Series:
        """Which samples any denominator draws on: those that errata keep and the run reached.

        A vote among fewer answers, or the best of fewer, is another measure, so under those
        policies an item needs all its repeats.
        """
        reached = self.samples["reached"]
        if self.settings.policy != "mean" and not reached.all():
            reached = self.samples.select(pl.col("reached").all().over("item_id")).to_series()
        return reached & ~self.samples["excluded"]

    @cached_property
    def counted(self) -> pl.DataFrame:
        """The samples in the denominator; under `vote` and `best`, one for each item."""
        only_valid = self.settings.denominator == "valid"
        counts = self.eligible & self.samples["valid"] if only_valid else self.eligible
        kept = self.samples if counts.all(ignore_nulls=False) else self.samples.filter(counts)
        if self.settings.policy == "mean":
            return kept
        if self.settings.policy == "vote":
            votes = pl.col("valid").sum().over("item_id", pl.col("answer").str.to_lowercase())
            preference = pl.when("valid").then(votes).otherwise(None)
        else:
            preference = pl.col("score") * self.metrics[0].sign
        # A tie goes to the earliest repeat, which the gold has no part in.
        ranked = kept.with_row_index().sort(
            preference,
            pl.col("score").is_null(),
            "repeat",
            descending=[True, False, False],
            nulls_last=True,
        )
        return ranked.unique("item_id", keep="first").sort("index").drop("index")

    @cached_property
    def _has_one_sample_per_item(self) -> bool:
        return self.counted["item_id"].n_unique() == len(self.counted)

    @cached_property
    def is_weighted(self) -> bool:
        """Whether some samples count more than others, in any metric."""
        return bool(self.samples["weights"].count())

    def without_errors(self) -> "SampleScores":
        """Return the eligible samples less the failed requests, which say nothing of the model."""
        has_response = self.eligible & (self.samples["status"] != "error")
        return replace(self, samples=self.samples.filter(has_response))

    def over_all(self) -> "SampleScores":
        """Return these scores under the denominator `all`."""
        return replace(self, settings=self.settings.model_copy(update={"denominator": "all"}))

    def by_item(self, metric: str | None = None) -> pl.DataFrame:
        """Return `item_id`, `total` and `count`, such that the mean is sum(total) / sum(count).

        The metric is the primary one unless named. An item with nothing counted has no row.
        If some items are not independent, the column `cluster` tells intervals and tests which.
        Where samples have weights, `count` is their sum, and `samples` the number of samples.
        """
        totals, clusters = self._totals(metric), self.clusters()
        if clusters is None:
            return totals
        return totals.join(clusters, "item_id", "left", maintain_order="left")

    def _totals(self, metric: str | None) -> pl.DataFrame:
        index = self._index(metric)
        if self.metrics[index].counts_all and self.settings.denominator == "valid":
            return self.over_all()._totals(metric)
        value = pl.col("scores").list.get(index).struct.field("value") if index else pl.col("score")
        if self.is_weighted:
            return (
                self.counted.select("item_id", value=value, weight=weight_in(index))
                .filter(pl.col("value").is_not_null(), pl.col("weight") > 0)
                .group_by("item_id", maintain_order=True)
                .agg(
                    total=(pl.col("value") * pl.col("weight")).sum(),
                    count=pl.col("weight").sum(),
                    samples=pl.len().cast(pl.Int64),
                )
            )
        if self._has_one_sample_per_item:
            totals = self.counted.select("item_id", total=value, count=pl.lit(1, pl.Int64))
            return totals.drop_nulls("total") if totals["total"].has_nulls() else totals
        return (
            self.counted.lazy()
            .select("item_id", value=value)
            .drop_nulls("value")
            .group_by("item_id", maintain_order=True)
            .agg(total=pl.col("value").sum(), count=pl.len().cast(pl.Int64))
            .collect()
        )

    def estimate(self, metric: str | None = None) -> float | NoValue:
        """Return the value that `results` has for the metric, or why it has none."""
        index = self._index(metric)
        is_plain = index == 0 and not (self.metrics[0].counts_all or self.is_weighted)
        if is_plain and self._has_one_sample_per_item:
            # Each item's total is its one score. The audit wants several values for each cell.
            totals = Counter(self.counted["score"].to_list())
            groups = [(total, 1, items) for total, items in totals.items() if total is not None]
        else:
            groups = self._totals(metric).group_by("total", "count").len().rows()
        return estimate(
            self.settings,
            self.metrics[index],
            [ItemGroup(*row) for row in groups],
            self.samples.select(**DECIDING_COUNTS).row(0, named=True),
        )

    def _index(self, metric: str | None) -> int:
        names = [each.name for each in self.metrics]
        if metric is not None and metric not in names:
            raise unknown("metric", metric, names)
        return names.index(metric or names[0])


def scored_samples(
    answers: pl.DataFrame, scores: pl.DataFrame, progress: pl.DataFrame
) -> pl.DataFrame:
    """Return the scores with each sample's `status`, `answer`, `asked` and `reached`."""
    return scores.hstack([answers["status"], answers["answer"], *progress.get_columns()])
