"""A table's columns of latency, cost and tokens, which describe the request behind each row."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from pydantic import JsonValue

from secgauge.formatting import counted
from secgauge.importing.parsers.output_file import OutputFile
from secgauge.readers import Record, column_key
from secgauge.tasks.dataset.layout import text_of

_PLACES_SHOWN = 5
_LONGEST = 100
_LARGEST = 1 << 40
_MISSING = frozenset({"", "-", "na", "n/a", "#n/a", "<na>", "nan", "none", "null"})
_NUMBER = r"([0-9]+(?:[.,][0-9]*)?(?:e[-+]?[0-9]{1,3})?|[.,][0-9]+)"
_DURATION = re.compile(rf"{_NUMBER}\s?(ms|s|secs?|seconds?)?")
_CLOCK = re.compile(r"(?:0 days )?([0-9]{1,2}):([0-9]{2}):([0-9]{2}(?:\.[0-9]+)?)")
_DOLLARS = re.compile(rf"(?:\$|usd)?\s?{_NUMBER}\s?(?:\$|usd)?")
_THOUSANDS = re.compile(r"[1-9][0-9]{0,2}(?:[,.'\s][0-9]{3})+")
_GROUPED = re.compile(r"[1-9][0-9]{0,2}(?:,[0-9]{3})+(?:\.[0-9]+)?(?:\s?ms)?")
_DECIMAL_COMMA = re.compile(r"(?<![0-9])0,[0-9]|[0-9],(?:[0-9]{1,2}|[0-9]{4,})(?![0-9])")
_THOUSANDS_POINT = re.compile(r"(?<![0-9.])([1-9][0-9]{0,2})\.(?=[0-9]{3}(?![0-9]))")
_THOUSANDS_SPACE = re.compile(r"(?<=[0-9])[\s'](?=[0-9]{3}(?![0-9]))")


def _decimal(text: str) -> float:
    return float(text.replace(",", "."))


def _seconds(unit: float, cell: JsonValue, text: str) -> float | None:
    if clock := _CLOCK.fullmatch(text):
        return 3600 * int(clock[1]) + 60 * int(clock[2]) + float(clock[3])
    # 1,250 is a decimal number of seconds, but a whole number of milliseconds.
    if (unit < 1 or text.endswith("ms")) and _GROUPED.fullmatch(text):
        text = text.replace(",", "")
    if not (found := _DURATION.fullmatch(text)):
        return None
    return _decimal(found[1]) * (unit if not found[2] else 0.001 if found[2] == "ms" else 1)


def _dollars(cell: JsonValue, text: str) -> float | None:
    return _decimal(found[1]) if (found := _DOLLARS.fullmatch(text)) else None


def _tokens(cell: JsonValue, text: str) -> int | None:
    if isinstance(cell, str) and _THOUSANDS.fullmatch(text):
        text = re.sub(r"\D", "", text)
    return int(found[1]) if (found := re.fullmatch(r"([0-9]{1,15})(?:\.0+)?", text)) else None


@dataclass(frozen=True)
class _Reading:
    field: str
    """The field of `ATTEMPT` that it fills."""
    names: Sequence[str]
    read: Callable[[JsonValue, str], float | None]
    expected: str
    assumption: str = ""
    """What is said of a column whose name gives no unit."""


def _timing(field: str, *stems: str) -> list[_Reading]:
    def names(*units: str) -> list[str]:
        return [f"{stem} {unit}" for stem in stems for unit in units]

    seconds, milliseconds = partial(_seconds, 1), partial(_seconds, 0.001)
    assumption = f"is read as seconds. If it holds milliseconds, call it `{stems[0]}_ms`"
    return [
        _Reading(field, names("s", "(s)", "sec", "secs", "seconds"), seconds, "a time"),
        _Reading(field, names("ms", "(ms)", "milliseconds"), milliseconds, "a time"),
        _Reading(field, stems[:1], seconds, "a time", assumption),
    ]


_READINGS = (
    *_timing("latency_s", "latency", "duration", "response time"),
    *_timing("ttft_s", "ttft"),
    _Reading("cost_usd", ("cost usd", "cost (usd)", "cost ($)"), _dollars, "a sum in US dollars"),
    _Reading("cost_usd", ("cost",), _dollars, "a sum in US dollars", "is read as US dollars"),
    _Reading("input_tokens", ("input tokens", "prompt tokens"), _tokens, "a whole number"),
    _Reading("output_tokens", ("output tokens", "completion tokens"), _tokens, "a whole number"),
    _Reading("reasoning_tokens", ("reasoning tokens",), _tokens, "a whole number"),
    _Reading("cached_tokens", ("cached tokens",), _tokens, "a whole number"),
)


class UsageColumns:
    """Reads those columns row by row, and remembers where a value could not be read."""

    def __init__(self, file: OutputFile) -> None:
        self._columns: dict[str, tuple[str, _Reading]] = {}
        for reading in _READINGS:
            column = file.find(*reading.names)
            if column and column_key(column) != column_key(file.column or ""):
                self._columns.setdefault(reading.field, (column, reading))
        cells = (row[column] for column, _ in self._columns.values() for row in file.table.rows)
        self._has_decimal_commas = any(
            isinstance(cell, str) and _DECIMAL_COMMA.search(cell[:_LONGEST]) for cell in cells
        )
        self._unread: dict[str, list[str]] = {}
        self._first_assumed: dict[str, str] = {}

    def attempt(self, place: str, row: Record) -> dict[str, float | None] | None:
        """Return the row's fields of `ATTEMPT`, or None if the table has no such column."""
        return {field: self._value(field, place, row) for field in self._columns} or None

    def _value(self, field: str, place: str, row: Record) -> float | None:
        column, reading = self._columns[field]
        text = text_of(row[column]).strip().lower()
        if text in _MISSING:
            return None
        text = _THOUSANDS_SPACE.sub("", text[:_LONGEST])
        if self._has_decimal_commas and isinstance(row[column], str):
            text = _THOUSANDS_POINT.sub(r"\1", text).replace(",", ".")
        value = reading.read(row[column], text)
        if value is None or value >= _LARGEST:
            self._unread.setdefault(field, []).append(place)
            return None
        if reading.assumption and re.fullmatch(_NUMBER, text):
            self._first_assumed.setdefault(field, place)
        return value

    def notes(self, own_places: set[str]) -> list[str]:
        """Return what to say of one model's rows. What holds for the whole table is said once."""
        notes = []
        for field, (column, reading) in self._columns.items():
            if self._first_assumed.get(field) in own_places:
                notes.append(f"`{column}` {reading.assumption}")
            if places := [each for each in self._unread.get(field, ()) if each in own_places]:
                shown = "; ".join(places[:_PLACES_SHOWN]) + "; ..." * (len(places) > _PLACES_SHOWN)
                notes.append(
                    f"`{column}` is not {reading.expected} of 0 or more in "
                    f"{counted(len(places), 'row')} ({shown}), and is unknown there"
                )
        return notes
