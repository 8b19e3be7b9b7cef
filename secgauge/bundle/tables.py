"""The tables of a bundle, and their rows as lines of JSON."""

import json
from collections.abc import Iterator, Mapping
from enum import StrEnum
from typing import Any

import polars as pl

from secgauge.schemas.artifacts import ANSWERS, CALLS, ITEMS, PROMPTS, RESPONSES, SCORES
from secgauge.schemas.keys import key_of
from secgauge.schemas.run_tables import RESULTS

CHECKSUM = "sha256"
MEMBER_BYTES = 16 << 20
PROGRESS = ("asked", "reached")
"""The columns that say how far the run got. The first release's bundles counted every sample."""

_SIGNED = ("item_id", "repeat", "outcome", "response", "reasoning", "finish_reason")
_SIGNED_REPLY = (*_SIGNED, "option_logprobs")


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
    rows = table.select(signed).iter_rows()
    return pl.Series(CHECKSUM, [key_of(_finite(row)) for row in rows], pl.String)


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


def from_parts(name: BundleTable, parts: Mapping[str, bytes]) -> pl.DataFrame:
    """Return the table in these members, or raise a `ValueError` that names member and line."""
    tables = [SCHEMAS[name].to_frame()]
    for member, content in parts.items():
        # Python's parser goes first, since it names the line and refuses endless nesting.
        for number, line in enumerate(content.split(b"\n"), 1):
            try:
                if line.strip() and not isinstance(json.loads(line), dict):
                    raise ValueError
            except (ValueError, RecursionError):
                raise ValueError(f"{member}, line {number} is not a JSON object") from None
        try:
            if content.strip():
                tables.append(pl.read_ndjson(content, schema=SCHEMAS[name]))
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
            raise ValueError(f"{member} has a value of the wrong type") from None
    table = pl.concat(tables)
    return table.with_columns(pl.col(c).fill_null(True) for c in PROGRESS if c in table.columns)
