"""How many items it takes to detect a difference between two models that answer the same ones."""

import math
from dataclasses import dataclass
from functools import cache
from statistics import NormalDist

import numpy as np

from secgauge.stats.paired import POWER
from secgauge.stats.sequential import Floats, against_limit
from secgauge.stats.sign_test import ALPHA

_Z = NormalDist().inv_cdf(1 - ALPHA / 2) + NormalDist().inv_cdf(POWER)
_ORDERS = 64
_MOST_TIMES_FIXED = 4
"""Hardly an order takes more than this many times the items of a fixed-size test."""


@dataclass(frozen=True)
class Disagreement:
    """Two models' scores differ by `size` on a `share` of the items, and are equal on the rest.

    Sizes, like the differences below, are parts of the metric's range.
    """

    share: float
    size: float = 1.0

    @classmethod
    def of(cls, gaps: Floats) -> "Disagreement":
        """Return the one with these gaps' mean size and mean square."""
        mean, square = float(np.abs(gaps).mean()), float((gaps**2).mean())
        return cls(mean**2 / square, square / mean) if mean else cls(0.0)

    def allowing(self, difference: float) -> "Disagreement":
        """Return this one or, if it is too little for such a difference, the least that is not."""
        size = max(self.size, difference)
        return Disagreement(max(self.share, difference / size), size)


def items_to_detect(difference: float, disagreement: Disagreement) -> int:
    """Return the items on which a fixed-size paired test finds the difference with `POWER`."""
    own = disagreement.allowing(difference)
    # The root of `detectable` in the square root of the number of items.
    noise = _Z * own.size * math.sqrt(own.share)
    root = (noise + math.sqrt(noise**2 + 2 * difference * own.size)) / (2 * difference)
    return math.ceil(root**2)


def detectable(n_items: int, disagreement: Disagreement) -> float | None:
    """Return the least difference that such a test finds on this many items; None if none."""
    low, high = 0.0, 1.0
    if items_to_detect(high, disagreement) > n_items:
        return None
    while high - low > 1e-5:
        middle = (low + high) / 2
        is_enough = items_to_detect(middle, disagreement) <= n_items
        low, high = (low, middle) if is_enough else (middle, high)
    return high


@cache
def items_until_decided(
    difference: float, disagreement: Disagreement, n_items: int, rivals: int = 1
) -> int:
    """Return about how many of `n_items` the anytime-valid test takes, on average, to find it.

    It is tried on seeded orders of a benchmark that has just this difference.
    """
    own = disagreement.allowing(difference)
    wins, losses = (round(n_items * (own.share + s * difference / own.size) / 2) for s in (1, -1))
    gaps = np.zeros(n_items)
    gaps[:wins], gaps[wins : wins + losses] = own.size, -own.size
    reach = min(n_items, _MOST_TIMES_FIXED * items_to_detect(difference, own))
    random = np.random.default_rng(0)
    orders = (random.choice(gaps, reach, replace=False) for _ in range(_ORDERS))
    ends = [against_limit(each, n_items, (-1.0, 1.0), 0.0, ALPHA / rivals).n for each in orders]
    return round(sum(ends) / _ORDERS)
