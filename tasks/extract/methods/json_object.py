"""A JSON object: the one that the reply gives as its answer, repaired only if that is asked for."""

from pydantic import JsonValue

from secgauge.readers.json_text import json_line, strict_json
from secgauge.tasks.extract import rules
from secgauge.tasks.extract.base import EXTRACTORS, Extraction, Extractor, Response
from secgauge.tasks.extract.json_values import FoundJson, find_json
from secgauge.tasks.extract.unanswered import CUT_OFF, FILTERED, unanswered

LONGEST_REPAIRED = 20_000
"""The library's time grows faster than the text."""


def _read(response: Response) -> Extraction:
    found = find_json(response.text, response.fields)
    if found is None or response.finish_reason in FILTERED:
        return unanswered(response)
    if found.fault == rules.UNCLOSED_JSON and response.finish_reason in CUT_OFF:
        # It is never repaired: the last value may be half of an address.
        return Extraction("truncated", rule=rules.CUT_OFF)
    value, rule = found.value, _rule(found, response.text)
    if found.fault and found.fault != rules.JSON_TOO_LARGE and response.repair_json:
        value, rule = _repaired(response.text[slice(*found.span)]), rules.REPAIRED_JSON
    if (inner := _unwrapped(value, response.fields)) is not None:
        value, rule = inner, rule if found.fault else rules.WRAPPED_JSON
    is_known = _has_any(value, response.fields)
    # A refusal, or a reply that was cut off, may quote some other JSON.
    if not is_known and (verdict := unanswered(response)).status in ("refused", "truncated"):
        return verdict
    if isinstance(value, dict):
        return Extraction("answered", json_line(value), rule, found.span)
    if found.fault == rules.DUPLICATE_KEY:
        return Extraction("ambiguous", rule=found.fault)
    return Extraction("no_answer", rule=found.fault or rules.NOT_AN_OBJECT)


def _has_any(value: JsonValue, fields: frozenset[str]) -> bool:
    return isinstance(value, dict) and not fields.isdisjoint(value)


def _unwrapped(value: JsonValue, fields: frozenset[str]) -> JsonValue:
    """Return the answer inside a list of one, or inside an object such as `{"result": ...}`."""
    if isinstance(value, list):
        return value[0] if len(value) == 1 else None
    if not isinstance(value, dict) or _has_any(value, fields):
        return None
    inner = [each for each in value.values() if _has_any(each, fields)]
    return inner[0] if len(inner) == 1 else None


def _rule(found: FoundJson, text: str) -> str:
    start, end = found.span
    if found.rivals:
        return rules.JSON_AMONG_SEVERAL
    return rules.JSON_IN_TEXT if text[:start].strip() or text[end:].strip() else rules.JSON


def _repaired(text: str) -> JsonValue:
    """Return the value that malformed JSON was meant to be, or None if nothing is left of it."""
    from json_repair import repair_json

    if len(text) > LONGEST_REPAIRED:
        return None
    try:
        return strict_json(repair_json(text, skip_json_loads=True)) or None
    except (ValueError, RecursionError):
        return None


EXTRACTORS.add("standard:json", Extractor(_read, 2, "standard"), yields=True)
