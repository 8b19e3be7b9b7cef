"""One cell's part in its model's batches: what it still needs, and what it may send next."""

import threading
from collections.abc import Iterable, Set
from dataclasses import dataclass, field

import polars as pl

from secgauge.providers.base import Adjustment, RejectedParameterError, Request
from secgauge.schemas.batch import BatchRecord
from secgauge.tasks.context import Context
from secgauge.tasks.generate.cache import CachedResponses
from secgauge.tasks.generate.cap_notes import warn_of_unbounded
from secgauge.tasks.generate.early_stop import FIRST_RESPONSES, EarlyStop
from secgauge.tasks.scheduling.purse import Purse, bid_for

MOST_WITHOUT_TRIAL = 2 * FIRST_RESPONSES
"""At half price, so many cost what a live run risks before it stops."""


@dataclass(eq=False)
class PoolMember:
    """Once it has joined a pool, only the pool's thread changes it."""

    cache: CachedResponses
    context: Context
    early_stop: EarlyStop | None = None
    purse: Purse | None = None
    """None for a live request's cell, which only waits for what open batches hold."""
    done: threading.Event = field(default_factory=threading.Event)
    error: BaseException | None = None
    held: set[str] = field(default_factory=set)
    """The keys that it needs and that open batches hold."""
    queue: list[Request] = field(default_factory=list)
    """What it has offered to the budget and not sent, in the order to send it in."""
    chosen: list[Request] = field(default_factory=list)
    """The start of `queue`, which has its money."""

    @property
    def is_on_trial(self) -> bool:
        """Whether only a first few may go, since no response has shown that the settings work."""
        is_large = len(self.queue) + len(self.held) > MOST_WITHOUT_TRIAL
        return is_large and self.early_stop is not None and not self.early_stop.passed

    @property
    def is_finished(self) -> bool:
        if self.held:
            return False
        is_tripped = bool(self.early_stop and self.early_stop.tripped)
        return not self.queue or is_tripped or bool(self.purse and self.purse.is_refused)

    def take_stock(self, held: Set[str], ended: Iterable[BatchRecord] = ()) -> None:
        """Settle what has been stored, and offer the rest. `held` was read before this call."""
        cache = self.cache
        if self.purse:
            self._settle({each.key for each in cache.missing()} - held, self.purse)
        missing = cache.missing()
        self.held = {each.key for each in missing} & held
        if self.purse is None:
            return
        # An adjustment changes keys, so a request that is still in a batch would be paid twice.
        if not self.held and (rejection := self._rejection_in(ended)):
            cache.adjust_for(rejection)
            self.take_stock(held, ended)
            return
        wanted = [each for each in missing if each.key not in held]
        if {each.key for each in wanted} != {each.key for each in self.queue}:
            is_capped = self.context.control.max_cost is not None
            self.queue = self.purse.offer(wanted, cache.places() if is_capped else {})
            self.chosen = []
            if not self.purse.is_bounded:
                warn_of_unbounded(cache.batch.model, self.context)

    def choose(self) -> bool:
        """Add to `chosen` whatever has its money now, and return whether there was any."""
        if self.purse is None or (self.early_stop and self.early_stop.tripped):
            return False
        most = len(self.queue)
        if self.is_on_trial:
            most = 0 if self.held else FIRST_RESPONSES
        before = len(self.chosen)
        for request in self.queue[before:most]:
            if not self.purse.permit(request, lambda: None):
                break
            self.chosen.append(request)
        return len(self.chosen) > before

    def worst_cost(self, request: Request) -> float:
        purse = self.purse
        assert purse is not None
        if request.key in purse.account.holds:
            return purse.account.holds[request.key]
        return bid_for(purse.model, purse.provider, purse.settings, request, 0).worst

    def hand_over(self, keys: Set[str]) -> None:
        """Give up the money of the chosen requests that are now in a batch, which has its own."""
        if not (self.purse and (sent := {each.key for each in self.chosen} & keys)):
            return
        for request in self.chosen:
            if request.key in sent:
                self.purse.release(request)
        self.chosen = [each for each in self.chosen if each.key not in sent]
        self.queue = [each for each in self.queue if each.key not in sent]
        self.held |= sent

    def _settle(self, keys: set[str], purse: Purse) -> None:
        cache = self.cache
        # Another process may have collected a batch for this cell since the run began.
        cache.earlier_askers = self.context.control.series.earlier_askers(cache.batch.asked_by)
        found = cache.found(keys)
        cache.settled.update(found["response_key"])
        if self.early_stop:
            self.early_stop.see_stored(found.sort(pl.col("outcome") == "error", "stored_at"))
        costs = found["attempts"].list.last().struct.field("cost_usd")
        purse.budget.learn(purse.account, zip(found["response_key"], costs, strict=True))

    def _rejection_in(self, ended: Iterable[BatchRecord]) -> RejectedParameterError | None:
        missing = {each.key for each in self.cache.missing()}
        for record in ended:
            for key, rejection in record.rejections.items():
                if key in missing:
                    adjustment = Adjustment(**rejection.adjustment)
                    return RejectedParameterError(adjustment, rejection.message)
        return None
