"""A user's errata: a table that corrects the golds of some items and excludes others."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import polars as pl

from secgauge.readers import read_table
from secgauge.schemas.cell import Cell
from secgauge.schemas.errors import BadInputError
from secgauge.tasks.context import Context
from secgauge.tasks.dataset.layout import find_column, text_of
from secgauge.tasks.dataset.sources import digest_of, file_in_setting
from secgauge.tasks.formats import FORMATS
from secgauge.tasks.formats.base import MalformedGoldError, RawGold, UnreadableGoldError
from secgauge.tasks.formats.choice import shown_gold
from secgauge.tasks.stage import Tables

_COLUMNS = {
    "id": ("id", "item_id"),
    "answer": ("answer",),
    "exclude": ("exclude",),
    "benchmark": ("benchmark",),
}
_YES = ("true", "yes", "y", "x", "1", "exclude")
_NO = ("", "false", "no", "n", "0")
_MOST_IDS_SHOWN = 5


@dataclass(frozen=True, slots=True)
class _Erratum:
    benchmark: str
    """The benchmark's name, or empty for every benchmark."""
    item_id: str
    answer: str | None
    """The corrected gold, or None to exclude the item."""
    place: str


@lru_cache(maxsize=8)
def _read(path: Path, digest: str) -> tuple[_Erratum, ...]:
    table = read_table(path, expect=[name for names in _COLUMNS.values() for name in names])
    columns = {role: find_column(names, table.columns) for role, names in _COLUMNS.items()}
    if not columns["id"] or not (columns["answer"] or columns["exclude"]):
        raise BadInputError(
            f"{path}: errata need a column `id`, and `answer` or `exclude`. "
            "Name them in the first row."
        )
    errata = []
    for index, row in enumerate(table.rows):
        place = table.place(index)
        cells = {
            role: text_of(row[column]).strip() if column else "" for role, column in columns.items()
        }
        if cells["exclude"].lower() not in (*_YES, *_NO):
            raise BadInputError(f"{place}: `exclude` is neither yes nor no. Write one of them.")
        excluded = cells["exclude"].lower() in _YES or cells["answer"].lower() == "exclude"
        if not cells["id"]:
            raise BadInputError(f"{place}: the id is empty. Give it, or delete the row.")
        if not (excluded or cells["answer"]):
            raise BadInputError(
                f"{place}: the row changes nothing. Give an answer, set `exclude`, or delete it."
            )
        answer = None if excluded else cells["answer"]
        errata.append(_Erratum(cells["benchmark"], cells["id"], answer, place))
    return tuple(errata)


def _errata(cell: Cell, path: Path) -> dict[str, _Erratum]:
    found: dict[str, _Erratum] = {}
    for erratum in _read(path, digest_of(path)):
        if erratum.benchmark.casefold() not in ("", cell.benchmark.name.casefold()):
            continue
        first = found.setdefault(erratum.item_id, erratum)
        if first.answer != erratum.answer:
            raise BadInputError(
                f"{erratum.place}: this contradicts {first.place}, about the same item. Keep one."
            )
    return found


def _path(cell: Cell) -> Path | None:
    given = cell.pipeline.score.errata
    return file_in_setting("score.errata", given) if given else None


def _gold(cell: Cell, erratum: _Erratum, options: Sequence[str] = ()) -> str:
    base = cell.benchmark.key_base
    base = cell.pipeline.dataset.key_base if base is None else base
    base = None if base == "text" else base
    classes, schema = cell.benchmark.classes, cell.benchmark.schema_text
    raw = RawGold(erratum.answer or "", options, base, classes=classes, json_schema=schema)
    try:
        return FORMATS.get(cell.benchmark.format).parse_gold(raw)
    except UnreadableGoldError as error:
        problem = f"the answer should be {error}"
    except MalformedGoldError as error:
        problem = str(error)
    hint = "" if erratum.benchmark else ", or say in a column `benchmark` which one the row is for"
    raise BadInputError(f"{erratum.place}: for {cell.benchmark.name}, {problem}. Correct it{hint}.")


