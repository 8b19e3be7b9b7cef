"""The score of giving one and the same answer to every item."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

import polars as pl

from secgauge.schemas.cell import Cell
from secgauge.schemas.metric import Statistic
from secgauge.tasks.context import Context
from secgauge.tasks.formats import format_or_default
from secgauge.tasks.score.base import Baseline, Item, Score, metrics_of, scorer_of
from secgauge.tasks.score.per_item import WatchedItem
from secgauge.tasks.score.values import MetricColumns, attempt, item_of

Key = TypeVar("Key")

_MOST_PAIRS_TRIED = 20_000
_UNSCORED = Score()

ItemKey = tuple[str | None, ...]
"""The arguments of `item_of`."""


class Constants:
    """The constant answers of a cell's scorer.

    `items` have `gold` and `reference`, and may have `weight` and a plugin's `metadata`.
    """

    def __init__(self, cell: Cell, context: Context) -> None:
        self._cell, self._context = cell, context
        self._scorer, self._metrics = scorer_of(cell), metrics_of(cell)
        is_tried = not (self._scorer.costly or self._scorer.baselines)
        self._function = self._scorer.function(cell, context) if is_tried else None
        self._columns = MetricColumns([m.name for m in self._metrics], [None] * len(self._metrics))
        self._reads_metadata = self._scorer.baselines is not None

    def keys(self, items: pl.DataFrame) -> list[ItemKey]:
        """Return all that the scorer has been seen to read of each item."""
        more = ["metadata"] if self._reads_metadata and "metadata" in items else []
        return items["gold", "reference", *more].rows()

    def best(self, items: pl.DataFrame) -> Mapping[str, Baseline]:
        """Return each metric's baseline on these items."""
        keys = self.keys(items)
        tally = Counter(keys)
        # Ties between constants are broken by this order, which that of the items has no part in.
        order = sorted(tally, key=lambda key: [each or "" for each in key])
        distinct, counts = [item_of(*key) for key in order], [tally[key] for key in order]
        weights: Sequence[float] = counts
        if "weight" in items:
            summed = _sums(zip(keys, items["weight"], strict=True))
            weights = [summed[key] for key in order]
        if self._scorer.baselines and order:
            each = [item for item, n in zip(distinct, counts, strict=True) for _ in range(n)]
            own = self._scorer.baselines(each, self._cell, self._context)
            return _reweighed(own, distinct, weights) if "weight" in items else own
        if self._reads_metadata or "metadata" not in items:
            return self._tried(distinct, counts, weights)
        watched = [WatchedItem.of(item) for item in distinct]
        best = self._tried(watched, counts, weights)
        self._reads_metadata = any(item.was_read for item in watched)
        return self.best(items) if self._reads_metadata else best

    def _tried(
        self, items: Sequence[Item], counts: Sequence[int], weights: Sequence[float]
    ) -> dict[str, Baseline]:
        best: dict[str, Baseline] = {}
        for answer in self._answers(items, counts, weights):
            scores = [self._scored(answer, item) for item in items]
            columns = zip(*map(self._columns.values, scores), strict=True)
            is_weighted = any(score.weights for score in scores)
            for index, (metric, column) in enumerate(zip(self._metrics, columns, strict=True)):
                own = weights
                if is_weighted:
                    pairs = zip(weights, scores, strict=True)
                    own = [each * float(score.weights.get(metric.name, 1)) for each, score in pairs]
                value = _weighted_mean(column, own)
                if metric.statistic:
                    value = self._over_classes(metric.statistic, answer, items, weights)
                if value is None:
                    continue
                if metric.name not in best or metric.sign * (value - best[metric.name].value) > 0:
                    score = partial(self._score, answer, index=index)
                    weight = partial(self._weight, answer, index=index) if is_weighted else None
                    best[metric.name] = Baseline(value, answer, score, weight)
        return best

    def _answers(
        self, items: Sequence[Item], counts: Sequence[int], weights: Sequence[float]
    ) -> Iterable[str]:
        texts: Counter[str] = Counter()
        for item, count in zip(items, counts, strict=True):
            if item.gold:
                texts[item.gold] += count
        if self._function is None or not texts:
            return ()
        most = max(1, _MOST_PAIRS_TRIED // len(items))
        constants, benchmark = self._scorer.constants, self._cell.benchmark
        answers = list(constants(texts) if constants else dict(texts.most_common(most)))
        if weights is not counts:
            heavy = _sums((i.gold, w) for i, w in zip(items, weights, strict=True) if i.gold)
            answers += sorted(heavy, key=heavy.__getitem__, reverse=True)[:most]
        if format_or_default(benchmark.format).has_classes:
            answers += benchmark.class_names  # The cheapest answer may be no item's gold.
        return dict.fromkeys(answers)

    def _over_classes(
        self, statistic: Statistic, answer: str, items: Sequence[Item], weights: Sequence[float]
    ) -> float | None:
        """Return a constant's macro F1 or balanced accuracy. Only its own class adds to either."""
        classes = {*self._cell.benchmark.class_names}
        golds = _sums((i.gold, w) for i, w in zip(items, weights, strict=True) if i.gold in classes)
        if statistic.positive is not None or answer not in golds:
            return None
        f1 = 2 * golds[answer] / (golds[answer] + math.fsum(golds.values()))
        return (f1 if statistic.name == "macro_f1" else 1) / len(golds)

    def _score(self, answer: str, item: Item, index: int) -> float | None:
        """Return what an answer scores on an item, by the metric in this place."""
        return self._columns.values(self._scored(answer, item))[index]

    def _weight(self, answer: str, item: Item, index: int) -> float:
        return float(self._scored(answer, item).weights.get(self._metrics[index].name, 1))

    def _scored(self, answer: str, item: Item) -> Score:
        if self._function is None:
            return _UNSCORED
        score = self._columns.score(attempt(self._function, answer, item))
        return score if score.valid else _UNSCORED


def _sums(pairs: Iterable[tuple[Key, float]]) -> dict[Key, float]:
    parts: defaultdict[Key, list[float]] = defaultdict(list)
    for key, weight in pairs:
        parts[key].append(weight)
    return {key: math.fsum(each) for key, each in parts.items()}


def _reweighed(
    baselines: Mapping[str, Baseline], items: Sequence[Item], weights: Sequence[float]
) -> dict[str, Baseline]:
    """Return those of a scorer's own baselines that can be scored by item, under these weights."""
    values = {
        name: _weighted_mean([each.score(item) for item in items], weights)
        for name, each in baselines.items()
        if each.score
    }
    return {n: replace(baselines[n], value=v) for n, v in values.items() if v is not None}


def _weighted_mean(values: Sequence[float | None], weights: Sequence[float]) -> float | None:
    total = sum(weight for value, weight in zip(values, weights, strict=True) if value is not None)
    weighted = (value * weight for value, weight in zip(values, weights, strict=True) if value)
    return math.fsum(weighted) / total if total else None
