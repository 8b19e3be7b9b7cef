"""Requesting and scoring items, a few at a time, until no question wants more.

Rounds overlap, so that a slow reply holds up no other. They go in waves instead, each ending
before the next begins, for batches, for models that take turns, and when money is short.
"""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import copy_context
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import compress
from typing import Any

import numpy as np
import polars as pl

from secgauge.cells.unstored import UnstoredCell
from secgauge.providers.lookup import provider_for
from secgauge.providers.metering import takes_turns
from secgauge.runs.judging_cost import judging_costs, judging_reserve
from secgauge.runs.lanes import MOST_PASSES, interrupt
from secgauge.schemas.errors import SecgaugeError
from secgauge.stopping.feed import Feed, Halt, Places
from secgauge.stopping.questions import OpenQuestion
from secgauge.stopping.windows import LEAST_STEP, in_next_wave, in_window, window
from secgauge.store.files import StoreWriteError, allow_many_open_files
from secgauge.store.journal import Journal
from secgauge.store.responses import ResponseShelf
from secgauge.tasks.context import Context, Reporter
from secgauge.tasks.generate.cache import CachedResponses
from secgauge.tasks.generate.obtain import CAP, obtain
from secgauge.tasks.judge.requests import TRIES_IN_A_RUN
from secgauge.tasks.scheduling.purse import bid_for
from secgauge.tasks.scheduling.seat import Seat
from secgauge.tasks.scheduling.threads import side_by_side
from secgauge.tasks.score.judge_checks import is_judged
from secgauge.tasks.stage import Output

_QUIET_S = 0.5
_POLL_S = 0.1
_JOBS_FOR_A_FEED = 64
_AMPLE = 2
"""Money is not short while it covers so many times the worst case of what is on its way."""


def ask(questions: Sequence[OpenQuestion], context: Context, until_failure: bool = False) -> None:
    """Ask until each question is settled or cannot go on or, with `until_failure`, one fails."""
    allow_many_open_files()
    feeds = list(dict.fromkeys(feed for question in questions for feed in question.feeds))
    most = sum(len(feed.ids) * feed.repeats for feed in feeds)
    with ExitStack() as stack:
        advance = stack.enter_context(context.reporter.progress("Responses, until decided", most))
        if not context.batch:
            context = replace(context, writing=_SharedJournals(stack).writing)
        pool = stack.enter_context(ThreadPoolExecutor(_JOBS_FOR_A_FEED * len(feeds)))
        lanes = {feed: _Lane(feed) for feed in feeds}
        rounds = _Rounds(questions, lanes, context, pool, advance, until_failure)
        side_by_side([rounds.run], partial(interrupt, context))


@dataclass
class _SharedJournals:
    """One journal for all the rounds on a shelf, which would otherwise leave a file each."""

    stack: ExitStack
    _open: dict[str, Journal] = field(default_factory=dict)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    @contextmanager
    def writing(self, shelf: ResponseShelf) -> Iterator[Journal]:
        with self._lock:
            if shelf.name not in self._open:
                self._open[shelf.name] = self.stack.enter_context(shelf.writing())
        yield (journal := self._open[shelf.name])
        if journal.failure:
            raise journal.failure


class _Counting(Reporter):
    """Passes messages on, and counts replies in place of showing a bar for each round."""

    def __init__(self, outer: Reporter, count: Callable[[int], None]) -> None:
        self._outer, self._count = outer, count

    def warn(self, message: str) -> None:
        self._outer.warn(message)

    def say(self, message: str) -> None:
        self._outer.say(message)

    @contextmanager
    def progress(self, title: str, total: int) -> Iterator[Callable[[int], None]]:
        yield self._count


@dataclass(eq=False)
class _Lane:
    """A feed's items on their way: requested, then arrived, then being scored."""

    feed: Feed
    awaited: set[int] = field(default_factory=set)
    arrived: list[pl.DataFrame] = field(default_factory=list)
    n_rounds: int = 0
    n_replies: int = 0
    """Since they were last collected."""
    last_reply_at: float = 0.0
    step: int = LEAST_STEP
    worst_usd: float = 0.0
    """The most that one item can cost, with its judges."""


