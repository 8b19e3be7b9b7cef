"""The plan of an import: cells that already have their items, prompts and responses."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from secgauge.cells.planned import load_items
from secgauge.cells.recorded import store_recorded
from secgauge.cells.stored import StoredCell
from secgauge.formatting import counted
from secgauge.importing.benchmark_matching import NoBenchmarkError, match_benchmarks
from secgauge.importing.files import FoundRecording, Wanted, find_recordings
from secgauge.importing.item_index import ItemIndex
from secgauge.importing.item_matching import MatchedRows
from secgauge.importing.parsers.output_file import OutputFrame
from secgauge.importing.samples import ImportedSamples, collect_samples
from secgauge.importing.tables import prompt_table, recorded_settings, response_table
from secgauge.runs.own_models import with_current_judges
from secgauge.runs.plan import Plan, benchmark_pipelines
from secgauge.runs.rescoring import HOLDS_ANSWERS, replayed
from secgauge.runs.suites import Entries, Flags, build_suite
from secgauge.schemas.benchmark import Benchmark
from secgauge.schemas.cell import Cell
from secgauge.schemas.errors import BadInputError
from secgauge.schemas.model import IMPORTED, ModelSpec
from secgauge.schemas.pipeline import (
    FIELDS,
    READING_FIELDS,
    Origin,
    Overrides,
    Pipeline,
    require_replayable,
    stage_of,
)
from secgauge.schemas.run import CellRecord
from secgauge.schemas.suite import Suite
from secgauge.tasks.aggregate.clusters import check_columns
from secgauge.tasks.context import Context, Reporter

_SAMPLING_FIELDS = ("dataset.limit", "dataset.seed")
_PLACES_SHOWN = 5
_ANY_MODEL = ModelSpec(model=f"{IMPORTED}:")


@dataclass(frozen=True, kw_only=True)
class ImportOptions:
    """The arguments of `secgauge import`."""

    paths: Sequence[Path | OutputFrame]
    benchmarks: Entries
    model: str | None = None
    column: str | None = None
    pipelines: Sequence[str] = ()
    set: Overrides = field(default_factory=dict)
    only_recorded: bool = False
    name: str | None = None


@dataclass(frozen=True)
class _Target:
    """A benchmark that recordings may be of."""

    pipelines: list[Pipeline]
    dataset: StoredCell
    items: ItemIndex


def plan_import(options: ImportOptions, context: Context) -> Plan:
    suite = _suite(options)
    measured = list(benchmark_pipelines(suite, context))
    fields = frozenset(name for benchmark, _ in measured for name in benchmark.json_fields)
    wanted = Wanted(options.column, fields)
    found = find_recordings(options.paths, options.model, wanted, context.reporter)
    targets = _targets(measured, context)
    matches = _matches(found, [target.items for target in targets], context)
    models = list(dict.fromkeys(model for model, _ in matches))
    cells = [
        record
        for model in models
        for target in targets
        if (own := matches.get((model, target.items)))
        for record in _cells(collect_samples(model, own), target, options, context)
    ]
    specs = with_current_judges(record.cell for record in cells)
    cells = [
        each.model_copy(update={"cell": spec}) for each, spec in zip(cells, specs, strict=True)
    ]
    suite = suite.model_copy(update={"models": [_model(name) for name in models]})
    return Plan(suite, cells, options.name, "import")


def _model(name: str) -> ModelSpec:
    return ModelSpec(model=f"{IMPORTED}:{name}", label=name)


def _suite(options: ImportOptions) -> Suite:
    """Return the options as a suite.

    The fields that say how to read a benchmark's file may be set, since they change no response.
    """
    if not options.paths or not options.benchmarks:
        raise BadInputError("Name the files or folders to import, and their --benchmark.")
    others = {name: value for name, value in options.set.items() if name not in READING_FIELDS}
    require_replayable(others, "import")
    pipelines = list(dict.fromkeys(options.pipelines))
    flags = Flags(benchmarks=options.benchmarks, pipelines=pipelines, set=options.set)
    return build_suite({"models": [_ANY_MODEL.model]}, flags)


def _targets(measured: list[tuple[Benchmark, Pipeline]], context: Context) -> list[_Target]:
    """Load each benchmark's items. One that cannot be loaded does not hold up the others."""
    benchmarks = {benchmark.name: benchmark for benchmark, _ in measured}
    targets, failures = [], []
    for name, benchmark in benchmarks.items():
        pipelines = [pipeline for each, pipeline in measured if each.name == name]
        cell = Cell(model=_ANY_MODEL, benchmark=benchmark, pipeline=pipelines[0])
        try:
            dataset = load_items(cell, context)
        except BadInputError as error:
            failures.append(error)
            continue
        for pipeline in pipelines:
            check_columns(cell.changed(pipeline), dataset.dataset)
        targets.append(_Target(pipelines, dataset, ItemIndex(dataset)))
    if not targets:
        raise failures[0]
    for failure in failures:
        context.reporter.warn(str(failure))
    return targets


