"""Replies that came as successes, and whose text is a gateway's error message."""

from collections.abc import Callable

import polars as pl

from secgauge.tasks.extract.error_text import OPENING_CHARACTERS, opens_as_error

_MOST_CHARACTERS_KEPT = 500

# A model wrote whatever has reasoning, calls or log-probabilities, or ran into the token budget.
_MAY_BE_ERROR = (
    (pl.col("outcome") == "ok")
    & pl.col("reasoning").is_null()
    & pl.col("option_logprobs").is_null()
    & pl.col("tool_calls").is_null()
    & pl.col("finish_reason").ne_missing("length")
)


def with_errors_marked(is_error: Callable[[str, str], bool], replies: pl.DataFrame) -> pl.DataFrame:
    """Return stored replies with the outcome `error` where `is_error(key, text)` holds.

    The store keeps them as they came, so those that it held already are treated alike.
    """
    openings = replies["response"].str.strip_chars_start().str.head(OPENING_CHARACTERS)
    suspect = list(filter(opens_as_error, openings.drop_nulls().unique()))
    if not suspect:
        return replies
    rows = replies.with_row_index().filter(_MAY_BE_ERROR, openings.is_in(suspect))
    places = [
        at for at, *reply in rows["index", "response_key", "response"].rows() if is_error(*reply)
    ]
    marked = pl.int_range(pl.len()).is_in(places)
    message = pl.col("response").str.replace_all(r"[\s\p{Cc}]+", " ").str.strip_chars()
    failed = pl.element().struct.with_fields(outcome=pl.lit("error"))
    return replies.with_columns(
        outcome=pl.when(marked).then(pl.lit("error")).otherwise("outcome"),
        error=pl.when(marked).then(message.str.head(_MOST_CHARACTERS_KEPT)).otherwise("error"),
        response=pl.when(~marked).then("response"),
        attempts=pl.when(marked).then(pl.col("attempts").list.eval(failed)).otherwise("attempts"),
    )
