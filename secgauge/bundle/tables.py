"""The tables of a bundle, and their rows as lines of JSON."""

import json
from collections.abc import Callable, Iterator, Mapping
from enum import StrEnum
from functools import lru_cache
from typing import Any

import polars as pl

from secgauge.schemas.artifacts import ANSWERS, CALLS, ITEMS, PROMPTS, RESPONSES, SCORES
from secgauge.schemas.keys import key_of
from secgauge.schemas.run_tables import RESULTS
from secgauge.tasks.dataset.tools import read_tools

CHECKSUM = "sha256"
MEMBER_BYTES = 16 << 20
PROGRESS = ("asked", "reached")
"""The columns that say how far the run got. The first release's bundles counted every sample."""

_SIGNED = ("item_id", "repeat", "outcome", "response", "reasoning", "finish_reason")
_SIGNED_REPLY = (*_SIGNED, "option_logprobs")
_SIGNED_IF_GIVEN = ("tool_calls", "conversation", "tools")
"""Columns that older bundles lack, whose checksums must still hold."""


class BundleTable(StrEnum):
    """The tables of bundle format 1, by their names in the index and as folders."""

    ITEMS = "dataset"
    PROMPTS = "prompt"
    RESPONSES = "generate"
    CALLS = "calls"
    SCORES = "scores"
    RESULTS = "results"


SCHEMAS = {
    BundleTable.ITEMS: ITEMS,
    BundleTable.PROMPTS: pl.Schema({**PROMPTS, CHECKSUM: pl.String()}),
    BundleTable.RESPONSES: pl.Schema({**RESPONSES, CHECKSUM: pl.String()}),
    BundleTable.CALLS: pl.Schema({**CALLS, CHECKSUM: pl.String()}),
    BundleTable.SCORES: pl.Schema(
        {
            **{name: ANSWERS[name] for name in ("item_id", "repeat", "status", "answer")},
            **{name: SCORES[name] for name in ("excluded", "valid", "score", "scores")},
            **dict.fromkeys(PROGRESS, pl.Boolean()),
            "weights": SCORES["weights"],
        }
    ),
    BundleTable.RESULTS: RESULTS,
}


def checksums(table: pl.DataFrame) -> pl.Series:
    """Return a checksum for each response or prompt, so that an edited one can be named."""
    signed = _SIGNED_REPLY if "response" in table.columns else ("item_id", "messages")
    later = table.select(name for name in _SIGNED_IF_GIVEN if name in table.columns).iter_rows()
    rows = zip(table.select(signed).iter_rows(), later, strict=True)
    sums = [key_of([*_finite(row), *more] if any(more) else _finite(row)) for row, more in rows]
    return pl.Series(CHECKSUM, sums, pl.String)


def _finite(row: tuple[Any, ...]) -> Any:
    """Return the row with null for a log-probability of minus infinity, as JSON has it."""
    return json.loads(json.dumps(row), parse_constant=lambda _: None) if row[-1] else row


def in_parts(name: BundleTable, table: pl.DataFrame) -> Iterator[bytes]:
    """Yield the table as JSON Lines, in parts that a reader can hold in memory."""
    content = table.select(SCHEMAS[name].names()).write_ndjson().encode()
    start = 0
    while start < len(content):
        end = content.find(b"\n", start + MEMBER_BYTES) + 1 or len(content)
        yield content[start:end]
        start = end


def _holds(is_sound: Callable[[Any], bool], value: object) -> bool:
    try:
        return is_sound(value)
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
        return False


def _are_calls(calls: list[dict[str, Any]]) -> bool:
    return all(isinstance(call[part], str) for call in calls for part in ("name", "arguments"))


def _are_messages(text: str) -> bool:
    messages = json.loads(text)
    return bool(messages) and all(
        isinstance(each["role"], str)
        and isinstance(each["content"], str)
        and _are_calls([call["function"] for call in each.get("tool_calls", ())])
        for each in messages
    )


_NESTED: dict[str, Callable[[Any], bool]] = {
    "turns": _are_messages,
    "conversation": _are_messages,
    "tools": lru_cache(maxsize=16)(lambda text: read_tools(text) == json.loads(text)),
    "tool_calls": _are_calls,
}
"""Columns with a structure that their types do not ensure, and the test of each."""


def from_parts(name: BundleTable, parts: Mapping[str, bytes]) -> pl.DataFrame:
    """Return the table in these members, or raise a `ValueError` that names member and line."""
    tables = [SCHEMAS[name].to_frame()]
    for member, content in parts.items():
        # Python's parser goes first, since it names the line and refuses endless nesting.
        for number, line in enumerate(content.split(b"\n"), 1):
            try:
                if not isinstance(row := json.loads(line) if line.strip() else {}, dict):
                    raise ValueError
            except (ValueError, RecursionError):
                raise ValueError(f"{member}, line {number} is not a JSON object") from None
            for column, is_sound in _NESTED.items():
                if row.get(column) is not None and not _holds(is_sound, row[column]):
                    raise ValueError(f"{member}, line {number} has malformed `{column}`")
        try:
            if content.strip():
                tables.append(pl.read_ndjson(content, schema=SCHEMAS[name]))
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
            raise ValueError(f"{member} has a value of the wrong type") from None
    table = pl.concat(tables)
    return table.with_columns(pl.col(c).fill_null(True) for c in PROGRESS if c in table.columns)
