"""A file that parsers look at in turn, and values from it that may be of any type."""

import json
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from secgauge.readers import DataTable, Record, read_table
from secgauge.readers.files import START_BYTES, read_text, wide_encoding
from secgauge.readers.limits import MOST_LINE_BYTES
from secgauge.readers.values import safe_text
from secgauge.schemas.errors import BadInputError, suggestion
from secgauge.tasks.dataset.layout import find_column, text_of

_LARGEST_COUNT = 1 << 40
_KNOWN_COLUMNS = (
    *("id", "prompt", "response", "model", "GT", "model_response", "resps", "doc_id"),
    *("custom_id", "success", "latencyMs"),
)
_FIELDS_SHOWN = 8

T = TypeVar("T")


class NotTextError(Exception):
    """Its one argument is an object or a list, or a printed one, found where text is expected."""


@dataclass(frozen=True)
class OutputFrame:
    """Outputs that were given in memory."""

    table: DataTable
    model: str | None
    """The name that the user gave their model."""
    name: str
    """The model's name if neither the user nor a column gives one."""


@dataclass
class OutputFile:
    path: Path
    column: str | None = None
    """The column that the user says holds the responses."""
    given: DataTable | None = None
    """The rows, where there is no file and `path` is only their title."""
    fields: frozenset[str] = frozenset()
    """The fields of benchmarks whose golds are objects. An object with any is an answer."""

    @cached_property
    def start(self) -> str:
        if self.given:
            return ""
        with self.path.open("rb") as file:
            start = file.read(START_BYTES)
        return start.decode(wide_encoding(start) or "utf-8", "replace").lstrip("\ufeff")

    @cached_property
    def table(self) -> DataTable:
        if self.given:
            return self.given
        expect = [*_KNOWN_COLUMNS, self.column or ""]
        # CTI-Bench writes its sheets without quoting, so a cell may open with a lone quote.
        return read_table(self.path, expect=expect, quoting=not self.start.startswith("GT\t"))

    def has(self, *columns: str) -> bool:
        return set(columns) <= set(self.table.columns)

    def find(self, *names: str) -> str | None:
        return find_column(names, self.table.columns)

    def chosen_column(self) -> str | None:
        """Return the column that the user named, or that holds the field that they named."""
        if self.column is None:
            return None
        for name in (self.column, self.column.partition(".")[0]):
            if found := name if self.has(name) else self.find(name):
                return found
        raise BadInputError(
            f"{self.path}: there is no column {self.column!r}. "
            + suggestion(self.column, self.table.columns)
        )

    def chosen(self, row: Record) -> Any:
        """Return the row's value at the user's column, which may be a path such as `reply.text`."""
        column, *steps = self._chosen_path
        return _within(row[column], steps)

    @cached_property
    def _chosen_path(self) -> list[str]:
        name, column = self.column or "", self.chosen_column() or ""
        steps = [] if self.find(name) else name.split(".")[1:]
        if steps and all(_within(row[column], steps) is None for row in self.table.rows):
            raise BadInputError(f"{self.path}: no row has a value at {name!r}. Check --column.")
        return [column, *steps]

    def each_row(self, read: Callable[[str, Record], T]) -> list[T]:
        """Return what `read` makes of each row and its place."""
        found = []
        for place, row in self.rows():
            with expecting_text(self.path, place, row):
                found.append(read(place, row))
        return found

    def rows(self) -> list[tuple[str, Record]]:
        """Return the table's rows, each after its place in the file."""
        unit = self.table.unit.rpartition(", ")[2]
        numbered = zip(self.table.numbers, self.table.rows, strict=True)
        return [(f"{unit} {number}", row) for number, row in numbered]


@contextmanager
def expecting_text(path: Path, place: str, record: Any) -> Iterator[None]:
    """Turn a `NotTextError` into bad input that names the field. No value is quoted."""
    try:
        yield
    except NotTextError as error:
        [value] = error.args
        name = _path_to(value, record)
        what, fix = "a list", "Write it as text, with a row for each response."
        if isinstance(value, str):
            what, fix = "a printed object or list", "Write the model's own text in its place."
        elif isinstance(value, dict):
            what = f"an object with {', '.join(key[:40] for key in [*value][:_FIELDS_SHOWN])}"
            fix = f"Write it as text or, if it has the response, add --column {name or ''}.FIELD."
        raise BadInputError(
            f"{path}, {place}: {f'`{name}`' if name else 'a field'} holds {what}, where text is "
            f"expected. {fix}"
        ) from None


def _path_to(value: Any, within: Any) -> str | None:
    fields = within.items() if isinstance(within, dict) else enumerate(listed(within))
    for name, each in fields:
        if each is value:
            return str(name)
        if rest := _path_to(value, each):
            return f"{name}.{rest}"
    return None


def _within(value: Any, steps: list[str]) -> Any:
    for step in steps:
        fields = (
            value if isinstance(value, dict) else {str(n): v for n, v in enumerate(listed(value))}
        )
        value = fields.get(step)
    return value


def text(value: Any) -> str | None:
    """Return a text or a number as text, or raise `NotTextError`."""
    if value and isinstance(value, dict | list):
        raise NotTextError(value)
    return any_text(value)


def any_text(value: Any) -> str | None:
    """Return any value as text, for what is never scored, such as an error."""
    return None if value == {} else safe_text(text_of(value)) or None


def field(record: dict[str, Any], *names: str) -> str | None:
    """Return the text in the first of these fields of a record whose layout is the user's own."""
    value = record.get(find_column(names, list(record)) or "")
    return None if isinstance(value, dict | list) else text(value)


def mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def number(value: Any) -> float | None:
    try:
        found = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return found if math.isfinite(found) else None


def count(value: Any) -> int | None:
    found = number(value)
    is_count = found is not None and found.is_integer() and 0 <= found < _LARGEST_COUNT
    return int(found or 0) if is_count else None


def companion(path: Path) -> dict[str, Any]:
    """Return the JSON object that a tool wrote beside its outputs, or else an empty one."""
    try:
        if not path.is_file() or path.stat().st_size > MOST_LINE_BYTES:
            return {}
        return mapping(json.loads(read_text(path)))
    except (BadInputError, OSError, ValueError, RecursionError):
        return {}
