"""The dataset stage: a benchmark's files become items."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from secgauge.schemas.artifacts import ITEMS
from secgauge.schemas.benchmark import Benchmark, Source
from secgauge.schemas.cell import Cell
from secgauge.schemas.errors import BadInputError
from secgauge.schemas.keys import key_of
from secgauge.schemas.settings.dataset import DatasetSettings
from secgauge.tasks.context import Context
from secgauge.tasks.dataset.faults import fault_summary, flag_faults
from secgauge.tasks.dataset.items import Item, Rows, read_items
from secgauge.tasks.dataset.layout import Row, expected_names, require_column
from secgauge.tasks.dataset.sampling import seeded_order
from secgauge.tasks.dataset.sources import digest_of, fetch
from secgauge.tasks.dataset.tables import read_table
from secgauge.tasks.formats import FORMATS
from secgauge.tasks.stage import Output, Stage, Tables

_READING_FIELDS = {"format", "columns", "where", "key_base", "sheet", "quoting", "records_at"}


@dataclass(frozen=True)
class _MadeRows:
    columns: Sequence[str]
    rows: Sequence[Row]
    place: Callable[[int], str]


def load_items(benchmark: Benchmark, settings: DatasetSettings, context: Context) -> pl.DataFrame:
    """The items to ask, in file order, and then any worked examples."""
    benchmark = _as_set(benchmark, settings)
    items = _read(benchmark, context)
    asked = [item for item in items if not item.is_shot]
    if not asked:
        raise BadInputError(f"{benchmark.name}: every row is a worked example. Add items to ask.")
    if benchmark.rows not in (None, len(asked)):
        context.reporter.warn(
            f"{benchmark.name} has {len(asked)} items, where its definition says {benchmark.rows}."
        )
    flag_faults(asked)
    if settings.limit is not None:
        order = seeded_order([item.item_id for item in asked], settings.seed)
        asked = [asked[place] for place in sorted(order[: settings.limit])]
    if summary := fault_summary(asked):
        context.reporter.warn(f"{benchmark.name}: {summary}")
    kept = asked + [item for item in items if item.is_shot]
    return pl.DataFrame({name: [getattr(item, name) for item in kept] for name in ITEMS}, ITEMS)


def _as_set(benchmark: Benchmark, settings: DatasetSettings) -> Benchmark:
    """The benchmark, with the pipeline's settings where its definition leaves them open."""
    update = {
        name: getattr(settings, name)
        for name in ("key_base", "sheet")
        if getattr(benchmark, name) is None
    }
    return benchmark.model_copy(update=update)


def _read(benchmark: Benchmark, context: Context) -> list[Item]:
    path = fetch(benchmark.source, context, benchmark.licence)
    table = _table(benchmark, path)
    if benchmark.answers:
        table = _with_answers(benchmark, table, fetch(benchmark.answers, context))
    items = read_items(benchmark, table, path)
    if not benchmark.shots:
        return items
    if isinstance(benchmark.shots, Source):
        path = fetch(benchmark.shots, context)
        table = _table(benchmark, path)
    else:
        columns = list(dict.fromkeys(column for row in benchmark.shots for column in row))
        table = _MadeRows(columns, benchmark.shots, lambda n: f"{benchmark.name}, shots[{n + 1}]")
    shots = read_items(benchmark.model_copy(update={"where": {}}), table, path)
    for shot in shots:
        shot.item_id, shot.is_shot = f"shot-{shot.item_id}", True
    return items + shots


def _table(benchmark: Benchmark, path: Path) -> Rows:
    return read_table(
        path,
        expect=expected_names(benchmark.columns),
        sheet=benchmark.sheet,
        quoting=benchmark.quoting,
        records_at=benchmark.records_at,
    )


def _with_answers(benchmark: Benchmark, table: Rows, path: Path) -> Rows:
    name = benchmark.columns.answer or "answer"
    answers = read_table(path, expect=[name], quoting=benchmark.quoting)
    column = require_column(name, answers.columns, path)
    if len(answers.rows) != len(table.rows):
        raise BadInputError(
            f"{path} has {len(answers.rows)} answers for {len(table.rows)} items. "
            "They are joined by row, so give one for each."
        )
    pairs = zip(table.rows, answers.rows, strict=True)
    rows = [{**row, column: answer.get(column)} for row, answer in pairs]
    return _MadeRows([*table.columns, column], rows, table.place)


def _settings(cell: Cell, context: Context) -> object:
    settings = cell.pipeline.dataset
    benchmark = _as_set(cell.benchmark, settings)
    answer_format = FORMATS.get(benchmark.format)

    def content(source: object) -> object:
        if not isinstance(source, Source):
            return source
        path = fetch(source, context, benchmark.licence)
        return [digest_of(path), path.suffix.lower()]

    references = None
    if answer_format.reads_files:
        references = key_of([item.reference for item in _read(benchmark, context)])
    return {
        "files": [content(each) for each in (benchmark.source, benchmark.answers, benchmark.shots)],
        "reading": benchmark.model_dump(mode="json", include=_READING_FIELDS),
        "published": benchmark.source.repo is not None,
        "format_version": answer_format.version,
        "references": references,
        "sample": settings.limit and [settings.limit, settings.seed],
    }


def _compute(cell: Cell, inputs: Tables, context: Context) -> Output:
    return Output(load_items(cell.benchmark, cell.pipeline.dataset, context))


STAGE = Stage("dataset", version=1, inputs=(), settings=_settings, compute=_compute)
