"""Sending a batch's requests: concurrently, with retries, until done or told to stop."""

import asyncio
import math
import time
from collections.abc import Coroutine, Sequence
from dataclasses import dataclass, field
from functools import partial

from secgauge.providers.apis.base import Json
from secgauge.providers.base import Attempt, Receiver, RejectedParameterError, Request
from secgauge.providers.permits import Permits, abandoned, may_be_billed
from secgauge.providers.remote.channel import Channel
from secgauge.providers.remote.exchange import Exchange
from secgauge.providers.remote.faults import RETRIED, UNBILLED, Fault, FaultKind, backoff
from secgauge.providers.remote.loop import POLL_S, run_on_loop, wait_for, watching
from secgauge.providers.remote.pacing import Concurrency, Slot, pacing_for
from secgauge.providers.remote.pricing import Pricing
from secgauge.providers.token_bounds import token_bounds
from secgauge.schemas.errors import SecgaugeError
from secgauge.schemas.model import ModelSpec

_LONGEST_POLL_S = 2.0
_FIRST_ALONE_S = 1.0
_STARTED_TOGETHER = 4
"""More would move in step, and each would wait for the others' work on the loop."""
_PATIENCE_FOR_FIRST_CONNECTION_S = 0.7
_LONG_BACKOFF_S = 0.3
_MOST_REQUESTS_PER_PLACE = 4
_ATTEMPTS_WHILE_NOTHING_WORKS = 5
_DENIALS_THAT_STOP = 3
_ATTEMPTS_THAT_SIGNAL_LOAD = 2
"""After this many attempts, a 429 may be about the item, and does not lower concurrency."""
_BYTES_PER_TOKEN = 4
_GIVEN_UP = "The run was interrupted while the request was in flight."


@dataclass(slots=True)
class _Job:
    """One request on its way."""

    request: Request
    content: bytes
    attempts: list[Attempt] = field(default_factory=list)
    slot: Slot | None = None
    has_place: bool = True
    in_flight: Attempt | None = None
    """The attempt that is being made, as it would be stored if it were given up."""

    @property
    def may_have_cost(self) -> bool:
        return any(each.cost_usd or each.most_cost_usd for each in self.attempts)


