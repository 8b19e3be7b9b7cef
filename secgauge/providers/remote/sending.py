"""Sending one cell's requests: concurrently, with retries, until done or told to stop."""

import asyncio
import json
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress

from secgauge.providers.apis.base import LABELS, Json
from secgauge.providers.base import Attempt, Receiver, RejectedParameterError, Request
from secgauge.providers.remote.address import Address
from secgauge.providers.remote.connections import Connections
from secgauge.providers.remote.exchange import Exchange, exchange
from secgauge.providers.remote.faults import RETRIED, Fault, FaultKind, backoff
from secgauge.providers.remote.pacing import Slot, pacing_for
from secgauge.providers.remote.pricing import Pricing
from secgauge.providers.remote.redaction import ReplyBuilder
from secgauge.schemas.errors import SecgaugeError
from secgauge.schemas.settings import GenerateSettings

_POLL_S = 0.05
_FIRST_ALONE_S = 1.0
_PATIENCE_FOR_FIRST_CONNECTION_S = 0.7
_LONG_BACKOFF_S = 0.3
_MOST_WORKERS_PER_SLOT = 4
_ATTEMPTS_WHILE_NOTHING_WORKS = 5
_DENIALS_THAT_STOP = 3
_ATTEMPTS_THAT_SIGNAL_LOAD = 2
"""After this many attempts, a 429 may be about the item, and does not lower concurrency."""
_BYTES_PER_TOKEN = 4
_HEADERS = {
    "Content-Type": "application/json",
    "Accept": "application/json, text/event-stream",
    "Accept-Encoding": "identity",
    "User-Agent": "secgauge",
}
_ENCODER = json.JSONEncoder(separators=(",", ":"))


