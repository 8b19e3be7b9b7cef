"""Looking at the store's open batches, collecting those that have ended, and cancelling."""

import time
from collections.abc import Sequence
from datetime import UTC, datetime

import polars as pl

from secgauge.api.launch import load_key_blocks
from secgauge.providers.batch.client import CallError
from secgauge.runs.batches import clear_or_warn
from secgauge.schemas.artifacts import TIME
from secgauge.schemas.batch import BatchRecord
from secgauge.schemas.errors import SecgaugeError, unknown
from secgauge.store.batches import BatchFolder, recorded_batches
from secgauge.tasks.context import Context
from secgauge.tasks.generate.batching.job import BatchJob, endpoint_for

ALL = "all"
BATCHES = pl.Schema(
    {
        **dict.fromkeys(("batch", "model", "draw", "state"), pl.String()),
        "submitted_at": TIME,
        **dict.fromkeys(("n_requests", "n_done"), pl.Int64()),
        **dict.fromkeys(("cost_usd", "most_cost_usd"), pl.Float64()),
    }
)
UNKNOWN_STATE = "unknown"
_ATTEMPTS = 3
_PAUSE_S = 0.5


def batches(context: Context, cancel: Sequence[str] = ()) -> pl.DataFrame:
    """Return a row of `BATCHES` for each batch that a run has yet to finish with."""
    found = sorted(recorded_batches(context.store), key=lambda each: each[1].recorded_at)
    names = [record.name for _, record in found]
    for name in cancel:
        if name not in (*names, ALL):
            raise unknown("batch", name, names)
    blocks = {record.model.api_key_block for _, record in found if not record.is_cleared}
    load_key_blocks({name for name in blocks if name}, context)
    rows = [
        _look_at(folder, record, ALL in cancel or record.name in cancel, context)
        for folder, record in found
    ]
    return pl.DataFrame([row for row in rows if row["state"] != "unsent"], BATCHES)


def _look_at(
    folder: BatchFolder, record: BatchRecord, cancels: bool, context: Context
) -> dict[str, object]:
    state, done = record.state, None
    if record.is_cleared:
        return _row(record, state, done)
    try:
        job = BatchJob(folder, record, endpoint_for(record))
        _advance(job, cancels, context)
    except SecgaugeError as error:
        context.reporter.warn(str(error))
        return _row(record, UNKNOWN_STATE if record.is_open else state, done)
    clear_or_warn(job, context)
    record, status = job.record, job.status
    if not record.is_open:
        return _row(record, record.state, done)
    if status is None:
        return _row(record, "open" if record.batch_id else "unconfirmed", done)
    return _row(record, "cancelling" if status.is_cancelling else "open", status.n_done)


def _advance(job: BatchJob, cancels: bool, context: Context) -> None:
    for attempt in range(1, _ATTEMPTS + 1):
        try:
            if cancels and not job.cancel():
                context.reporter.warn(
                    f"Batch {job.record.name} was not cancelled, since it is not yet known whether "
                    "the provider has it, or under which id."
                )
            job.advance(lambda asked_by: asked_by, lambda: False)
            return
        except CallError as error:
            if attempt == _ATTEMPTS or not error.may_pass:
                doing = f"{'cancel' if cancels else 'give'} batch {job.record.name}"
                raise job.endpoint.error(error, doing) from None
            time.sleep(_PAUSE_S)


def _row(record: BatchRecord, state: str, done: int | None) -> dict[str, object]:
    is_priced = record.worst_usd > 0
    return {
        "batch": record.name,
        "model": record.model.shown_as,
        "draw": record.draw,
        "state": state,
        "submitted_at": datetime.fromtimestamp(record.sent_at or record.recorded_at, UTC),
        "n_requests": record.n_requests,
        "n_done": record.n_requests if state == "completed" else done,
        "cost_usd": record.cost_usd if is_priced and not record.is_open else None,
        "most_cost_usd": record.worst_usd if is_priced else None,
    }
