"""Items worded by a pipeline's templates, and put together as messages after any examples."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice

import polars as pl

from secgauge.schemas.cell import Cell
from secgauge.schemas.errors import BadInputError
from secgauge.schemas.settings import PromptSettings
from secgauge.tasks.dataset.sampling import seeded_order
from secgauge.tasks.formats.choice import folded
from secgauge.tasks.formats.json_fields import described
from secgauge.tasks.prompt.templates import Template, compile_template
from secgauge.tasks.prompt.variables import (
    ITEM_VARIABLES,
    ShownItem,
    class_lines,
    variables_of,
    visible_columns,
)

Message = tuple[str, str]
"""A role, and what it says."""


@dataclass(frozen=True)
class Example:
    question: str
    prompt: str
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
        classes = cell.benchmark.classes
        self._shared = {"classes": class_lines(classes)} if classes else {}
        if cell.benchmark.json_fields or cell.benchmark.json_schema:
            self._shared["fields"] = described(cell.benchmark)
        self._template.require_known(ITEM_VARIABLES.union(self._columns, self._shared))

    def prompt(self, item: ShownItem) -> str:
        variables = variables_of(item, self._template.variables, self._columns)
        return self._template.render(variables | self._shared, item.item_id)

    def example(self, item: ShownItem, gold: str, prompt: str | None = None) -> Example:
        reply = self._reply.render({"answer": gold}, item.item_id)
        return Example(folded(item.question), prompt or self.prompt(item), reply)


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
        wanted, own = self._cell.pipeline.prompt.shots, folded(item.question)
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
    columns = ("item_id", "question", "choices", "given_prompt", "metadata")
    return [
        ShownItem(item_id, question, choices or (), given, metadata or "{}")
        for item_id, question, choices, given, metadata in items.select(columns).iter_rows()
    ]


def messages_of(
    settings: PromptSettings, examples: Sequence[Example], prompt: str
) -> list[Message]:
    turns: list[Message] = []
    if settings.shot_style == "inline":
        prompt = "\n\n".join([*map(_inline, examples), prompt])
    else:
        for example in examples:
            turns += [("user", example.prompt), ("assistant", example.reply)]
    turns.append(("user", prompt))
    if settings.preamble:
        turns[0] = ("user", f"{settings.preamble}\n\n{turns[0][1]}")
    return [("system", settings.system), *turns] if settings.system else turns


def _inline(example: Example) -> str:
    """Return an example as one text. A reply that begins with a space continues the last line."""
    return example.prompt + ("" if example.reply[:1].isspace() else "\n") + example.reply


def message_columns(conversations: list[list[Message]]) -> dict[str, pl.Series]:
    """Return the prompt table's message columns.

    They are built flat and then folded, which is many times quicker than from nested Python values.
    """
    flat = pl.DataFrame(
        {
            "role": [role for messages in conversations for role, _ in messages],
            "content": [content for messages in conversations for _, content in messages],
        }
    )
    return {
        "messages": flat.to_struct().reshape((len(conversations), -1)).arr.to_list(),
        "prompt": pl.Series([messages[-1][1] for messages in conversations], dtype=pl.String),
    }
