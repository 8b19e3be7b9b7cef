"""What the JSON Schemas of tools say about the values of their arguments."""

import json
from collections.abc import Sequence
from typing import Any

from secgauge.readers.json_text import MOST_DEPTH, strict_json
from secgauge.schemas.messages import Tool

Schema = dict[str, Any]

_KEPT_AS_THEY_ARE = ("default", "uniqueItems", "$ref")
_ALTERNATIVES = ("allOf", "anyOf", "oneOf")
_NAMED = ("properties", "$defs", "definitions")


def what_scoring_needs(tools: Sequence[Tool]) -> dict[str, dict[str, Schema]]:
    """Return each tool's defaults and sets, so that a new description changes no item's gold."""
    reduced = {each["function"]["name"]: _reduced(each["function"]["parameters"]) for each in tools}
    return {"parameters": {name: schema for name, schema in sorted(reduced.items()) if schema}}


def _reduced(schema: object) -> Schema:
    if not isinstance(schema, dict):
        return {}
    kept = {name: schema[name] for name in _KEPT_AS_THEY_ARE if schema.get(name) is not None}
    if "default" in kept:
        kept["default"] = in_declared_type(kept["default"], schema)
    inner: Schema = {"items": _reduced(schema.get("items"))}
    for name in _NAMED:
        members = sorted(_object(schema.get(name)).items())
        inner[name] = {key: own for key, each in members if (own := _reduced(each))}
    for name in _ALTERNATIVES:
        inner[name] = [own for each in _list(schema.get(name)) if (own := _reduced(each))]
    return kept | {name: each for name, each in inner.items() if each}


def in_declared_type(value: Any, schema: Schema) -> Any:
    """Return a scalar of the user's in its schema's type. A file may have made 443 of "443"."""
    kind = schema.get("type")
    if kind == "string" and type(value) in (int, float):
        return json.dumps(value)
    if not (isinstance(value, str) and kind in ("integer", "number", "boolean")):
        return value
    try:
        read = strict_json(value.lower())
    except ValueError:
        return value
    fits = isinstance(read, int | float) and isinstance(read, bool) == (kind == "boolean")
    return read if fits else value


def resolved(schema: object, root: Schema) -> Schema:
    """Return a part of `root` with what its `$ref`, or its only alternative but null, says."""
    own = _object(schema)
    for _ in range(MOST_DEPTH):
        listed = (each for name in _ALTERNATIVES for each in _list(own.get(name)))
        inner = [each for each in listed if _object(each).get("type") != "null"]
        if isinstance(reference := own.get("$ref"), str):
            inner = [_target(reference, root)]
        if len(inner) != 1:
            break
        rest = {k: v for k, v in own.items() if k != "$ref" and k not in _ALTERNATIVES}
        own = _object(inner[0]) | rest
    return own


def properties_of(schema: Schema, root: Schema) -> dict[str, Schema]:
    return {name: resolved(each, root) for name, each in _object(schema.get("properties")).items()}


def _target(reference: str, root: Schema) -> Schema:
    found = root if reference.startswith("#") else {}
    for step in reference.split("/")[1:]:
        found = _object(found.get(step))
    return found


def _object(value: object) -> Schema:
    return value if isinstance(value, dict) else {}


def _list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []
