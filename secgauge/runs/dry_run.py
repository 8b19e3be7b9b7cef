"""What a plan would reuse, request and cost, worked out without a request."""

from collections.abc import Iterator
from functools import partial

import polars as pl

from secgauge.cells.planned import load_prompts
from secgauge.formatting import counted, dollars
from secgauge.providers.lookup import estimated_cost, provider_for
from secgauge.runs.other_addresses import offer_reuse
from secgauge.runs.plan import Plan, check_replayable_stages
from secgauge.schemas.cell import Cell
from secgauge.tasks.batches import SampleQuery
from secgauge.tasks.context import Context
from secgauge.tasks.generate.cache import CachedResponses
from secgauge.tasks.generate.stage import batch_for
from secgauge.tasks.judge.panel import judges_of
from secgauge.tasks.score.judge_checks import expected_messages, is_judged

BYTES_PER_TOKEN = 4
TOKENS_PER_MESSAGE = 4
USUAL_OUTPUT_TOKENS = 300

FORECAST = pl.Schema(
    {
        **dict.fromkeys(("model", "benchmark", "pipeline"), pl.String()),
        **dict.fromkeys(("n_samples", "n_reused", "n_requests", "input_tokens"), pl.Int64()),
        **dict.fromkeys(("estimated_cost_usd", "most_cost_usd"), pl.Float64()),
    }
)


def forecast(plan: Plan, context: Context) -> pl.DataFrame:
    """Return a row of `FORECAST` for each cell, paraphraser and judge."""
    cells = [record.cell for record in plan.cells]
    check_replayable_stages(cells, context)
    offer_reuse(cells, context)
    if any(cell.pipeline.prompt.paraphraser for cell in cells):
        from secgauge.tasks.prompt.paraphraser import paraphrasing_cells

        cells = [*cells, *paraphrasing_cells(cells)]
    planned: set[str] = set()
    rows = [_forecast_cell(cell, planned, context) for cell in cells]
    rows += [row for cell in cells if is_judged(cell) for row in _forecast_judges(cell, context)]
    return pl.DataFrame(rows, schema=FORECAST)


def forecast_summary(table: pl.DataFrame) -> str:
    def total(column: str) -> float | None:
        return None if table[column].has_nulls() else float(table[column].sum())

    requests, reused = int(table["n_requests"].sum()), int(table["n_reused"].sum())
    likely, most = total("estimated_cost_usd"), total("most_cost_usd")
    cost = "at an unknown cost" if likely is None else f"for about {dollars(likely)}"
    if most:
        cost += f" ({dollars(most)} if every response used its whole budget)"
    return f"{counted(requests, 'response')} to request {cost}, and {reused:,} to reuse."


def _forecast_judges(cell: Cell, context: Context) -> Iterator[dict[str, object]]:
    """Yield each judge's row. All verdicts count as new, since they depend on the responses."""
    items = load_prompts(cell, context).dataset()
    messages = expected_messages(cell, items) * cell.pipeline.generate.repeats
    tokens_in = sum(len(message.encode()) for message in messages) // BYTES_PER_TOKEN
    for judge in judges_of(cell):
        budget = judge.settings.max_tokens
        price = partial(estimated_cost, provider_for(judge.model), judge.settings)
        likely, most = (
            price(tokens_in // len(messages), tokens) if tokens else None
            for tokens in (min(USUAL_OUTPUT_TOKENS, budget or USUAL_OUTPUT_TOKENS), budget)
        )
        yield {
            "model": f"judge {judge.name} on {cell.model.shown_as}, if none is stored",
            "benchmark": cell.benchmark.name,
            "pipeline": cell.pipeline.name,
            "n_requests": len(messages),
            "input_tokens": tokens_in,
            "estimated_cost_usd": likely and likely * len(messages),
            "most_cost_usd": most and most * len(messages),
        }


def _forecast_cell(cell: Cell, planned: set[str], context: Context) -> dict[str, object]:
    prompts = load_prompts(cell, context).prompts()
    cache = CachedResponses(batch_for(cell, prompts, context), context.store)
    queries = {
        request.key: sample
        for request, sample in zip(cache.requests, cache.batch.queries, strict=True)
    }
    new = [each.key for each in cache.missing() if each.key not in planned]
    planned.update(new)
    tokens_in = sum(input_tokens(queries[key]) for key in new)

    def cost(output_tokens: int | None) -> float | None:
        if not new:
            return 0.0
        if output_tokens is None:
            return None
        mean_in = round(tokens_in / len(new))
        each = estimated_cost(cache.provider, cache.batch.settings, mean_in, output_tokens)
        return None if each is None else each * len(new)

    budget = cell.pipeline.generate.max_tokens
    return {
        "model": cell.model.shown_as,
        "benchmark": cell.benchmark.name,
        "pipeline": cell.pipeline.name,
        "n_samples": len(cache.requests),
        "n_reused": len(cache.requests) - len(new),
        "n_requests": len(new),
        "input_tokens": tokens_in,
        "estimated_cost_usd": cost(likely_output_tokens(cache.stored, budget)),
        "most_cost_usd": cost(budget),
    }


def input_tokens(sample: SampleQuery) -> int:
    sizes = (len(message["content"].encode()) for message in sample.query.messages)
    return sum(size // BYTES_PER_TOKEN + TOKENS_PER_MESSAGE for size in sizes)


def likely_output_tokens(stored: pl.DataFrame, budget: int | None) -> int:
    """Return the mean length of the stored responses or, without any, a usual length."""
    mean = stored["attempts"].list.last().struct.field("output_tokens").mean()
    if isinstance(mean, float):
        return round(mean)
    return min(USUAL_OUTPUT_TOKENS, budget or USUAL_OUTPUT_TOKENS)
