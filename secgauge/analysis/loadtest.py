"""A load test: a benchmark's real prompts at rising concurrency."""

import itertools
import secrets
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from functools import partial
from typing import Any

import polars as pl

from secgauge.cells.planned import load_prompts
from secgauge.providers.base import Attempt, RejectedParameterError, Reply, Request
from secgauge.providers.lookup import provider_for
from secgauge.providers.metering import send_metered
from secgauge.providers.remote.pacing import holding_steady
from secgauge.schemas.cell import Cell
from secgauge.schemas.errors import BadInputError
from secgauge.schemas.model import LOCAL, ModelSpec
from secgauge.schemas.run_tables import LOADS
from secgauge.schemas.settings import GenerateSettings
from secgauge.store.files import parquet_bytes, write_whole
from secgauge.tasks.context import Context
from secgauge.tasks.generate.cache import CachedResponses
from secgauge.tasks.generate.stage import batch_for
from secgauge.tasks.generate.uses import record_sending
from secgauge.tasks.scheduling.purse import Purse

ROUNDS_PER_LEVEL = 8
LEAST_REQUESTS = 20
MOST_REFINEMENTS = 3
NEAR_BEST = 0.9


@dataclass(frozen=True)
class Target:
    """The limits that a level of load must keep to."""

    latency_p95_s: float | None = None
    ttft_p95_s: float | None = None
    error_rate: float = 0.01

    def is_met(self, figures: dict[str, Any]) -> bool:
        limits = {name: limit for name, limit in asdict(self).items() if limit is not None}
        return all(figures[name] is not None and figures[name] <= limits[name] for name in limits)


@dataclass(frozen=True)
class LoadTest:
    cell: Cell
    target: Target
    most_concurrency: int
    levels: Sequence[int] = ()
    """The concurrencies to try. By default they double until the target is missed, then bisect."""
    requests_per_level: int | None = None

    def requests_at(self, level: int) -> int:
        return max(level, self.requests_per_level or max(LEAST_REQUESTS, ROUNDS_PER_LEVEL * level))

    def first_levels(self) -> list[int]:
        doubling = (2**power for power in range(self.most_concurrency.bit_length()))
        return sorted(set(self.levels or [*doubling, self.most_concurrency]))


@dataclass
class _Collector:
    context: Context
    purse: Purse
    advance: Callable[[int], None]
    attempts: list[Attempt] = field(default_factory=list)
    interrupted: bool = False

    def permit(self, request: Request, wake: Callable[[], object]) -> bool | None:
        """Return whether there is money at once. Waiting for it would lighten the load."""
        if answer := self.purse.permit(request, wake):
            return answer
        self.purse.give_up(request)
        return False

    def charge(self, request: Request, attempt: Attempt, is_cost_unknown: bool) -> None:
        self.purse.charge(request, attempt, is_cost_unknown)

    def receive(self, request: Request, reply: Reply) -> None:
        self.attempts += reply.attempts
        self.purse.release(request)
        self.advance(1)

    @property
    def stopping(self) -> bool:
        return self.context.control.shortfall is not None


def _send(
    model: ModelSpec,
    settings: GenerateSettings,
    requests: Sequence[Request],
    context: Context,
    advance: Callable[[int], None] = lambda steps: None,
) -> list[Attempt]:
    budget, provider = context.control.budget, provider_for(model)
    with budget.account(model.shown_as, context.seat) as account:
        purse = Purse(budget, account, model, provider, settings)
        collector = _Collector(context, purse, advance)
        send = partial(send_metered, provider, settings=settings, receiver=collector)
        purse.spend_on(purse.offer(requests, {}), collector, partial(send, permits=collector))
    return collector.attempts


def cache_for(cell: Cell, context: Context) -> CachedResponses:
    """Return the cell's requests, under a draw of their own so that no response is reused."""
    if cell.model.provider == LOCAL:
        raise BadInputError(
            f"`load` measures a server, and {cell.model.model} runs in this process. "
            "Serve it, and give --model openai:NAME --base-url URL."
        )
    prompts = load_prompts(cell, context).prompts()
    return CachedResponses(
        replace(batch_for(cell, prompts, context), draw="secgauge load"), context.store
    )


