"""The use case of a load test, which sends one cell's prompts and makes no run."""

from collections.abc import Sequence

import polars as pl

from secgauge.analysis.loadtest import LoadTest, Target, cache_for, measure_load
from secgauge.api.launch import load_keys
from secgauge.formatting import dollars
from secgauge.providers.metering import estimated_cost
from secgauge.runs.dry_run import input_tokens, likely_output_tokens
from secgauge.runs.plan import plan_cells
from secgauge.schemas.errors import BadInputError
from secgauge.schemas.suite import Suite
from secgauge.tasks.context import Context
from secgauge.tasks.generate.cache import CachedResponses
from secgauge.tasks.generate.cap_notes import check_cap


def load_test(
    context: Context,
    suite: Suite,
    target: Target,
    *,
    most_concurrency: int,
    levels: Sequence[int],
    requests: int | None,
    dry_run: bool,
) -> pl.DataFrame | None:
    """Say what the test will cost and, unless it is a dry run, return its curve."""
    cell, *others = plan_cells(suite, context)
    if others:
        raise BadInputError(
            f"`load` takes one model, benchmark and pipeline, and these come to {len(others) + 1}. "
            "Name one with --model, --benchmark and --pipeline."
        )
    test = LoadTest(cell, target, most_concurrency, levels, requests)
    cache = cache_for(cell, context)
    _say_size(test, cache, context)
    if dry_run:
        return None
    check_cap(cell.model, cell.pipeline.generate, context)
    load_keys([cell], context)
    return measure_load(test, cache, context)


def _say_size(test: LoadTest, cache: CachedResponses, context: Context) -> None:
    count, queries = sum(map(test.requests_at, test.first_levels())), cache.batch.queries
    each = estimated_cost(
        cache.provider,
        cache.batch.settings,
        sum(map(input_tokens, queries)) // len(queries),
        likely_output_tokens(cache.stored, cache.batch.settings.max_tokens),
    )
    cost = "at an unknown cost" if each is None else f"for about {dollars(each * count)}"
    context.reporter.say(f"About {count:,} requests at most, {cost}.")
    if count > len(queries):
        context.reporter.warn(
            f"The {len(queries):,} prompts may be sent more than once, "
            "so a server that caches prompts can look quicker than it is."
        )
