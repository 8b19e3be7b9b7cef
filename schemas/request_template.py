"""The `request` of a model `http:NAME`: JSON with placeholders, and the path into its reply."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from secgauge.schemas.errors import suggestion

API_KEY, REQUEST_ID = "api_key", "request_id"
SETTINGS = ("max_tokens", "temperature", "top_p", "top_k", "seed", "stop", "reasoning_effort")
"""The fields of `generate` that a template can send."""
MOST_DEPTH = 64
MOST_CHARACTERS = 1_000_000

_WITH_THE_ITEM = ("prompt", "messages", "transcript")
_NOT_TEXT = ("messages", "history", "tools", "json_schema", "stop")
_NAMES = {*_WITH_THE_ITEM, *_NOT_TEXT, *SETTINGS, "system", API_KEY, REQUEST_ID}
_PLACEHOLDER = re.compile(r"\{\{ ?([^{}\"]{0,80}?) ?\}\}")
_KEY_NAME = re.compile(
    r"(.*[_-])?((api|access|auth|app|secret|subscription)[_-]?key|token|secret|passw(or)?d"
    r"|auth|authorization|sig|signature)|key|code",
    re.IGNORECASE,
)
_SHORTEST_KEY = 12
_USE_A_VARIABLE = "Write {{ api_key }} in its place, and name its variable in api_key_env"


def checked_template(template: object) -> object:
    """Return the template as data. Raise `ValueError` if it could not be filled in."""
    if isinstance(template, str):
        try:
            template = json.loads(template)
        except (ValueError, RecursionError):
            template = None
    if not isinstance(template, dict | list):
        raise ValueError('write a mapping with its placeholders in quotes: {text: "{{ prompt }}"}')
    if is_too_deep(template):
        raise ValueError(f"it may be nested {MOST_DEPTH} deep at most")
    texts = list(_texts(template))
    if sum(len(text) for _, text in texts) > MOST_CHARACTERS:
        raise ValueError(f"it may have {MOST_CHARACTERS:,} characters at most")
    for field, text in texts:
        refuse_key(field or "", text)
        for name in _names(text):
            if field is None:
                raise ValueError("a placeholder can be a field's value, but not its name")
            if name not in _NAMES:
                raise ValueError(f"unknown placeholder {name!r}. {suggestion(name, _NAMES)}")
            if name in _NOT_TEXT and not _PLACEHOLDER.fullmatch(text):
                raise ValueError(f"{{{{ {name} }}}} is not text, so it must be a whole value")
    if placeholders_in(template).isdisjoint(_WITH_THE_ITEM):
        raise ValueError("it sends no item. Add {{ prompt }}, {{ messages }} or {{ transcript }}")
    return template


def refuse_key(field: str, value: str) -> None:
    is_one_word = len(value) >= _SHORTEST_KEY and len(value.split()) == 1
    if is_one_word and _KEY_NAME.fullmatch(field) and not _names(value):
        raise ValueError(f"{field!r} seems to hold a key. {_USE_A_VARIABLE}")


def placeholders_in(template: object) -> set[str]:
    return {name for _, text in _texts(template) for name in _names(text)}


def filled(template: object, values: Mapping[str, Any]) -> object:
    """Return the template with its values, in which nothing is read as a placeholder.

    A placeholder that is a whole value keeps its type. A field whose value is unset is left out.
    """

    def as_text(found: re.Match[str]) -> str:
        value = values[found[1].strip()]
        return "" if value is None else str(value)

    if isinstance(template, dict):
        fields = {name: filled(each, values) for name, each in template.items()}
        return {k: v for k, v in fields.items() if v is not None or template[k] is None}
    if isinstance(template, list):
        return [filled(each, values) for each in template]
    if not isinstance(template, str):
        return template
    whole = _PLACEHOLDER.fullmatch(template)
    return values[whole[1].strip()] if whole else _PLACEHOLDER.sub(as_text, template)


def compiled_path(path: str) -> Callable[[object], object]:
    """Return the function of a JMESPath expression, which may also have `$.` and `list.0`."""
    import jmespath
    from jmespath.exceptions import JMESPathError

    indexed = re.sub(r"(?:^|\.)(-?\d+)(?=[.\[]|$)", r"[\1]", re.sub(r"^\$\.?", "", path.strip()))
    for spelling in (path, indexed):
        try:
            return jmespath.compile(spelling).search
        except (JMESPathError, RecursionError):
            continue
    raise ValueError(
        "this is not a JMESPath expression. Write it like choices[0].message.content, with a "
        "name that holds a hyphen or a space in double quotes"
    )


def is_too_deep(value: object) -> bool:
    level = [value]
    for _ in range(MOST_DEPTH):
        nested = (each for each in level if isinstance(each, dict | list))
        level = [v for each in nested for v in (each.values() if isinstance(each, dict) else each)]
    return any(isinstance(each, dict | list) for each in level)


def _names(text: str) -> list[str]:
    return [name.strip() for name in _PLACEHOLDER.findall(text)]


def _texts(value: object, field: str = "") -> Iterator[tuple[str | None, str]]:
    """Yield each text with the name of its field, and each field's name with None."""
    if isinstance(value, str):
        yield field, value
    elif isinstance(value, list):
        for each in value:
            yield from _texts(each, field)
    elif isinstance(value, dict):
        for name, each in value.items():
            yield None, str(name)
            yield from _texts(each, str(name))
