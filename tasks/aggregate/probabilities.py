"""The probability that each response gives to the class `score.positive`."""

import polars as pl

from secgauge.schemas.cell import Cell


def probabilities_of(cell: Cell, responses: pl.DataFrame, positive: str) -> pl.DataFrame:
    """Return `item_id`, `repeat` and `probability`, which is a share of that of all classes.

    A class that the endpoint did not list gets 0. A response that lists none gets null.
    """
    logprobs = pl.col("option_logprobs").list.eval(pl.element().fill_nan(None))
    odds = (logprobs - logprobs.list.max()).list.eval(pl.element().exp().fill_null(0))
    own = odds.list.get(cell.benchmark.class_names.index(positive), null_on_oob=True)
    # Sorted, so that responses with the same probabilities in another order tie exactly.
    share = own / odds.list.sort().list.sum()
    return responses.select("item_id", "repeat", probability=share.fill_nan(None))
