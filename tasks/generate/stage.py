"""The generate stage: a response for each prompt and repeat."""

from dataclasses import asdict, replace
from typing import Any

import polars as pl

from secgauge.providers.base import Query
from secgauge.providers.lookup import provider_for
from secgauge.schemas.cell import Cell
from secgauge.schemas.pipeline import FIELDS, STANDARD, stage_of
from secgauge.schemas.run import CellRecord, asker
from secgauge.tasks.batches import RequestBatch, SampleQuery
from secgauge.tasks.context import Context
from secgauge.tasks.formats import format_or_default
from secgauge.tasks.generate.addresses import REUSED_FROM, elsewhere, reuse_key
from secgauge.tasks.generate.allotted import allotment_key, allotted
from secgauge.tasks.generate.cache import CachedResponses
from secgauge.tasks.generate.early_stop import EarlyStop
from secgauge.tasks.generate.obtain import CAP, obtain
from secgauge.tasks.generate.queries import queries_of
from secgauge.tasks.generate.structured_output import with_schema
from secgauge.tasks.stage import Output, Stage, Tables


def batch_for(cell: Cell, prompts: pl.DataFrame, context: Context) -> RequestBatch:
    settings = cell.pipeline.generate
    return RequestBatch(
        model=cell.model,
        settings=settings,
        queries=[
            SampleQuery(item_id, repeat, query)
            for item_id, query in queries_of(cell, prompts)
            for repeat in range(settings.repeats)
        ],
        draw=cell.draw,
        asked_by=asker(context.run_id, cell),
        title=cell.title,
        fixed=_fixed_fields(cell),
        private=cell.benchmark.private,
        any_text=cell.pipeline.prompt.probe == "completion"
        or format_or_default(cell.benchmark.format).takes_any_text,
        cell=cell,
    )


def was_stopped_by_cap(record: CellRecord) -> bool:
    return record.generation_facts.get("stopped_by") == CAP


def before_generation(record: CellRecord) -> CellRecord:
    """Return the cell as it was when it had only its items and prompts."""
    return CellRecord(
        cell=record.cell, artifacts={name: record.artifacts[name] for name in ("dataset", "prompt")}
    )


def _fixed_fields(cell: Cell) -> frozenset[str]:
    pipeline = cell.pipeline
    return frozenset(
        field
        for field in FIELDS
        if stage_of(field) == "generate"
        and (pipeline.base != STANDARD or pipeline.origin(field) == "user")
    )


def _settings(cell: Cell, context: Context) -> object:
    provider, settings = provider_for(cell.model), cell.pipeline.generate
    # How a provider words a request is part of the result, so a sample of it is in the key.
    sample = Query([{"role": "user", "content": ""}], ("A", "B"))
    sample = with_schema(sample, cell, provider)
    return {
        "identity": dict(provider.identity()),
        "request": provider.body(sample, settings, ()),
        "settings": settings.model_dump(mode="json"),
        "fixed": sorted(_fixed_fields(cell)),
        "draw": cell.draw,
        **reuse_key(cell.model),
        **({"classes": cell.benchmark.class_names} if cell.benchmark.classes else {}),
        **allotment_key(context.control.allotments.get(cell.names)),
    }


def _compute(cell: Cell, tables: Tables, context: Context) -> Output:
    prompts = tables["prompt"]
    batch = batch_for(cell, prompts, context)
    if allotment := context.control.allotments.get(cell.names):
        output = allotted(batch, allotment, context)
    else:
        output = obtain(batch, context, early_stop_for(cell, batch, prompts, context))
    return _with_origins(output, batch, context) if cell.model.reuse_from else output


def early_stop_for(
    cell: Cell, batch: RequestBatch, prompts: pl.DataFrame, context: Context
) -> EarlyStop | None:
    # A continuation holds no answer, so one that is cut off is no failure.
    if context.keep_going or cell.pipeline.prompt.probe == "completion":
        return None
    labels = prompts["labels"].explode().drop_nulls().unique(maintain_order=True)
    choices = {label: f"Option {label}" for label in labels} or None
    return EarlyStop(batch, cell.benchmark, choices)


def _with_origins(output: Output, batch: RequestBatch, context: Context) -> Output:
    """Return the output with the facts of the other addresses that gave it responses."""
    facts: dict[str, Any] = dict(output.facts)
    asked = output.table.filter(pl.col("outcome") != "not_asked")["response_key"]
    for other in elsewhere(batch.model, batch.model.reuse_from):
        theirs = CachedResponses(replace(batch, model=other.model), context.store)
        if count := asked.is_in(list(theirs.settled)).sum():
            forced = [asdict(each) for each in theirs.adjustments_in_effect()]
            origin = {"identity": other.identity, "adjustments": forced, "count": count}
            facts[REUSED_FROM] = [*facts.get(REUSED_FROM, ()), origin]
            own = facts["adjustments"]
            facts["adjustments"] = [*own, *(each for each in forced if each not in own)]
    return replace(output, facts=facts)


STAGE = Stage("generate", 3, ("prompt",), _settings, _compute)
