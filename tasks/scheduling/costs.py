"""What requests are expected to cost, from their worst cases and from what the run has paid."""

import math
from dataclasses import dataclass

_MARGIN_AFTER_SURPRISE = 1.25
_MARGIN_OVER_MEAN = 1.5


@dataclass(frozen=True, slots=True)
class Bid:
    """A request that wants money."""

    key: str
    position: int
    worst: float
    """The most that one attempt can cost. Unless `is_bounded`, it is only a generous guess."""
    is_bounded: bool = True

    @property
    def is_free(self) -> bool:
        return self.is_bounded and not self.worst


@dataclass
class Meter:
    """One model's charges in this run."""

    name: str
    is_tried: bool = False
    """Whether any attempt has ended, billed or not."""
    count: int = 0
    total: float = 0.0
    dearest: float = 0.0
    markup: float = 1.0
    """The most that a bill has been, as a multiple of its tokens' known price."""
    floor: float = 0.0
    """What to reserve at least, since an attempt has cost more than was reserved for it."""
    overcharge: tuple[float, float] | None = None
    """The first cost that passed a request's worst case, and that worst case."""
    held: int = 0
    funded: int = 0

    def record(self, bid: Bid, dollars: float, by_price: float | None) -> None:
        if dollars > self.reserve(bid):
            self.floor = _MARGIN_AFTER_SURPRISE * dollars
            if bid.is_bounded and not self.overcharge:
                self.overcharge = dollars, bid.worst
        self.is_tried = True
        self.count += 1
        self.total += dollars
        self.dearest = max(self.dearest, dollars)
        if by_price:
            self.markup = max(self.markup, dollars / by_price)

    def reserve(self, bid: Bid) -> float:
        return max(bid.worst * self.markup, self.floor)

    def least_reserve(self, bid: Bid) -> float:
        """Return what must be left to send a request when no other is in flight."""
        return self.reserve(bid) if bid.is_bounded else self.dearest

    def likely(self, bid: Bid) -> float:
        mean = self.total / self.count if self.count else 0.0
        return min(_MARGIN_OVER_MEAN * mean, self.least_reserve(bid))


@dataclass
class Judging:
    """The money kept back to judge what a cell is buying, which is of no use unjudged."""

    guess: float = 0.0
    """A generous guess at the cost of one sample's verdicts."""
    worst: float = 0.0
    """The most that one request to a judge can cost."""
    samples: int = 0
    spent: float = 0.0


@dataclass
class JudgingRecord:
    """How the guesses at judging have compared with its cost, over the cells that have ended."""

    samples: int = 0
    guessed: float = 0.0
    spent: float = 0.0

    def add(self, judging: Judging) -> None:
        if judging.samples and judging.guess:
            self.samples += judging.samples
            self.guessed += judging.samples * judging.guess
            self.spent += judging.spent
        judging.samples, judging.spent = 0, 0.0

    def for_one_sample(self, judging: Judging) -> float:
        """Return what to keep for one more sample, with a margin that shrinks as more are seen."""
        if not self.samples:
            return judging.guess
        return judging.guess * self.spent / self.guessed * (1 + 1 / math.sqrt(self.samples))

    def kept(self, judging: Judging) -> float:
        return max(0.0, judging.samples * self.for_one_sample(judging) - judging.spent)
