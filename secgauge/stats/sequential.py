"""Tests that stay valid whenever one stops, about the mean of a fixed set of items.

Items are drawn without replacement. A bettor stakes a share of some wealth on each next value
exceeding what a hypothesis leaves for the items to come. If the hypothesis holds, the wealth ever
reaches 1/alpha with a chance of at most alpha (Waudby-Smith and Ramdas, 2024, "Estimating means of
bounded random variables by betting"). Each result depends only on the prefix that is given.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from itertools import combinations, permutations
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Bounds = tuple[float, float]
"""The least and the most that one item's value can be."""

_BETTORS = 8
_LARGEST_STAKE = 0.9
_ROUNDING = 1e-9
_BISECTIONS = 30


@cache
def _stakes(n_items: int) -> Floats:
    """Return the shares of wealth that are staked, by bettors who start with equal parts of it.

    Fixed shares make the wealth fall as the hypothesis rises, so what is not rejected is an
    interval. Smaller ones would suit only gaps that take nearly all the items anyway.
    """
    smallest = min(4 / math.sqrt(n_items), _LARGEST_STAKE / 2)
    return np.geomspace(smallest, _LARGEST_STAKE, _BETTORS)[:, None]


def _shown_above(values: Floats, n_items: int, bounds: Bounds, limit: float, alpha: float) -> float:
    """Return how many of the values show that the mean exceeds the limit; infinity if none do."""
    low, high = bounds
    scaled = (values.clip(low, high) - low) / (high - low)
    allowed = n_items * (limit - low) / (high - low) - scaled.cumsum()
    expected = (allowed + scaled) / (n_items - np.arange(len(values)))
    # Where the hypothesis leaves nothing, a value above 0 refutes it, and no bet is needed.
    ratios = np.divide(scaled, expected, out=np.ones_like(scaled), where=expected > _ROUNDING)
    logs = np.log1p(_stakes(n_items) * (ratios - 1)).cumsum(axis=1)
    wealth = np.exp(np.minimum(logs, math.log(_BETTORS / alpha) + 1)).mean(axis=0)
    places = np.flatnonzero((wealth >= 1 / alpha) | (allowed < -_ROUNDING * n_items))
    return int(places[0]) + 1 if len(places) else math.inf


def _shown_below(values: Floats, n_items: int, bounds: Bounds, limit: float, alpha: float) -> float:
    return _shown_above(-values, n_items, (-bounds[1], -bounds[0]), -limit, alpha)


def _shown_at_least(
    values: Floats, n_items: int, bounds: Bounds, limit: float, alpha: float
) -> float:
    """As `_shown_above`, but the full count also settles a mean that equals the limit."""
    n = _shown_above(values, n_items, bounds, limit, alpha)
    is_all = len(values) == n_items
    reaches = is_all and values.mean() >= limit - _ROUNDING * (bounds[1] - bounds[0])
    return min(n, n_items) if reaches else n


@dataclass(frozen=True, eq=False)
class _ConfidenceSequence:
    """The means that no prefix of the values rejects."""

    values: Floats
    most: Floats
    """The most that each value can be. It differs from `values` where a score is unknown."""
    n_items: int
    bounds: Bounds
    alphas: tuple[float, float]
    """The chances that the low end is too high, and that the high end is too low."""

    @cached_property
    def ends(self) -> Bounds:
        if len(self.values) == self.n_items:
            return float(self.values.mean()), float(self.most.mean())
        low = self._end(partial(_shown_above, self.values), self.alphas[0], *self.bounds)
        high = self._end(partial(_shown_below, self.most), self.alphas[1], *self.bounds[::-1])
        return min(low, high), max(low, high)

    def _end(self, shown: Callable[..., float], alpha: float, out: float, inside: float) -> float:
        for _ in range(_BISECTIONS):
            middle = (out + inside) / 2
            if shown(self.n_items, self.bounds, middle, alpha) < math.inf:
                out = middle
            else:
                inside = middle
        return out


@dataclass(frozen=True)
class _Outcome:
    n: int
    """The items that settled the question, or all that could be used if it is still open."""
    _sequence: _ConfidenceSequence = field(repr=False, compare=False)

    @property
    def low(self) -> float:
        return self._sequence.ends[0]

    @property
    def high(self) -> float:
        return self._sequence.ends[1]


@dataclass(frozen=True)
class Settled(_Outcome):
    """On which side of a limit the mean lies, with its confidence sequence after `n` items."""

    side: Literal["above", "below"] | None
    """A mean that equals the limit counts as above it."""


