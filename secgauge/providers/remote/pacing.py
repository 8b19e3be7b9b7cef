"""How many requests an endpoint gets, and how fast. All cells in the process share this."""

import asyncio
import math
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from secgauge.schemas.model import ModelSpec

_TIMER_SLACK_S = 0.02
_SMOOTHING = 0.05
_OVERLOADED_SHARE = 0.7
_MARGIN_OF_SHARE = 0.1
_SUCCESSES_THAT_SHOW_CALM = 50
_GROWTH_FOR_EACH_IN_A_ROW = 0.002

_steady = ContextVar("steady", default=False)


@contextmanager
def holding_steady() -> Iterator[None]:
    """Keep 429s from lowering concurrency within the block, as a load test needs."""
    token = _steady.set(True)
    try:
        yield
    finally:
        _steady.reset(token)


@dataclass(frozen=True, slots=True)
class Slot:
    model: str
    level: int
    """The model's attempts in flight when this one began, itself included."""
    load: int
    """The same for all models at the endpoint."""
    tokens: float
    reserved: int
    busy_at_start: float


class Concurrency:
    """How many attempts one model at an endpoint takes at once.

    Each 429 takes one slot away, and successes bring slots back, faster the longer they last.
    Some endpoints send 429 whatever the load. When one comes although the limit is down to half
    of what has been seen to work, while most attempts succeed, backing off has not helped, and
    the limit is lifted. That share of 429s is then put up with, until they cease.
    """

    def __init__(self) -> None:
        self.limit = math.inf
        self.in_flight = 0
        self.has_worked = False
        self.queue: deque[asyncio.Event] = deque()
        """Those who wait for a slot, first come first served."""
        self._proven = 1.0
        self._throttled_share = 0.0
        self._tolerated_share = 0.0
        self._successes_in_a_row = 0

    def wake_next(self) -> None:
        if self.queue:
            self.queue[0].set()

    def succeeded(self, level: int) -> None:
        self.has_worked = True
        self._throttled_share *= 1 - _SMOOTHING
        self._successes_in_a_row += 1
        if self._successes_in_a_row >= _SUCCESSES_THAT_SHOW_CALM:
            self._tolerated_share = 0.0
        self._proven = max(self._proven, min(level, self.in_flight + 1))
        self.limit += 0.5 / self.limit + _GROWTH_FOR_EACH_IN_A_ROW * self._successes_in_a_row

    def throttled(self, most: int) -> None:
        if _steady.get():
            return
        self._throttled_share += _SMOOTHING * (1 - self._throttled_share)
        self._successes_in_a_row = 0
        limit = min(self.limit, most)
        if self._throttled_share > _OVERLOADED_SHARE:
            self._proven = min(self._proven, limit)
            self._tolerated_share = 0.0
        if limit <= min(self._proven, most) / 2:
            self._tolerated_share = self._throttled_share + _MARGIN_OF_SHARE
            self.limit = math.inf
        elif self._throttled_share > self._tolerated_share:
            self.limit = max(1.0, limit - 1)


class Pacing:
    """One endpoint's limits: a concurrency for each model, and rates that all of them share.

    It is for use on one event loop. Times are seconds on one monotonic clock.
    """

    def __init__(self) -> None:
        self.models: defaultdict[str, Concurrency] = defaultdict(Concurrency)
        self._in_flight = 0
        self._next_request_at = -math.inf
        self._next_token_at = -math.inf
        self._usual_tokens: float | None = None
        self._busy_s = 0.0
        """The time so far, each moment divided by the attempts then in flight."""
        self._busy_counted_at = 0.0

    def enter(
        self, model: ModelSpec, input_tokens: float, now: float, reserved: int = 0
    ) -> Slot | float:
        """Return a slot, or the seconds to wait; infinite if another attempt must end first.

        The attempt counts for `reserved` tokens at least, however few it uses.
        """
        own = self.models[model.name]
        if own.in_flight + 1 > min(own.limit, model.concurrency):
            return math.inf
        wait = max(self._next_request_at, self._next_token_at) - now
        if wait > 0 and (model.requests_per_minute or model.tokens_per_minute):
            return wait
        tokens = max(self._usual_tokens or input_tokens, reserved)
        if rate := model.requests_per_minute:
            self._next_request_at = _later(self._next_request_at, now) + 60 / rate
        if rate := model.tokens_per_minute:
            self._next_token_at = _later(self._next_token_at, now) + 60 * tokens / rate
        self._count_busy_time(now)
        self._in_flight += 1
        own.in_flight += 1
        return Slot(model.name, own.in_flight, self._in_flight, tokens, reserved, self._busy_s)

    def leave(self, slot: Slot, now: float) -> float:
        """Free a slot, and return its attempt's share of the busy time, in seconds."""
        self._count_busy_time(now)
        self._in_flight -= 1
        self.models[slot.model].in_flight -= 1
        self.models[slot.model].wake_next()
        return self._busy_s - slot.busy_at_start

    def succeeded(self, model: ModelSpec, slot: Slot, tokens: int | None) -> None:
        self.models[model.name].succeeded(slot.level)
        if tokens is not None:
            usual = self._usual_tokens or tokens
            self._usual_tokens = usual + _SMOOTHING * (tokens - usual)
            if rate := model.tokens_per_minute:
                self._next_token_at += 60 * (max(tokens, slot.reserved) - slot.tokens) / rate

    def throttled(self, model: ModelSpec) -> None:
        self.models[model.name].throttled(model.concurrency)

    def _count_busy_time(self, now: float) -> None:
        if self._in_flight:
            self._busy_s += max(0.0, now - self._busy_counted_at) / self._in_flight
        self._busy_counted_at = now


def _later(due: float, now: float) -> float:
    """Return when to count the next interval from, so that a late timer delays no later request."""
    return due if now - due < _TIMER_SLACK_S else now


_by_endpoint: dict[str, Pacing] = {}


def pacing_for(base_url: str) -> Pacing:
    return _by_endpoint.setdefault(base_url, Pacing())
