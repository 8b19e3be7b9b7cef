"""What a plan would reuse, request and cost, worked out without a request."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace

import polars as pl

from secgauge.cells.planned import load_prompts
from secgauge.formatting import counted, dollars
from secgauge.providers.lookup import provider_for
from secgauge.providers.metering import estimated_cost, most_cost
from secgauge.providers.own.base import is_own
from secgauge.runs.batches import priced_for, tell_who_is_live
from secgauge.runs.judging_cost import BYTES_PER_TOKEN, USUAL_OUTPUT_TOKENS, judging_costs
from secgauge.runs.other_addresses import offer_reuse
from secgauge.runs.plan import Plan, check_replayable_stages
from secgauge.schemas.cell import Cell
from secgauge.schemas.errors import BadInputError
from secgauge.schemas.messages import shown_content
from secgauge.schemas.run import cell_mark
from secgauge.store.batches import held_keys
from secgauge.store.shelf_search import answered_for, shelf_folder
from secgauge.tasks.batches import JUDGE, SampleQuery
from secgauge.tasks.context import Context
from secgauge.tasks.generate.cache import CachedResponses
from secgauge.tasks.generate.cap_notes import check_cap
from secgauge.tasks.generate.queries import require_sent
from secgauge.tasks.generate.stage import STAGE as GENERATE
from secgauge.tasks.generate.stage import batch_for
from secgauge.tasks.judge.panel import judges_of
from secgauge.tasks.score.judge_checks import is_judged

TOKENS_PER_MESSAGE = 4

FORECAST = pl.Schema(
    {
        **dict.fromkeys(("model", "benchmark", "pipeline"), pl.String()),
        **dict.fromkeys(("n_samples", "n_reused", "n_requests", "input_tokens"), pl.Int64()),
        **dict.fromkeys(("estimated_cost_usd", "most_cost_usd", "reserve_usd"), pl.Float64()),
    }
)
_COSTS = ("estimated_cost_usd", "most_cost_usd")
BOUGHT = ("n_within_cap", "n_within_cap_if_long")
"""The requests that a cap buys if replies are of a likely length, and if all use their budget."""


def forecast(
    plan: Plan, context: Context, reply_tokens: Mapping[tuple[str, str], int] | None = None
) -> pl.DataFrame:
    """Return a row of `FORECAST` for each cell, paraphraser and judge.

    `reply_tokens` has the likely length, by benchmark and pipeline, where a cell has none stored.
    """
    cells = [record.cell for record in plan.cells]
    check_replayable_stages(plan.cells, context)
    offer_reuse(cells, context)
    tell_who_is_live(plan.suite, cells, context)
    asked = len(cells)
    if any(cell.pipeline.prompt.paraphraser for cell in cells):
        from secgauge.tasks.prompt.paraphraser import paraphrasing_cells

        cells = [*cells, *paraphrasing_cells(cells)]
    _warn_where_cap_fails(cells, context)
    planned: set[str] = set()
    usual = reply_tokens or {}
    rows = [_forecast_cell(c, planned, context, usual.get(c.names[1:])) for c in cells[:asked]]
    rows += [_forecast_cell(cell, planned, replace(context, batch=False)) for cell in cells[asked:]]
    rows += [row for cell in cells if is_judged(cell) for row in _forecast_judges(cell, context)]
    return pl.DataFrame(rows, schema=FORECAST)


def forecast_summary(table: pl.DataFrame) -> str:
    def total(column: str) -> float | None:
        return None if table[column].has_nulls() else float(table[column].sum())

    requests, reused = int(table["n_requests"].sum()), int(table["n_reused"].sum())
    likely, most = total("estimated_cost_usd"), total("most_cost_usd")
    cost = "at an unknown cost" if likely is None else f"for about {dollars(likely)}"
    is_by_request = (table["reserve_usd"] * table["n_requests"]).sum() == likely
    if most and not is_by_request:
        cost += f" ({dollars(most)} if every response used its whole budget)"
    summary = f"{counted(requests, 'response')} to request {cost}, and {reused:,} to reuse."
    return f"{summary} {_what_the_cap_buys(table)}" if requests and BOUGHT[0] in table else summary


def within_cap(table: pl.DataFrame, cap: float | None) -> pl.DataFrame:
    """Return a forecast with the columns `BOUGHT`, if there is a cap.

    Every row gets the same share, and the largest reserve for one request is left over.
    """
    if cap is None:
        return table
    requests, likely, most = (pl.col(name) for name in ("n_requests", *_COSTS))
    spendable = cap - pl.col("reserve_usd").max().fill_null(0)
    covers_all = ((requests * pl.col("reserve_usd")).sum() <= cap) & ~most.has_nulls()

    def bought(cost: pl.Expr) -> pl.Expr:
        share = pl.when(covers_all).then(1).otherwise((spendable / cost.sum()).clip(0, 1))
        count = pl.when(likely == 0).then(requests).otherwise((share * requests).floor())
        return pl.when(~cost.has_nulls()).then(count).cast(pl.Int64)

    return table.with_columns(bought(likely).alias(BOUGHT[0]), bought(most).alias(BOUGHT[1]))


def _what_the_cap_buys(table: pl.DataFrame) -> str:
    if table[BOUGHT[0]].has_nulls():
        return "What --max-cost buys is unknown."
    requests, likely = int(table["n_requests"].sum()), int(table[BOUGHT[0]].sum())
    least = None if table[BOUGHT[1]].has_nulls() else int(table[BOUGHT[1]].sum())
    if least == requests:
        return "--max-cost covers them all, even if every response uses its whole budget."
    if not likely:
        return "--max-cost buys none, since it must cover a request's whole token budget."
    if_long = "" if least is None else f" (about {least:,} if every response used its whole budget)"
    if likely == requests:
        return f"--max-cost is likely to cover them all{if_long}."
    return (
        f"--max-cost buys about {likely:,} of them{if_long}. Every model would be asked the same "
        "items, and the scores would be partial."
    )


def _warn_where_cap_fails(cells: list[Cell], context: Context) -> None:
    asked = [(cell.model, cell.pipeline.generate, "model") for cell in cells]
    judges = (judge for cell in cells if is_judged(cell) for judge in judges_of(cell))
    for model, settings, role in [*asked, *((each.model, each.settings, JUDGE) for each in judges)]:
        try:
            check_cap(model, settings, context, role)
        except BadInputError as error:
            context.reporter.warn(str(error))


def _forecast_judges(cell: Cell, context: Context) -> Iterator[dict[str, object]]:
    """Yield each judge's row.

    Its requests depend on responses to come. So the verdicts stored for a cell of these names are
    taken to apply still, and to be as long as the new ones.
    """
    items = load_prompts(cell, context).dataset()
    for cost in judging_costs(cell, items):
        judge, provider = cost.judge, provider_for(cost.judge.model)
        shelf = shelf_folder(context.store, provider.identity(), cell.draw)
        stored = answered_for(shelf, [cell_mark(cell)])
        wanted = cost.requests * cell.pipeline.generate.repeats
        count, likely = wanted - min(wanted, len(stored)), cost.likely
        if tokens_in := _mean_tokens(stored, "input_tokens"):
            tokens_out = likely_output_tokens(stored, judge.settings.max_tokens)
            likely = estimated_cost(provider, judge.settings, tokens_in, tokens_out)
        condition = "if those stored still apply" if len(stored) else "if none is stored"
        yield {
            "model": f"judge {judge.name} on {cell.model.shown_as}, {condition}",
            "benchmark": cell.benchmark.name,
            "pipeline": cell.pipeline.name,
            "n_reused": wanted - count or None,
            "n_requests": count,
            "input_tokens": cost.input_tokens * count // cost.requests,
            "estimated_cost_usd": likely and likely * count,
            "most_cost_usd": cost.whole_budget and cost.whole_budget * count,
            "reserve_usd": cost.worst if count else 0.0,
        }


def _forecast_cell(
    cell: Cell, planned: set[str], context: Context, usual: int | None = None
) -> dict[str, object]:
    prompts = load_prompts(cell, context).prompts()
    cache = CachedResponses(batch_for(cell, prompts, context), context.store)
    GENERATE.settings(cell, context)  # It refuses what a run would refuse.
    require_sent(cell, cache.provider, prompts)
    queries = {
        request.key: sample
        for request, sample in zip(cache.requests, cache.batch.queries, strict=True)
    }
    requests = [each for each in cache.missing() if each.key not in planned]
    new = [each.key for each in requests]
    planned.update(new)
    provider = priced_for(cache.provider, context)
    if not held_keys(context.store, cache.shelf.name).isdisjoint(new):
        context.reporter.say(
            f"Some requests to {cell.model.shown_as} are in an open batch. They are counted here, "
            "and would not be sent again."
        )
    tokens_in = sum(input_tokens(queries[key]) for key in new)

    def cost(output_tokens: int | None) -> float | None:
        if not new:
            return 0.0
        if output_tokens is None:
            return None
        mean_in = round(tokens_in / len(new))
        each = estimated_cost(provider, cache.batch.settings, mean_in, output_tokens)
        return None if each is None else each * len(new)

    budget = 0 if is_own(cell.model) else cell.pipeline.generate.max_tokens
    longest = max(requests, key=lambda request: input_tokens(queries[request.key]), default=None)
    reserve = most_cost(provider, cache.batch.settings, longest) if longest else 0.0
    return {
        "model": cell.model.shown_as,
        "benchmark": cell.benchmark.name,
        "pipeline": cell.pipeline.name,
        "n_samples": len(cache.requests),
        "n_reused": len(cache.requests) - len(new),
        "n_requests": len(new),
        "input_tokens": tokens_in,
        "estimated_cost_usd": cost(likely_output_tokens(cache.stored, budget, usual)),
        "most_cost_usd": cost(budget),
        "reserve_usd": reserve,
    }


def input_tokens(sample: SampleQuery) -> int:
    query = sample.query
    texts = [*map(shown_content, query.messages), *map(json.dumps, query.tools)]
    sizes = (len(text.encode()) for text in texts)
    return sum(size // BYTES_PER_TOKEN + TOKENS_PER_MESSAGE for size in sizes)


def likely_output_tokens(stored: pl.DataFrame, budget: int | None, usual: int | None = None) -> int:
    """Return the mean length of the stored responses or, without any, a usual length."""
    mean = _mean_tokens(stored, "output_tokens")
    usual = usual or USUAL_OUTPUT_TOKENS
    return min(usual, budget or usual) if mean is None else mean


def _mean_tokens(stored: pl.DataFrame, column: str) -> int | None:
    mean = stored["attempts"].list.last().struct.field(column).mean()
    return round(mean) if isinstance(mean, float) else None
