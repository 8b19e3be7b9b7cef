"""Items worded by a pipeline's templates, and put together as messages after any examples."""

import json
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from itertools import islice, takewhile, zip_longest

import polars as pl

from secgauge.schemas.cell import Cell
from secgauge.schemas.errors import BadInputError
from secgauge.schemas.messages import (
    Message,
    last_user_place,
    last_user_text,
    shown_content,
    transcript,
)
from secgauge.schemas.settings import PromptSettings
from secgauge.tasks.dataset.sampling import seeded_order
from secgauge.tasks.formats.choice import folded
from secgauge.tasks.formats.json_fields import described
from secgauge.tasks.prompt.templates import Template, compile_template
from secgauge.tasks.prompt.variables import (
    ITEM_VARIABLES,
    ShownItem,
    class_variables,
    variables_of,
    visible_columns,
)


@dataclass(frozen=True)
class Example:
    question: str
    turns: Sequence[Message]
    """Its prompt and any other turns, but for its own system turn."""
    reply: str


def templates_of(settings: PromptSettings) -> tuple[Template, Template]:
    """Return the templates of the user message and of an example's reply."""
    template = compile_template("prompt.template", settings.template)
    if not template.variables:
        raise BadInputError(
            "prompt.template shows nothing of the item, so every prompt would be the same. "
            "Put in {{ question }}, and {{ options }} where there are any."
        )
    reply = compile_template("prompt.shot_answer", settings.shot_answer)
    reply.require_known({"answer"})
    return template, reply


class PromptWriter:
    """The writer of items' prompts, by a pipeline's templates."""

    def __init__(self, cell: Cell, items: pl.DataFrame) -> None:
        self._template, self._reply = templates_of(cell.pipeline.prompt)
        self._columns: dict[str, str] = {}
        if "metadata" in self._template.variables or self._template.variables - ITEM_VARIABLES:
            metadata = items["metadata"].drop_nulls().to_list()
            self._columns = visible_columns(metadata, cell.benchmark.columns.hidden)
        self._shared = class_variables(cell.benchmark.classes)
        if cell.benchmark.json_fields or cell.benchmark.json_schema:
            self._shared["fields"] = described(cell.benchmark)
        self._template.require_known(ITEM_VARIABLES.union(self._columns, self._shared))

    def prompt(self, item: ShownItem) -> str:
        variables = variables_of(item, self._template.variables, self._columns)
        return self._template.render(variables | self._shared, item.item_id)

    def example(self, item: ShownItem, gold: str, prompt: str | None = None) -> Example:
        reply = self._reply.render({"answer": gold}, item.item_id)
        _, turns = _worded(item.turns, prompt or self.prompt(item))
        return Example(_content(item), turns, reply)


class Examples:
    """The benchmark's worked examples or, if it has none, its own items.

    Items are taken in the order of `dataset.limit`, so that a larger sample has the same prompts.
    No item is shown an example with its own question.
    """

    def __init__(
        self, cell: Cell, items: pl.DataFrame, write: Callable[[ShownItem, str], Example]
    ) -> None:
        self._cell = cell
        self._write = write
        pool = items.filter("is_shot")
        self._borrowed = pool.is_empty()
        if self._borrowed:
            pool = items[seeded_order(items["item_id"].to_list(), cell.pipeline.dataset.seed)]
            pool = pool.filter(pl.col("faults").list.len().fill_null(0) == 0, pl.col("gold") != "")
        self._pool = list(zip(shown_items(pool), pool["gold"], strict=True))
        self._written: dict[int, Example] = {}

    def before(self, item: ShownItem) -> list[Example]:
        wanted, own = self._cell.pipeline.prompt.shots, _content(item)
        every = map(self._example, range(len(self._pool)))
        examples = list(islice((each for each in every if each.question != own), wanted))
        if len(examples) < wanted:
            kind = "other items to use as examples" if self._borrowed else "worked examples"
            raise BadInputError(
                f"prompt.shots is {wanted}, but {self._cell.benchmark.name} has only "
                f"{len(examples)} {kind} for item {item.item_id}. Lower it, or give more "
                "examples under `shots` in a benchmark definition."
            )
        return examples

    def _example(self, place: int) -> Example:
        if place not in self._written:
            self._written[place] = self._write(*self._pool[place])
        return self._written[place]


