"""Whether a benchmark tells its best models apart and, if it does not, why not."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from secgauge.analysis.leaders import Leaderboard
from secgauge.cells.matrix import NORMALIZED
from secgauge.formatting import counted, figure
from secgauge.schemas.metric import Metric

CEILING = 0.9
_LOW_SCORE, _HALF_MARKS = 1 / 3, 0.5
_ROUNDING = 1e-9

FitnessVerdict = Literal["separates", "saturated", "too_hard", "level", "too_few_items"]


@dataclass(frozen=True)
class Fitness:
    verdict: FitnessVerdict
    reason: str | None = None
    """Why no model is shown to be the best, as a clause."""

    @property
    def title(self) -> str:
        return self.verdict.replace("_", " ")


def fitness_of(leaderboard: Leaderboard) -> Fitness | None:
    """Return the verdict on a benchmark; None for a mean, or without two reliable scores."""
    composite, lead = leaderboard.composite, leaderboard.lead()
    metric, (matrix, *more) = composite.metric, composite.matrices
    if more or metric.is_comparable_to(NORMALIZED) or not lead.is_contested:
        return None
    best, *close = lead.leaders
    if not close:
        return Fitness("separates")

    def bounds(model: str) -> list[float]:
        ends = composite.interval(composite.models.index(model))
        return [0.0, 1.0] if None in ends else [metric.credit(end or 0.0) for end in ends]

    value, count = leaderboard.values[best], len(lead.leaders)
    leaders = f"the {'best ' * (count < len(lead.reliable))}{count} models"
    score = f"the best score is {figure(value, metric.is_fraction)}"
    if is_at_ceiling(metric, [value]) and any(
        lead.gaps[model].standing == "level" or min(bounds(model)) > CEILING for model in close
    ):
        return Fitness("saturated", f"{score}, which leaves no room to separate {leaders}")
    if metric.is_fraction and metric.credit(value) < _LOW_SCORE and max(bounds(best)) < _HALF_MARKS:
        return Fitness("too_hard", f"{score}, and no model is shown to be the best")
    if lead.gap.standing == "level":
        return Fitness("level", f"{leaders} are within the margin")
    items = counted(matrix.n_counted_items, "item")
    return Fitness("too_few_items", f"{leaders} cannot be separated on {items}")


def is_at_ceiling(metric: Metric, values: Iterable[float]) -> bool | None:
    """Return whether any score passes the ceiling; None unless the metric is a bounded fraction."""
    if not metric.is_fraction or metric.width is None:
        return None
    return any(metric.credit(value) > CEILING + _ROUNDING for value in values)
