"""A benchmark's fields: found in its golds and schema, and described to the model."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from secgauge.readers.json_schema import Schema, inlined, types_of
from secgauge.schemas.benchmark import Benchmark
from secgauge.schemas.json_fields import JsonField, JsonFields
from secgauge.tasks.formats.indicators import is_indicator

_TYPE_NAMES = {str: "string", bool: "boolean", int: "integer", float: "number", dict: "object"}
_FEWEST_TO_JUDGE = 3
_MOST_NAMED = 50


def fields_of(golds: Sequence[dict[str, Any]], schema: Schema | None = None) -> JsonFields:
    """Return the fields that the schema names, and then those that only the golds have."""
    return _named(golds, _alternatives([inlined(schema)] if schema else []))


def keys_are_data(objects: Sequence[dict[str, Any]]) -> bool:
    """Return whether the objects' keys are values, such as addresses, and no names of fields."""
    counts = Counter(name for each in objects for name in each)
    # `source.ip` is a field's name if other items have it too, and `evil.example` is not.
    rare = sum(n == 1 and "." in name for name, n in counts.items()) if len(objects) > 1 else 0
    return 2 * rare > len(counts) or any(map(is_indicator, counts))


def _is_mapping(objects: Sequence[dict[str, Any]]) -> bool:
    """Return whether nested objects have data for keys, or keys that few of them share."""
    counts = Counter(name for each in objects for name in each)
    once = sum(count == 1 for count in counts.values())
    is_varied = len(objects) >= _FEWEST_TO_JUDGE and 2 * once > counts.total()
    return is_varied or len(counts) > _MOST_NAMED or keys_are_data(objects)


def _named(objects: Sequence[dict[str, Any]], schemas: Sequence[Schema]) -> JsonFields:
    found: dict[str, tuple[list[Any], list[Any]]] = {}
    for schema in schemas:
        for name, part in schema.get("properties", {}).items():
            found.setdefault(name, ([], []))[1].append(part)
    for each in objects:
        for name, value in each.items():
            found.setdefault(name, ([], []))[0].append(value)
    return {name: _field(values, parts) for name, (values, parts) in found.items()}


def _field(values: Sequence[Any], parts: Sequence[Any]) -> JsonField:
    schemas, members = _alternatives(parts), list(members_of(values))
    seen = [_TYPE_NAMES[type(each)] for each in members]
    types = dict.fromkeys([*(name for each in schemas for name in types_of(each)), *seen])
    left_out = {"null", "array", "integer" if "number" in types else ""}
    field = JsonField(
        types=tuple(name for name in types if name not in left_out),
        is_list="array" in types or any(isinstance(each, list) for each in values),
    )
    # Parquet gives every object all the keys of its column, with nulls for those that it lacks.
    objects = [each for each in members if isinstance(each, dict)]
    filled = [{k: v for k, v in each.items() if v is not None} for each in objects]
    entries = [each.get("additionalProperties") for each in schemas]
    entries += [part for each in schemas for part in each.get("patternProperties", {}).values()]
    is_declared = any(isinstance(each, dict) for each in entries)
    is_named = any(each.get("properties") for each in schemas)
    if not is_named and (is_declared or _is_mapping([each for each in filled if each])):
        held = [value for each in filled for value in each.values()]
        return field.model_copy(update={"entries": _field(held, entries)})
    return field.model_copy(update={"fields": _named(objects, schemas)})


def _alternatives(parts: Iterable[Any]) -> list[Schema]:
    """Return the schemas, with all those that they combine or give for a list's members."""
    found: list[Schema] = []
    for part in parts:
        if isinstance(part, dict):
            names = ("allOf", "anyOf", "oneOf", "then", "else", "items", "prefixItems")
            found += [part, *_alternatives(members_of([part.get(name) for name in names]))]
    return found


def members_of(value: Any) -> Iterator[Any]:
    """Yield the members of a list and of the lists in it, or else the value. Null is none."""
    if isinstance(value, list):
        for each in value:
            yield from members_of(each)
    elif value is not None:
        yield value


def count_fields(fields: JsonFields) -> int:
    inner = (each.entries.fields if each.entries else each.fields for each in fields.values())
    return len(fields) + sum(map(count_fields, inner))


def described(benchmark: Benchmark) -> str:
    """Return what a prompt says of the fields: the schema, or their names and types."""
    schema, fields = benchmark.json_schema, benchmark.json_fields
    if not schema:
        return "\n".join(["It has these fields:", *_lines(fields)])
    text = f"It follows this JSON Schema:\n{json.dumps(schema, ensure_ascii=False)}"
    declared = fields_of([], schema)
    more = {name: each for name, each in fields.items() if name not in declared}
    return "\n".join([text, "It also has these fields:", *_lines(more)]) if more else text


def _lines(fields: JsonFields, indent: str = "") -> Iterator[str]:
    for name, field in fields.items():
        inner = field.entries.fields if field.entries else field.fields
        ending = ", with:" if inner else ""
        yield f"{indent}- {json.dumps(name, ensure_ascii=False)}: {_in_words(field)}{ending}"
        yield from _lines(inner, f"{indent}  ")


def _in_words(field: JsonField) -> str:
    words = " or ".join(name + "s" * field.is_list for name in field.types)
    if field.entries:
        words += f", from any keys to {_in_words(field.entries)}"
    if field.is_list:
        return f"list of {words}" if words else "list"
    return words or "any type"
