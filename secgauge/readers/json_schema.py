"""A JSON Schema: reading and checking one, and checking values against it.

No `$ref` is ever fetched, and the time that a check takes grows with the value's size.
"""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from pydantic import JsonValue

from secgauge.readers import json_text
from secgauge.readers.files import read_text
from secgauge.readers.json_text import JsonLimitError, json_line, within_limits
from secgauge.readers.records import parse_json
from secgauge.readers.yaml_text import read_yaml_as_written
from secgauge.schemas.errors import BadInputError

Schema = dict[str, Any]

MOST_PARTS = 2_000
_HOLD_SCHEMAS = frozenset(
    {"items", "prefixItems", "additionalItems", "contains", "additionalProperties", "propertyNames"}
    | {"allOf", "anyOf", "oneOf", "not", "if", "then", "else"}
)
_HOLD_NAMED_SCHEMAS = ("properties", "patternProperties", "dependentSchemas", "dependencies")
_FOR_REFERENCES = ("$ref", "$defs", "definitions", "$id", "$anchor", "$schema")
_UNSUPPORTED = ("$dynamicRef", "$recursiveRef", "unevaluatedProperties", "unevaluatedItems")
_ANNOTATIONS = frozenset({"title", "description", "default", "examples", "$comment"})
_ASCII_CLASSES = {r"\w": "[0-9A-Za-z_]", r"\d": "[0-9]"}


def read_schema(path: Path) -> Schema:
    """Return the checked schema in a JSON or YAML file."""
    if path.suffix.lower() in (".yaml", ".yml"):
        return checked_schema(read_yaml_as_written(path), str(path))
    text = read_text(path)
    if len(text) > json_text.MOST_CHARACTERS:
        raise BadInputError(
            f"{path}: a schema may have {json_text.MOST_CHARACTERS:,} characters at most."
        )
    return checked_schema(parse_json(text, path), str(path))


def checked_schema(schema: JsonValue, place: str) -> Schema:
    """Return the schema if it is a valid one, of an object, that can be used safely."""
    from jsonschema import SchemaError

    if not isinstance(schema, dict):
        raise BadInputError(f'{place}: this is no JSON Schema. Write {{"type": "object", ...}}.')
    try:
        json_text.check_length(json_line(within_limits(schema)))
        _draft(schema).check_schema(schema, format_checker=None)
        whole = inlined(schema)
        _draft(schema).check_schema(whole, format_checker=None)
    except JsonLimitError as error:
        raise BadInputError(f"{place}: the schema is {error}. Make it smaller.") from None
    except SchemaError as error:
        raise BadInputError(
            f"{place}: not a valid JSON Schema at {error.json_path}: {error.message[:200]}."
        ) from None
    except ValueError as error:
        raise BadInputError(f"{place}: {error}.") from None
    if "object" not in types_of(whole) and not ("type" not in whole and _has_shape(whole)):
        raise BadInputError(
            f'{place}: the schema must describe an object. Write {{"type": "object", '
            '"properties": {...}}, with any list as one of the properties.'
        )
    return schema


def _has_shape(schema: Schema) -> bool:
    return any(name in schema for name in ("properties", "allOf", "anyOf", "oneOf"))


def types_of(schema: Schema) -> list[str]:
    types = schema.get("type", [])
    return types if isinstance(types, list) else [types]


def _draft(schema: Schema) -> Any:
    from jsonschema import Draft3Validator, Draft202012Validator, validators

    if not isinstance(schema.get("$schema", ""), str):
        raise ValueError("`$schema` must be the address of a draft")
    draft = validators.validator_for(schema, Draft202012Validator)
    if draft is Draft3Validator:
        raise ValueError("draft 3 of JSON Schema is not supported. Use draft 4 or later")
    return draft


def inlined(root: Schema) -> Schema:
    """Return the schema with each `$ref` replaced by what it names, or raise `ValueError`."""
    parts = 0

    def expand(part: Any, within: tuple[str, ...], depth: int) -> Any:
        nonlocal parts
        if isinstance(part, list):
            return [expand(each, within, depth) for each in part]
        if not isinstance(part, dict):
            return part
        if (parts := parts + 1) > MOST_PARTS:
            raise JsonLimitError(f"made of over {MOST_PARTS:,} parts, with each $ref written out")
        if depth > json_text.MOST_DEPTH:
            raise json_text.too_deep()
        _check_keywords(part)
        own = {name: value for name, value in part.items() if name not in _FOR_REFERENCES}
        for name, value in own.items():
            if name in _HOLD_SCHEMAS:
                own[name] = expand(value, within, depth + 1)
            elif name in _HOLD_NAMED_SCHEMAS and isinstance(value, dict):
                own[name] = {key: expand(each, within, depth + 1) for key, each in value.items()}
        if "$ref" not in part:
            return own
        if (reference := str(part["$ref"])) in within:
            raise ValueError(
                f"the $ref {reference[:80]!r} is part of what it names. Write out as many levels "
                "as the golds have"
            )
        target = expand(_target(root, reference), (*within, reference), depth + 1)
        if isinstance(target, dict) and own.keys() <= _ANNOTATIONS:
            return target | own
        return {"allOf": [target, own]}

    whole: Schema = expand(root, ("#",), 0)
    json_text.check_length(json_line(whole))
    return whole


