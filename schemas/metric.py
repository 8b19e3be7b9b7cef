"""A metric: its range, its direction, its scale, and what it can be compared with."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal, TypeVar, cast

from secgauge.formatting import weighted_name

if TYPE_CHECKING:
    import numpy as np
    import polars as pl
    from numpy.typing import NDArray

_Values = TypeVar("_Values", bound="float | pl.Expr | pl.Series | NDArray[np.float64]")


@dataclass(frozen=True)
class Statistic:
    """How a value that is no mean of items comes from all the golds and answers together."""

    name: Literal["macro_f1", "balanced_accuracy", "recall_at_fpr"]
    positive: str | None = None
    false_positive_rate: float = 0.0


@dataclass(frozen=True)
class Metric:
    """A number for each sample; a cell's value is their mean. The defaults suit an accuracy."""

    name: str
    low: float | None = 0.0
    high: float | None = 1.0
    """The range of one sample's value; None where there is no bound. Values are never clamped."""
    higher_is_better: bool = True
    is_fraction: bool = True
    """Shown as a percentage."""
    unanswered: float | Callable[[Collection[str]], float] | None = 0.0
    """What an unanswered sample scores, or a function of the cell's golds. None leaves it out."""
    if_none_valid: float | None = None
    """The cell's value under the `valid` denominator when no sample is valid."""
    counts_all: bool = False
    """Whether every sample counts, even under the `valid` denominator."""
    statistic: Statistic | None = None
    """Private. Set where the value is no mean, and so no sample has one."""
    weighted_by: str | None = None
    """Private. The column that `aggregate.weight` names, in a cell's own metrics."""

    @property
    def sign(self) -> int:
        """1 if higher is better, else -1. A difference times this is a gain."""
        return 1 if self.higher_is_better else -1

    @property
    def best(self) -> float | None:
        return self.high if self.higher_is_better else self.low

    @property
    def worst(self) -> float | None:
        return self.low if self.higher_is_better else self.high

    @property
    def width(self) -> float | None:
        """The distance between the bounds; None unless there are two."""
        return None if self.low is None or self.high is None else self.high - self.low

    @property
    def scale(self) -> float | None:
        """The difference that makes 100 points: 1 for a fraction, else the range's width."""
        return 1.0 if self.is_fraction else self.width

    @property
    def columns(self) -> dict[str, str | bool | None]:
        """The columns by which a table's row says how to read its values."""
        return {
            "metric": self.name,
            "higher_is_better": self.higher_is_better,
            "is_fraction": self.is_fraction,
            "weighted_by": self.weighted_by,
        }

    @property
    def title(self) -> str:
        return weighted_name(self.name, self.weighted_by)

    def normalize(self, values: _Values) -> _Values:
        """Return the values scaled so that the worst possible is 0 and the best 1.

        Only a metric with a `width` can do this.
        """
        assert self.worst is not None and self.best is not None
        return cast(_Values, (values - self.worst) / (self.best - self.worst))

    def credit(self, values: _Values) -> _Values:
        """Return the values in units of `scale`, with 1 for full marks and 0 for none.

        Without a scale they keep the metric's unit, and show only which of two is better.
        """
        fraction = (values - (0.0 if self.is_fraction else self.low or 0.0)) / (self.scale or 1.0)
        return cast(_Values, fraction if self.higher_is_better else 1 - fraction)

    def points(self, difference: float) -> float | None:
        """Return a difference of values in percentage points; None if there is no `scale`."""
        return None if self.scale is None else 100 * difference / self.scale

    def has_scale_of(self, other: "Metric") -> bool:
        """Return whether the two run the same way and in the same unit, whatever they measure."""
        one, two = ((m.sign, m.is_fraction, m.scale) for m in (self, other))
        return one == two

    def is_comparable_to(self, other: "Metric") -> bool:
        """Return whether the two metrics' values can be subtracted, averaged or ranked together."""
        one, two = ((m.name, m.low, m.high, m.sign, m.statistic) for m in (self, other))
        return one == two


ACCURACY = Metric("accuracy")
COVERAGE = Metric("coverage", counts_all=True)
"""The share of samples with a usable answer."""
ANSWERED = "_answered"
"""Ends the name of a metric that is another one on the samples with a usable answer alone."""


def on_answered(metric: Metric) -> Metric:
    return replace(metric, name=metric.name + ANSWERED, unanswered=None)