class Sender:
    """The state of one call of `send`. Requests start in order, each a task with its retries.

    Any number of senders work at once, and share each endpoint's limits and connections.
    """

    def __init__(
        self,
        channel: Channel,
        model: ModelSpec,
        pricing: Pricing,
        receiver: Receiver,
        permits: Permits | None,
    ) -> None:
        self._channel = channel
        self._model = model
        self._pricing = pricing
        self._receiver = receiver
        self._permits = permits
        self._builder = channel.builder
        self._pacing = pacing_for(channel.endpoint)
        self._tasks: dict[asyncio.Task[None], _Job | None] = {}
        # A request keeps its place while it backs off, so that a failing endpoint gets no more.
        self._places = asyncio.Semaphore(self._model.concurrency)
        self._first_returned = asyncio.Event()
        self._halted = asyncio.Event()
        self._finished = asyncio.Event()
        self._awaited: set[asyncio.Event] = set()
        self._prices_loaded: asyncio.Future[None] | None = None
        self._failure: BaseException | None = None
        self._is_abandoned = False
        self._successes = 0
        self._denials_in_a_row = 0
        self._has_given_up = False

    def send(self, requests: Sequence[Request]) -> None:
        run_on_loop(self._supervise(requests), self._abandon)
        if self._failure:
            raise self._failure

    def _abandon(self) -> None:
        self._is_abandoned = True

    async def _supervise(self, requests: Sequence[Request]) -> None:
        if self._pricing.needs_loading:
            self._prices_loaded = asyncio.ensure_future(asyncio.to_thread(self._pricing.load))
        async with self._channel.opened():
            self._start(self._dispatch(requests))
            try:
                with watching(self._look_for_stop):
                    await self._finished.wait()
            finally:
                self._halt(None)
                for task in self._tasks:
                    task.cancel()
                await asyncio.gather(*self._tasks, return_exceptions=True)

    def _look_for_stop(self) -> None:
        if self._receiver.interrupted or self._is_abandoned:
            self._finished.set()
        elif self._receiver.stopping:
            self._halt(None)

    def _start(self, work: Coroutine[None, None, None], job: _Job | None = None) -> None:
        task = asyncio.create_task(work)
        self._tasks[task] = job
        task.add_done_callback(self._task_ended)

    def _task_ended(self, task: asyncio.Task[None]) -> None:
        if job := self._tasks.pop(task):
            self._leave_slot(job)
            self._leave_place(job)
            if task.cancelled():
                self._give_up(job)
        if not task.cancelled() and (error := task.exception()):
            self._halt(error)
        if not self._tasks:
            self._finished.set()

    def _give_up(self, job: _Job) -> None:
        """Hand over what an unfinished request may have cost. It is neither answer nor error."""
        if attempt := job.in_flight:
            attempt.latency_s = time.time() - attempt.started_at
            self._charge(job, attempt, is_cost_unknown=True)
        if job.may_have_cost:
            self._receiver.receive(job.request, abandoned(job.attempts))

    def _charge(self, job: _Job, attempt: Attempt, is_cost_unknown: bool) -> None:
        body = job.request.body
        if is_cost_unknown and self._pricing.has_prices:
            attempt.most_cost_usd = self._pricing.at_most(body, token_bounds(body))
        job.attempts.append(attempt)
        job.in_flight = None
        if self._permits:
            self._permits.charge(job.request, attempt, is_cost_unknown)

    def _halt(self, error: BaseException | None) -> None:
        self._failure = self._failure or error
        for event in (self._halted, self._first_returned, *self._awaited):
            event.set()

    async def _wait(self, event: asyncio.Event, seconds: float) -> None:
        """Wait for the event, or for a halt, and clear it for the next time."""
        self._awaited.add(event)
        try:
            await wait_for(event, seconds)
        finally:
            self._awaited.remove(event)
        event.clear()

    @property
    def _stopping(self) -> bool:
        return self._halted.is_set() or self._receiver.stopping or self._receiver.interrupted

    @property
    def _concurrency(self) -> Concurrency:
        return self._pacing.models[self._model.name]

    @property
    def _most_attempts(self) -> int:
        """The limit on attempts: lower once a request has used them all and none has succeeded."""
        if self._has_given_up and not self._successes:
            return min(self._model.max_attempts, _ATTEMPTS_WHILE_NOTHING_WORKS)
        return self._model.max_attempts

    async def _dispatch(self, requests: Sequence[Request]) -> None:
        for number, request in enumerate(requests):
            if number == 1 and not self._concurrency.has_worked:
                await wait_for(self._first_returned, _FIRST_ALONE_S)
            await self._places.acquire()
            job = _Job(request, self._channel.content(request))
            if not await self._admit(job):
                return
            self._start(self._complete(job), job)
            if number % _STARTED_TOGETHER == 0:
                await asyncio.sleep(0)

    async def _complete(self, job: _Job) -> None:
        """Make a request's attempts, and hand over how the last one ended."""
        body, began, successes = job.request.body, time.monotonic(), self._successes
        deadline, error = began + self._model.deadline_s, None
        while (last := await self._attempt(job, deadline)).fault:
            fault, count = last.fault, len(job.attempts)
            wait = backoff(fault, count)
            spent = count >= self._most_attempts or time.monotonic() + wait >= deadline
            if error := self._reason_to_stop(last, fault, body, began, spent):
                self._halt(error)
                break
            self._has_given_up |= spent
            if spent or fault.kind not in RETRIED:
                break
            if wait > _LONG_BACKOFF_S and self._successes > successes and self._is_own(fault):
                self._leave_place(job)
            await wait_for(self._halted, wait)
            if not await self._admit(job):
                if self._stopping:
                    break
                self._give_up(job)  # For want of money or room, which is not the model's failure.
                return
        # A failure that is the whole batch's is not kept as this item's, unless it cost something.
        is_shared = error or (last.fault and isinstance(self._failure, RejectedParameterError))
        if not is_shared or job.may_have_cost:
            self._receiver.receive(job.request, self._builder.reply(last, job.attempts, body))

    def _is_own(self, fault: Fault) -> bool:
        """Return whether a fault may be this item's alone, which should then hold up no others."""
        crowded = len(self._tasks) > _MOST_REQUESTS_PER_PLACE * self._model.concurrency
        return not (crowded or fault.retry_after_s or fault.kind is FaultKind.UNREACHABLE)

    async def _admit(self, job: _Job) -> bool:
        """Wait until the run and then the endpoint take another attempt; False if neither will."""
        return await self._is_permitted(job) and await self._take_slot(job)

    async def _is_permitted(self, job: _Job) -> bool:
        if self._permits is None:
            return True
        answered, poll_s = asyncio.Event(), POLL_S
        wake = partial(asyncio.get_running_loop().call_soon_threadsafe, answered.set)
        while not self._stopping:
            if (answer := self._permits.permit(job.request, wake)) is not None:
                return answer
            if job.attempts:  # What a retry waits for may be held by the requests behind it.
                self._leave_place(job)
            await self._wait(answered, poll_s)
            poll_s = min(2 * poll_s, _LONGEST_POLL_S)
        return False

    async def _take_slot(self, job: _Job) -> bool:
        tokens = len(job.content) / _BYTES_PER_TOKEN
        reserved = self._channel.reserved_tokens(job.request.body)
        own, turn = self._concurrency, asyncio.Event()
        own.queue.append(turn)
        try:
            while not self._stopping:
                wait = math.inf
                if own.queue[0] is turn:
                    granted = self._pacing.enter(self._model, tokens, time.monotonic(), reserved)
                    if isinstance(granted, Slot):
                        job.slot = granted
                        return True
                    wait = granted
                await self._wait(turn, wait)
        finally:
            own.queue.remove(turn)
            own.wake_next()
        return False

    def _leave_slot(self, job: _Job) -> float:
        slot, job.slot = job.slot, None
        return self._pacing.leave(slot, time.monotonic()) if slot else 0.0

    def _leave_place(self, job: _Job) -> None:
        if job.has_place:
            job.has_place = False
            self._places.release()

    async def _attempt(self, job: _Job, deadline: float) -> Exchange:
        body, slot, started_at = job.request.body, job.slot, time.time()
        assert slot is not None
        seconds = min(self._model.timeout_s, max(deadline - time.monotonic(), POLL_S))
        job.in_flight = Attempt(started_at, "error", 0.0, error=_GIVEN_UP, in_flight=slot.load)
        result = await self._channel.exchange(job.request, job.content, seconds)
        busy_s = self._leave_slot(job)
        self._learn_from(result, slot, len(job.attempts))
        attempt = self._builder.attempt(result, started_at, slot.load)
        was_turned_away = result.fault and result.fault.kind in UNBILLED and result.ttft_s is None
        is_billed = may_be_billed(attempt) and not was_turned_away
        if self._prices_loaded and (is_billed or result.parsed.usage.input is not None):
            await asyncio.shield(self._prices_loaded)
        attempt.cost_usd = self._pricing.of_attempt(body, result.parsed, busy_s, is_billed)
        self._charge(job, attempt, is_cost_unknown=is_billed and attempt.cost_usd is None)
        return result

    def _learn_from(self, result: Exchange, slot: Slot, earlier_attempts: int) -> None:
        kind, usage = result.fault and result.fault.kind, result.parsed.usage
        if kind not in RETRIED:
            self._first_returned.set()
        if kind is None:
            self._successes += 1
            self._denials_in_a_row = 0
            known = usage.input is not None or usage.output is not None
            tokens = (usage.input or 0) + (usage.output or 0) if known else None
            self._pacing.succeeded(self._model, slot, tokens)
        elif kind is FaultKind.THROTTLED and earlier_attempts < _ATTEMPTS_THAT_SIGNAL_LOAD:
            self._pacing.throttled(self._model)

    def _reason_to_stop(
        self, last: Exchange, fault: Fault, body: Json, began: float, spent: bool
    ) -> SecgaugeError | None:
        if fault.kind is FaultKind.UNREACHABLE:
            waited = time.monotonic() - began > _PATIENCE_FOR_FIRST_CONNECTION_S
            hopeless = spent or (waited and not self._channel.was_reached)
        elif fault.kind is FaultKind.UNSUPPORTED:
            hopeless = not self._successes
        elif fault.kind in RETRIED or self._may_be_item_denial(last):
            return None
        else:
            return self._builder.reason_to_stop(last, body)
        return self._builder.cannot_serve(last) if hopeless else None

    def _may_be_item_denial(self, last: Exchange) -> bool:
        """Return whether a denial may be for this prompt alone, as a gateway's can be."""
        if last.status not in (403, 404) or not last.fault or last.fault.kind is FaultKind.NO_QUOTA:
            return False
        self._denials_in_a_row += last.fault.kind in (FaultKind.BAD_KEY, FaultKind.NOT_FOUND)
        return self._concurrency.has_worked and self._denials_in_a_row < _DENIALS_THAT_STOP
