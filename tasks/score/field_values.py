"""A JSON object as the set of its values, each under its field."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from secgauge.schemas.json_fields import OTHER, JsonField, JsonFields
from secgauge.tasks.formats.indicators import comparable
from secgauge.tasks.formats.json_fields import members_of

Path = tuple[str, ...]

_UNKNOWN = JsonField()


class Value(NamedTuple):
    """Equal for two values that are the same, in the same field."""

    path: Path
    """Its field's names, outermost first. Empty if the benchmark has no such field."""
    content: object

    @property
    def field(self) -> str:
        return ".".join(self.path) if self.path else OTHER


def values_of(document: dict[str, Any], fields: JsonFields) -> dict[Value, Any]:
    """Return an object's values, each with the JSON that it was written as.

    A list is a set, and a single value a list of one. Null, blank and empty hold no value. An
    object in a list, or an entry of an object whose keys are data, is one value.
    """
    return dict(_of_object(document, JsonField(fields=fields), ()))


def _of_object(
    document: dict[str, Any], field: JsonField, path: Path
) -> Iterator[tuple[Value, Any]]:
    for name, held in document.items():
        if name in field.fields:
            yield from _of_field(held, field.fields[name], (*path, name))
        elif field.entries:
            key = comparable(name)
            for value, written in _of_field(held, field.entries, path, is_whole=True):
                yield Value(value.path, (key, value.content)), {name: written}
        else:
            for value, written in _of_field(held, _UNKNOWN, (*path, name)):
                yield Value((), (path, name, value.content)), {name: written}


def _of_field(
    held: Any, field: JsonField, path: Path, is_whole: bool = False
) -> Iterator[tuple[Value, Any]]:
    for member in members_of(held):
        if not isinstance(member, dict):
            if text := comparable(member, ".".join(path), field.is_numeric):
                yield Value(path, text), member
        elif field.entries or not (field.is_list or is_whole) or not field.fields:
            yield from _of_object(member, field, path)
        else:
            parts = dict(_of_object(member, field, path))
            yield from (pair for pair in parts.items() if not pair[0].path)
            if known := frozenset(value for value in parts if value.path):
                yield Value(path, known), member


def as_text(written: Any) -> str:
    return written if isinstance(written, str) else json.dumps(written, ensure_ascii=False)
