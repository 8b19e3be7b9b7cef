"""Classes whose recall moved although the score as a whole did not move that way."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import polars as pl

from secgauge.analysis.pair import Pair
from secgauge.cells.slices import classes_of
from secgauge.formatting import counted, figure
from secgauge.schemas.metric import ACCURACY, Metric
from secgauge.stats.paired import Paired, holm, paired, verdict_of

_MOST_TOLD = 3


@dataclass(frozen=True)
class MovedClass:
    name: str
    items: pl.Series
    metric: Metric
    test: Paired
    p_adjusted: float

    @property
    def verdict(self) -> str:
        return verdict_of(self.test.difference, self.p_adjusted, self.metric)

    @property
    def subject(self) -> str:
        """What was measured. The accuracy on the items of one class is its recall."""
        what = "recall of" if self.metric.name == ACCURACY.name else f"{self.metric.name} on"
        return f"{what} {self.name}"

    @property
    def values(self) -> tuple[str, str]:
        a, b = (figure(v, self.metric.is_fraction) for v in (self.test.value_a, self.test.value_b))
        return a, b

    @property
    def evidence(self) -> str:
        return f"{counted(self.test.n_items, 'item')}, adjusted p = {self.p_adjusted:.2g}"


def moved_classes(pairs: Sequence[Pair]) -> list[list[MovedClass]]:
    """Return, for each pair, the classes on which its sides are shown to differ, the most first.

    Only items with the same text and gold and without an error count, and Holm's method corrects
    for the classes of all the pairs. A pair that stopped by rule has no such test.
    """
    tests = [[] if pair.is_stopped else list(_tests(pair)) for pair in pairs]
    adjusted = iter(holm([each.test.p_value for own in tests for each in own]))
    found = [[replace(each, p_adjusted=next(adjusted) or 0.0) for each in own] for own in tests]
    shown = ([each for each in own if each.verdict in ("better", "worse")] for own in found)
    return [sorted(own, key=lambda each: -abs(each.test.difference)) for own in shown]


def _tests(pair: Pair) -> Iterator[MovedClass]:
    metric = pair.a.metric()
    if not (metric.is_comparable_to(pair.b.metric()) and (classes := classes_of(pair.a))):
        return
    pair = Pair(pair.a, pair.b, metric).in_memory()
    sides = pair.item_scores(pair.only(pair.unchanged_items).items_without_errors)
    for name, items in classes.items():
        a, b = (side.filter(pl.col("item_id").is_in(items.implode())) for side in sides)
        if test := paired(a, b, metric):
            yield MovedClass(name, items, metric, test, test.p_value)


def some_of(clauses: Sequence[str]) -> str:
    """Return the first few clauses about classes as one, with the number of the others."""
    rest = len(clauses) - _MOST_TOLD
    return "; ".join([*clauses[:_MOST_TOLD], *[f"and so for {rest:,} more"] * (rest > 0)])
