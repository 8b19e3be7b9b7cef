"""The score stage: every sample's value for each of the scorer's metrics."""

import json
from collections.abc import Sequence
from dataclasses import fields

import polars as pl

from secgauge.schemas.artifacts import SCORES
from secgauge.schemas.cell import Cell
from secgauge.schemas.errors import BadInputError
from secgauge.schemas.keys import source_digest
from secgauge.tasks.context import Context
from secgauge.tasks.extract.base import JUDGE_ERROR, JUDGE_NOT_ASKED
from secgauge.tasks.score.base import (
    Sample,
    Score,
    Scored,
    ScoredBatch,
    Scorer,
    metrics_of,
    scorer_of,
)
from secgauge.tasks.score.errata import corrected_golds, errata_key, with_references
from secgauge.tasks.score.values import MetricColumns, attempt, item_of
from secgauge.tasks.stage import Output, Stage, Tables

_PAIR = ["answer", "gold", "reference"]


def _outside_sources(scorer: Scorer) -> list[str]:
    """Return digests of the files behind a plugin's scorer, whose version may never be raised."""
    parts = (getattr(scorer, field.name) for field in fields(scorer))
    return sorted({digest for part in parts if callable(part) and (digest := source_digest(part))})


def settings(cell: Cell, context: Context) -> object:
    scorer = scorer_of(cell)
    return {
        "method": cell.pipeline.score.method,
        "version": scorer.version,
        "format": cell.benchmark.format,
        "errata": errata_key(cell),
        "sources": _outside_sources(scorer),
        "scorer": scorer.settings(cell, context) if scorer.settings else None,
    }


def _samples(cell: Cell, tables: Tables, context: Context, scorer: Scorer) -> pl.DataFrame:
    golds = with_references(corrected_golds(cell, tables, context), tables["dataset"])
    answered = pl.col("status") == "answered"
    wanted = pl.col("status") != "error" if scorer.scores_unanswered else answered
    return (
        tables["extract"]
        .select("item_id", "repeat", "status", "rule", pl.col("answer").fill_null(""))
        .join(golds, on="item_id", how="left", maintain_order="left")
        .with_columns(answered=answered, to_score=wanted & ~pl.col("excluded"))
    )


def _for_batch(samples: pl.DataFrame, tables: Tables) -> list[Sample]:
    items = tables["dataset"].filter(~pl.col("is_shot")).select("item_id", "question", "metadata")
    prompts = tables["prompt"].select("item_id", "prompt", "choices")
    responses = tables["generate"].select("item_id", "repeat", "response", "option_logprobs")
    rows = (
        samples.select("item_id", "repeat", "status", *_PAIR)
        .join(items, on="item_id", how="left", maintain_order="left")
        .join(prompts, on="item_id", how="left", maintain_order="left")
        .join(responses, on=["item_id", "repeat"], how="left", maintain_order="left")
    )
    return [
        Sample(item=item_of(row.pop("gold"), row.pop("reference")), **row)
        for row in rows.iter_rows(named=True)
    ]


def _outcomes(scored: Sequence[Scored], columns: MetricColumns) -> pl.DataFrame:
    """Return a row for each result, then for an unanswered, an unread and an excluded sample."""
    unread = Score.pending("the judge has not read an answer from the response")
    scores = [*map(columns.score, scored), Score(valid=False), unread]
    values: list[list[float | None]] = [*map(columns.values, scores), [None] * len(columns.names)]
    details: list[str | None] = []
    for score, row in zip(scores, values, strict=False):
        detail = score.detail
        if score.valid and row[0] is None and not detail:
            detail = {"unscored": "the scorer gave no finite number"}
        details.append(json.dumps(dict(detail), default=str) if detail else None)
    wide = pl.DataFrame(
        [
            pl.Series(str(place), column, pl.Float64)
            for place, column in enumerate(zip(*values, strict=True))
        ]
    )
    return wide.select(
        valid=pl.Series([*(score.valid for score in scores), False], dtype=pl.Boolean),
        score=pl.col("0"),
        scores=pl.concat_list(
            pl.struct(metric=pl.lit(name), value=pl.col(str(place)))
            for place, name in enumerate(columns.names)
        ),
        detail=pl.Series([*details, None], dtype=pl.String),
    )


def compute(cell: Cell, tables: Tables, context: Context) -> Output:
    scorer = scorer_of(cell)
    samples = _samples(cell, tables, context, scorer)
    if scorer.batch is not None:
        given = _for_batch(samples.filter("to_score"), tables)
        batch = scorer.batch(given, cell, context) if given else ScoredBatch([])
        if len(batch.scores) != len(given):
            raise BadInputError(
                f"The scorer {cell.pipeline.score.method!r} gave {len(batch.scores)} scores for "
                f"{len(given)} samples. It must give one for each."
            )
        samples = samples.with_columns(place=pl.col("to_score").cum_sum().cast(pl.Int64) - 1)
    else:
        function = scorer.function(cell, context)
        assert function is not None
        pairs = samples.filter("to_score").select(_PAIR).unique(maintain_order=True)
        batch = ScoredBatch(
            [attempt(function, answer, item_of(*item)) for answer, *item in pairs.iter_rows()]
        )
        samples = samples.join(
            pairs.with_row_index("place"),
            on=_PAIR,
            how="left",
            nulls_equal=True,
            maintain_order="left",
        )
    golds = samples.filter(~pl.col("excluded"))["gold"].drop_nulls().unique().to_list()
    outcomes = _outcomes(batch.scores, MetricColumns.of(metrics_of(cell), golds))
    place = (
        pl.when("to_score")
        .then("place")
        .when("excluded")
        .then(len(batch.scores) + 2)
        .when(pl.col("rule").is_in([JUDGE_ERROR, JUDGE_NOT_ASKED]))
        .then(len(batch.scores) + 1)
        .otherwise(len(batch.scores))
    )
    table = (
        samples.hstack(outcomes[samples.select(place).to_series()])
        .with_columns(valid=pl.col("valid") & pl.col("answered"))
        .select(SCORES.names())
    )
    return Output(table, batch.complete, batch.calls, dict(batch.facts), batch.problem)


STAGE = Stage("score", 1, ("dataset", "prompt", "generate", "extract"), settings, compute)
