"""Whatever a file held, as values that JSON and Parquet can store."""

import ast
import base64
import json
import math
import re
import warnings
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

from pydantic import JsonValue

from secgauge.readers.limits import MOST_DEPTH, too_deep

_MOST_CHARACTERS_EVALUATED = 1 << 20
_SURROGATE = re.compile("[\ud800-\udfff]")


def safe_text(text: str) -> str:
    """Return the text with U+FFFD for each lone surrogate, which UTF-8 cannot hold."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def entries_of(cell: JsonValue, column: str, separators: str, plain_form: str) -> list[JsonValue]:
    """Return the entries of a cell that holds a list, JSON, or texts between `separators`."""
    if isinstance(cell, str) and cell.lstrip().startswith(("[", "{")):
        try:
            cell = json.loads(cell)
        except (ValueError, RecursionError):
            advice = f"Write a list, or {plain_form}"
            raise ValueError(f"`{column}` is not valid JSON. {advice}") from None
    if isinstance(cell, str):
        return [part.strip() for part in re.split(f"[{separators}]", cell) if part.strip()]
    return cell if isinstance(cell, list) else [] if cell is None else [cell]


def literal_of(cell: str) -> Any:
    """Return the object or list that a text spells in JSON or as Python prints it, or None."""
    if not cell.lstrip().startswith(("{", "[")):
        return None
    try:
        return json.loads(cell, strict=False)  # A spreadsheet's cell may have real line breaks.
    except (ValueError, RecursionError):
        pass
    try:
        with warnings.catch_warnings(action="ignore"):  # Python remarks on odd escapes.
            return ast.literal_eval(cell.strip()[:_MOST_CHARACTERS_EVALUATED])
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return None


def without_nulls(value: Any) -> Any:
    """Return the value without null fields at any depth. A table has them for absent fields."""
    if isinstance(value, dict):
        return {name: without_nulls(each) for name, each in value.items() if each is not None}
    return [without_nulls(each) for each in value] if isinstance(value, list) else value


def iso_text(moment: date | time) -> str:
    if isinstance(moment, datetime) and moment.tzinfo is None and moment.time() == time():
        return moment.date().isoformat()
    return moment.isoformat()


def json_value(value: object, place: object, depth: int = 0) -> JsonValue:
    if isinstance(value, str):
        return safe_text(value)
    if value is None or isinstance(value, int):
        return value
    if isinstance(value, float | Decimal):
        return float(value) if math.isfinite(value) else None
    if depth >= MOST_DEPTH:
        raise too_deep(place)
    if isinstance(value, dict):
        return {
            safe_text(str(key)): json_value(each, place, depth + 1) for key, each in value.items()
        }
    if isinstance(value, list | tuple):
        return [json_value(each, place, depth + 1) for each in value]
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            return base64.b64encode(value).decode()
    return value.isoformat() if isinstance(value, date | time) else str(value)