def against_limit(
    values: Floats,
    n_items: int,
    bounds: Bounds,
    limit: float,
    alpha: float,
    tests: int = 1,
    most: Floats | None = None,
) -> Settled:
    """Test the mean of all `n_items` against a limit, with half of `alpha` on each side.

    Higher is better. One `below` among a gate's `tests` fails it, so they share that half. To pass,
    all must be `above`, which therefore needs no correction.

    Where some scores are unknown, `values` has the least that each can be and `most` the most. A
    side is then shown whatever they are.
    """
    most = values if most is None else most
    alphas = alpha / 2, alpha / 2 / tests
    above = _shown_at_least(values, n_items, bounds, limit, alphas[0])
    below = _shown_below(most, n_items, bounds, limit, alphas[1])
    n = int(min(above, below, len(values)))
    side: Literal["above", "below"] | None = "above" if above == n else None
    sequence = _ConfidenceSequence(values[:n], most[:n], n_items, bounds, alphas)
    return Settled(n, sequence, "below" if below == n else side)


def against_zero(
    values: Floats, most: Floats, n_items: int, bounds: Bounds, alpha: float
) -> tuple[Bounds, tuple[float, float]]:
    """Return the confidence sequence after all these values, and two one-sided p-values.

    They are for a mean above 0 and for one below it. `most` is as in `against_limit`.
    """

    def p_value(shown: Callable[..., float], own: Floats) -> float:
        low, high = math.log(_ROUNDING), 0.0
        for _ in range(_BISECTIONS // 2):
            middle = (low + high) / 2
            is_shown = shown(own, n_items, bounds, 0.0, math.exp(middle)) < math.inf
            low, high = (low, middle) if is_shown else (middle, high)
        return math.exp(high)

    sequence = _ConfidenceSequence(values, most, n_items, bounds, (alpha / 2, alpha / 2))
    return sequence.ends, (p_value(_shown_above, values), p_value(_shown_below, most))


@dataclass(frozen=True)
class Race(_Outcome):
    """Which model is the best. `low` and `high` bound the gap between the two in `pair`."""

    verdict: Literal["best", "level"] | None
    """`level` means that all `leaders` are within the margin of each other."""
    leaders: tuple[int, ...]
    """The models that were not dropped, the one with the best mean so far first."""
    dropped: dict[int, int]
    """After how many items each other model was shown to be worse than one of the rest."""
    pair: tuple[int, int]
    """The first leader, and the last one or, if it is alone, the last model to be dropped."""

    @property
    def winner(self) -> int | None:
        return self.leaders[0] if self.verdict == "best" else None


def race(
    prefixes: Sequence[Floats],
    n_items: int,
    bounds: Bounds,
    margin: float,
    alpha: float,
    most: Sequence[Floats] | None = None,
) -> Race:
    """Drop each model that another beats, until one is left or the rest are within the margin.

    Each of two models or more has its values on the same order of items, and higher is better.
    A model's values after it was dropped are not used. `most` is as in `against_limit`.
    """
    highs = most or prefixes
    width = bounds[1] - bounds[0]
    # The best model has a test against each rival that could drop it, and one that could tie them.
    gaps, each = (-width, width), alpha / 2 / (len(prefixes) - 1)

    def gap(one: int, other: int) -> Floats:
        shared = min(len(prefixes[one]), len(prefixes[other]))
        return prefixes[one][:shared] - highs[other][:shared]

    @cache
    def beats(one: int, other: int) -> float:
        return _shown_above(gap(one, other), n_items, gaps, 0.0, each)

    @cache
    def level(one: int, other: int) -> float:
        both = gap(one, other), gap(other, one)
        return max(_shown_at_least(values, n_items, gaps, -margin, each) for values in both)

    left, dropped, now = list(range(len(prefixes))), dict[int, int](), 0
    verdict: Literal["best", "level"] | None = "best"
    while len(left) > 1:
        reach = min(len(prefixes[model]) for model in left)
        drop, loser = min((beats(one, other), other) for one, other in permutations(left, 2))
        tie = max(level(one, other) for one, other in combinations(left, 2))
        now = int(max(now, min(drop, tie, reach)))
        if tie <= now or drop > now:
            verdict = "level" if tie <= now else None
            break
        dropped[loser] = now
        left.remove(loser)
    leaders = tuple(sorted(left, key=lambda model: -prefixes[model][:now].sum()))
    pair = leaders[0], leaders[-1] if leaders[1:] else list(dropped)[-1]
    ends = gap(*pair)[:now], -gap(*pair[::-1])[:now]
    sequence = _ConfidenceSequence(*ends, n_items, gaps, (each, each))
    return Race(now, sequence, verdict, leaders, dropped, pair)
