"""Intervals and paired differences of a `Tally`, from Dirichlet weightings of its units."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, hstack

from secgauge.stats.intervals import Interval, ItemGroup, student_widening
from secgauge.stats.tallies import Floats, Tally

_RESAMPLES = 4000
_SEED = 0
_MOST_GROUPS = 512
_SUMS_AT_ONCE = 2_000_000
_END_WEIGHT = 0.5
_FEWEST_OF_A_GOLD = 4
_ROUNDING = 1e-12


def resampled_interval(tally: Tally) -> Interval:
    """Return the 95% interval of a statistic that lies between 0 and 1.

    As for a mean, half a pseudo-observation is right and half is wrong. The golds share them.
    """
    if tally.n_units < 2:
        return Interval(reason="No interval: it needs two independent items or more.")
    generator, sizes = np.random.default_rng(_SEED), _sizes(tally.by_gold)
    shape, values = _END_WEIGHT / np.count_nonzero(sizes), []
    for (sums,) in _resampled_sums([tally], generator):
        right, wrong = generator.standard_gamma(shape, (2, len(sums), len(sizes))) * sizes
        values.append(tally.of(sums + right @ tally.right + wrong @ tally.wrong))
    ends = np.quantile(np.concatenate(values), [0.025, 0.975])
    below, above = (ends - tally.value) * _widening(tally.by_gold)
    return Interval(
        max(0.0, tally.value + min(float(below), 0.0)),
        min(1.0, tally.value + max(float(above), 0.0)),
        "item bootstrap",
    )


@dataclass(frozen=True)
class Differences:
    """A's statistic less B's in each resample, with one pseudo-observation against or for A.

    For a share of right answers, that one observation makes the test McNemar's exact test. It
    also leaves the interval a width where the sides agree on every item.
    """

    against: Floats
    in_favour: Floats

    @classmethod
    def of(cls, a: Tally, b: Tally) -> "Differences":
        if _order(a) < _order(b):  # So that B against A is the mirror image of A against B.
            mirrored = cls.of(b, a)
            return cls(-mirrored.in_favour, -mirrored.against)
        generator, by_gold = np.random.default_rng(_SEED), (a.by_gold + b.by_gold) / 2
        sizes_a, sizes_b = _sizes(a.by_gold), _sizes(b.by_gold)
        shape, against, in_favour = 1 / np.count_nonzero(sizes_a + sizes_b), [], []
        for sums_a, sums_b in _resampled_sums([a, b], generator):
            more = generator.standard_gamma(shape, (len(sums_a), len(sizes_a)))
            more_a, more_b = more * sizes_a, more * sizes_b
            against.append(a.of(sums_a + more_a @ a.wrong) - b.of(sums_b + more_b @ b.right))
            in_favour.append(a.of(sums_a + more_a @ a.right) - b.of(sums_b + more_b @ b.wrong))
        seen, widening = a.value - b.value, _widening(by_gold)
        return cls(*(seen + (np.concatenate(e) - seen) * widening for e in (against, in_favour)))

    def interval(self, level: float) -> tuple[float, float]:
        tail = (1 - level) / 2
        return float(np.quantile(self.against, tail)), -float(np.quantile(-self.in_favour, tail))

    def p_values(self, margin: float) -> tuple[float, float]:
        """Return the one-sided p-values for a difference greater, and less, than the margin."""
        return _share_up_to(self.against, margin), _share_up_to(-self.in_favour, -margin)


def _share_up_to(values: Floats, limit: float) -> float:
    """Return the share of resamples at or below the limit.

    Beyond the last of them it is a Gaussian bound, which a correction for many tests needs.
    """
    reached = int((values <= limit + _ROUNDING).sum())
    share = (1 + reached) / (1 + len(values))
    if reached:
        return share
    low, middle = np.quantile(values, [0.00135, 0.5])
    z = 3 * (middle - limit) / max(middle - low, _ROUNDING)
    return min(share, math.exp(-(z**2) / 2))


def _order(tally: Tally) -> tuple[float, float]:
    return tally.value, float(np.square(_signatures(tally.parts)).sum())


def _signatures(parts: csr_array) -> Floats:
    """Return a number for each row, which rows share only if they are the same."""
    return np.asarray(parts @ np.random.default_rng(_SEED).random(parts.shape[1]))


def _resampled_sums(
    tallies: Sequence[Tally], generator: np.random.Generator
) -> Iterator[list[Floats]]:
    """Yield each tally's sums under the same weightings, for some resamples at a time.

    Units that are alike share a draw. If too many differ, they are dealt at random into blocks.
    """
    parts = csr_array(hstack([each.parts for each in tallies]))
    signatures = _signatures(parts)
    _, first, shapes = np.unique(signatures, return_index=True, return_counts=True)
    groups = parts[first]
    if len(first) > _MOST_GROUPS:
        units = generator.permutation(np.argsort(signatures))
        dealt = csr_array((np.ones(len(units)), (np.arange(len(units)) % _MOST_GROUPS, units)))
        groups, shapes = dealt @ parts, np.ones(_MOST_GROUPS, np.intp)
    ends = np.cumsum([each.parts.shape[1] for each in tallies])
    step = max(1, _SUMS_AT_ONCE // int(ends[-1]))
    for start in range(0, _RESAMPLES, step):
        weights = generator.standard_gamma(shapes, (min(step, _RESAMPLES - start), len(shapes)))
        yield np.hsplit(weights @ groups, ends[:-1])


def _sizes(by_gold: csr_array) -> Floats:
    """Return the weight of a typical unit of each gold. The heavy ones decide the statistic."""
    totals = by_gold.sum(axis=0)
    return np.asarray((by_gold**2).sum(axis=0) / np.where(totals > 0, totals, 1))


def _widening(by_gold: csr_array) -> float:
    """Return the factor by which resamples vary too little, for few units or few of a gold."""
    sizes = _sizes(by_gold)
    units = np.maximum(by_gold.sum(axis=0)[sizes > 0] / sizes[sizes > 0], _FEWEST_OF_A_GOLD)
    by_class = math.sqrt((1 / (units - 1)).sum() / (1 / (units + 1)).sum())
    weights, counts = np.unique(by_gold.sum(axis=1), return_counts=True)
    groups = [ItemGroup(0, *each) for each in zip(weights.tolist(), counts.tolist(), strict=True)]
    return max(by_class, student_widening(groups))
