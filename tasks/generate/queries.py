"""A cell's prompts as queries, and whether its provider sends all of them."""

import json
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace
from functools import cache

import polars as pl

from secgauge.providers.base import Provider, Query
from secgauge.schemas.cell import Cell
from secgauge.schemas.errors import BadInputError
from secgauge.tasks.generate.structured_output import schema_to_send

BEYOND_TEXT = ("conversation", "tools")
"""The prompt table's columns for what not every provider can send."""


def queries_of(cell: Cell, prompts: pl.DataFrame) -> Iterator[tuple[str, Query]]:
    """Yield each prompt's item id and query."""
    schema, shared = schema_to_send(cell), cache(json.loads)
    classes = tuple(cell.benchmark.class_names)
    rows = prompts["item_id", "messages", "labels", *BEYOND_TEXT].iter_rows()
    for item_id, messages, labels, conversation, tools in rows:
        query = Query(
            json.loads(conversation) if conversation else messages,
            labels or classes,
            tools=shared(tools) if tools else (),
            is_conversation=bool(conversation),
            json_schema=schema,
        )
        yield item_id, query


def require_sent(cell: Cell, provider: Provider, prompts: pl.DataFrame) -> None:
    """Refuse a provider whose request is the same without the tools, or without earlier turns."""
    settings, conversation = cell.pipeline.generate, pl.col("conversation")
    has_history = conversation.str.count_matches(r'"role": "(?:user|assistant)"') > 1
    for is_concerned, stripped, what in (
        (pl.col("tools").is_not_null(), _without_tools, "tools"),
        (has_history, _with_other_history, "the earlier turns of a conversation"),
        (conversation.str.contains('"role": "tool"'), _without_calls, "earlier tool calls"),
    ):
        for _, query in queries_of(cell, prompts.filter(is_concerned).head(1)):
            if provider.body(query, settings, ()) == provider.body(stripped(query), settings, ()):
                fix = "Choose a model of another provider."
                if settings.extra.keys() & {"tools", "messages", "input"}:
                    fix = "generate.extra puts its own in their place: leave those out."
                raise BadInputError(
                    f"{cell.benchmark.name} has {what}, which {cell.model.shown_as} would not be "
                    f"sent. {fix}"
                )


def _without_tools(query: Query) -> Query:
    return replace(query, tools=())


def _with_other_history(query: Query) -> Query:
    messages = deepcopy(list(query.messages))
    for message in messages[:-1]:
        if message["role"] != "system":
            message["content"] += "?"
    return replace(query, messages=messages)


def _without_calls(query: Query) -> Query:
    messages = deepcopy(list(query.messages))
    for message in messages:
        message.pop("tool_calls", None)
    return replace(query, messages=messages)
