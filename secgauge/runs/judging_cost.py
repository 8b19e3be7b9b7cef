"""What a cell's judges are expected to cost, before there is any response to judge."""

from dataclasses import dataclass

import polars as pl

from secgauge.providers.lookup import provider_for
from secgauge.providers.metering import estimated_cost
from secgauge.providers.token_bounds import TEMPLATE_TOKENS
from secgauge.schemas.cell import Cell
from secgauge.tasks.judge.panel import Judge, judges_of
from secgauge.tasks.score.judge_checks import expected_messages

BYTES_PER_TOKEN = 4
USUAL_OUTPUT_TOKENS = 300
_RESERVED_SHARE_OF_BUDGET = 0.25


@dataclass(frozen=True)
class JudgingCost:
    """One judge's requests for one repeat of a cell. Each cost is that of one request."""

    judge: Judge
    requests: int
    requests_per_sample: float
    input_tokens: int
    likely: float | None
    whole_budget: float | None
    """The cost if the reply uses its whole token budget."""
    worst: float | None
    """The same for the longest request, with a token for each of its bytes."""


def judging_reserve(cell: Cell, items: pl.DataFrame) -> tuple[float, float]:
    """Return a generous guess at one sample's verdicts, and the most that one request can cost."""
    costs = judging_costs(cell, items, _RESERVED_SHARE_OF_BUDGET)
    guess = sum((each.likely or 0.0) * each.requests_per_sample for each in costs)
    return guess, max(each.worst or 0.0 for each in costs)


def judging_costs(cell: Cell, items: pl.DataFrame, least_share: float = 0.0) -> list[JudgingCost]:
    """Return each judge's cost. A likely reply uses at least `least_share` of its token budget."""
    sizes = [len(message.encode()) for message in expected_messages(cell, items)]
    count, tokens_in = len(sizes), sum(sizes) // BYTES_PER_TOKEN
    costs = []
    for judge in judges_of(cell):
        provider, budget = provider_for(judge.model), judge.settings.max_tokens
        usual = min(USUAL_OUTPUT_TOKENS, budget or USUAL_OUTPUT_TOKENS)
        shapes = (
            (tokens_in // count, max(usual, round(least_share * (budget or 0)))),
            (tokens_in // count, budget),
            (max(sizes) + TEMPLATE_TOKENS, budget),
        )
        likely, whole, worst = (
            estimated_cost(provider, judge.settings, size, reply) if reply else None
            for size, reply in shapes
        )
        per_sample = count / items.filter(~pl.col("is_shot")).height
        costs.append(JudgingCost(judge, count, per_sample, tokens_in, likely, whole, worst))
    return costs
