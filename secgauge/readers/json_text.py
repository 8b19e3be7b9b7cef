"""One JSON value, such as a gold, a schema or a model's answer, read strictly and within limits."""

import json
import math
from collections.abc import Iterator
from typing import Any

from pydantic import JsonValue

from secgauge.readers.values import json_value

MOST_CHARACTERS = 1_000_000
MOST_DEPTH = 32
MOST_VALUES = 20_000


class JsonLimitError(ValueError):
    """JSON beyond the limits. The message says what it is: "nested over 32 deep"."""


class DuplicateKeyError(ValueError):
    """An object that gives one field two values, of which parsers keep either."""


def too_deep() -> JsonLimitError:
    return JsonLimitError(f"nested over {MOST_DEPTH} deep")


def too_many_values() -> JsonLimitError:
    return JsonLimitError(f"made of over {MOST_VALUES:,} values")


def check_length(text: str) -> None:
    if len(text) > MOST_CHARACTERS:
        raise JsonLimitError(f"over {MOST_CHARACTERS:,} characters long")


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs) and any(fields[name] != value for name, value in pairs):
        raise DuplicateKeyError("a field is given twice")
    return fields


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError("JSON has no NaN or infinity")
    return number


_DECODER = json.JSONDecoder(object_pairs_hook=_object, parse_float=_finite, parse_constant=_finite)


def strict_json(text: str) -> JsonValue:
    """Return the value that the whole text is. Raise a `ValueError`, maybe one of those above."""
    check_length(text)
    try:
        value = _DECODER.decode(text)
    except RecursionError:
        raise too_deep() from None
    return within_limits(value)


def within_limits(value: object) -> JsonValue:
    """Return the value as one that can be stored, or raise `JsonLimitError`."""
    level, count = [value], 1
    for _ in range(MOST_DEPTH + 1):
        if not any(isinstance(each, dict | list) for each in level):
            return json_value(value, "")
        level = list(_members(level))
        if (count := count + len(level)) > MOST_VALUES:
            raise too_many_values()
    raise too_deep()


def _members(values: list[object]) -> Iterator[object]:
    for value in values:
        if isinstance(value, dict | list):
            yield from value.values() if isinstance(value, dict) else value


def json_line(value: object) -> str:
    """Return JSON on one line with sorted fields, as golds and answers are stored."""
    return json.dumps(value, ensure_ascii=False, sort_keys=True)