def _matches(
    found: list[FoundRecording], benchmarks: list[ItemIndex], context: Context
) -> dict[tuple[str, ItemIndex], list[MatchedRows]]:
    matches: dict[tuple[str, ItemIndex], list[MatchedRows]] = {}
    unmatched = []
    for each in found:
        try:
            for matched in match_benchmarks(each, benchmarks):
                matches.setdefault((each.model, matched.items), []).append(matched)
        except NoBenchmarkError as error:
            if not each.in_folder:
                raise
            unmatched.append(error)
    if not matches:
        raise unmatched[0]
    for reason in unmatched:
        context.reporter.warn(f"Not imported: {reason}")
    return matches


def _cells(
    samples: ImportedSamples, target: _Target, options: ImportOptions, context: Context
) -> Iterator[CellRecord]:
    items = target.items.all
    dataset: StoredCell | pl.DataFrame = target.dataset
    _report(samples, options.only_recorded, context.reporter)
    is_cut = options.only_recorded and len(samples.first_rows) < len(items)
    if is_cut:
        items = [item for item in items if item in samples.first_rows]
        kept = pl.col("is_shot") | pl.col("item_id").is_in([item.item_id for item in items])
        dataset = target.dataset.dataset().filter(kept)
    files = [
        {
            "file": matched.recording.path.name,
            "sha256": matched.recording.digest,
            "kind": matched.recording.kind,
            "rows": len(matched.recording.rows),
            "rows_left_out": len(matched.left_out),
        }
        for matched in samples.matches
    ]
    are_answers = all(matched.recording.holds_answers for matched in samples.matches)
    facts: dict[str, Any] = {"imported": files, **({HOLDS_ANSWERS: True} if are_answers else {})}
    recorded = _as_recorded(target.pipelines[0], recorded_settings(samples), is_cut)
    cell = Cell(model=_model(samples.model), benchmark=target.items.benchmark, pipeline=recorded)
    prompts, responses = prompt_table(samples, items), response_table(samples, items)
    source = store_recorded(context.store, cell, dataset, prompts, responses, facts)
    for pipeline in target.pipelines:
        mixed = replayed(source, pipeline, context).cell.pipeline
        mixed = mixed.model_copy(update={"base": pipeline.base})
        yield source.record.model_copy(update={"cell": cell.changed(mixed)})


def _as_recorded(pipeline: Pipeline, settings: Overrides, is_cut: bool) -> Pipeline:
    """Return the pipeline with the files' settings, and the other fields marked as not recorded."""
    unknown = [name for name in FIELDS if stage_of(name) in ("prompt", "generate")]
    origins: dict[str, Origin] = dict.fromkeys(
        [*unknown, *(_SAMPLING_FIELDS if is_cut else ())], "not recorded"
    )
    values = {name: value for name, value in pipeline.values().items() if name not in unknown}
    values["prompt.template"] = pipeline.prompt.template
    recorded = Pipeline.of(pipeline.name, values, pipeline.origins | origins)
    for name, value in settings.items():
        # Another tool may take a value that no pipeline here can hold, such as a top_k of -1.
        with suppress(BadInputError):
            recorded = recorded.changed({name: value}, "documented")
    return recorded


def _report_rows(matched: MatchedRows, reporter: Reporter) -> None:
    """Warn of a file's notes and left-out rows. No text is quoted, since it may be private."""
    path = matched.recording.path
    by_reason: dict[str, list[str]] = {}
    for row, reason in matched.left_out:
        by_reason.setdefault(reason, []).append(row.place)
    for reason, places in by_reason.items():
        shown = "; ".join(places[:_PLACES_SHOWN]) + "; ..." * (len(places) > _PLACES_SHOWN)
        reporter.warn(f"{path}: {counted(len(places), 'row')} did not join ({shown}): {reason}.")
    for note in matched.notes:
        reporter.warn(f"{path}: {note}.")


def _report(samples: ImportedSamples, only_recorded: bool, reporter: Reporter) -> None:
    for matched in samples.matches:
        _report_rows(matched, reporter)
    items = samples.matches[0].items
    title, total = f"{samples.model} · {items.benchmark.name}", len(items.all)
    lacking = total - len(samples.first_rows)
    if lacking:
        what = (
            "They are left out, so the score is of the others alone."
            if only_recorded
            else "They have the status error. To score the others alone, add --only-recorded."
        )
        reporter.warn(f"{title}: {lacking:,} of {total:,} items have no recorded row. {what}")
    if gaps := len(samples.first_rows) * samples.repeats - len(samples.rows):
        reporter.warn(
            f"{title}: some items lack some of the {samples.repeats} repeats. The status is error "
            f"for {counted(gaps, 'such sample')}."
        )
