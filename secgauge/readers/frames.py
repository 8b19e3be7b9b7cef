"""Tables held in memory: Polars, pandas and Arrow frames, and lists of rows.

pandas is no dependency, and is never imported: whoever has one of its frames has done that.
"""

import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import date, time, timedelta
from enum import Enum
from pathlib import Path
from typing import Any

import polars as pl
from pydantic import BaseModel, JsonValue

from secgauge.readers.limits import MOST_DEPTH, check_bytes, check_shape, too_deep
from secgauge.readers.table import (
    DataTable,
    Record,
    check_distinct,
    column_name,
    table_of_records,
    tidy_record,
)
from secgauge.readers.values import iso_text, json_value, safe_text
from secgauge.schemas.errors import BadInputError

SAVED_MARK = b'{"secgauge_frame":'
"""How a saved frame begins. Its first line says what it is, and its second holds the rows."""

_MOST_DIGITS = 10**300


def is_frame(value: object) -> bool:
    return (
        isinstance(value, pl.DataFrame | pl.LazyFrame)
        or _is_of(value, "pandas", "DataFrame")
        or _is_of(value, "pyarrow", "Table")
    )


def is_series(value: object) -> bool:
    return isinstance(value, pl.Series) or _is_of(value, "pandas", "Series")


def _is_of(value: object, library: str, kind: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(library), kind, ()))


def table_of_frame(given: Any, title: str) -> DataTable:
    """Return a frame or a list of rows as a table that messages call `title`. Rows count from 1."""
    names: list[str] = []
    rows: Iterable[Iterable[tuple[object, object]]]
    is_pandas = _is_of(given, "pandas", "DataFrame")
    if is_frame(given):
        columns = _pandas_columns(given, title) if is_pandas else _polars_columns(given, title)
        names = [name for name, _ in columns]
        check_distinct(names, title)
        by_row = zip(*(cells for _, cells in columns), strict=True)
        rows = (zip(names, cells, strict=True) for cells in by_row)
    else:
        rows = (_fields(row, f"{title}, row {number}") for number, row in enumerate(given, 1))
    records = ((n, _record(row, f"{title}, row {n}")) for n, row in enumerate(rows, 1))
    table = table_of_records(((n, row) for n, row in records if row is not None), f"{title}, row")
    pads_objects = is_frame(given) and not is_pandas
    return replace(table, columns=names or table.columns, title=title, pads_objects=pads_objects)


def _polars_columns(given: Any, title: str) -> list[tuple[str, Sequence[object]]]:
    try:
        frame = given.collect() if isinstance(given, pl.LazyFrame) else pl.DataFrame(given)
        check_shape(*frame.shape, title)
        check_bytes(int(frame.estimated_size()), title)
        # Widened as it is, a 32-bit 0.1 would read 0.10000000149011612.
        frame = frame.with_columns(pl.col(pl.Float32).cast(pl.String).cast(pl.Float64))
        return [(_name(column.name), column.to_list()) for column in frame]
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError, ValueError) as error:
        cause = str(error).strip().partition("\n")[0][:300].rstrip(".")
        raise BadInputError(f"{title}: Polars cannot give its rows: {cause}.") from None


def _pandas_columns(frame: Any, title: str) -> list[tuple[str, Sequence[object]]]:
    """Return the columns, after any named level of the index that is not also a column."""
    check_shape(len(frame), len(frame.columns), title)
    own = [(_name(name), frame.iloc[:, place]) for place, name in enumerate(frame.columns)]
    levels = [
        (_name(name), frame.index.get_level_values(place))
        for place, name in enumerate(frame.index.names)
        if name is not None and _name(name) not in dict(own)
    ]
    return [(name, _pandas_cells(column)) for name, column in [*levels, *own]]