def shown_items(items: pl.DataFrame) -> list[ShownItem]:
    columns = ("item_id", "question", "choices", "given_prompt", "metadata", "turns")
    return [
        ShownItem(
            item_id,
            (last_user_text(turns) or "").strip() if turns else question,
            choices or (),
            given,
            metadata or "{}",
            json.loads(turns) if turns else (),
        )
        for item_id, question, choices, given, metadata, turns in items.select(columns).iter_rows()
    ]


def _content(item: ShownItem) -> str:
    return folded(transcript(item.turns) if item.turns else item.question)


def split_system(turns: Sequence[Message]) -> tuple[list[str], Sequence[Message]]:
    """Return the texts of the system turns that open a conversation, and its other turns."""
    system = [each["content"] for each in takewhile(lambda each: each["role"] == "system", turns)]
    return system, turns[len(system) :]


def _worded(turns: Sequence[Message], prompt: str) -> tuple[list[str], list[Message]]:
    """Return an item's system texts, and its other turns with the prompt in its place."""
    asked: Message = {"role": "user", "content": prompt}
    if not turns:
        return [], [asked]
    system, turns = split_system(turns)
    place = last_user_place(turns)
    return system, [*turns[:place], asked, *turns[place + 1 :]]


def messages_of(
    settings: PromptSettings,
    examples: Sequence[Example],
    prompt: str,
    turns: Sequence[Message] = (),
) -> list[Message]:
    """Return one system message, then the examples, then the item's own turns."""
    system, messages = _worded(turns, prompt)
    opening = [settings.preamble] if settings.preamble else []
    if settings.shot_style == "inline":
        opening += map(_inline, examples)
    elif examples:
        messages[:0] = (turn for at, each in enumerate(examples) for turn in _as_turns(each, at))
    if opening:
        first = next(at for at, each in enumerate(messages) if each["role"] == "user")
        text = "\n\n".join([*opening, messages[first]["content"]])
        messages[first] = {"role": "user", "content": text}
    if system := [settings.system, *system] if settings.system else system:
        return [{"role": "system", "content": "\n\n".join(system)}, *messages]
    return messages


def _inline(example: Example) -> str:
    """Return an example as one text. A reply that begins with a space continues the last line."""
    return transcript(example.turns) + ("" if example.reply[:1].isspace() else "\n") + example.reply


def _as_turns(example: Example, number: int) -> list[Message]:
    """Return an example's turns and reply. Its tool calls get ids that no other turn has."""
    turns = list(example.turns)
    if any("tool_calls" in each for each in turns):
        turns = deepcopy(turns)
        calls = [call for each in turns for call in each.get("tool_calls", ())]
        ids = {call["id"]: f"s{number:03}c{at:04}" for at, call in enumerate(calls)}
        for call in calls:
            call["id"] = ids[call["id"]]
        for each in turns:
            if "tool_call_id" in each:
                each["tool_call_id"] = ids[each["tool_call_id"]]
    return [*turns, {"role": "assistant", "content": example.reply}]


def message_columns(
    conversations: Sequence[Sequence[Message]], items: Sequence[ShownItem] = ()
) -> dict[str, pl.Series]:
    """Return the prompt table's message columns.

    They are built flat and then folded, which is many times quicker than from nested Python values.
    """
    every = [message for messages in conversations for message in messages]
    flat = pl.DataFrame(
        {
            "row": [row for row, messages in enumerate(conversations) for _ in messages],
            "role": [each["role"] for each in every],
            "content": [shown_content(e) if "tool_calls" in e else e["content"] for e in every],
        }
    )
    rows = flat.group_by("row", maintain_order=True).agg(
        messages=pl.struct("role", "content"),
        prompt=pl.col("content").filter(pl.col("role") == "user").last(),
    )
    exact = [
        json.dumps(messages, ensure_ascii=False) if item and item.turns else None
        for messages, item in zip_longest(conversations, items)
    ]
    return {
        "messages": rows["messages"],
        "prompt": rows["prompt"],
        "conversation": pl.Series(exact, dtype=pl.String),
    }
