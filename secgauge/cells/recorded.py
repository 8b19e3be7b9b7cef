"""Cells whose responses were recorded already: in files, in a bundle, or by an earlier run."""

from collections.abc import Mapping

import polars as pl
from pydantic import JsonValue

from secgauge.cells.metrics import declarations
from secgauge.cells.stored import StoredCell
from secgauge.schemas.cell import Cell
from secgauge.schemas.pipeline import REPLAYABLE_STAGES, StageName
from secgauge.schemas.run import Artifact, CellRecord
from secgauge.store import Store
from secgauge.store.artifacts import put_table
from secgauge.tasks.extract.base import EXTRACTORS
from secgauge.tasks.formats import FORMATS
from secgauge.tasks.score.base import SCORERS


def store_recorded(
    store: Store,
    spec: Cell,
    items: pl.DataFrame | StoredCell,
    prompts: pl.DataFrame,
    responses: pl.DataFrame,
    facts: Mapping[str, JsonValue],
    problem: str | None = None,
) -> StoredCell:
    """Store the tables, and return a cell that a run has only to extract, score and aggregate.

    `items` may be a cell that has them stored. `facts` become the cell's `generation_facts`,
    and `problem` says why some responses are lacking.
    """
    artifacts = {
        "dataset": items.record.artifacts["dataset"]
        if isinstance(items, StoredCell)
        else Artifact(digest=put_table(store, "dataset", items)),
        "prompt": Artifact(digest=put_table(store, "prompt", prompts)),
        "generate": Artifact(
            digest=put_table(store, "generate", responses),
            facts=dict(facts),
            problem=problem,
            complete=problem is None,
        ),
    }
    return StoredCell(store, CellRecord.model_validate({"cell": spec, "artifacts": artifacts}))


def reusing_responses(source: StoredCell, spec: Cell, problem: str) -> CellRecord:
    """Return a record for `spec` with the source's items, prompts and responses.

    `problem` is reported if some responses are lacking.
    """
    artifacts = {
        stage: artifact.model_copy(
            update={"cached": True, "problem": None if artifact.complete else problem}
        )
        for stage, artifact in source.record.artifacts.items()
        if stage not in REPLAYABLE_STAGES
    }
    return CellRecord(cell=spec, artifacts=artifacts)


def without_plugins(source: StoredCell, record: CellRecord) -> CellRecord:
    """Return the record with the source's answers and scores, where a missing plugin made them.

    Only stages whose settings are the same are kept.
    """
    own, spec = source.spec.pipeline, record.cell.model_copy(update={"kept_scores": {}})
    has_format = FORMATS.find(spec.benchmark.format) is not None
    can_extract = EXTRACTORS.find(f"{own.extract.method}:{spec.benchmark.format}") is not None
    has_scorer = SCORERS.find(own.score.method) is not None
    kept: list[StageName] = []
    if source.is_scored and spec.pipeline.extract == own.extract:
        kept += [] if has_format and can_extract else ["extract"]
        if spec.pipeline.score == own.score and not (has_format and has_scorer):
            kept = ["extract", "score"]
    if "score" in kept and not has_scorer:
        metrics = {own.score.method: declarations(source.metrics)}
        spec = spec.model_copy(update={"kept_scores": metrics})
    stored = {
        stage: source.record.artifacts[stage].model_copy(update={"cached": True}) for stage in kept
    }
    return CellRecord(cell=spec, artifacts=record.artifacts | stored)
