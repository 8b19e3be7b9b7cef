"""Equality, whatever the case."""

from collections import Counter

from secgauge.tasks.score.base import SCORERS, Item, Scorer


def _folded(text: str) -> str:
    return text.strip().casefold()


def _equal(answer: str, item: Item) -> bool:
    return _folded(answer) == _folded(item.gold)


def _commonest(golds: Counter[str]) -> list[str]:
    folded: Counter[str] = Counter()
    for gold, count in golds.items():
        folded[_folded(gold)] += count
    return [max(golds, key=lambda gold: (folded[_folded(gold)], golds[gold]))]


SCORERS.add("exact", Scorer(score=_equal, constants=_commonest))
