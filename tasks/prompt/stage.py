"""The prompt stage: each item becomes messages, after any worked examples."""

import polars as pl

from secgauge.schemas.artifacts import PROMPTS
from secgauge.schemas.cell import Cell
from secgauge.schemas.errors import BadInputError
from secgauge.schemas.settings import PromptSettings
from secgauge.tasks.context import Context
from secgauge.tasks.formats import format_or_default
from secgauge.tasks.formats.base import LABELS
from secgauge.tasks.prompt.conversations import (
    Examples,
    PromptWriter,
    message_columns,
    messages_of,
    shown_items,
    templates_of,
)
from secgauge.tasks.stage import Output, Stage, Tables


def _is_altered(settings: PromptSettings) -> bool:
    return bool(settings.variant or settings.perturb or settings.probe)


def _compute(cell: Cell, inputs: Tables, context: Context) -> Output:
    items, settings = inputs["dataset"], cell.pipeline.prompt
    if _is_altered(settings):
        from secgauge.tasks.prompt.altered import altered_prompts

        return altered_prompts(cell, items, context)
    writer = PromptWriter(cell, items)
    examples = Examples(cell, items, writer.example) if settings.shots else None
    evaluated = items.filter(~pl.col("is_shot"))
    shown = shown_items(evaluated)
    conversations = [
        messages_of(
            settings, examples.before(item) if examples else (), writer.prompt(item), item.turns
        )
        for item in shown
    ]
    order = pl.int_ranges(pl.col("choices").list.len(), dtype=pl.Int32)
    table = evaluated.select(
        "item_id",
        **message_columns(conversations, shown),
        labels=order.list.eval(pl.element().replace_strict(dict(enumerate(LABELS)))),
        choices="choices",
        option_order=order,
        gold="gold",
        tools="tools",
    )
    return Output(table.select(PROMPTS.names()).cast(PROMPTS))


def _settings(cell: Cell, context: Context) -> object:
    settings = cell.pipeline.prompt
    templates_of(settings)
    if settings.shots and format_or_default(cell.benchmark.format).scores_calls:
        raise BadInputError(
            f"{cell.benchmark.name}: prompt.shots would show each call as text, which teaches a "
            "model to write one and not make it. Put worked calls in the items' conversations."
        )
    if settings.shots and format_or_default(cell.benchmark.format).constant_gold:
        raise BadInputError(
            f"{cell.benchmark.name}: its prompts have no answers to show. Set prompt.shots to 0."
        )
    used = {"template", "system", "preamble", "shots"}
    used |= {"shot_style", "shot_answer"} if settings.shots else set()
    key = {
        **settings.model_dump(mode="json", include=used),
        "hidden": cell.benchmark.columns.hidden,
        "example_seed": cell.pipeline.dataset.seed if settings.shots else None,
        **cell.benchmark.classes_key,
        **cell.benchmark.fields_key,
    }
    if _is_altered(settings):
        from secgauge.tasks.prompt.altered import altered_settings

        key["altered"] = altered_settings(cell)
    return key


STAGE = Stage("prompt", version=2, inputs=("dataset",), settings=_settings, compute=_compute)
