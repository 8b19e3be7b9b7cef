"""The difference between two scores on the same items.

The units that were sampled are the items or, where a table of totals has `cluster`, its clusters.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from secgauge.schemas.metric import ACCURACY, Metric, Statistic
from secgauge.stats.intervals import heavy_size
from secgauge.stats.sign_test import ALPHA, mcnemar

Floats = NDArray[np.float64]
PairedVerdict = Literal["better", "worse", "indistinguishable"]

POWER = 0.8
_FLIPS = 19_999
_SEED = 0
_ROUNDING = 1e-9
_BINS_PER_E_FOLD = 10
_PSEUDO_ITEMS = 4  # As in Agresti and Coull's interval.
_NORMAL = NormalDist()


@dataclass(frozen=True)
class Paired:
    """A paired test of A minus B. "Greater" and "less" ignore the metric's direction."""

    n_items: int
    n_clusters: int
    """The independent units, which are the items unless some form clusters."""
    value_a: float
    value_b: float
    difference: float
    ci_low: float | None
    ci_high: float | None
    """The interval is None only for a metric without bounds whose values are all the same."""
    p_value: float
    """The two-sided p-value, against a difference equal to the margin."""
    p_greater: float
    p_less: float
    test: Literal["mcnemar", "sign-flip", "score", "bootstrap", "betting"]
    detectable: float | None
    """The smallest true difference found with 80% power; None if the items are too few for any."""
    n_greater: int
    n_less: int
    """The items on which A is greater, and less, of those that count on both sides."""


def join_items(a: pl.DataFrame, b: pl.DataFrame) -> pl.DataFrame:
    """Return two tables of totals by item side by side, with a row for each item or cluster.

    An item that is absent has a count of 0. A cluster's name stands in `item_id`. Where the two
    sides' clusters differ, those of the side that merges more items are used.
    """
    joined = side_by_side(a, b)
    if "cluster" not in a and "cluster" not in b:
        return joined
    return joined.with_columns(_unit(a, b)).group_by("item_id", maintain_order=True).sum()


def _unit(a: pl.DataFrame, b: pl.DataFrame) -> pl.Expr:
    """Return the name of each item's cluster or, if it has none, its own."""
    clustered = [table["item_id", "cluster"] for table in (a, b) if "cluster" in table]
    if not clustered:
        return pl.col("item_id")
    clustered.sort(key=lambda table: table["cluster"].n_unique() - len(table))
    clusters = pl.concat(clustered).unique("item_id", keep="first")
    return pl.col("item_id").replace(clusters["item_id"], clusters["cluster"])


def side_by_side(a: pl.DataFrame, b: pl.DataFrame) -> pl.DataFrame:
    """Return `join_items` with a row for each item, whatever its cluster."""
    left, right = (
        table.select("item_id", pl.col("total", "count").name.suffix(suffix))
        for table, suffix in ((a, "_a"), (b, "_b"))
    )
    joined = left.join(right, on="item_id", how="full", coalesce=True, maintain_order="left_right")
    return joined.fill_null(0)


def paired(
    a: pl.DataFrame,
    b: pl.DataFrame,
    metric: Metric = ACCURACY,
    level: float = 1 - ALPHA,
    margin: float = 0.0,
) -> Paired | None:
    """Compare two tables of totals by item, on the items that both sides were given.

    An item that one denominator leaves out still counts in the other, so that the difference is
    that of the two scores as reported. None if either side counts nothing.
    """
    if a.is_empty() or b.is_empty():
        return None
    if metric.statistic:
        return _resampled(a, b, metric.statistic, level, margin)
    items = side_by_side(a, b)
    units = join_items(a, b) if "cluster" in a or "cluster" in b else items
    columns = units.drop("item_id").cast(pl.Float64).to_numpy().T
    total_a, count_a, total_b, count_b = columns
    value_a, value_b = math.fsum(total_a) / count_a.sum(), math.fsum(total_b) / count_b.sum()
    difference = (
        float(value_a - value_b) if not math.isclose(value_a, value_b, rel_tol=1e-12) else 0.0
    )
    gaps = item_gaps(total_a, count_a, total_b, count_b)

    both = (count_a > 0) & (count_b > 0)
    leads = (items["total_a"] / items["count_a"] - items["total_b"] / items["count_b"]).drop_nans()
    n_greater, n_less = int((leads > _ROUNDING).sum()), int((leads < -_ROUNDING).sum())
    means = np.concatenate([t[c > 0] / c[c > 0] for t, c in (columns[:2], columns[2:])])
    bounded = metric.width is not None
    span = max(float(np.ptp(means)), metric.width or 0)
    fewest = int(min(np.count_nonzero(count_a), np.count_nonzero(count_b)))
    missing_per_counted, heaviness = (len(gaps) - fewest) / (fewest + _PSEUDO_ITEMS), 1.0
    if (
        "samples" in a or "samples" in b
    ):  # A disagreement that no item showed may be on a heavy one.
        sizes = count_a / count_a.mean() / 2 + count_b / count_b.mean() / 2
        heaviness = heavy_size(zip(*np.unique(sizes, return_counts=True), strict=True))
    distribution = GapDistribution.of(gaps, span, missing_per_counted, heaviness)

    right_or_wrong = both.all() and (metric.low, metric.high) == (0, 1)
    right_or_wrong = right_or_wrong and np.isin(means, (0, 1)).all() and np.ptp(count_a) == 0
    exact = bool(right_or_wrong and np.ptp(count_b) == 0)
    p_greater, p_less = sign_flips(gaps)  # On right-or-wrong items this is McNemar's test.
    # Swapping tests for symmetry, which rare large losses break even where the means are equal.
    if margin or not exact:
        greater, less = distribution.p_values(margin)
        # To exceed a margin must never be easier than to exceed zero.
        p_greater = max(greater, p_greater) if margin >= 0 else greater
        p_less = max(less, p_less) if margin <= 0 else less

    low, high = distribution.interval(level)
    detectable = distribution.detectable(level)
    return Paired(
        n_items=len(items),
        n_clusters=len(gaps),
        value_a=float(value_a),
        value_b=float(value_b),
        difference=difference,
        ci_low=None if not span else max(low, -span) if bounded else low,
        ci_high=None if not span else min(high, span) if bounded else high,
        p_value=min(1.0, 2 * min(p_greater, p_less)),
        p_greater=p_greater,
        p_less=p_less,
        test="score" if margin else "mcnemar" if exact else "sign-flip",
        detectable=detectable if 0 < detectable <= span else None,
        n_greater=n_greater,
        n_less=n_less,
    )


