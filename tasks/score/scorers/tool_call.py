"""A tool call, or none, against those that the gold accepts: by name and arguments, and by name."""

from collections import Counter
from collections.abc import Sequence
from typing import Any
from unicodedata import normalize

from secgauge.readers.json_text import json_line
from secgauge.schemas.metric import ACCURACY, Metric
from secgauge.tasks.formats.tool_call import (
    NO_CALL,
    ONE_OF,
    TOOL_CALL,
    Call,
    accepted_calls,
    call_text,
    plain_value,
)
from secgauge.tasks.formats.tool_schemas import Schema, properties_of, resolved
from secgauge.tasks.score.base import SCORERS, Item, Score, Scorer

NAME_ACCURACY = Metric("name_accuracy")


def _score(answer: str, item: Item) -> Score:
    given, accepted = accepted_calls(answer)[0], accepted_calls(item.gold)
    if given is None:
        is_right = None in accepted
        return _verdict(is_right, is_right, None if is_right else {"fault": "no call"})
    named = [call for call in accepted if call and call["name"] == given["name"]]
    if not named:
        return _verdict(False, False, {"fault": "wrong tool" if any(accepted) else "needless call"})
    schema = item.reference.get("parameters", {}).get(given["name"], {})
    wrong = min((_wrong_arguments(given, call, schema) for call in named), key=len)
    detail = {"fault": "wrong arguments", "arguments": wrong} if wrong else None
    return _verdict(not wrong, True, detail)


def _verdict(is_right: bool, has_name: bool, detail: dict[str, Any] | None) -> Score:
    return Score({ACCURACY.name: is_right, NAME_ACCURACY.name: has_name}, detail=detail)


def _wrong_arguments(given: Call, gold: Call, schema: Schema) -> list[str]:
    if "arguments" not in gold:
        return []
    wrong = _differing(given.get("arguments", {}), gold["arguments"], schema, schema)
    return [name for name in wrong if name not in gold.get("ignore", ())]


def _differing(
    given: dict[str, Any], due: dict[str, Any], schema: Schema, root: Schema
) -> list[str]:
    known = properties_of(schema, root)
    return [
        name
        for name in sorted(given.keys() | due.keys())
        if not _is_same(given.get(name), due.get(name), known.get(name, {}), root)
    ]


def _is_same(given: Any, due: Any, schema: Schema, root: Schema) -> bool:
    """Return whether a value is the one due. None stands for one that was left out."""
    if isinstance(due, dict) and isinstance(due.get(ONE_OF), list):
        return any(_is_same(given, each, schema, root) for each in due[ONE_OF])
    if given is None and due is None:
        return True
    default = plain_value(schema.get("default"))
    given, due = (default if each is None else each for each in (given, due))
    if isinstance(given, dict) and isinstance(due, dict):
        return not _differing(given, due, schema, root)
    if isinstance(given, list) and isinstance(due, list):
        return len(given) == len(due) and _have_same_members(given, due, schema, root)
    if isinstance(given, str) and isinstance(due, str):
        return normalize("NFC", given) == normalize("NFC", due)
    return isinstance(given, bool) == isinstance(due, bool) and bool(given == due)


def _have_same_members(
    given: Sequence[Any], due: Sequence[Any], schema: Schema, root: Schema
) -> bool:
    members = resolved(schema.get("items"), root)

    def in_order(ours: Sequence[Any], theirs: Sequence[Any]) -> bool:
        return all(_is_same(*pair, members, root) for pair in zip(ours, theirs, strict=True))

    if not schema.get("uniqueItems"):
        return in_order(given, due)
    return in_order(sorted(given, key=json_line), sorted(due, key=json_line)) or in_order(
        given, due
    )


def _constants(golds: Counter[str]) -> list[str]:
    """Return the answers that need no thought: never to call, and the commonest call."""
    commonest = accepted_calls(golds.most_common(1)[0][0])[:1] if golds else []
    return list(dict.fromkeys([NO_CALL, *map(call_text, commonest)]))


SCORERS.add(
    TOOL_CALL,
    Scorer((ACCURACY, NAME_ACCURACY), _score, formats=(TOOL_CALL,), constants=_constants),
    yields=True,
)
