"""Small cells and tables for the score and aggregate stages."""

import json

import polars as pl

from secgauge.cells.stored import StoredCell
from secgauge.schemas.artifacts import ANSWERS, ITEMS, PROMPTS, RESPONSES, STATUSES
from secgauge.schemas.benchmark import Benchmark, Source
from secgauge.schemas.cell import Cell
from secgauge.schemas.model import ModelSpec
from secgauge.schemas.pipeline import Pipeline
from secgauge.schemas.run import Artifact, CellRecord
from secgauge.store.artifacts import put_table
from secgauge.tasks.aggregate import stage as aggregate
from secgauge.tasks.graph import run_cell
from secgauge.tasks.score import stage as score


def make_cell(method="exact", answer_format="choice", private=False, classes=(), **fields):
    """Fields are written with two underscores for the dot: `aggregate__by`."""
    values = {name.replace("__", "."): value for name, value in fields.items()}
    benchmark = Benchmark(
        name="quiz/one",
        format=answer_format,
        source=Source(path="quiz.csv"),
        private=private,
        classes=classes,
    )
    return Cell(
        model=ModelSpec(model="openai:m"),
        benchmark=benchmark,
        pipeline=Pipeline.of("p", {"prompt.template": "?", "score.method": method, **values}, {}),
    )


def _table(schema, **columns):
    given = {name: column for name, column in columns.items() if column is not None}
    table = pl.DataFrame(given, schema={name: schema[name] for name in given})
    return table.select(
        name if name in given else pl.lit(None, kind).alias(name) for name, kind in schema.items()
    )


def make_tables(golds, answers, metadata=None, references=None, choices=None, option_order=None):
    """An item has one answer or a list of repeats. A status or `not_asked` may stand for one."""
    ids = [str(number) for number in range(1, len(golds) + 1)]
    samples = [
        (item_id, repeat, answer)
        for item_id, own in zip(ids, answers, strict=True)
        for repeat, answer in enumerate([own] if isinstance(own, str) else own)
    ]
    item_ids, repeats, texts = map(list, zip(*samples, strict=True))
    statuses = [
        "error" if text == "not_asked" else text if text in STATUSES else "answered"
        for text in texts
    ]
    return {
        "dataset": _table(
            ITEMS,
            item_id=ids,
            is_shot=[False] * len(ids),
            gold=golds,
            choices=choices,
            metadata=metadata and [json.dumps(each) for each in metadata],
            reference=references and [each and json.dumps(each) for each in references],
        ),
        "prompt": _table(
            PROMPTS, item_id=ids, gold=golds, choices=choices, option_order=option_order
        ),
        "generate": _table(
            RESPONSES,
            item_id=item_ids,
            repeat=repeats,
            response_key=[f"{item_id}/{repeat}" for item_id, repeat, _ in samples],
            outcome=[text if text in ("error", "not_asked") else "ok" for text in texts],
            response=[f"It is {text}" for text in texts],
        ),
        "extract": _table(
            ANSWERS,
            item_id=item_ids,
            repeat=repeats,
            status=statuses,
            answer=[t if s == "answered" else None for t, s in zip(texts, statuses, strict=True)],
        ),
    }


def scored(cell, tables, context):
    return {**tables, "score": score.compute(cell, tables, context).table}


def results(cell, tables, context):
    return aggregate.compute(cell, scored(cell, tables, context), context).table


def by_metric(cell, tables, context):
    rows = results(cell, tables, context).filter(pl.col("slice_by").is_null())
    return {row["metric"]: row for row in rows.iter_rows(named=True)}


def primary(cell, tables, context):
    return results(cell, tables, context).row(0, named=True)


def stored(cell, tables, context):
    """Return the cell as features see it, scored and added up from these tables."""
    artifacts = {
        stage: Artifact(digest=put_table(context.store.create(), stage, table))
        for stage, table in tables.items()
    }
    record = run_cell(CellRecord(cell=cell, artifacts=artifacts), context)
    assert record.failure is None, record.failure
    return StoredCell(context.store, record)
