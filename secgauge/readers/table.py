"""A table read from a file, and the names of its columns."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import JsonValue

from secgauge.readers.limits import check_shape
from secgauge.schemas.errors import BadInputError

Record = dict[str, JsonValue]

_INVISIBLE = "\ufeff\u200b"
_IGNORED_IN_KEYS = re.compile(rf"[\s_\-{_INVISIBLE}]+")


def column_key(name: str) -> str:
    """Return a key that is the same for `Option A`, `option_a` and `OPTION-A`."""
    return _IGNORED_IN_KEYS.sub("", name).casefold()


def column_name(written: str) -> str:
    return written.strip().strip(_INVISIBLE).strip()


@dataclass(frozen=True)
class DataTable:
    columns: list[str]
    rows: list[Record]
    """Each row has every column. A grid's empty cell is "", and a record's absent field None."""
    unit: str
    """What `numbers` count, such as "items.csv, line"."""
    numbers: Sequence[int]
    title: str | None = None
    """What messages call a table that was given in memory, such as "the frame"."""
    pads_objects: bool = False
    """Whether the objects in a column all have each other's fields, null where they lacked one."""

    def named(self, path: Path) -> Path:
        """Return the path by which messages call the table's file. A frame's copy has its title."""
        return Path(self.title) if self.title else path

    def place(self, index: int) -> str:
        """Return where the user finds `rows[index]`."""
        return f"{self.unit} {self.numbers[index]}"


def table_of_records(records: Iterable[tuple[int, Record]], unit: str) -> DataTable:
    """Return a table of all the fields of numbered records, whose fields may differ."""
    fields: dict[str, JsonValue] = {}
    rows: list[Record] = []
    numbers: list[int] = []
    for number, record in records:
        if not record.keys() <= fields.keys():
            fields.update(dict.fromkeys(record))
        rows.append(record)
        numbers.append(number)
        check_shape(len(rows), len(fields), unit.rpartition(",")[0])
    rows = [row if len(row) == len(fields) else fields | row for row in rows]
    return DataTable(list(fields), rows, unit, numbers)


def tidy_record(record: Record, place: str) -> Record | None:
    """Return the record with its field names trimmed, or None if it holds nothing."""
    if all(value is None or value == "" for value in record.values()):
        return None
    tidy = {column_name(name): value for name, value in record.items()}
    if len(tidy) < len(record):
        check_distinct(map(column_name, record), place)
    return tidy


def check_distinct(
    names: Iterable[str], place: str, expected: frozenset[str] = frozenset()
) -> None:
    """Refuse a repeated name. Those among the `expected` are compared by `column_key`."""
    seen: dict[str, str] = {}
    for name in names:
        key = column_key(name) if column_key(name) in expected else name
        if key in seen:
            also = "" if seen[key] == name else f", once as {seen[key]!r}"
            raise BadInputError(
                f"{place}: the column {name!r} is given twice{also}. Rename or remove one."
            )
        seen[key] = name