class Sender:
    """The state of one call of `send`. Workers take requests in order, each with its retries."""

    _connections: Connections
    _waiting: Iterator[Request]

    def __init__(
        self, address: Address, pricing: Pricing, settings: GenerateSettings, receiver: Receiver
    ) -> None:
        self._address = address
        self._api = address.api
        self._model = address.model
        self._pricing = pricing
        self._receiver = receiver
        self._key = address.key()
        self._builder = ReplyBuilder(address, self._key, settings)
        self._pacing = pacing_for(address.base_url)
        self._url = ""
        self._workers: set[asyncio.Task[None]] = set()
        self._queue = asyncio.Lock()
        self._slot_freed = asyncio.Event()
        self._first_returned = asyncio.Event()
        self._halted = asyncio.Event()
        self._finished = asyncio.Event()
        self._prices_loaded: asyncio.Future[None] | None = None
        self._failure: BaseException | None = None
        self._has_connected = False
        self._successes = 0
        self._denials_in_a_row = 0
        self._has_given_up = False

    def send(self, requests: Sequence[Request]) -> None:
        service = self._address.service
        self._url = service.request_url(self._address, self._api.path(requests[0].body))
        usual = _HEADERS | service.headers(self._address, self._key)
        headers = {name.lower(): value for name, value in usual.items()}
        self._connections = Connections(self._url, headers | self._address.added_headers())
        self._waiting = iter(requests)
        asyncio.run(self._supervise(min(self._model.concurrency, len(requests))))
        if self._failure:
            raise self._failure

    async def _supervise(self, workers: int) -> None:
        self._add_worker(first=True)
        if self._model.name in self._pacing.working_models:
            self._first_returned.set()
        for _ in range(workers - 1):
            self._add_worker()
        if self._pricing.needs_loading:
            self._prices_loaded = asyncio.ensure_future(asyncio.to_thread(self._pricing.load))
        began = time.monotonic()
        try:
            while self._workers and not self._receiver.interrupted:
                if self._receiver.stopping:
                    self._halted.set()
                if self._halted.is_set() or time.monotonic() - began > _FIRST_ALONE_S:
                    self._first_returned.set()
                await _wait(self._finished, _POLL_S)
        finally:
            self._halted.set()
            for worker in self._workers:
                worker.cancel()
            await asyncio.gather(*self._workers, return_exceptions=True)
            await self._connections.close()

    def _add_worker(self, first: bool = False) -> None:
        worker = asyncio.create_task(self._work(first))
        self._workers.add(worker)
        worker.add_done_callback(self._worker_ended)

    def _worker_ended(self, worker: asyncio.Task[None]) -> None:
        self._workers.discard(worker)
        if not worker.cancelled() and (error := worker.exception()):
            self._halt(error)
        if not self._workers:
            self._finished.set()

    def _halt(self, error: BaseException) -> None:
        self._failure = self._failure or error
        self._halted.set()

    @property
    def _stopping(self) -> bool:
        return self._halted.is_set() or self._receiver.stopping or self._receiver.interrupted

    @property
    def _most_attempts(self) -> int:
        """The limit on attempts: lower once a request has used them all and none has succeeded."""
        if self._has_given_up and not self._successes:
            return min(self._model.max_attempts, _ATTEMPTS_WHILE_NOTHING_WORKS)
        return self._model.max_attempts

    async def _work(self, first: bool) -> None:
        if not first:
            await self._first_returned.wait()
        while not self._stopping and (request := next(self._waiting, None)):
            if await self._complete(request):
                return

    async def _complete(self, request: Request) -> bool:
        """Make a request's attempts. Return whether another worker has taken this one's place."""
        sent = {name: value for name, value in request.body.items() if name != LABELS}
        content = _ENCODER.encode(sent).encode()
        attempts: list[Attempt] = []
        last, began, replaced, successes = None, None, False, self._successes
        reserved = self._address.reserved_tokens(request.body)
        while slot := await self._slot(len(content) / _BYTES_PER_TOKEN, reserved):
            began = began or time.monotonic()
            deadline = began + self._model.deadline_s
            last = await self._attempt(request.body, content, slot, deadline, attempts)
            if last.fault is None:
                break
            wait = backoff(last.fault, len(attempts))
            spent = len(attempts) >= self._most_attempts or time.monotonic() + wait >= deadline
            if error := self._reason_to_stop(last, last.fault, request.body, began, spent):
                self._halt(error)
                return replaced
            self._has_given_up |= spent
            if spent or last.fault.kind not in RETRIED:
                break
            if not replaced and wait > _LONG_BACKOFF_S and self._successes > successes:
                replaced = self._replace_worker(last.fault)
            await _wait(self._halted, wait)
        if last and not (last.fault and isinstance(self._failure, RejectedParameterError)):
            self._receiver.receive(request, self._builder.reply(last, attempts, request.body))
        return replaced

    def _replace_worker(self, fault: Fault) -> bool:
        """Add a worker, if that helps, so that an item which keeps failing holds up no others."""
        crowded = len(self._workers) >= _MOST_WORKERS_PER_SLOT * self._model.concurrency
        if crowded or fault.retry_after_s or fault.kind is FaultKind.UNREACHABLE:
            return False
        self._add_worker()
        return True

    async def _slot(self, input_tokens: float, reserved: int) -> Slot | None:
        """Wait for the endpoint to take another attempt, first come first served."""
        async with self._queue:
            while not self._stopping:
                granted = self._pacing.enter(self._model, input_tokens, time.monotonic(), reserved)
                if isinstance(granted, Slot):
                    return granted
                self._slot_freed.clear()
                await _wait(self._slot_freed, min(granted, _POLL_S))
        return None

    async def _attempt(
        self, body: Json, content: bytes, slot: Slot, deadline: float, attempts: list[Attempt]
    ) -> Exchange:
        started_at = time.time()
        seconds = min(self._model.timeout_s, max(deadline - time.monotonic(), _POLL_S))
        try:
            result = await exchange(self._connections, self._api, body, content, seconds)
        finally:
            busy_s = self._pacing.leave(slot, time.monotonic())
            self._slot_freed.set()
        kind, usage = result.fault and result.fault.kind, result.parsed.usage
        if kind is not FaultKind.UNREACHABLE:
            self._has_connected = True
        if kind not in RETRIED:
            self._first_returned.set()
        if kind is None:
            self._successes += 1
            self._denials_in_a_row = 0
            known = usage.input is not None or usage.output is not None
            tokens = (usage.input or 0) + (usage.output or 0) if known else None
            self._pacing.succeeded(self._model, slot, tokens)
        elif kind is FaultKind.THROTTLED and len(attempts) < _ATTEMPTS_THAT_SIGNAL_LOAD:
            self._pacing.throttled(self._model)
        if self._prices_loaded and usage.input is not None:
            await asyncio.shield(self._prices_loaded)
        cost = self._pricing.of_attempt(body, result.parsed, busy_s)
        attempts.append(self._builder.attempt(result, started_at, cost))
        attempts[-1].in_flight = slot.level
        return result

    def _reason_to_stop(
        self, last: Exchange, fault: Fault, body: Json, began: float, spent: bool
    ) -> SecgaugeError | None:
        if fault.kind is FaultKind.UNREACHABLE:
            waited = time.monotonic() - began > _PATIENCE_FOR_FIRST_CONNECTION_S
            hopeless = spent or (waited and not self._has_connected)
        elif fault.kind is FaultKind.UNSUPPORTED:
            hopeless = not self._successes
        elif fault.kind in RETRIED or self._may_be_item_denial(last):
            return None
        else:
            return self._builder.reason_to_stop(last, body, self._url)
        return self._builder.cannot_serve(last) if hopeless else None

    def _may_be_item_denial(self, last: Exchange) -> bool:
        """Return whether a denial may be for this prompt alone, as a gateway's can be."""
        if last.status not in (403, 404) or not last.fault or last.fault.kind is FaultKind.NO_QUOTA:
            return False
        self._denials_in_a_row += last.fault.kind in (FaultKind.BAD_KEY, FaultKind.NOT_FOUND)
        has_worked = self._model.name in self._pacing.working_models
        return has_worked and self._denials_in_a_row < _DENIALS_THAT_STOP


async def _wait(event: asyncio.Event, seconds: float) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