def errata_key(cell: Cell) -> object:
    """Return what the errata add to the key. A file that is wrong by itself is refused here."""
    path = _path(cell)
    if path is None:
        return None
    answer_format = FORMATS.get(cell.benchmark.format)
    for erratum in _errata(cell, path).values():
        if erratum.answer is not None and not answer_format.has_options:
            _gold(cell, erratum)
    bases = [cell.benchmark.key_base, cell.pipeline.dataset.key_base]
    classes = cell.benchmark.classes_key.values()
    return [digest_of(path), cell.benchmark.name, answer_format.version, bases, *classes]


def _some(ids: list[str]) -> str:
    shown = ", ".join(repr(each[:40]) for each in ids[:_MOST_IDS_SHOWN])
    return f"{shown}, ..." if len(ids) > _MOST_IDS_SHOWN else shown


def warn_of_shared_ids(cells: Iterable[tuple[Cell, Iterable[str]]], context: Context) -> None:
    """Warn of rows that name no benchmark and apply to several. Each cell comes with its ids."""
    hits: dict[Path, dict[str, set[str]]] = {}
    for cell, item_ids in cells:
        if path := _path(cell):
            unnamed = {each.item_id for each in _read(path, digest_of(path)) if not each.benchmark}
            for item_id in filter(unnamed.__contains__, item_ids):
                hits.setdefault(path, {}).setdefault(item_id, set()).add(cell.benchmark.name)
    for path, by_id in hits.items():
        if shared := {item_id: names for item_id, names in by_id.items() if len(names) > 1}:
            context.reporter.warn(
                f"{path}: rows that name no benchmark changed items of several: "
                f"{_some(list(shared))} in {', '.join(sorted(set().union(*shared.values())))}. "
                "Say in a column `benchmark` which one each row is for."
            )


def _report_unknown(cell: Cell, ids: list[str], n_items: int, context: Context) -> None:
    start = f"{cell.benchmark.name}: {len(ids)} of the ids in {cell.pipeline.score.errata}"
    if n_items == cell.pipeline.dataset.limit:
        context.reporter.say(f"{start} are outside this sample of {n_items} items.")
    else:
        context.reporter.warn(f"{start} match no item, and change nothing: {_some(ids)}.")


def corrected_golds(cell: Cell, tables: Tables, context: Context) -> pl.DataFrame:
    """Return each item's `item_id`, `excluded`, and `gold` after errata, by the order shown."""
    golds = tables["prompt"].select("item_id", "gold")
    path = _path(cell)
    if path is None:
        return golds.with_columns(excluded=False)
    errata = _errata(cell, path)
    items = tables["dataset"].filter(~pl.col("is_shot")).select("item_id", "choices")
    named = (
        tables["prompt"]
        .select("item_id", "option_order")
        .filter(pl.col("item_id").is_in(list(errata)))
        .join(items, on="item_id", how="left", maintain_order="left")
    )
    known = set(items["item_id"])
    if unknown := [item_id for item_id in errata if item_id not in known]:
        _report_unknown(cell, unknown, len(items), context)
    corrections, excluded = {}, []
    for item_id, order, options in named.iter_rows():
        if errata[item_id].answer is None:
            excluded.append(item_id)
            continue
        corrections[item_id] = shown_gold(_gold(cell, errata[item_id], options or ()), order or ())
    item_id = pl.col("item_id")
    return golds.with_columns(
        gold=item_id.replace_strict(corrections, default=pl.col("gold"), return_dtype=pl.String),
        excluded=item_id.is_in(excluded),
    )


def _without_aliases(reference: str) -> str:
    return json.dumps({k: v for k, v in json.loads(reference).items() if k != "aliases"})


def with_references(golds: pl.DataFrame, items: pl.DataFrame) -> pl.DataFrame:
    """Return each gold beside its item's `reference`. A corrected gold loses the old aliases."""
    if items["reference"].null_count() == len(items):
        return golds.hstack([items["reference"].clear(len(golds))])
    evaluated = items.filter(~pl.col("is_shot")).select("item_id", "reference", given="gold")
    joined = golds.join(evaluated, on="item_id", how="left", maintain_order="left")
    corrected = pl.col("gold") != pl.col("given")
    stale = joined.filter(corrected)["reference"].drop_nulls().unique()
    if stale.is_empty():
        return joined.drop("given")
    cleaned = pl.col("reference").replace({each: _without_aliases(each) for each in stale})
    return joined.with_columns(
        reference=pl.when(corrected).then(cleaned).otherwise("reference")
    ).drop("given")