@dataclass
class _Rounds:
    questions: Sequence[OpenQuestion]
    lanes: dict[Feed, _Lane]
    context: Context
    pool: ThreadPoolExecutor
    advance: Callable[[int], None]
    until_failure: bool
    _jobs: dict[Future[Any], Callable[[Future[Any]], None]] = field(default_factory=dict)
    _changed: set[Feed] = field(default_factory=set)
    _wake: threading.Event = field(default_factory=threading.Event)
    _is_in_wave: bool = False

    def run(self) -> None:
        try:
            for lane in self.lanes.values():
                self._open(lane)
            for _ in range(MOST_PASSES):
                self._run_pass()
                capped = [f for f in self.lanes if f.halt and f.halt.cause == CAP]
                if not (capped and self.context.control.budget.is_worth_another_pass()):
                    break
                for feed in capped:
                    feed.halt = None
            for question in self.questions:
                question.look()
        except BaseException:
            self.context.control.fail()
            raise

    def _open(self, lane: _Lane) -> None:
        feed = lane.feed
        try:
            feed.open(self.context)
        except StoreWriteError:
            raise
        except SecgaugeError as error:
            feed.halt = Halt("failure", str(error))
            return
        self.advance(feed.repeats * int(feed.is_scored.sum()))
        if self.context.control.max_cost is not None:
            lane.worst_usd = feed.repeats * _worst_usd(feed, self.context)

    def _run_pass(self) -> None:
        self._changed = set(self.lanes)
        while True:
            self._wake.clear()
            for job in [job for job in self._jobs if job.done()]:
                self._jobs.pop(job)(job)
            for lane in self.lanes.values():
                self._collect(lane)
            self._is_in_wave &= bool(self._jobs)
            if not self._is_in_wave and (self._changed or not self._jobs):
                self._request()
            if not self._jobs:
                return
            self._wake.wait(_POLL_S)

    def _request(self) -> None:
        changed = self._changed if self._jobs else set(self.lanes)
        due = [q for q in self.questions if q.open_feeds and not changed.isdisjoint(q.feeds)]
        self._changed = set()
        for question in due:
            question.look()
        if self.context.control.stop_reason:
            return
        if self.until_failure and any(question.has_failed for question in self.questions):
            return
        wanted = self._wanted([q for q in due if _can_go_on(q)], changed)
        if not (self._grows or self._is_money_short(wanted)):
            for lane, places in wanted.items():
                if len(places) >= lane.step or not lane.n_rounds:
                    self._start(lane, places, Seat())
        elif wanted and not self._jobs:
            self._is_in_wave = True
            seats = self.context.control.budget.seats(len(wanted))
            models = [lane.feed.spec.model.name for lane in wanted]
            for seat, model in zip(seats, models, strict=True):
                seat.company = list(compress(seats, (model == each for each in models)))
            for (lane, places), seat in zip(wanted.items(), seats, strict=True):
                self._start(lane, places, seat)

    def _wanted(self, due: list[OpenQuestion], changed: set[Feed]) -> dict[_Lane, Places]:
        going = filter(_can_go_on, self.questions)
        sharing = Counter(feed.cell.model for question in going for feed in question.open_feeds)
        wanted = {f: f.always for f in self.lanes if f in changed and not f.halt}
        for question in due:
            width, step = window(question, sharing)
            if self._grows:
                places = in_next_wave(question, self.context.batch)
            else:
                places = in_window(question, width)
            for feed in question.open_feeds:
                wanted[feed] = np.union1d(wanted.get(feed, feed.always), places)
                self.lanes[feed].step = step
        new = {self.lanes[f]: places[~f.is_requested[places]] for f, places in wanted.items()}
        return {lane: places for lane, places in new.items() if len(places)}

    @cached_property
    def _grows(self) -> bool:
        """Whether each round has a cost of its own: a batch's wait, or loading another model."""
        models = {feed.cell.model: feed.spec.model for feed in self.lanes}.values()
        return self.context.batch or sum(takes_turns(provider_for(m)) for m in models) > 1

    def _is_money_short(self, wanted: dict[_Lane, Places]) -> bool:
        """Return whether the budget must share out what is left, item by item."""
        control = self.context.control
        if control.max_cost is None:
            return False
        worst = sum(
            lane.worst_usd * (len(wanted.get(lane, ())) + (f.is_requested & ~f.is_scored).sum())
            for f, lane in self.lanes.items()
        )
        return bool(control.budget.refusal or control.spent + _AMPLE * worst > control.max_cost)

    def _submit(self, work: Callable[[], object], then: Callable[[Future[Any]], None]) -> None:
        job = self.pool.submit(copy_context().run, work)
        self._jobs[job] = then
        job.add_done_callback(lambda _: self._wake.set())

    def _start(self, lane: _Lane, places: Places, seat: Seat) -> None:
        feed, context = lane.feed, replace(self.context, seat=seat)
        feed.is_requested[places] = True
        lane.n_rounds += 1
        if not context.batch:  # A batch shows a progress of its own.
            counting = _Counting(context.reporter, partial(self._count, lane))
            context = replace(context, reporter=counting)
        if self._is_in_wave:
            self._submit(
                partial(_whole_round, feed, places, context), partial(self._waved, lane, places)
            )
        else:
            lane.awaited.update(places.tolist())
            work = partial(obtain, feed.batch(places), context, feed.early_stop)
            self._submit(work, partial(self._obtained, lane, places))

    def _count(self, lane: _Lane, replies: int) -> None:
        lane.n_replies += replies
        lane.last_reply_at = time.monotonic()
        self.advance(replies)
        if lane.n_replies >= lane.step * lane.feed.repeats:
            self._wake.set()

    def _obtained(self, lane: _Lane, places: Places, job: Future[Output]) -> None:
        feed, own = lane.feed, lane.awaited.intersection(places.tolist())
        lane.n_rounds -= 1
        lane.awaited -= own
        feed.is_requested[list(own)] = False
        with _halting(feed):
            _note_halt(feed, job.result())
            rows = _answered(job.result()).filter(
                pl.col("item_id").is_in([feed.ids[p] for p in own])
            )
            feed.is_requested[feed.places_of(rows["item_id"])] = True
            lane.arrived.append(rows)
        self._changed.add(feed)

    def _collect(self, lane: _Lane) -> None:
        """Have the replies so far scored, if they are enough, or if no more are coming soon."""
        feed = lane.feed
        is_quiet = time.monotonic() - lane.last_reply_at > _QUIET_S or not lane.n_rounds
        if lane.n_replies < lane.step * feed.repeats and not is_quiet:
            return
        # Those of the rounds that have not ended are read from the journal, unless they are few.
        unread = lane.n_replies - sum(map(len, lane.arrived))
        lane.n_replies = max(0, unread) if lane.awaited else 0
        if lane.n_replies >= (1 if is_quiet else lane.step * feed.repeats / 2):
            lane.n_replies = 0
            lane.arrived.append(feed.stored(np.array(sorted(lane.awaited)), self.context))
            lane.awaited.difference_update(feed.places_of(lane.arrived[-1]["item_id"]).tolist())
        parts, lane.arrived = [rows for rows in lane.arrived if len(rows)], []
        if parts:
            rows = pl.concat(parts)
            work = partial(_scored, feed, rows, replace(self.context, seat=Seat()))
            self._submit(work, partial(self._took, feed, feed.places_of(rows["item_id"])))

    def _took(self, feed: Feed, places: Places, job: Future[UnstoredCell]) -> None:
        with _halting(feed):
            _take(feed, job.result())
        feed.is_requested[places] = feed.is_scored[places]
        self._changed.add(feed)

    def _waved(
        self, lane: _Lane, places: Places, job: Future[tuple[Output, UnstoredCell | None]]
    ) -> None:
        feed = lane.feed
        lane.n_rounds -= 1
        with _halting(feed):
            output, part = job.result()
            _note_halt(feed, output)
            if part:
                _take(feed, part)
        feed.is_requested[places] = feed.is_scored[places]