def _resampled(
    a: pl.DataFrame, b: pl.DataFrame, statistic: Statistic, level: float, margin: float
) -> Paired | None:
    """Return `paired` for a value that is no mean. No item is then greater or less."""
    from secgauge.stats.resampling import Differences
    from secgauge.stats.tallies import tallies

    items = pl.concat([a["item_id"], b["item_id"]]).unique().to_frame()
    units = items.with_columns(row=_unit(a, b).rank("dense") - 1)
    one, other = tallies([a, b], statistic, units)
    if math.isnan(difference := one.value - other.value):
        return None
    differences = Differences.of(one, other)
    (low, high), (p_greater, p_less) = differences.interval(level), differences.p_values(margin)
    critical = _NORMAL.inv_cdf((1 + level) / 2)
    detectable = (high - low) / 2 * (1 + _NORMAL.inv_cdf(POWER) / critical)
    difference = difference if abs(difference) > _ROUNDING else 0.0
    return Paired(
        n_items=len(items),
        n_clusters=one.n_units,
        value_a=one.value,
        value_b=other.value,
        difference=difference,
        ci_low=max(-1.0, min(low, difference)),
        ci_high=min(1.0, max(high, difference)),
        p_value=min(1.0, 2 * min(p_greater, p_less)),
        p_greater=p_greater,
        p_less=p_less,
        test="bootstrap",
        detectable=detectable if detectable <= 1 else None,
        n_greater=0,
        n_less=0,
    )


def item_gaps(total_a: Floats, count_a: Floats, total_b: Floats, count_b: Floats) -> Floats:
    """Return each item's part in the difference of two ratios of sums, which is their mean.

    Where both sides count alike it is the difference of the item's totals, over the mean count, so
    that swapping the sides within an item changes only its sign.
    """

    def parts(totals: Floats, counts: Floats) -> Floats:
        value = float(totals.sum() / counts.sum())
        return value + (totals - value * counts) / float(counts.mean())

    if np.array_equal(count_a, count_b):
        gaps = (total_a - total_b) / count_a.mean()
    else:
        gaps = parts(total_a, count_a) - parts(total_b, count_b)
    return np.where(np.abs(gaps) < _ROUNDING, 0.0, gaps)


