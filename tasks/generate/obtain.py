"""Getting a batch's responses: from the store where they are there, else from the model."""

from dataclasses import asdict

import polars as pl

from secgauge.providers.base import EndpointError, RejectedParameterError, Reply, Request
from secgauge.schemas.artifacts import RESPONSES
from secgauge.schemas.errors import BadInputError
from secgauge.tasks.batches import RequestBatch
from secgauge.tasks.context import Context
from secgauge.tasks.generate.cache import CachedResponses
from secgauge.tasks.generate.early_stop import FIRST_RESPONSES, EarlyStop, last_error
from secgauge.tasks.generate.receiver import StoringReceiver
from secgauge.tasks.generate.uses import record_sending
from secgauge.tasks.stage import Output

MOST_ADJUSTMENTS = 16


def obtain(batch: RequestBatch, context: Context, early_stop: EarlyStop | None = None) -> Output:
    """Return a row of `RESPONSES` for each query, in order. Problems are reported, not raised."""
    if context.recorded:
        return Output(context.recorded(batch), facts={"adjustments": []})
    cache = CachedResponses(batch, context.store)
    replies, stopped, facts = cache.stored, None, {}
    if cache.missing():
        if early_stop:
            _show_stored(early_stop, cache.stored)
        try:
            stopped = _request_missing(cache, context, early_stop)
        except RejectedParameterError as error:
            stopped, facts = _rejection(batch, error), {"rejected": asdict(error.adjustment)}
        replies = cache.replies()
    table = _per_query(cache, replies)
    problem = stopped if (table["outcome"] == "not_asked").any() else _errors(batch, table)
    return Output(
        table,
        complete=table["outcome"].is_in(["ok", "refused"]).all(),
        problem=problem,
        facts={
            "identity": dict(cache.identity),
            "adjustments": [asdict(each) for each in cache.adjustments_in_effect()],
            "from_before": cache.count_from_before(),
            **facts,
        },
    )


def _show_stored(early_stop: EarlyStop, stored: pl.DataFrame) -> None:
    columns = ["outcome", "response", "finish_reason", "option_logprobs"]
    for row in stored.sort("stored_at").head(FIRST_RESPONSES).select(columns).to_dicts():
        early_stop.see(Reply(**row))


def _request_missing(
    cache: CachedResponses, context: Context, early_stop: EarlyStop | None
) -> str | None:
    """Send what is missing, and return the reason if that had to stop."""
    batch, control = cache.batch, context.control
    label = batch.model.shown_as
    if not control.stop_reason and label not in control.stopped_models:
        try:
            if context.workers is None:
                cache.provider.check()
            record_sending(cache, context)
            with (
                cache.shelf.writing() as journal,
                context.reporter.progress(batch.title, len(cache.missing())) as advance,
            ):
                _send(StoringReceiver(cache, journal, control, advance, early_stop), context)
        except (EndpointError, BadInputError) as error:
            named = str(error) if label in str(error) else f"{label}: {error}"
            control.stopped_models[label] = named
    if early_stop and early_stop.tripped:
        return early_stop.reason()
    return control.stopped_models.get(label) or control.stop_reason


def _rejection(batch: RequestBatch, error: RejectedParameterError) -> str:
    adjustment, field = error.adjustment, error.adjustment.field
    name = field.partition(".")[2]
    value = getattr(batch.settings, name, None)
    accepted = "null" if adjustment.action in ("drop", "rename") else adjustment.to
    flag = batch.setting_flag.format(name=name, value=accepted)
    because = (
        "A value set by you or by the benchmark's own pipeline is never changed"
        if field in batch.fixed
        else "Adjusting it did not help"
    )
    return (
        f"{batch.model.shown_as}: the endpoint rejects {field}={value!r}. "
        f"{last_error(batch, str(error))} {because}; try {flag}."
    )


def _send(receiver: StoringReceiver, context: Context) -> None:
    cache = receiver.cache
    while not receiver.stopping and (requests := _affordable(cache.missing(), receiver)):
        settled_before = len(cache.settled)
        try:
            if context.workers is None:
                cache.provider.send(requests, cache.batch.settings, receiver)
            else:
                from secgauge.tasks.generate.shards import send_in_shards

                send_in_shards(requests, receiver, context.workers, context.store)
        except RejectedParameterError as rejection:
            adjustment = rejection.adjustment
            tried = adjustment in cache.adjustments or len(cache.adjustments) >= MOST_ADJUSTMENTS
            if tried or not cache.batch.allows(adjustment):
                raise
            cache.adjust(adjustment)
        else:
            if len(cache.settled) == settled_before:
                return


def _affordable(requests: list[Request], receiver: StoringReceiver) -> list[Request]:
    """Return the requests that the money left would buy at the highest cost so far.

    While no cost is known, that is the first request alone.
    """
    control = receiver.control
    if control.max_cost is None or not requests:
        return requests
    if receiver.highest_cost == 0:
        if not receiver.cache.provider.cost(1, 1):
            return requests
        control.stop_for_unknown_cost()
        return []
    left = control.max_cost - control.spent
    count = (
        int(left > 0) if receiver.highest_cost is None else int(left / receiver.highest_cost + 1e-9)
    )
    if count < 1:
        control.stop_for_cost()
    return requests[: max(count, 0)]


def _errors(batch: RequestBatch, table: pl.DataFrame) -> str | None:
    errors = table.filter(pl.col("outcome") == "error")["error"]
    if errors.is_empty():
        return None
    return (
        f"{batch.title}: {len(errors)} of {len(table)} requests failed. "
        f"{last_error(batch, errors[-1])} The same command, given again, asks only for those."
    )


def _per_query(cache: CachedResponses, replies: pl.DataFrame) -> pl.DataFrame:
    queries = pl.DataFrame(
        {
            "item_id": [sample.item_id for sample in cache.batch.queries],
            "repeat": [sample.repeat for sample in cache.batch.queries],
            "response_key": [request.key for request in cache.requests],
        },
        schema={name: RESPONSES[name] for name in ("item_id", "repeat", "response_key")},
    )
    not_asked = pl.col("outcome").is_null()
    return (
        queries.join(replies, on="response_key", how="left", maintain_order="left")
        .with_columns(
            outcome=pl.col("outcome").fill_null("not_asked"),
            error=pl.when(not_asked).then(pl.lit("Not asked: the run stopped.")).otherwise("error"),
            # Of queries with the same text, the first paid and the others reuse.
            asked_by=pl.when(pl.col("response_key").is_first_distinct()).then("asked_by"),
        )
        .select(RESPONSES.names())
    )
