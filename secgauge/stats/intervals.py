"""95% intervals for a mean. The units that were sampled are the items, or clusters of them."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from secgauge.schemas.metric import Metric

Z_95 = 1.959963984540054
_RESAMPLES = 4000
_SEED = 0
_MOST_GROUPS = 128
_FEWEST_ITEMS_WITHOUT_BOUNDS = 10
_END_WEIGHT = 0.5
_DIFFERING_ITEMS_THAT_HALVE_IT = 10


class ItemGroup(NamedTuple):
    """`items` items, each with `samples` counted samples whose values add up to `total`."""

    total: float
    samples: float
    items: float


@dataclass(frozen=True, slots=True)
class Interval:
    low: float | None = None
    high: float | None = None
    method: str | None = None
    reason: str | None = None
    """Why there is no interval."""


def item_groups(totals: pl.DataFrame) -> list[ItemGroup]:
    """Return the groups of a table of totals by item. With `cluster`, each cluster is one item."""
    if "cluster" in totals.columns:
        sums = totals.group_by("cluster", maintain_order=True).agg(
            pl.sum("total", "count"), items=pl.len()
        )
        # No ratio changes, and ten copies of every item give just the interval of one copy.
        totals = sums.select(pl.col("total", "count") / pl.min("items"))
    pairs = Counter(zip(totals["total"].to_list(), totals["count"].to_list(), strict=True))
    return [ItemGroup(*pair, items) for pair, items in sorted(pairs.items())]


def mean_of(groups: Sequence[ItemGroup]) -> float:
    counted = math.fsum(group.samples * group.items for group in groups)
    return math.fsum(group.total * group.items for group in groups) / counted


def wilson(successes: float, trials: float) -> Interval:
    centre = (successes + Z_95**2 / 2) / (trials + Z_95**2)
    spread = successes * (trials - successes) / trials + Z_95**2 / 4
    half = Z_95 * math.sqrt(spread) / (trials + Z_95**2)
    low = 0.0 if successes == 0 else centre - half
    return Interval(low, 1.0 if successes == trials else centre + half, "wilson")


def _pooled(groups: Sequence[ItemGroup], value: float) -> list[ItemGroup]:
    """Merge groups that lie about as far from the mean. Under 1% of the variance is lost."""
    gaps = [group.total - value * group.samples for group in groups]
    floor = max(map(abs, gaps)) / 2**16 or 1.0
    sums: defaultdict[int, list[float]] = defaultdict(lambda: [0.0, 0.0, 0.0])
    for gap, (total, samples, items) in zip(gaps, groups, strict=True):
        pool = sums[round(4 * math.asinh(gap / floor))]
        pool[0] += total * items
        pool[1] += samples * items
        pool[2] += items
    return [
        ItemGroup(total / items, samples / items, items) for total, samples, items in sums.values()
    ]


def effective_items(groups: Sequence[ItemGroup]) -> float:
    """Return Kish's number of items of equal size that would say as much as these."""
    size, squares = (math.fsum(g.samples**power * g.items for g in groups) for power in (1, 2))
    return size**2 / squares


def student_widening(groups: Sequence[ItemGroup]) -> float:
    """Return the factor that turns the resampled spread into Student's, for few items.

    Items of unequal size count as Kish's effective number, since the large ones decide the mean.
    """
    from scipy.special import stdtrit

    items = max(2.0, effective_items(groups))
    return float(stdtrit(items - 1, 0.975)) / Z_95 * math.sqrt((items + 1) / (items - 1))


def heavy_size(sizes: Iterable[tuple[float, float]]) -> float:
    """Return the size of the items that make most of the variance, given each size's number."""
    squares = [(size, size**2 * items) for size, items in sizes]
    return math.fsum(size * each for size, each in squares) / math.fsum(e for _, e in squares)


def _pseudo_observation(groups: Sequence[ItemGroup], is_weighted: bool) -> tuple[float, float]:
    """Return its size and its weight. Among weighted items, it stands for a heavy one."""
    items = sum(group.items for group in groups)
    size = sum(group.samples * group.items for group in groups) / items
    differing = items - max(group.items for group in groups)
    if is_weighted:
        size = heavy_size((group.samples, group.items) for group in groups)
        by_mean: defaultdict[float, float] = defaultdict(float)
        for group in groups:
            by_mean[round(group.total / group.samples, 9)] += group.samples**2 * group.items
        differing = (sum(by_mean.values()) - max(by_mean.values())) / size**2
    return size, _END_WEIGHT / (1 + differing / _DIFFERING_ITEMS_THAT_HALVE_IT)


def bootstrap(
    groups: Sequence[ItemGroup], low: float | None, high: float | None, is_weighted: bool = False
) -> Interval:
    """Return the interval from resampling items with Dirichlet weights.

    Half a pseudo-observation is added at `low` and at `high`, as in Jeffreys' interval, so that
    equal values do not give a width of zero. Its weight falls as the real items vary more.
    """
    import numpy as np

    items = sum(group.items for group in groups)
    value = mean_of(groups)
    means = [group.total / group.samples for group in groups]
    if items < 2:
        return Interval(reason="No interval: it needs two independent items or more.")
    if (low is None or high is None) and (items < _FEWEST_ITEMS_WITHOUT_BOUNDS or len(groups) < 2):
        return Interval(
            reason=f"No interval: a metric without bounds needs {_FEWEST_ITEMS_WITHOUT_BOUNDS} "
            "items or more, and values that differ."
        )
    least = min(means if low is None else [low, *means])
    most = max(means if high is None else [high, *means])
    size, weight = _pseudo_observation(groups, is_weighted)
    ends = [ItemGroup(end * size, size, weight) for end in (least, most)]
    seen = sorted(groups) if len(groups) <= _MOST_GROUPS else sorted(_pooled(groups, value))
    totals, samples, shapes = np.array([*seen, *ends]).T
    weights = np.random.default_rng(_SEED).standard_gamma(shapes, (_RESAMPLES, len(shapes)))
    resampled = (weights * totals).sum(axis=1) / (weights * samples).sum(axis=1)
    below, above = (np.quantile(resampled, [0.025, 0.975]) - value) * student_widening(groups)
    return Interval(
        max(least, value + min(float(below), 0.0)),
        min(most, value + max(float(above), 0.0)),
        "item bootstrap",
    )


def interval(groups: Sequence[ItemGroup], metric: Metric, is_weighted: bool = False) -> Interval:
    """Return Wilson's interval if each item is one right or wrong sample, else the bootstrap's."""
    if is_weighted and len(sizes := {group.samples for group in groups}) == 1:
        size = sizes.pop()  # Equal weights are no weights.
        return interval([ItemGroup(group.total / size, 1, group.items) for group in groups], metric)
    is_proportion = (metric.low, metric.high) == (0, 1) and all(
        group.samples == 1 and group.total in (0, 1) for group in groups
    )
    if is_proportion:
        successes = sum(group.total * group.items for group in groups)
        return wilson(successes, sum(group.items for group in groups))
    return bootstrap(groups, metric.low, metric.high, is_weighted)
