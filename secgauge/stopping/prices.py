"""The order in which `until: cheapest` tries a run's models."""

from collections.abc import Sequence

from secgauge.cells.stored import StoredCell
from secgauge.providers.lookup import provider_for
from secgauge.providers.metering import estimated_cost
from secgauge.runs.batches import priced_for
from secgauge.runs.dry_run import input_tokens
from secgauge.runs.judging_cost import USUAL_OUTPUT_TOKENS
from secgauge.schemas.errors import BadInputError
from secgauge.tasks.context import Context
from secgauge.tasks.generate.stage import batch_for


def by_price(cells: Sequence[StoredCell], context: Context) -> list[str]:
    """Return the models, the cheapest first, by what all their requests would cost.

    Every reply is taken to have the usual length, so that what is stored cannot change the order.
    """
    costs = dict.fromkeys((cell.model for cell in cells), 0.0)
    for cell in cells if len(costs) > 1 else ():
        batch = batch_for(cell.spec, cell.prompts(), context)
        model, settings, count = batch.model, batch.settings, len(batch.queries)
        tokens_in = round(sum(map(input_tokens, batch.queries)) / count)
        tokens_out = min(USUAL_OUTPUT_TOKENS, settings.max_tokens or USUAL_OUTPUT_TOKENS)
        provider, cost = priced_for(provider_for(model), context), None
        if hasattr(provider, "cost") and not (model.prices and model.prices.per_hour):
            cost = estimated_cost(provider, settings, tokens_in, tokens_out)
        if cost is None:
            raise BadInputError(
                f"`until: cheapest` tries models in order of price, and what a request to "
                f"{cell.model} costs is unknown. Give it `prices` by the token, in a suite."
            )
        costs[cell.model] += cost * count
    return sorted(costs, key=costs.__getitem__)
