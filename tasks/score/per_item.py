"""Calling a scorer on each distinct answer and item, and what it makes of unanswered items."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from secgauge.tasks.score.base import Item, Score, ScoreFunction
from secgauge.tasks.score.values import MetricColumns, attempt, item_of

PAIR = ["answer", "gold", "reference"]


class WatchedItem(Item):
    """An item that notes whether its metadata was read."""

    was_read = False

    @classmethod
    def of(cls, item: Item) -> "WatchedItem":
        return cls(item.gold, item.reference, item.metadata)

    def __getattribute__(self, name: str) -> Any:
        if name == "metadata":
            object.__setattr__(self, "was_read", True)
        return object.__getattribute__(self, name)


def with_metadata(rows: pl.DataFrame, items: pl.DataFrame) -> pl.DataFrame:
    evaluated = items.filter(~pl.col("is_shot"))["item_id", "metadata"]
    return rows.join(evaluated, "item_id", "left", maintain_order="left")


def each_distinct(
    function: Callable[[str, Item], Score], samples: pl.DataFrame
) -> tuple[list[Score], pl.Series]:
    """Return the function's results, and the place of each sample's among them.

    Samples that differ only in their `metadata` share a call, unless the function reads it.
    """
    keys = PAIR
    distinct = samples.unique(keys, keep="first", maintain_order=True)
    if "metadata" not in samples:
        scores = [function(answer, item_of(*item)) for answer, *item in distinct[keys].iter_rows()]
    else:
        scores = []
        for answer, *item in distinct[[*PAIR, "metadata"]].iter_rows():
            watched = WatchedItem.of(item_of(*item))
            scores.append(function(answer, watched))
            if watched.was_read:
                keys = [*PAIR, "metadata"]
                distinct = samples.unique(keys, maintain_order=True)
                scores = [function(row[0], item_of(*row[1:])) for row in distinct[keys].rows()]
                break
    places = distinct[keys].with_row_index("place")
    placed = samples[keys].join(places, keys, "left", nulls_equal=True, maintain_order="left")
    return scores, placed["place"]


@dataclass(frozen=True)
class Completion:
    """Fills in what a scorer's result leaves open: an unanswered item's values and weights."""

    columns: MetricColumns
    unanswered: ScoreFunction | None = None
    """The scorer's own rule for an unanswered item. It is given the answer ""."""
    function: ScoreFunction | None = None
    """A plugin's function, which is tried to see which metrics an item is no part of."""
    usual_answers: Sequence[str] = ()

    @property
    def depends_on_item(self) -> bool:
        return bool(self.unanswered or self.function)

    def __call__(self, score: Score, item: Item) -> Score:
        if not self.depends_on_item:
            return score
        if score.valid:
            return self._without_primary(score, item)
        values, weights, detail = dict(score.values), dict(score.weights), dict(score.detail or {})
        if self.unanswered:
            own = self.columns.score(attempt(self.unanswered, "", item))
            if "unscored" in (own.detail or {}):
                values = dict.fromkeys(self.columns.names) | values
            values, weights = {**own.values, **values}, {**own.weights, **weights}
            detail = {**(own.detail or {}), **detail}
        fixed = self._whatever_the_answer(item)
        open_metrics = [name for name in self.columns.names if name not in values]
        values |= {name: None for name in open_metrics if name in fixed.values}
        weights = {n: fixed.weights[n] for n in open_metrics if n in fixed.weights} | weights
        return Score(values, False, detail, weights)

    def _without_primary(self, score: Score, item: Item) -> Score:
        """Return the score with a weight of 0 if the item is no part of the primary metric."""
        primary = self.columns.names[0]
        is_open = score.values.get(primary) is None and primary not in score.weights
        if is_open and self._whatever_the_answer(item).weights.get(primary) == 0:
            return replace(score, weights={**score.weights, primary: 0.0})
        return score

    def _whatever_the_answer(self, item: Item) -> Score:
        """Return the weights, and the values of None, that the gold and the usual answers all get.

        None has the weight 0, unless no metric has a value: such an item is unscored.
        """
        if self.function is None:
            return Score()
        empty, weights, is_scored = list(self.columns.names), None, False
        for answer in dict.fromkeys([item.gold, *self.usual_answers]):
            score = self.columns.score(attempt(self.function, answer, item))
            if not score.valid or "unscored" in (score.detail or {}):
                return Score()
            empty = [name for name in empty if score.values.get(name) is None]
            earlier = score.weights if weights is None else weights
            weights = {n: each for n, each in score.weights.items() if earlier.get(n) == each}
            is_scored |= any(value is not None for value in score.values.values())
            if not (empty or weights):
                break
        return Score(
            dict.fromkeys(empty), weights=dict.fromkeys(empty * is_scored, 0.0) | (weights or {})
        )
