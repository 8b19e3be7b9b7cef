"""The tools on offer, from a definition, a file or a cell, in any of their usual spellings."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

from pydantic import JsonValue

from secgauge.readers.files import read_text
from secgauge.readers.json_text import JsonLimitError, check_length, json_line, within_limits
from secgauge.readers.records import parse_json
from secgauge.readers.values import literal_of
from secgauge.readers.yaml_text import read_yaml_as_written
from secgauge.schemas.errors import BadInputError
from secgauge.schemas.messages import Tool, ToolFunction, names_of

MOST_TOOLS = 512

_NAME = re.compile(r"[A-Za-z0-9_.:-]{1,128}")
_SCHEMA_FIELDS = ("parameters", "input_schema", "inputSchema")
_MISTAKEN_FOR_SCHEMA = ("arguments", "args", "params", "properties", "schema", "input", "inputs")
_FORM = 'Write a list such as [{"name": "...", "description": "...", "parameters": {...}}]'


def declared_tools(given: object, folder: Path) -> list[Tool]:
    """Return the `tools` of a definition: a list, or the path of a JSON or YAML file with one."""
    place = "`tools`"
    if isinstance(given, str):
        path = folder / Path(given).expanduser()
        is_yaml = path.suffix.lower() in (".yaml", ".yml")
        given = read_yaml_as_written(path) if is_yaml else parse_json(read_text(path), path)
        place = str(path)
    try:
        return read_tools(given)
    except ValueError as error:
        raise BadInputError(f"{place}: {error}.") from None


def read_tools(given: object, declared: Sequence[Tool] = ()) -> list[Tool]:
    """Return the tools in a list, where a name stands for one of `declared`.

    Raises `ValueError`, which quotes nothing that may be private.
    """
    listed = _listed(given)
    if listed is None and isinstance(given, str) and not given.lstrip().startswith(("[", "{")):
        listed = re.findall(r"[^\s,;|]+", given)
    if listed is None:
        raise ValueError(f"the tools are no list, or not valid JSON. {_FORM}")
    if len(listed) > MOST_TOOLS:
        raise ValueError(f"there may be {MOST_TOOLS} tools at most. Offer fewer")
    by_name, tools = dict(zip(names_of(declared), declared, strict=True)), []
    for number, each in enumerate(listed, 1):
        try:
            if isinstance(each, str) and each not in by_name:
                raise ValueError("is only a name, and the definition's `tools` do not have it")
            tools.append(by_name[each] if isinstance(each, str) else _tool(within_limits(each)))
        except JsonLimitError as error:
            raise ValueError(f"tool {number} is {error}. Make it smaller") from None
        except ValueError as error:
            raise ValueError(f"tool {number} {error}") from None
    if len(set(names_of(tools))) < len(tools):
        raise ValueError("two tools have the same name. Rename or remove one")
    try:
        check_length(json_line(tools))
    except JsonLimitError as error:
        raise ValueError(f"the tools are {error}. Offer fewer") from None
    return tools


def _listed(given: object) -> list[Any] | None:
    value = literal_of(given) if isinstance(given, str) else given
    if isinstance(value, dict):
        is_one = "name" in value or "function" in value
        value = [value] if is_one else value.get("tools", value.get("functions"))
    return value if isinstance(value, list) else None


def _tool(given: JsonValue) -> Tool:
    if not isinstance(given, dict):
        raise ValueError(f"is not an object. {_FORM}")
    if given.get("type") not in (None, "function", "custom"):
        raise ValueError("is of a type that the provider would run. Only functions can be offered")
    fields = inner if isinstance(inner := given.get("function"), dict) else given
    name, description = fields.get("name"), fields.get("description")
    if not (isinstance(name, str) and _NAME.fullmatch(name)):
        raise ValueError("needs a `name` of up to 128 letters, digits, _ and -")
    if not isinstance(description, str | None):
        raise ValueError("has a `description` that is not text")
    function: dict[str, object] = {"name": name, "description": description}
    function |= {"parameters": _parameters(fields), "strict": fields.get("strict") is True}
    kept = {field: value for field, value in function.items() if value}
    return {"type": "function", "function": cast(ToolFunction, kept)}


def _parameters(fields: dict[str, JsonValue]) -> dict[str, JsonValue]:
    given = next((fields[name] for name in _SCHEMA_FIELDS if fields.get(name)), None)
    if given is None:
        if other := next((name for name in _MISTAKEN_FOR_SCHEMA if fields.get(name)), None):
            raise ValueError(f"has `{other}`. Give its arguments' JSON Schema as `parameters`")
        return {"type": "object", "properties": {}}
    schema = within_limits(literal_of(given)) if isinstance(given, str) else given
    if isinstance(schema, dict) and "type" not in schema and "properties" in schema:
        schema = {"type": "object", **schema}
    if not (isinstance(schema, dict) and _describes_an_object(schema)):
        raise ValueError(
            "has `parameters` that are not the JSON Schema of an object. Write "
            '{"type": "object", "properties": {"NAME": {"type": "string"}}, "required": ["NAME"]}'
        )
    return schema


def _describes_an_object(schema: dict[str, JsonValue]) -> bool:
    properties, required = schema.get("properties") or {}, schema.get("required") or []
    return (
        schema.get("type") == "object"
        and isinstance(properties, dict)
        and all(isinstance(each, dict | bool) for each in properties.values())
        and isinstance(required, list)
        and all(isinstance(each, str) for each in required)
    )