def _can_go_on(question: OpenQuestion) -> bool:
    return bool(question.open_feeds) and not any(feed.halt for feed in question.open_feeds)


@contextmanager
def _halting(feed: Feed) -> Iterator[None]:
    """Let an error end this cell alone, as it would in a stage."""
    try:
        yield
    except StoreWriteError:
        raise
    except SecgaugeError as error:
        feed.halt = feed.halt or Halt("failure", str(error))


def _answered(output: Output) -> pl.DataFrame:
    return output.table.filter((pl.col("outcome") != "not_asked").all().over("item_id"))


def _note_halt(feed: Feed, output: Output) -> None:
    if (output.table["outcome"] == "not_asked").any():
        cause = str(output.facts.get("stopped_by", "endpoint"))
        feed.halt = feed.halt or Halt(cause, output.problem)


def _scored(feed: Feed, responses: pl.DataFrame, context: Context) -> UnstoredCell:
    # The cell's own stages say later what there is to say, about all its items.
    return UnstoredCell(feed.cell, responses, replace(context, reporter=Reporter()))


def _take(feed: Feed, part: UnstoredCell) -> None:
    feed.take(part)
    if not feed.is_scored[feed.places_of(part.item_ids())].all():
        causes = {output.facts.get("stopped_by") for output in part.outputs}
        cause = next((each for each in (CAP, "interruption") if each in causes), "judge")
        problem = next(filter(None, (output.problem for output in part.outputs)), None)
        feed.halt = feed.halt or Halt(cause, problem)


def _whole_round(
    feed: Feed, places: Places, context: Context
) -> tuple[Output, UnstoredCell | None]:
    budget = context.control.budget
    try:
        if budget.cap and is_judged(feed.spec):
            budget.keep_for_judges(context.seat, *judging_reserve(feed.spec, feed.cell.dataset()))
        output = obtain(feed.batch(places), context, feed.early_stop)
        context.seat.make_way()
        rows = _answered(output)
        return output, _scored(feed, rows, context) if len(rows) else None
    finally:
        budget.leave(context.seat)


def _worst_usd(feed: Feed, context: Context) -> float:
    """Return the most that the cell's longest sample can cost."""
    cache = CachedResponses(feed.batch(feed.every), context.store)
    given = feed.spec.model, cache.provider, cache.batch.settings
    longest = max(cache.requests, key=lambda request: len(str(request.body)))
    judges = judging_costs(feed.spec, feed.cell.dataset()) if is_judged(feed.spec) else []
    judging = sum((each.worst or each.likely or 0.0) * each.requests_per_sample for each in judges)
    return bid_for(*given, longest, 0).worst + TRIES_IN_A_RUN * judging
