"""Requesting what a batch lacks: claimed from other processes, and paid for from the budget."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from secgauge.providers.base import Provider, RejectedParameterError, Request
from secgauge.providers.batch.support import at_batch_price
from secgauge.providers.metering import asks_for_permits, send_metered
from secgauge.store.batches import held_keys
from secgauge.store.claims import RequestClaim, claiming
from secgauge.tasks.batches import CANDIDATE, JUDGE
from secgauge.tasks.context import Context
from secgauge.tasks.generate.cache import CachedResponses
from secgauge.tasks.generate.cap_notes import warn_of_overcharge, warn_of_unbounded
from secgauge.tasks.generate.early_stop import EarlyStop
from secgauge.tasks.generate.receiver import StoringReceiver, admit_all
from secgauge.tasks.generate.uses import record_sending
from secgauge.tasks.scheduling.purse import Purse

_ROUNDS_AHEAD = 2
"""The next cell starts while this one still has so many rounds of its concurrency to send."""
_POLL_S = 0.05
_LOOK_AGAIN_S = 2.0


def request_missing(cache: CachedResponses, context: Context, early_stop: EarlyStop | None) -> bool:
    """Send what is missing until something stops that, and return whether the cap did."""
    batch, budget = cache.batch, context.control.budget
    if context.batch and batch.role == CANDIDATE and (provider := at_batch_price(cache.provider)):
        return _request_in_batches(cache, provider, context, early_stop)
    roles = {"in_rounds": batch.role == CANDIDATE, "is_judge": batch.role == JUDGE}
    with (
        budget.account(batch.model.shown_as, context.seat, **roles) as account,
        context.reporter.progress(batch.title, len(cache.missing())) as advance,
    ):
        purse = Purse(budget, account, batch.model, cache.provider, batch.settings)
        requesting = _Requesting(cache, context, purse, advance, early_stop)
        purse.on_start = requesting.make_way_in_time
        requesting.run()
        warn_of_overcharge(account.meter, context)
        return purse.is_refused


def _request_in_batches(
    cache: CachedResponses, provider: Provider, context: Context, early_stop: EarlyStop | None
) -> bool:
    from secgauge.tasks.generate.batching.member import PoolMember
    from secgauge.tasks.generate.batching.pool import take_part

    batch, budget = cache.batch, context.control.budget
    with budget.account(batch.model.shown_as, context.seat, in_rounds=True) as account:
        budget.note_free_attempt(account)  # No request can go ahead alone to show its bill.
        purse = Purse(budget, account, batch.model, provider, batch.settings)
        take_part(PoolMember(cache, context, early_stop, purse))
        warn_of_overcharge(account.meter, context)
        return purse.is_refused


@dataclass
class _Requesting:
    cache: CachedResponses
    context: Context
    purse: Purse
    advance: Callable[[int], None]
    early_stop: EarlyStop | None
    _started: int = 0
    _is_recorded: bool = False

    def run(self) -> None:
        cache = self.cache
        while not self._stopping and (missing := cache.missing()):
            settled_before, keys = len(cache.settled), (request.key for request in missing)
            try:
                with claiming(self.context.store, cache.shelf.name, keys) as claim:
                    free = claim.mine - held_keys(self.context.store, cache.shelf.name)
                    self._send(self._still_missing([r for r in missing if r.key in free]))
            except RejectedParameterError as rejection:
                cache.adjust_for(rejection)
                continue
            if claim.others:
                self._wait_for(claim, [each for each in missing if each.key not in claim.mine])
            elif free != claim.mine:
                self._wait_for_batches()
            elif len(cache.settled) == settled_before:
                return

    def make_way_in_time(self, unstarted: int) -> None:
        model = self.cache.batch.model
        self._started += 1
        # The first request goes alone, so that a wrong key or setting is met once.
        is_trusted = self._started > 1 or model.shown_as in self.context.control.working_models
        if is_trusted and unstarted <= _ROUNDS_AHEAD * model.concurrency:
            self.context.seat.make_way()

    @property
    def _stopping(self) -> bool:
        return bool(
            self.context.control.reason_to_stop(self.cache.batch.model.shown_as)
            or self.purse.is_refused
            or (self.early_stop and self.early_stop.tripped)
        )

    def _still_missing(self, requests: list[Request]) -> list[Request]:
        if requests:
            self.cache.look_again(requests)
        left = [request for request in requests if request.key not in self.cache.settled]
        self.advance(len(requests) - len(left))
        return left

    def _send(self, requests: list[Request]) -> None:
        cache, context, purse = self.cache, self.context, self.purse
        if not requests:
            return
        if not self._is_recorded:
            record_sending(cache, context)
            self._is_recorded = True
        is_capped = context.control.max_cost is not None
        requests = purse.offer(requests, cache.places() if is_capped else {})
        if is_capped:
            if not purse.is_bounded:
                warn_of_unbounded(cache.batch.model, context)
            context.seat.make_way()
        with context.writing(cache.shelf) as journal:
            receiver = StoringReceiver(
                cache, journal, purse, context.control, self.advance, self.early_stop
            )
            purse.spend_on(requests, receiver, partial(self._send_through, receiver))

    def _send_through(self, receiver: StoringReceiver, requests: Sequence[Request]) -> None:
        cache, workers = self.cache, self.context.workers
        if workers is None:
            settings = cache.batch.settings
            if not asks_for_permits(cache.provider):
                admit_all(receiver.journal, requests[0], settings, cache.batch.model.concurrency)
            if not receiver.stopping:
                send_metered(cache.provider, requests, settings, receiver, receiver)
        else:
            from secgauge.tasks.generate.shards import send_in_shards

            send_in_shards(requests, receiver, workers, self.context.store)

    def _wait_for_batches(self) -> None:
        from secgauge.tasks.generate.batching.member import PoolMember
        from secgauge.tasks.generate.batching.pool import take_part

        if not self._stopping:
            self.purse.offer((), {})
            take_part(PoolMember(self.cache, self.context))

    def _wait_for(self, claim: RequestClaim, requests: list[Request]) -> None:
        """Wait until others have had these requests answered, or one of them has ended."""
        if self._stopping:
            return
        self.purse.offer((), {})
        self.context.seat.make_way()
        if claim.waits_for_another_process:
            title = self.cache.batch.title
            self.context.reporter.say(f"{title}: waiting for a run that asks the same.")
        looked_at = time.monotonic()
        while requests and not (self._stopping or claim.has_another_ended()):
            time.sleep(_POLL_S)
            if time.monotonic() - looked_at > _LOOK_AGAIN_S:
                requests, looked_at = self._still_missing(requests), time.monotonic()
