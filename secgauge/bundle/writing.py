"""Writing a bundle."""

import hashlib
import json
import zipfile
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from secgauge.bundle.scrubbing import for_sending
from secgauge.bundle.tables import PROGRESS, SCHEMAS, BundleTable, checksums, in_parts
from secgauge.cells.privacy import blanked, contents_for, exportable, exportable_record
from secgauge.cells.results import rows_of
from secgauge.cells.stored import StoredCell
from secgauge.schemas.bundle import FORMAT_VERSION, INDEX, BundledCell, BundleIndex, Contents
from secgauge.schemas.errors import BadInputError
from secgauge.schemas.pipeline import PATH_FIELDS, is_replayable
from secgauge.store.files import writing_slowly
from secgauge.tasks.formats.base import LABELS

ERRATA = "score.errata"


def write_bundle(cells: list[StoredCell], path: Path, include_private: bool) -> str:
    """Write the cells of one run, and return the digest of the index, which pins all the rest."""
    if len({cell.run.run_id for cell in cells}) > 1:
        raise BadInputError("A bundle holds one run. Export each to a file of its own.")
    results = rows_of(cells, "results").partition_by("model", "benchmark", "pipeline", as_dict=True)
    with writing_slowly(path) as file, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        writer, bundled, sent = _MemberWriter(archive), [], []
        for cell in cells:
            contents = contents_for(cell.spec.benchmark, include_private)
            if (own := results.get(cell.names)) is None:
                raise BadInputError(
                    f"Run {cell.run_id} has lost its results. `rescore` makes them again."
                )
            tables = {
                name: [writer.add(name, part, ".jsonl") for part in in_parts(name, table)]
                for name, table in _tables(cell, own, contents).items()
            }
            attachments = {
                field: writer.add("attachments", content, suffix)
                for field, content, suffix in _attachments(cell, contents)
            }
            bundled.append(BundledCell(contents=contents, tables=tables, attachments=attachments))
            sent.append(exportable_record(cell.record, contents))
        run = for_sending(cells[0].run, sent)
        index = BundleIndex(format=FORMAT_VERSION, run=run, cells=bundled, sha256=writer.digests)
        content = index.model_dump_json(indent=1).encode()
        archive.writestr(INDEX, content)
    return hashlib.sha256(content).hexdigest()


class _MemberWriter:
    """Adds members to an archive under their digests, so that equal ones are stored once."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self.digests: dict[str, str] = {}

    def add(self, folder: str, content: bytes, suffix: str) -> str:
        digest = hashlib.sha256(content).hexdigest()
        member = f"{folder}/{digest[:16]}{suffix}"
        if member not in self.digests:
            self._archive.writestr(member, content)
            self.digests[member] = digest
        return member


def _tables(
    cell: StoredCell, results: pl.DataFrame, contents: Contents
) -> dict[BundleTable, pl.DataFrame]:
    tables = {}
    if contents != "scores-only":
        texts = {
            BundleTable.PROMPTS: cell.prompts(),
            BundleTable.RESPONSES: cell.responses(),
            BundleTable.CALLS: cell.calls(of_prompts=False),
        }
        tables = {name: table.with_columns(checksums(table)) for name, table in texts.items()}
    if contents == "whole":
        tables[BundleTable.ITEMS] = cell.dataset()
    elif contents == "without-questions":  # The golds come from the source, with the questions.
        tables[BundleTable.PROMPTS] = blanked(tables[BundleTable.PROMPTS], ["gold"])
    tables[BundleTable.SCORES] = cell.samples(*SCHEMAS[BundleTable.SCORES], with_excluded=True)
    if cell.counts_unasked_as_errors:
        tables[BundleTable.SCORES] = blanked(tables[BundleTable.SCORES], PROGRESS)
    tables[BundleTable.RESULTS] = results
    return {name: exportable(table, contents) for name, table in tables.items()}


def _attachments(cell: StoredCell, contents: Contents) -> Iterator[tuple[str, bytes, str]]:
    """Yield the field, content and suffix of each file that scoring the cell again needs."""
    values = cell.spec.pipeline.values()
    for field in PATH_FIELDS:
        if not (values[field] and is_replayable(field)) or contents == "scores-only":
            continue
        if field == ERRATA:
            lines = "".join(json.dumps(row) + "\n" for row in _errata(cell))
            if lines:
                yield field, lines.encode(), ".jsonl"
            continue
        path = Path(values[field])
        if not path.is_file():
            raise BadInputError(f"The bundle needs {path}, which {field} names. Put it back.")
        yield field, path.read_bytes(), path.suffix.lower()


def _errata(cell: StoredCell) -> Iterator[dict[str, object]]:
    """Yield the errata as they took effect, since their file may have changed or hold others."""
    scored = cell.samples("item_id", "excluded", "gold", with_excluded=True).unique("item_id")
    changed = (
        cell.prompts("item_id", "gold", "option_order")
        .join(scored.rename({"gold": "corrected"}), on="item_id", maintain_order="left")
        .filter(pl.col("excluded") | pl.col("gold").ne_missing(pl.col("corrected")))
    )
    for row in changed.iter_rows(named=True):
        answer = None if row["excluded"] else row["corrected"]
        if answer and (order := row["option_order"]):
            answer = ",".join(LABELS[order[LABELS.index(shown)]] for shown in answer.split(","))
        yield {"id": row["item_id"], "answer": answer, "exclude": row["excluded"]}
