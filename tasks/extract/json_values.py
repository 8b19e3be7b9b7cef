"""Finding the JSON that a reply gives as its answer, in time that grows with its length."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from pydantic import JsonValue

from secgauge.readers import json_text
from secgauge.readers.json_text import DuplicateKeyError, JsonLimitError, strict_json
from secgauge.tasks.extract import rules
from secgauge.tasks.extract.patterns import lazy
from secgauge.tasks.extract.reasoning import split_reasoning

_OPENING = lazy(
    r"""(?:\[\s*+)?\{\s*+(?:(?P<quoted>["}]|\Z)|['“‘]|//|/\*|\#[ ]|[^\W\d][\w.-]*+\s*+:)"""
)
# A string may lack its end, so that no quotation mark is scanned from twice.
_TOKEN = lazy(r'"(?:[^"\\\n]|\\.)*+"?|[\[\]{}]|```')
_BEFORE_A_MEMBER = lazy(r"""\s*+(?:[\w'.-]++\s*+)?:\s*+|(?s:.*),\s*+|\s*+""")
_WHOLE = lazy(r"\s*+(?:```\w*+\s*+)?(?=\{)")
_LINE_END = lazy(r"[ \t`*.]*+(?:</\w++>)?(?:[\r\n]|\Z)")
_NAME = lazy(r"""[{,]\s*+["'“‘]?+([^\n"'“”‘’{},:]++)["'”’]?\s*+:""")


@dataclass(frozen=True, slots=True)
class FoundJson:
    """An object, or a list that starts with one, or text that was meant as either."""

    span: tuple[int, int]
    """Where it stands in the reply."""
    value: JsonValue = None
    fault: str | None = None
    """Why there is no value: the rule `malformed-json`, `unclosed-json`, `duplicate-key` or
    `json-too-large`."""
    rivals: int = 0
    """How many others in the reply could have been the answer."""


class _Candidate(NamedTuple):
    found: FoundJson
    has_fields: bool
    ends_line: bool


def find_json(reply: str, fields: Collection[str] = ()) -> FoundJson | None:
    """Return the JSON that a reply gives outside its reasoning, or None if it gives none.

    Of several, one with any of `fields` is preferred, then one that ends its line, then the last.
    An echoed JSON Schema is passed over. A broken value is returned with its fault: neither a part
    of it nor an earlier draft is taken in its place.
    """
    if whole := _whole(reply):
        return None if _is_schema(whole.value, fields) else whole
    split = split_reasoning(reply)
    try:
        candidates = list(_candidates(split.visible, fields))
    except JsonLimitError:
        return FoundJson((split.offset, len(reply)), fault=rules.JSON_TOO_LARGE)
    if not candidates:
        return None
    best = max(reversed(candidates), key=lambda each: (each.has_fields, each.ends_line))
    found, (start, end) = best.found, best.found.span
    rivals = sum(each.has_fields and each.found.value != found.value for each in candidates)
    return FoundJson((split.offset + start, split.offset + end), found.value, found.fault, rivals)


def _whole(reply: str) -> FoundJson | None:
    """Return the object that is all of the reply. A reasoning tag in its strings is then data."""
    if opening := _WHOLE().match(reply):
        end = len(reply.rstrip().removesuffix("```").rstrip())
        with suppress(ValueError):
            return FoundJson((opening.end(), end), strict_json(reply[opening.end() : end]))
    return None


def _candidates(text: str, fields: Collection[str]) -> Iterator[_Candidate]:
    for start, end, is_closed in _spans(text):
        found = _parsed(text, start, end, is_closed)
        if _is_schema(found.value, fields):
            continue
        ends_line = bool(_LINE_END().match(text, end))
        first = found.value[0] if isinstance(found.value, list) else found.value
        names = list(first) if isinstance(first, dict) else _NAME().findall(text, start, end)
        if isinstance(first, dict):  # It may be wrapped, as in {"result": {...}}.
            names += [name for each in first.values() if isinstance(each, dict) for name in each]
        if found.fault and names[:1] == ["$schema"]:
            continue
        has_fields = any(not fields or name in fields for name in names)
        is_empty = not names and ends_line and (first == {} or end == len(text))
        yield _Candidate(found, has_fields or is_empty, ends_line)


def _parsed(text: str, start: int, end: int, is_closed: bool) -> FoundJson:
    if not is_closed:
        return FoundJson((start, end), fault=rules.UNCLOSED_JSON)
    try:
        return FoundJson((start, end), strict_json(text[start:end]))
    except JsonLimitError:
        raise
    except DuplicateKeyError:
        return FoundJson((start, end), fault=rules.DUPLICATE_KEY)
    except ValueError:
        return FoundJson((start, end), fault=rules.MALFORMED_JSON)


def _spans(text: str) -> Iterator[tuple[int, int, bool]]:
    """Yield the start and end of each outermost value, and whether its brackets are closed."""
    if "{" in text:
        json_text.check_length(text)
    end = opened = 0
    while opening := _OPENING().search(text, end):
        start = previous = opening.start()
        end, depth = len(text), 0
        for token in _TOKEN().finditer(text, start):
            mark = token[0][0]
            # Where no member can stand, a brace starts afresh after an abandoned attempt.
            starts_anew = (
                mark == "{"
                and opening["quoted"] is not None
                and not _BEFORE_A_MEMBER().fullmatch(text, previous, token.start())
            )
            if mark == "`" or starts_anew:
                end = token.start()
                break
            previous = token.end()
            depth += (mark in "[{") - (mark in "]}")
            opened += mark in "[{"
            if depth > json_text.MOST_DEPTH:
                raise json_text.too_deep()
            if opened > json_text.MOST_VALUES:
                raise json_text.too_many_values()
            if not depth:
                end = token.end()
                break
        yield start, end, not depth


def _is_schema(value: JsonValue, fields: Collection[str]) -> bool:
    if not isinstance(value, dict) or "properties" in fields:
        return False
    properties = value.get("properties")
    describes = isinstance(properties, dict) and all(
        isinstance(each, dict | bool) for each in properties.values()
    )
    return describes and (
        "$schema" in value or "required" in value or value.get("type") == "object"
    )