def measure_load(test: LoadTest, cache: CachedResponses, context: Context) -> pl.DataFrame:
    """Return a row of `LOADS` for each level. Each is stored at once, whatever ends the test."""
    _warm_up(cache, context)
    bodies = itertools.cycle(request.body for request in cache.requests)
    shared = {
        "load_id": secrets.token_hex(6),
        "started_at": datetime.now(UTC),
        "model": test.cell.model.shown_as,
        "benchmark": test.cell.benchmark.name,
        "pipeline": test.cell.pipeline.name,
        "target_latency_p95_s": test.target.latency_p95_s,
        "target_ttft_p95_s": test.target.ttft_p95_s,
    }
    rows: dict[int, dict[str, Any]] = {}
    curve = LOADS.to_frame()
    for level in _levels(test, rows):
        requests = [Request(str(n), next(bodies)) for n in range(test.requests_at(level))]
        attempts, elapsed_s = _offer(test.cell, requests, level, context)
        if len(attempts) < len(requests):
            break
        figures = _figures(attempts, elapsed_s)
        rows[level] = figures | {"concurrency": level, "meets_target": test.target.is_met(figures)}
        curve = pl.DataFrame([shared | rows[each] for each in sorted(rows)], schema=LOADS)
        write_whole(context.store.loads / f"{shared['load_id']}.parquet", parquet_bytes(curve))
    return curve


def highest_load(curve: pl.DataFrame) -> dict[str, Any] | None:
    """Return the last level before the first that misses the target."""
    sound = curve.filter(pl.col("meets_target").cum_min())
    return None if sound.is_empty() else sound.row(-1, named=True)


def capacity(curve: pl.DataFrame) -> dict[str, float] | None:
    """Return the best throughput and, by Little's law, how many requests are served at once.

    None unless the curve has flattened: a level below the highest comes near the best.
    """
    served = curve.filter(pl.col("requests_per_s") > 0)
    rate = pl.col("requests_per_s")
    best = served.select(rate.max()).item()
    if served.is_empty() or served.head(-1).filter(rate >= NEAR_BEST * best).is_empty():
        return None
    if served["concurrency"][0] > 1 and served["requests_per_s"][0] >= NEAR_BEST * best:
        return None  # The lightest load already queues, so nothing shows one request's own time.
    # Wall time for each request at the lightest load, which unlike a median has the slow ones in.
    alone_s = served["concurrency"][0] / served["requests_per_s"][0]
    return {"requests_per_s": best, "at_once": best * alone_s}


def _levels(test: LoadTest, rows: dict[int, dict[str, Any]]) -> Iterator[int]:
    """Yield the concurrencies to try, each chosen once `rows` has the one before it."""
    met = missed = 0
    for level in test.first_levels():
        yield level
        if not test.levels and not rows[level]["meets_target"]:
            missed = level
            break
        met = level
    for _ in range(MOST_REFINEMENTS):
        if missed - met > 1:
            yield (level := (met + missed) // 2)
            met, missed = (level, missed) if rows[level]["meets_target"] else (met, level)


def _warm_up(cache: CachedResponses, context: Context) -> None:
    """Send one unmeasured request, which loads the model and finds a rejected parameter."""
    cache.provider.check()
    record_sending(cache, context, role="load")
    while True:
        try:
            _send(cache.batch.model, cache.batch.settings, cache.requests[-1:], context)
        except RejectedParameterError as rejection:
            adjustment = rejection.adjustment
            if adjustment in cache.adjustments or not cache.batch.allows(adjustment):
                cause = "." if cache.batch.private else f": {rejection}"
                message = f"The endpoint rejects {adjustment.field}{cause} Change it with --set."
                raise BadInputError(message) from None
            cache.adjust(adjustment)
        else:
            return


def _offer(
    cell: Cell, requests: list[Request], level: int, context: Context
) -> tuple[list[Attempt], float]:
    """Send requests without retries, rate limits or backing off, which would hide the load."""
    unlimited = {"requests_per_minute": None, "tokens_per_minute": None}
    model = cell.model.model_copy(update={"concurrency": level, "max_attempts": 1, **unlimited})
    with (
        holding_steady(),
        context.reporter.progress(f"Concurrency {level}", len(requests)) as advance,
    ):
        started = time.perf_counter()
        attempts = _send(model, cell.pipeline.generate, requests, context, advance)
    return attempts, time.perf_counter() - started


def _figures(attempts: list[Attempt], elapsed_s: float) -> dict[str, Any]:
    served = [attempt for attempt in attempts if attempt.outcome != "error"]

    def values(name: str) -> pl.Series:
        return pl.Series([getattr(attempt, name) for attempt in served], dtype=pl.Float64)

    def total(name: str) -> float | None:
        return None if values(name).has_nulls() or not served else float(values(name).sum())

    tokens = total("output_tokens")
    return {
        "n_requests": len(attempts),
        "n_errors": len(attempts) - len(served),
        "error_rate": (len(attempts) - len(served)) / len(attempts),
        "requests_per_s": len(served) / elapsed_s,
        "output_tokens_per_s": None if tokens is None else tokens / elapsed_s,
        "cost_usd": total("cost_usd"),
        **{
            f"{timing}_p{percent}_s": values(f"{timing}_s").quantile(percent / 100, "linear")
            for timing in ("ttft", "latency")
            for percent in (50, 95)
        },
    }
