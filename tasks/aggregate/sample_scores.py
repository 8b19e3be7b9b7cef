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
from secgauge.stats.intervals import Interval, ItemGroup, interval, item_groups, mean_of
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


def _value_in(index: int) -> pl.Expr:
    return pl.col("scores").list.get(index).struct.field("value") if index else pl.col("score")


def value_of(totals: pl.DataFrame, metric: Metric) -> float | None:
    """Return the metric on a table of `by_item`, or on some of its rows; None if it has none."""
    if metric.statistic:
        from secgauge.stats.tallies import statistic_of

        return statistic_of(totals, metric.statistic)
    return mean_of(item_groups(totals["total", "count"])) if len(totals) else None


def needs_both_kinds(metric: Metric) -> str:
    """Return why `value_of` is None for a table that has rows."""
    return f"{metric.name} needs items of score.positive, and items of another class."


def interval_of(totals: pl.DataFrame, metric: Metric) -> Interval:
    """Return the interval of `value_of`, where that is not None."""
    if metric.statistic:
        from secgauge.stats.resampling import resampled_interval
        from secgauge.stats.tallies import tallies

        return resampled_interval(tallies([totals], metric.statistic)[0])
    return interval(item_groups(totals), metric, is_weighted="samples" in totals)


class NoValue(Enum):
    """Why a cell or a slice has no value."""

    ALL_EXCLUDED = auto()
    NOT_ASKED = auto()
    VERDICTS_PENDING = auto()
    ALL_ERRORS = auto()
    NOTHING_COUNTS = auto()


def estimate(
    settings: AggregateSettings, metric: Metric, value: float | None, counts: Mapping[str, int]
) -> float | NoValue:
    """Return the value of a cell or a slice, given that of its items and its `DECIDING_COUNTS`."""
    only_valid = settings.denominator == "valid"
    if not counts["n_samples"] and counts["n_excluded"]:
        return NoValue.ALL_EXCLUDED
    if counts["n_samples"] and not counts["n_reached"]:
        return NoValue.NOT_ASKED
    if counts["n_pending"] and (value is None or not only_valid):
        return NoValue.VERDICTS_PENDING
    if not counts["n_responses"]:
        return NoValue.ALL_ERRORS
    if value is not None:
        return value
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
    item_weights: Callable[[], pl.DataFrame | None] = lambda: None
    """Returns each item's `weight`, if `aggregate.weight` names a column."""
    probabilities: Callable[[str], pl.DataFrame] | None = None
    """Returns the `probability` that each `item_id` and `repeat` gives to a class."""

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
        return self.settings.weight is not None or bool(self.samples["weights"].count())

    def weighted(self, *columns: str | pl.Expr) -> pl.DataFrame:
        """Return these columns of the counted samples, with their items' `weight` if above 0."""
        if (weights := self.item_weights()) is None:
            return self.counted.select(*columns, weight=pl.lit(1.0))
        samples = self.counted.join(weights, "item_id", maintain_order="left")
        return samples.filter(pl.col("weight") > 0).select(*columns, "weight")

    def weights(self) -> pl.Series:
        """Return how much each of `samples` counts in the primary metric, if it counts at all."""
        own = self.samples.select("item_id", own=weight_in(0))
        if (weights := self.item_weights()) is None:
            return own["own"]
        return own["own"] * own.join(weights, "item_id", "left", maintain_order="left")["weight"]

    def classified(self) -> pl.DataFrame:
        """Return `item_id`, `repeat`, `gold`, `answer` and `weight` of each scored sample.

        The answer is null where there is no valid one.
        """
        answer = pl.when("valid").then("answer")
        samples = self.weighted("item_id", "repeat", "gold", answer, "score")
        return samples.drop_nulls("score").drop("score")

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
        A metric that is no mean has `outcomes` in place of `total`: use `value_of` and `paired`.
        """
        return self.with_clusters(self._totals(metric))

    def with_a_value(self, metric: str | None = None) -> pl.DataFrame:
        """Return the `item_id` of each sample in `n_counted`, which may yet weigh nothing."""
        index = self._index(metric)
        if self.metrics[index].counts_all and self.settings.denominator == "valid":
            return self.over_all().with_a_value(metric)
        value = _value_in(0 if self.metrics[index].statistic else index)
        return self.counted.select(pl.col("item_id").filter(value.is_not_null()))

    def with_clusters(self, rows: pl.DataFrame) -> pl.DataFrame:
        if (clusters := self.clusters()) is None:
            return rows
        return rows.join(clusters, "item_id", "left", maintain_order="left")

    def _outcomes(self, positive: str | None) -> pl.DataFrame:
        samples = self.classified()
        if positive is not None:
            assert self.probabilities is not None
            given = self.probabilities(positive)
            samples = samples.join(given, ["item_id", "repeat"], "left", maintain_order="left")
        return samples.group_by("item_id", maintain_order=True).agg(
            outcomes=pl.struct(pl.exclude("item_id", "repeat")), count=pl.len().cast(pl.Int64)
        )

    def _totals(self, metric: str | None) -> pl.DataFrame:
        index = self._index(metric)
        if statistic := self.metrics[index].statistic:
            return self._outcomes(statistic.positive)
        if self.metrics[index].counts_all and self.settings.denominator == "valid":
            return self.over_all()._totals(metric)
        value = _value_in(index)
        if self.is_weighted:
            samples = (
                self.weighted("item_id", value.alias("value"), weight_in(index).alias("own"))
                .with_columns(pl.col("weight") * pl.col("own"))
                .filter(pl.col("value").is_not_null(), pl.col("weight") > 0)
            )
            totals = samples.group_by("item_id", maintain_order=True).agg(
                total=(pl.col("value") * pl.col("weight")).sum(),
                count=pl.col("weight").sum(),
                samples=pl.len().cast(pl.Int64),
            )
            is_plain = (samples["weight"] == 1).all()
            return totals.select("item_id", "total", count="samples") if is_plain else totals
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
            groups = [ItemGroup(total, 1, n) for total, n in totals.items() if total is not None]
            value = mean_of(groups) if groups else None
        else:
            value = value_of(self._totals(metric), self.metrics[index])
        counts = self.samples.select(**DECIDING_COUNTS).row(0, named=True)
        return estimate(self.settings, self.metrics[index], value, counts)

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
