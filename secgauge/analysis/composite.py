"""`Composite`: what models are ranked on, which is one benchmark or a weighted mean of several."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np
import polars as pl
from numpy.typing import NDArray

from secgauge.cells.matrix import Outcomes, ScoreMatrix
from secgauge.schemas.metric import Metric
from secgauge.stats.matrices import RESAMPLES, Integers
from secgauge.stats.paired import Floats, Paired, holm, paired, sign_flips
from secgauge.stats.sign_test import ALPHA

_DRAWS_AT_ONCE = 2_000_000


@dataclass(frozen=True, eq=False)
class Composite:
    """A weighted mean of score matrices that have the same models and metric."""

    name: str
    matrices: Sequence[ScoreMatrix]
    weights: Sequence[float] = (1.0,)
    seed: int = 0

    @property
    def models(self) -> Sequence[str]:
        return self.matrices[0].models

    @property
    def metric(self) -> Metric:
        return self.matrices[0].metric

    @property
    def _parts(self) -> list[tuple[float, ScoreMatrix]]:
        shares = (weight / sum(self.weights) for weight in self.weights)
        return list(zip(shares, self.matrices, strict=True))

    @property
    def _outcomes(self) -> Outcomes | None:
        return None if self.matrices[1:] else self.matrices[0].outcomes

    @cached_property
    def values(self) -> Floats:
        return np.asarray(sum(share * matrix.values for share, matrix in self._parts))

    @cached_property
    def resampled(self) -> Floats:
        """The values by resample and model.

        Items are drawn within each benchmark, so a small one brings all its noise along.
        """
        return np.asarray(sum(share * _resampled(each, self.seed) for share, each in self._parts))

    def interval(self, column: int) -> tuple[float | None, float | None]:
        """Return a model's 95% interval.

        A mean is at least as uncertain as any one part makes it, even where all scores tie.
        """
        parts = [(share, each.values[column], each.interval(column)) for share, each in self._parts]
        if len(parts) == 1:
            return parts[0][2].low, parts[0][2].high
        value = float(self.values[column])
        low, high = np.quantile(self.resampled[:, column], [ALPHA / 2, 1 - ALPHA / 2])
        for share, own, bounds in parts:
            if bounds.low is None or bounds.high is None:
                return None, None
            low = min(low, value - share * (own - bounds.low))
            high = max(high, value + share * (bounds.high - own))
        return float(low), float(high)

    def paired(self, one: str, other: str, level: float) -> Paired:
        """Return the test of `compare` on one model's value less another's.

        The interval of a mean is at least as wide as any one part makes it.
        """
        if self._outcomes:
            a, b = (self._outcomes.tables[self.models.index(model)] for model in (one, other))
            whole = paired(a, b, self._outcomes.metric, level)
        else:
            as_mean = replace(self.metric, statistic=None)
            whole = paired(self._item_scores(one), self._item_scores(other), as_mean, level)
        assert whole is not None
        low, high = whole.ci_low, whole.ci_high
        for share, matrix in self._parts if self.matrices[1:] else ():
            own = Composite(matrix.benchmark, [matrix]).paired(one, other, level)
            if low is None or high is None or own.ci_low is None or own.ci_high is None:
                return replace(whole, ci_low=None, ci_high=None)
            low = min(low, whole.difference - share * (own.difference - own.ci_low))
            high = max(high, whole.difference + share * (own.ci_high - own.difference))
        return replace(whole, ci_low=low, ci_high=high)

    def _item_scores(self, model: str) -> pl.DataFrame:
        """Return a model's totals by item, weighted so that their ratio of sums is its value."""
        column, parts = self.models.index(model), []
        for share, matrix in self._parts:
            units = matrix.by_cluster
            own = np.column_stack([units.totals[:, column], units.counts[:, column]])
            parts.append(own * share / own[:, 1].sum() if self.matrices[1:] else own)
        scores = pl.DataFrame(np.vstack(parts), ["total", "count"], orient="row")
        if any(model in matrix.weighted for matrix in self.matrices):
            scores = scores.with_columns(samples=None)  # Its presence tells `paired` of weights.
        return scores.with_row_index("item_id").filter(pl.col("count") > 0)

    @cached_property
    def alike(self) -> NDArray[np.bool_]:
        """Which models a paired test cannot tell apart, with Holm's adjustment over all pairs."""
        pairs = list(combinations(range(len(self.models)), 2))
        p_values = [self._p_value(*pair) for pair in pairs]
        alike = np.eye(len(self.models), dtype=bool)
        for (one, other), p in zip(pairs, holm(p_values), strict=True):
            alike[one, other] = alike[other, one] = p is None or p > ALPHA
        return alike

    def _p_value(self, one: int, other: int) -> float:
        if self._outcomes:
            return self.paired(self.models[one], self.models[other], 1 - ALPHA).p_value
        gaps = [
            share * matrix.gaps(one, other) / matrix.by_cluster.n_items
            for share, matrix in self._parts
        ]
        return min(1.0, 2 * min(sign_flips(np.concatenate(gaps))))


def _resampled(matrix: ScoreMatrix, seed: int) -> Floats:
    """Return values by resample and model. All models, and all pipelines, get the same items."""
    if matrix.outcomes and (statistic := matrix.outcomes.metric.statistic):
        from secgauge.stats.tallies import tallies

        each = tallies(matrix.outcomes.tables, statistic, matrix.outcomes.units)
        values = np.vstack(
            [
                np.column_stack([tally.of(drawn @ tally.parts) for tally in each])
                for drawn in _draws(each[0].n_units, matrix.benchmark, seed)
            ]
        )
        return np.where(np.isnan(values), matrix.values, values)
    matrix = matrix.by_cluster
    both = np.hstack([matrix.totals, matrix.counts])
    sums = [drawn @ both for drawn in _draws(matrix.n_items, matrix.benchmark, seed)]
    totals, counts = np.hsplit(np.vstack(sums), 2)
    return np.where(counts > 0, totals / np.where(counts > 0, counts, 1), matrix.values)


def _draws(items: int, benchmark: str, seed: int) -> Iterator[Integers]:
    """Yield how often each resample draws each item, for some resamples at a time."""
    generator = np.random.default_rng([seed, zlib.crc32(benchmark.encode())])
    step = max(1, _DRAWS_AT_ONCE // items)
    for start in range(0, RESAMPLES, step):
        size = min(step, RESAMPLES - start)
        drawn = generator.integers(items, size=(size, items)) + items * np.arange(size)[:, None]
        yield np.bincount(drawn.ravel(), minlength=drawn.size).reshape(size, -1)
