"""Reading a table, whole or streamed. A file's first bytes, and then its name, tell its kind."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Literal

from secgauge.readers.delimited import read_delimited
from secgauge.readers.files import DECOMPRESSORS, naming_errors, read_text, text_lines
from secgauge.readers.frames import SAVED_MARK, read_saved_frame
from secgauge.readers.records import (
    line_records,
    read_json,
    table_of_document,
)
from secgauge.readers.table import DataTable, Record, column_key
from secgauge.readers.yaml_text import read_yaml_as_written
from secgauge.schemas.errors import BadInputError

_Kind = Literal["delimited", "json", "lines", "yaml", "parquet", "workbook", "frame", "text"]

_BY_START: dict[bytes, _Kind] = {
    b"PAR1\x15": "parquet",
    b"PK\x03\x04": "workbook",
    SAVED_MARK: "frame",
}
_BY_SUFFIX: dict[str, _Kind] = {
    ".csv": "delimited",
    ".tsv": "delimited",
    ".json": "json",
    ".jsonl": "lines",
    ".ndjson": "lines",
    ".yaml": "yaml",
    ".yml": "yaml",
    ".parquet": "parquet",
    ".xlsx": "workbook",
    ".xlsm": "workbook",
}
_UNREADABLE = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel workbook. Save it as plain .xlsx",
    **dict.fromkeys(DECOMPRESSORS, "compressed. Unpack it first"),
    b"%PDF-": "a PDF. Save the table as CSV or .xlsx",
    b"version https://git-lfs": "a Git LFS pointer. Fetch the real file with `git lfs pull`",
}


def read_table(
    path: Path | str,
    *,
    expect: Collection[str] = (),
    sheet: str | None = None,
    quoting: bool = True,
    records_at: str | None = None,
) -> DataTable:
    """Read CSV, TSV, JSON, JSON Lines, YAML, Parquet or xlsx.

    `expect` names columns that the table may have. They tell the header from a title above it,
    and the table's sheet or list from others; none is required. With `quoting` off, a double
    quote in delimited text is a character like any other.
    """
    path = Path(path)
    expected = frozenset(map(column_key, expect)) - {""}
    with naming_errors(path):
        kind = _kind(path)
        if kind == "parquet":
            from secgauge.readers.parquet import read_parquet

            return read_parquet(path)
        if kind == "workbook":
            from secgauge.readers.workbook import read_workbook

            return read_workbook(path, expected, sheet)
        if kind == "frame":
            return read_saved_frame(path)
        if kind == "yaml":
            return table_of_document(read_yaml_as_written(path), path, expected, records_at)
        text = read_text(path)
    if kind == "delimited" or (kind == "text" and not text.lstrip().startswith(("{", "["))):
        return read_delimited(text, path, expected, quoting)
    return read_json(text, path, expected, records_at)


def stream_rows(path: Path | str, *, expect: Collection[str] = ()) -> Iterator[tuple[str, Record]]:
    """Yield each row with its place. JSON Lines and Parquet are never held whole, so they may be
    of any size; a row of JSON Lines has only its own fields."""
    path = Path(path)
    with naming_errors(path):
        kind = _kind(path)
        if kind == "lines":
            for number, row in line_records(text_lines(path), path):
                yield f"{path}, line {number}", row
        elif kind == "parquet":
            from secgauge.readers.parquet import parquet_records

            for number, row in parquet_records(path):
                yield f"{path}, row {number}", row
        else:
            table = read_table(path, expect=expect)
            for index, row in enumerate(table.rows):
                yield table.place(index), row


def _kind(path: Path) -> _Kind:
    if path.exists() and not path.is_file():
        raise BadInputError(f"{path}: this is not a file. Name the file that holds the table.")
    with path.open("rb") as file:
        start = file.read(32)
    if not start:
        raise BadInputError(f"{path}: the file is empty. Save or download it again.")
    for mark, what in _UNREADABLE.items():
        if start.startswith(mark):
            raise BadInputError(f"{path}: the file is {what}.")
    for mark, kind in _BY_START.items():
        if start.startswith(mark):
            return kind
    return _BY_SUFFIX.get(path.suffix.lower(), "text")
