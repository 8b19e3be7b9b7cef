"""What a run with `until` concluded on each question that it was to decide."""

from typing import Literal

from secgauge.schemas.spec import Spec

Until = Literal["all", "decided", "cheapest"]
Question = Literal["best", "min_score", "max_regression", "cheapest"]
DecisionVerdict = Literal["best", "level", "pass", "fail", "undecided"]
DecisionCause = Literal["untested", "cut_short", "unreliable", "errors", "chance", "not_needed"]

DECIDED = "decided"
"""The `stopped_by` of a cell that was stopped by rule, and the finish reason of what it left."""


class Decision(Spec):
    """One question and its answer, which holds for the benchmark's own items."""

    question: Question
    benchmark: str | None = None
    """None, like `pipeline`, where `cheapest` is about several."""
    pipeline: str | None = None
    model: str | None = None
    """The model that a gate's rule is about."""
    slice: str | None = None
    verdict: DecisionVerdict | None = None
    """`best` or `level` for `best`, else `pass` or `fail`. None if the question was `untested`."""
    cause: DecisionCause | None = None
    """Why the verdict is `undecided` or None. `note` says it in words."""
    winner: str | None = None
    leaders: list[str] = []
    """The models that were not dropped, the one that is ahead first."""
    rival: str | None = None
    """The model over which `low` and `high` bound the first leader's lead."""
    dropped: dict[str, int] = {}
    """After how many items each other model was shown to be unable to win."""
    metric: str | None = None
    higher_is_better: bool | None = None
    is_fraction: bool | None = None
    min_score: float | None = None
    margin: float | None = None
    """What counts as level, or the `max_regression`, in the metric's unit."""
    low: float | None = None
    high: float | None = None
    """The confidence sequence of the lead, the score, or the gain on the baseline.

    A lead or a gain is positive where the model is the better, whichever way the metric runs.
    """
    confidence: float | None = None
    """The chance, at least, that the sequence never leaves out the value on all items."""
    n_asked: int = 0
    """The items that the verdict rests on: the first in the seeded order."""
    n_items: int = 0
    baseline_run: str | None = None
    p_value: float | None = None
    """The paired test's, for a loss beyond the margin, adjusted for the number of questions."""
    saved_usd: float | None = None
    """The likely cost of what was not requested. A cell counts in one row alone."""
    n_saved: int = 0
    """The requests to models that `saved_usd` is the cost of."""
    note: str | None = None

    @property
    def is_decided(self) -> bool:
        return self.verdict not in (None, "undecided")
