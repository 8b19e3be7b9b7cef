"""Sending a batch's requests from workers, in shards, under the limits of a single process."""

import math
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from secgauge.providers.base import Attempt, EndpointError, RejectedParameterError, Reply, Request
from secgauge.providers.metering import asks_for_permits, most_cost
from secgauge.providers.permits import abandoned
from secgauge.schemas.errors import SecgaugeError
from secgauge.store import Store
from secgauge.tasks.generate.early_stop import FIRST_RESPONSES, HTTP_STATUS
from secgauge.tasks.generate.receiver import StoringReceiver, journal_row
from secgauge.tasks.generate.shard_files import (
    POLL_S,
    Log,
    Order,
    Report,
    ShardJob,
    ShardSet,
    new_shard_set,
)
from secgauge.tasks.generate.shard_shares import Share, give_back, shares, take
from secgauge.tasks.workers import Pending, Shard, Workers

PATIENCE_WITHOUT_WORKERS_S = 60.0
_PATIENCE_WHEN_INTERRUPTED_S = 5.0
_SHARDS_FOR_EACH_WORKER = 8
_LEAST_ROUNDS_IN_A_SHARD = 4
_MOST_LOSSES = 3
_REPLY = ("outcome", "response", "finish_reason", "option_logprobs", "tool_calls", "error")
_LOST = "The worker was lost while the request was in flight."


def send_in_shards(
    requests: Sequence[Request], receiver: StoringReceiver, workers: Workers, store: Store
) -> None:
    """Send requests as `Provider.send` does. Each has its money before it leaves this process."""
    with new_shard_set(store) as shard_set:
        _Dispatch(shard_set, workers, receiver, deque(requests), len(requests)).run()


@dataclass(eq=False)
class _Flight:
    requests: dict[str, Request]
    share: Share
    pending: Pending
    reports: Log
    orders: Log
    sent: set[str] = field(default_factory=set)
    """The requests with an attempt that has not been charged."""
    wanting: set[str] = field(default_factory=set)
    received: set[str] = field(default_factory=set)
    signal: str = "go"

    @property
    def only_waits_for_money(self) -> bool:
        return bool(self.wanting) and not self.share.unfinished