def _target(root: Schema, reference: str) -> Any:
    if not reference.startswith("#/"):
        raise ValueError(
            f"the $ref {reference[:80]!r} is no path within the schema, and nothing is fetched. "
            'Copy what it names under "$defs", and write "#/$defs/NAME"'
        )
    found: Any = root
    for step in unquote(reference[2:]).split("/"):
        members = {str(n): each for n, each in enumerate(found)} if type(found) is list else found
        name = step.replace("~1", "/").replace("~0", "~")
        found = members.get(name) if isinstance(members, dict) else None
    if not isinstance(found, dict | bool):
        raise ValueError(f"the $ref {reference[:80]!r} names no part of the schema")
    return found


def _check_keywords(part: Schema) -> None:
    for name in _UNSUPPORTED:
        if name in part:
            raise ValueError(f"the keyword {name} is not supported. Leave it out")
    named = part.get("patternProperties")
    for pattern in (part.get("pattern"), *(named if isinstance(named, dict) else ())):
        if isinstance(pattern, str):
            _matcher(pattern)


@lru_cache(maxsize=MOST_PARTS)
def _matcher(pattern: str) -> Callable[[str], bool]:
    """Return a search for the pattern by pydantic's engine, which unlike `re` never backtracks."""
    from pydantic_core import SchemaError, SchemaValidator, core_schema

    # In JSON Schema, as in JavaScript, these classes hold only ASCII.
    in_ascii = re.sub(r"\\.", lambda escape: _ASCII_CLASSES.get(escape[0], escape[0]), pattern)
    try:
        return SchemaValidator(core_schema.str_schema(pattern=in_ascii)).isinstance_python
    except SchemaError:
        raise ValueError(
            f"the pattern {pattern[:80]!r} cannot be used. Write a valid one, without lookaround "
            "or backreferences"
        ) from None


def violation_finder(schema: Schema, null_is_absent: bool) -> Callable[[JsonValue], Any]:
    """Return a function that gives a value's first `jsonschema.ValidationError`, or None.

    With `null_is_absent`, a field that is not required may be null.
    """
    from jsonschema import ValidationError, validators
    from referencing import Registry

    def properties(validator: Any, named: Schema, value: Any, part: Schema) -> Iterator[Any]:
        if null_is_absent and isinstance(value, dict):
            required = part.get("required", ())
            value = {k: each for k, each in value.items() if each is not None or k in required}
        yield from draft.VALIDATORS["properties"](validator, named, value, part)

    def pattern(validator: Any, wanted: str, value: Any, part: Schema) -> Iterator[Any]:
        if isinstance(value, str) and not _matcher(wanted)(value):
            yield ValidationError(f"{value!r} does not match {wanted!r}")

    def by_pattern(validator: Any, named: Schema, value: Any, part: Schema) -> Iterator[Any]:
        for name in value if isinstance(value, dict) else ():
            for wanted, inner in named.items():
                if _matcher(wanted)(name):
                    yield from validator.descend(value[name], inner, path=name)

    def additional(validator: Any, inner: Any, value: Any, part: Schema) -> Iterator[Any]:
        if isinstance(value, dict):
            matchers = [_matcher(each) for each in part.get("patternProperties", ())]
            rest = {k: each for k, each in value.items() if not any(m(k) for m in matchers)}
            known = {"properties": part.get("properties", {})}
            yield from draft.VALIDATORS["additionalProperties"](validator, inner, rest, known)

    def unique(validator: Any, is_wanted: bool, value: Any, part: Schema) -> Iterator[Any]:
        if is_wanted and isinstance(value, list) and len(set(map(json_line, value))) < len(value):
            yield ValidationError("the list has a repeated member")

    draft = _draft(schema)
    keywords = {
        "properties": properties,
        "pattern": pattern,
        "patternProperties": by_pattern,
        "additionalProperties": additional,
        "uniqueItems": unique,
    }
    checker = validators.extend(draft, keywords)(inlined(schema), registry=Registry())
    return lambda value: next(checker.iter_errors(value), None)