def _pandas_cells(column: Any) -> list[object]:
    is_missing = column.isna().tolist()
    cells = [None if gap else cell for cell, gap in zip(column.array, is_missing, strict=True)]
    # One missing value makes pandas turn a column of whole numbers into floats.
    present = [cell for cell in cells if cell is not None]
    if any(is_missing) and all(isinstance(cell, float) and cell.is_integer() for cell in present):
        return [None if cell is None else int(cell) for cell in cells]
    return cells


def _name(written: object) -> str:
    parts = written if isinstance(written, tuple) else (written,)
    return column_name(safe_text(" ".join(map(str, parts))))


def _fields(row: object, place: str) -> Iterable[tuple[object, object]]:
    if not isinstance(row, Mapping):
        raise BadInputError(
            f"{place}: this is a {type(row).__name__}. Write each row as {{'column': value, ...}}."
        )
    return row.items()


def _record(fields: Iterable[tuple[object, object]], place: str) -> Record | None:
    record = {
        safe_text(str(name)): plain_value(cell, f"{place}, column {name!r}")
        for name, cell in fields
    }
    return tidy_record(record, place)


def plain_value(value: Any, place: str, depth: int = 0) -> JsonValue:
    """Return a Python, NumPy or pandas value as a file would hold it. A missing one is None."""
    if value is None or type(value) in (str, float, bool):
        return json_value(value, place)
    if depth >= MOST_DEPTH:
        raise too_deep(place)
    if isinstance(value, Enum):
        value = value.value
    elif isinstance(value, BaseModel):
        value = value.model_dump(mode="json")
    elif is_series(value):
        value = value.to_list()
    elif _is_of(value, "numpy", "floating"):
        value = float(str(value))
    elif _is_of(value, "numpy", "datetime64"):
        value = value.astype("datetime64[us]").item()
    elif _is_of(value, "numpy", "generic") or _is_of(value, "numpy", "ndarray"):
        value = value.tolist()
    elif isinstance(value, set | frozenset):
        value = sorted(value, key=str)
    if isinstance(value, Mapping):
        fields = value.items()
        return {safe_text(str(key)): plain_value(each, place, depth + 1) for key, each in fields}
    if isinstance(value, list | tuple):
        return [plain_value(each, place, depth + 1) for each in value]
    if any(value is getattr(sys.modules.get("pandas"), name, None) for name in ("NA", "NaT")):
        return None
    if isinstance(value, date | time):
        return iso_text(value)
    if isinstance(value, timedelta):
        return f"{value.total_seconds()} s"
    if isinstance(value, int) and abs(value) > _MOST_DIGITS:
        raise BadInputError(f"{place}: a number has too many digits. Give it as text.")
    return json_value(value, place)


def saved_frame(table: DataTable, about: Mapping[str, JsonValue]) -> bytes:
    """Return the content of a file from which `read_saved_frame` gives the table again."""
    head = {"secgauge_frame": 1, "title": table.title, **about}
    body = [table.columns, table.rows, list(table.numbers), table.pads_objects]
    content = "\n".join(json.dumps(each, ensure_ascii=False) for each in (head, body)).encode()
    check_bytes(len(content), table.title)
    return content


def about_saved_frame(path: Path) -> dict[str, Any] | None:
    """Return the title and whatever else was saved with a frame, or None for any other file."""
    try:
        with path.open("rb") as file:
            is_saved = file.read(len(SAVED_MARK)) == SAVED_MARK
            return dict(json.loads(SAVED_MARK + file.readline())) if is_saved else None
    except (OSError, ValueError, RecursionError):
        return None


def read_saved_frame(path: Path) -> DataTable:
    check_bytes(path.stat().st_size, path)
    try:
        head, body = map(json.loads, path.read_bytes().split(b"\n"))
        columns, rows, numbers, pads_objects = body
        title = head["title"]
    except (ValueError, TypeError, KeyError, RecursionError):
        raise BadInputError(
            f"{path}: this copy of a frame is damaged. Give the frame again."
        ) from None
    return DataTable(columns, rows, f"{title}, row", numbers, title, pads_objects)
