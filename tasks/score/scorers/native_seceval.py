"""SecEval's own scoring: equality, under which no answer is right where the gold is empty."""

from secgauge.tasks.score.base import SCORERS, Item, Scorer


def _equal(answer: str, item: Item) -> bool:
    return answer.upper() == item.gold.upper()


SCORERS.add("seceval", Scorer(score=_equal, formats=("multi_choice",), scores_unanswered=True))