def sign_flips(gaps: Floats) -> tuple[float, float]:
    """Return one-sided p-values from swapping A and B within items, at random.

    Gaps within a tenth of one another share a size, so time does not grow with the items. The
    test stays exact, because the sizes do not depend on the signs.
    """
    gaps = gaps[gaps != 0]
    if not len(gaps):
        return 1.0, 1.0
    sizes = np.abs(gaps)
    bins = np.round(_BINS_PER_E_FOLD * np.log(np.maximum(sizes / sizes.max(), 1e-4)))
    _, index, counts = np.unique(bins, return_inverse=True, return_counts=True)
    shared = np.bincount(index, sizes / sizes.max()) / counts
    seen = np.bincount(index, gaps > 0) @ shared
    if len(counts) == 1:
        return mcnemar(int((gaps > 0).sum()), int((gaps < 0).sum()))
    z = (2 * seen - counts @ shared) / math.sqrt(counts @ shared**2)
    # Hoeffding's bound holds where resampling is too coarse, as among hundreds of comparisons.
    if (bound := math.exp(-(z**2) / 2)) < 1 / (_FLIPS + 1):
        return (bound, 1.0) if z > 0 else (1.0, bound)
    drawn = np.random.default_rng(_SEED).binomial(counts, 0.5, (_FLIPS, len(counts))) @ shared
    # B against A must mirror A against B, so both use the tail on the side of the larger sum.
    larger = max(seen, counts @ shared - seen)
    near = (1 + int((drawn >= larger - _ROUNDING).sum())) / (_FLIPS + 1)
    far = (1 + int((drawn <= larger + _ROUNDING).sum())) / (_FLIPS + 1)
    return (near, far) if seen >= larger else (far, near)


@dataclass(frozen=True)
class GapDistribution:
    """The items' gaps, for a score test of their mean. On right-or-wrong items it is Tango's.

    The variance is that of the likeliest distribution with the supposed mean, which may put weight
    on a gap of `reach` that no item showed. So agreement on every item still leaves a width.
    """

    gaps: Floats
    counts: Floats
    reach: float

    @classmethod
    def of(
        cls, gaps: Floats, span: float, missing_per_counted: float, heaviness: float = 1.0
    ) -> "GapDistribution":
        """Group the gaps. The reach starts at the metric's range, and fades as the gaps vary."""
        ranges_seen = float(np.abs(gaps - np.median(gaps)).sum()) / (span or 1) / heaviness
        unseen = span * max(heaviness / (1 + ranges_seen / 2), missing_per_counted)
        distinct, counts = np.unique(gaps.round(12), return_counts=True)
        return cls(distinct, counts.astype(float), max(float(np.abs(distinct).max()), unseen))

    @property
    def mean(self) -> float:
        return float(self.gaps @ self.counts / self.counts.sum())

    def z(self, supposed: float) -> float:
        excess = self.mean - supposed
        if abs(excess) <= _ROUNDING * self.reach:
            return 0.0
        side = math.copysign(1, excess)
        room = self.reach + side * supposed
        if room <= 0:
            return side * math.inf
        offsets = side * (self.gaps - supposed)

        def slope(tilt: float) -> float:
            return float(self.counts @ (offsets / (1 + tilt * offsets)))

        most = (1 - _ROUNDING) / room
        tilt = most if slope(most) >= 0 else _root(slope, 0.0, most)
        return side * math.sqrt(self.counts.sum() * tilt * abs(excess))

    def p_values(self, margin: float) -> tuple[float, float]:
        if not self.reach:
            return 1.0, 1.0
        z = self.z(margin)
        return _NORMAL.cdf(-z), _NORMAL.cdf(z)

    def interval(self, level: float) -> tuple[float, float]:
        critical = _NORMAL.inv_cdf((1 + level) / 2)

        def end(outside: float) -> float:
            if abs(self.z(outside)) <= critical:
                return outside
            return _root(
                lambda at: min(abs(self.z(at)), 2 * critical) - critical, self.mean, outside
            )

        return end(-self.reach), end(self.reach)

    def detectable(self, level: float) -> float:
        """Return the smallest difference found with `POWER`, at the disagreement seen.

        It is never less than if all disagreement ran one way.
        """
        items = float(self.counts.sum())
        needed = _NORMAL.inv_cdf((1 + level) / 2) + _NORMAL.inv_cdf(POWER)
        noise = math.sqrt(self.gaps**2 @ self.counts) / items
        return max(needed * noise + self.reach / items / 2, needed**2 * self.reach / items)


def _root(function: Callable[[float], float], one: float, other: float) -> float:
    from scipy.optimize import brentq

    return float(brentq(function, one, other, xtol=1e-12 * abs(other - one), disp=False))


def holm(
    p_values: Sequence[float | None], weights: Sequence[float] | None = None
) -> list[float | None]:
    """Return Holm's adjusted p-values, in the order given. None does not count as a test.

    The tests share the error rate in proportion to their weights, or else equally.
    """
    weights = weights or [1.0] * len(p_values)
    ranked = sorted((p / weights[at], at) for at, p in enumerate(p_values) if p is not None)
    adjusted: list[float | None] = [None] * len(p_values)
    largest, left = 0.0, math.fsum(weights[at] for _, at in ranked)
    for p, at in ranked:
        largest = max(largest, min(1.0, p * left))
        adjusted[at], left = largest, left - weights[at]
    return adjusted


def verdict_of(difference: float, p: float, metric: Metric) -> PairedVerdict:
    """Return what A is, compared with B."""
    if p > ALPHA or not difference:
        return "indistinguishable"
    return "better" if (difference > 0) == metric.higher_is_better else "worse"
