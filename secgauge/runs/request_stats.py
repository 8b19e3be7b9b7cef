"""Cells' timings, lengths and cost, from the attempts behind their responses."""

from collections.abc import Iterator, Sequence

import polars as pl

from secgauge.cells.stored import StoredCell
from secgauge.schemas.run import Spending, asker
from secgauge.schemas.run_tables import SERVING, UNKNOWN_COST

CELL = "cell"
"""The column with a cell's index in the sequence that was given."""

RESPONSES_PER_BATCH = 20_000
"""Small cells share one query until they have this many responses, which bounds the memory."""

_TIMINGS = {"latency": "latency_s", "ttft": "ttft_s", "tpot": "tpot_s"}
_PERCENTILES = {"p50": 0.5, "p95": 0.95}
_PAID = {CELL: pl.Int64(), **{name: SERVING[name] for name in ("spent_usd", *UNKNOWN_COST)}}
_REQUEST = ("response_key", "asked_by", "attempts")
_RESPONSE = (*_REQUEST, "outcome", "stored_at", "served_model", "fingerprint")
_WAS_REQUESTED = pl.col("attempts").list.len() > 0


def request_stats(cells: Sequence[StoredCell]) -> pl.DataFrame:
    """Return `CELL` and the columns of `SERVING`, but for the cost per correct answer.

    A figure is null if any of the cell's responses lacks the data for it.
    """
    return pl.concat(_stats(cells, batch) for batch in _batches(cells))


def _batches(cells: Sequence[StoredCell]) -> Iterator[dict[int, pl.DataFrame]]:
    """Yield some cells' responses by the cell's index, with lengths in place of the texts."""
    batch: dict[int, pl.DataFrame] = {}
    digest, responses, size = None, pl.DataFrame(), 0
    for index, cell in enumerate(cells):
        if cell.responses_digest != digest:  # Pipelines that share responses are neighbours.
            digest = cell.responses_digest
            responses = cell.samples(*_RESPONSE, "response", with_excluded=True)
            responses = responses.replace_column(-1, responses["response"].str.len_chars())
        batch[index] = responses
        size += len(responses)
        if size >= RESPONSES_PER_BATCH or index == len(cells) - 1:
            yield batch
            batch, size = {}, 0


def _stats(cells: Sequence[StoredCell], batch: dict[int, pl.DataFrame]) -> pl.DataFrame:
    askers = {index: asker(cells[index].run.run_id, cells[index].spec) for index in batch}
    paid_here = pl.col("asked_by").eq_missing(pl.col(CELL).replace_strict(askers))
    responses = stacked(batch).with_columns(paid_here=paid_here)
    attempts = _attempts(responses)
    parts = [
        responses.group_by(CELL).agg(
            _most_common_first("served_model"),
            _most_common_first("fingerprint"),
            *_percentiles(pl.col("response"), "response_chars_{}"),
            n_reused=(_WAS_REQUESTED & ~pl.col("paid_here") & (pl.col("outcome") != "error")).sum(),
            n_requests=(_WAS_REQUESTED & pl.col("paid_here")).sum(),
            oldest_response_at=pl.col("stored_at").filter(_WAS_REQUESTED).min(),
        ),
        attempts.group_by(CELL).agg(
            *map(_total, ("input_tokens", "output_tokens", "reasoning_tokens", "cost_usd")),
            n_retries=pl.len() - pl.col("response_key").n_unique(),
            n_failed_attempts=(pl.col("outcome") == "error").sum(),
        ),
        attempts.filter(pl.col("outcome") == "ok").group_by(CELL).agg(_distributions()),
    ]
    stats = pl.DataFrame([(index, *_paid(cells[index])) for index in batch], _PAID, orient="row")
    for part in parts:
        stats = stats.join(part, CELL, "left")
    return stats.with_columns(
        pl.col("n_reused", "n_requests", "n_retries", "n_failed_attempts").fill_null(0)
    )


def _paid(cell: StoredCell) -> tuple[float | None, int, float]:
    paid = cell.record.spending or Spending()
    spent = paid.known_usd if paid.is_whole else None
    return spent, paid.n_unknown_cost, paid.most_unknown_cost_usd


def stacked(tables: dict[int, pl.DataFrame]) -> pl.DataFrame:
    """Return the tables as one, with each one's key in the column `CELL`."""
    sizes = pl.Series([len(table) for table in tables.values()])
    indexes = pl.Series(CELL, list(tables)).repeat_by(sizes).explode().drop_nulls()
    return pl.concat(tables.values()).hstack([indexes])


def _attempts(responses: pl.DataFrame) -> pl.DataFrame:
    """Return a row for each attempt. Samples that share one request count it once."""
    requests = responses[CELL, "response_key", "attempts"].filter(_WAS_REQUESTED)
    distinct = requests.filter(pl.struct(CELL, "response_key").is_first_distinct())
    return distinct.explode("attempts").unnest("attempts")


def _total(column: str) -> pl.Expr:
    is_known = pl.col(column).is_not_null()
    all_known = (is_known | pl.col("outcome").ne_missing("ok")).all() & is_known.any()
    return pl.when(all_known).then(pl.col(column).sum())


def _most_common_first(column: str) -> pl.Expr:
    values = pl.col(column).drop_nulls().sort().value_counts(sort=True).struct.field(column)
    return values.str.join(", ").replace("", None).alias(column)


def _percentiles(values: pl.Expr, pattern: str) -> list[pl.Expr]:
    return [
        values.quantile(share, "linear").alias(pattern.format(name))
        for name, share in _PERCENTILES.items()
    ]


def _distributions() -> list[pl.Expr]:
    columns = []
    # A batch's responses have no timings, and those of a few live ones must not stand for them.
    has_batched = (pl.col("http_status").is_not_null() & pl.col("latency_s").is_null()).any()
    for name, column in _TIMINGS.items():
        columns += _percentiles(pl.col(column).filter(~has_batched), name + "_{}_s")
    for column in ("input_tokens", "output_tokens"):
        columns += _percentiles(pl.col(column), column + "_{}")
        columns.append(pl.col(column).max().alias(f"{column}_max"))
    load = pl.col("in_flight")
    for name, value in (("p50", load.quantile(0.5, "higher")), ("max", load.max())):
        columns.append(pl.when(~load.has_nulls()).then(value).alias(f"in_flight_{name}"))
    return columns