@dataclass
class _Dispatch:
    shard_set: ShardSet
    workers: Workers
    receiver: StoringReceiver
    waiting: deque[Request]
    total: int
    _ready: deque[Request] = field(default_factory=deque)
    """Requests that have their money, and wait for a worker."""
    _flights: list[_Flight] = field(default_factory=list)
    _started: int = 0
    _losses: int = 0
    _failure: SecgaugeError | None = None
    _workers_seen_at: float = field(default_factory=time.monotonic)

    def run(self) -> None:
        give_up_at = math.inf
        try:
            while self._has_work and time.monotonic() < give_up_at:
                addresses = self._addresses()
                for flight in list(self._flights):
                    self._follow(flight, addresses)
                if self._signal == "go":
                    self._hand_out(shares(self.receiver.cache.batch.model, addresses))
                elif self._signal == "interrupt":
                    give_up_at = min(give_up_at, time.monotonic() + _PATIENCE_WHEN_INTERRUPTED_S)
                if self._has_work:
                    time.sleep(POLL_S)
        finally:
            for flight in self._flights:
                give_back(flight.share, self._model)
        if self._failure:
            raise self._failure

    @property
    def _has_work(self) -> bool:
        return bool(self._flights or ((self.waiting or self._ready) and self._signal == "go"))

    @property
    def _signal(self) -> Literal["go", "stop", "interrupt"]:
        if self.receiver.interrupted:
            return "interrupt"
        return "stop" if self.receiver.stopping or self._failure else "go"

    @property
    def _model(self) -> object:
        identity = self.receiver.cache.identity
        return identity.get("endpoint"), identity.get("model")

    @property
    def _is_on_trial(self) -> bool:
        """Whether to use one worker alone, so that a wrong key or setting costs no more."""
        early_stop = self.receiver.early_stop
        return not (early_stop.passed if early_stop else self.receiver.cache.settled)

    def _addresses(self) -> list[str]:
        addresses = self.workers.addresses()
        if addresses:
            self._workers_seen_at = time.monotonic()
        elif time.monotonic() - self._workers_seen_at > PATIENCE_WITHOUT_WORKERS_S:
            raise EndpointError(
                f"There has been no worker for {PATIENCE_WITHOUT_WORKERS_S:g} s. Start some, and "
                "give the same command again to resume."
            )
        return addresses

    def _hand_out(self, offered: list[Share]) -> None:
        cache = self.receiver.cache
        model, size = cache.batch.model, FIRST_RESPONSES
        if self._is_on_trial:
            # A shard's replies are read when it ends, which is some time after the last one came.
            is_idle = all(each.only_waits_for_money for each in self._flights)
            offered = offered[:1] if is_idle else []
        elif offered:
            # Small enough for a quick worker to take more, large enough to keep its slots full.
            even = math.ceil(self.total / len(offered))
            least = min(even, _LEAST_ROUNDS_IN_A_SHARD * offered[0].model.concurrency)
            size = max(least, math.ceil(even / _SHARDS_FOR_EACH_WORKER))
        may_overlap = asks_for_permits(cache.provider)
        free = [each for each in offered if take(each, self._model, model.concurrency, may_overlap)]
        try:
            self._get_money(size * len(free))
            while free and self._ready:
                count = min(size, math.ceil(len(self._ready) / len(free)))
                self._start([self._ready.popleft() for _ in range(count)], free[-1])
                free.pop()
        finally:
            for share in free:
                give_back(share, self._model)

    def _get_money(self, count: int) -> None:
        while self.waiting and len(self._ready) < count:
            answer = self.receiver.purse.permit(self.waiting[0], lambda: None)
            if answer is None:
                return
            if answer:
                self._ready.append(self.waiting.popleft())
            else:
                self.waiting.clear()

    def _start(self, requests: list[Request], share: Share) -> None:
        cache, shard_set, number = self.receiver.cache, self.shard_set, self._started
        batch = cache.batch
        job = ShardJob(
            model=share.model,
            settings=batch.settings,
            identity=cache.identity,
            draw=batch.draw,
            asked_by=batch.asked_by,
            is_capped=self.receiver.control.max_cost is not None,
            workers=1 if self._is_on_trial else share.workers,
            requests={request.key: request.body for request in requests},
        )
        shard_set.put_job(number, job)
        shard = Shard(shard_set.store.root, shard_set.name, number)
        title = f"{len(requests):,} requests · {batch.title}"
        pending = self.workers.submit(shard, title, share.address)
        by_key = {request.key: request for request in requests}
        logs = shard_set.reports(number), shard_set.orders(number)
        self._flights.append(_Flight(by_key, share, pending, *logs))
        self._started += 1
        share.unfinished = len(requests)

    def _follow(self, flight: _Flight, addresses: list[str]) -> None:
        has_ended = flight.pending.done()
        is_lost = not has_ended and flight.share.address not in addresses
        if is_lost:
            flight.pending.cancel()
        signal = "interrupt" if is_lost else self._signal
        if signal not in ("go", flight.signal):
            flight.orders.add(Order.model_validate({"event": signal}))
            flight.signal = signal
        for report in map(Report.model_validate_json, flight.reports.new_lines()):
            self._take(report, flight)
        if has_ended or is_lost:
            self._end(flight, is_lost)
            return
        for key in list(flight.wanting):
            answer = self.receiver.purse.permit(flight.requests[key], lambda: None)
            if answer is not None:
                flight.wanting.remove(key)
                flight.orders.add(Order(event="retry" if answer else "no_retry", key=key))
        flight.share.unfinished = len(flight.requests) - len(flight.received) - len(flight.wanting)

    def _take(self, report: Report, flight: _Flight) -> None:
        key, purse = report.key, self.receiver.purse
        if report.event == "sent":
            flight.sent.add(key)
        elif report.attempt:
            flight.sent.discard(key)
            purse.charge(flight.requests[key], report.attempt, report.is_cost_unknown)
        elif report.event == "wants_retry":
            flight.wanting.add(key)
        elif report.event == "received":
            flight.received.add(key)
            flight.wanting.discard(key)
            purse.release(flight.requests[key])
            self.receiver.advance(1)
        else:
            self._failure = self._failure or (
                RejectedParameterError(report.adjustment, report.failure or "")
                if report.adjustment
                else EndpointError(f"On a worker: {report.failure}")
            )

    def _end(self, flight: _Flight, is_lost: bool) -> None:
        self._flights.remove(flight)
        give_back(flight.share, self._model)
        self._settle(flight)
        try:
            if not is_lost:
                flight.pending.result()
        except Exception as error:
            is_lost = True
            if flight.share.address in self.workers.addresses():
                self._give_up(f"A worker could not run its shard ({type(error).__name__}).")
        if is_lost:
            self._take_back(flight)
        else:
            for request in flight.requests.values():
                self.receiver.purse.release(request)

    def _settle(self, flight: _Flight) -> None:
        cache = self.receiver.cache
        stored = cache.found(flight.requests)
        for row in stored.select("response_key", HTTP_STATUS, *_REPLY).to_dicts():
            key, http_status = row.pop("response_key"), row.pop("http_status")
            self.receiver.settle(key, Reply(**row), http_status)

    def _take_back(self, flight: _Flight) -> None:
        """Count a lost shard's attempts in flight at their worst, and queue what it left undone."""
        receiver, cache = self.receiver, self.receiver.cache
        for request in map(flight.requests.__getitem__, flight.sent):
            worst = most_cost(cache.provider, cache.batch.settings, request)
            attempt = Attempt(time.time(), "error", 0.0, error=_LOST, most_cost_usd=worst)
            receiver.purse.charge(request, attempt, is_cost_unknown=True)
            asker = cache.batch.asked_by, cache.batch.model.name
            receiver.journal.add(journal_row(request, abandoned([attempt]), *asker))
        if self.waiting:  # It may hold money that those put before it would wait for.
            receiver.purse.put_back(self.waiting[0])
        for key, request in reversed(flight.requests.items()):
            if key in cache.settled:
                receiver.purse.release(request)
            else:
                receiver.purse.put_back(request)
                self.waiting.appendleft(request)
        self._losses += bool(flight.sent) and not flight.received
        if self._losses >= _MOST_LOSSES:
            self._give_up("Workers keep being lost before they get a reply.")

    def _give_up(self, cause: str) -> None:
        self._failure = self._failure or EndpointError(
            f"{cause} See the workers' logs; the same command, given again, resumes."
        )
