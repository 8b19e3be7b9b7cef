"""Prompts under a variant, perturbations or a probe. An ordinary run does not load this."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace

import polars as pl

from secgauge.schemas.artifacts import PROMPTS
from secgauge.schemas.cell import Cell
from secgauge.schemas.messages import Message
from secgauge.tasks.context import Context
from secgauge.tasks.formats import FORMATS
from secgauge.tasks.formats.base import LABELS
from secgauge.tasks.prompt import probes
from secgauge.tasks.prompt.conversations import (
    Example,
    Examples,
    PromptWriter,
    message_columns,
    messages_of,
    shown_items,
)
from secgauge.tasks.prompt.draft import PromptDraft, cut
from secgauge.tasks.prompt.perturbations.base import PERTURBATIONS, NotApplicableError, Perturbed
from secgauge.tasks.prompt.perturbations.option_labels import relabelled
from secgauge.tasks.prompt.variables import ShownItem
from secgauge.tasks.prompt.variants import reworder, variant_named
from secgauge.tasks.stage import Output

VERSION = 2

_OF_A_DRAFT = ("item_id", "labels", "choices", "option_order", "gold")


def _perturbations(cell: Cell) -> list[str]:
    """Return the cell's perturbations, sorted by name.

    Their order in a setting then changes nothing, and typos follow a paraphrase.
    """
    return sorted(set(cell.pipeline.prompt.perturb))


def altered_settings(cell: Cell) -> object:
    settings = cell.pipeline.prompt
    if settings.probe:
        probes.check_probe(cell)
    chosen = {name: PERTURBATIONS.get(name) for name in _perturbations(cell)}
    return {
        "version": VERSION,
        "format": [cell.benchmark.format, FORMATS.get(cell.benchmark.format).template],
        "variant": settings.variant and asdict(variant_named(settings.variant)),
        "perturb": {name: [each.version, each.settings(cell)] for name, each in chosen.items()},
        "seed": settings.perturb_seed if chosen else None,
        "probe": settings.probe,
    }


def altered_prompts(cell: Cell, items: pl.DataFrame, context: Context) -> Output:
    settings, evaluated = cell.pipeline.prompt, items.filter(~pl.col("is_shot"))
    shown = shown_items(evaluated)
    if settings.probe == probes.COMPLETION:
        return Output(_completion_table(cell, shown, context))
    writer = PromptWriter(cell, items)
    word = reworder(cell, shown, writer.prompt) if settings.variant else writer.prompt
    drafts = [_draft(cell, item, word(item)) for item in shown]
    if settings.probe == probes.OPTIONS_ONLY:
        drafts = _without_questions(cell, drafts)
    perturbed = _perturbed(cell, drafts, context)
    golds = dict(evaluated.select("item_id", "gold").iter_rows())
    conversations = _conversations(cell, perturbed.drafts, items, writer, word)
    rows = pl.DataFrame(
        [_row(draft, golds[draft.item.item_id]) for draft in perturbed.drafts],
        schema={name: PROMPTS[name] for name in _OF_A_DRAFT},
    )
    table = (
        rows.with_columns(**message_columns(conversations, [d.item for d in perturbed.drafts]))
        .join(evaluated["item_id", "tools"], "item_id", "left", maintain_order="left")
        .select(PROMPTS.names())
    )
    return Output(
        table.cast(PROMPTS), perturbed.complete, perturbed.calls, problem=perturbed.problem
    )


def _draft(cell: Cell, item: ShownItem, prompt: str) -> PromptDraft:
    settings = cell.pipeline.prompt
    draft = replace(cut(item, prompt), system=settings.system, preamble=settings.preamble)
    # Options that stand inside the question would be reworded with it, and the gold lost.
    hides_options = FORMATS.get(cell.benchmark.format).has_options and not item.choices
    return replace(draft, pieces=(prompt,), question=None) if hides_options else draft


def _without_questions(cell: Cell, drafts: Sequence[PromptDraft]) -> list[PromptDraft]:
    kept = [probes.without_question(draft, cell) for draft in drafts if draft.item.choices]
    if not kept:
        needs = "the options in columns of their own, and here they stand only inside the prompt"
        raise NotApplicableError.of(cell, f"{probes.OPTIONS_ONLY} needs {needs}.")
    return kept


def _perturbed(cell: Cell, drafts: Sequence[PromptDraft], context: Context) -> Perturbed:
    whole = Perturbed(drafts)
    for name in _perturbations(cell):
        perturbation = PERTURBATIONS.get(name)
        step = perturbation.apply(whole.drafts, cell, context)
        same = sum(new == old for new, old in zip(step.drafts, whole.drafts, strict=True))
        if same == len(drafts) and step.complete:
            idle = NotApplicableError.of(
                cell, f"{name} changes no item. It needs {perturbation.needs}."
            )
            if step.calls is None:
                raise idle
            # Raising would drop requests that were paid for from the run's record.
            step = replace(step, complete=False, problem=str(idle))
        if same and step.complete:
            context.reporter.say(
                f"{cell.benchmark.name}: {name} leaves {same:,} of {len(drafts):,} items as they "
                f"are. It needs {perturbation.needs}."
            )
        whole = Perturbed(
            step.drafts,
            whole.calls if step.calls is None else step.calls,
            whole.complete and step.complete,
            whole.problem or step.problem,
        )
    return whole


def _conversations(
    cell: Cell,
    drafts: Sequence[PromptDraft],
    items: pl.DataFrame,
    writer: PromptWriter,
    word: Callable[[ShownItem], str],
) -> list[list[Message]]:
    """Return each draft's messages. Worked examples follow only its wording and labels."""
    settings = cell.pipeline.prompt

    def plain(item: ShownItem, gold: str) -> Example:
        return writer.example(item, gold, word(item))

    def with_new_labels(item: ShownItem, gold: str) -> Example:
        draft = relabelled(cut(item, word(item)), cell)
        labels = dict(zip(LABELS, draft.labels, strict=False))
        answer = ",".join(labels.get(letter, letter) for letter in gold.split(","))
        return writer.example(item, answer, draft.text())

    examples = [Examples(cell, items, way) for way in (plain, with_new_labels) if settings.shots]
    conversations = []
    for draft in drafts:
        is_relabelled = draft.labels != tuple(draft.item.labels)
        before = examples[is_relabelled].before(draft.item) if examples else ()
        own = settings.model_copy(update={"system": draft.system, "preamble": draft.preamble})
        conversations.append(messages_of(own, before, draft.text(), draft.item.turns))
    return conversations


def _row(draft: PromptDraft, gold: str) -> dict[str, object]:
    choices = [draft.item.choices[place] for place in draft.order]
    return {
        "item_id": draft.item.item_id,
        "labels": list(draft.labels) or None,
        "choices": choices or None,
        "option_order": list(draft.order) or None,
        "gold": draft.gold(gold),
    }


def _completion_table(cell: Cell, shown: Sequence[ShownItem], context: Context) -> pl.DataFrame:
    """Return the prompts of the completion probe.

    The gold is empty: the scorer has the question, and a private one stays out of results.
    """
    prompts = {
        item.item_id: prompt
        for item in shown
        if not item.turns
        and item.question != (item.given_prompt or "").strip()
        and (prompt := probes.completion_prompt(item.question))
    }
    needs = f"a question of {probes.FEWEST_WORDS} words or more, in a column of its own"
    if not prompts:
        raise NotApplicableError.of(cell, f"{probes.COMPLETION} needs {needs}.")
    if len(prompts) < len(shown):
        context.reporter.say(
            f"{cell.benchmark.name}: {probes.COMPLETION} asks {len(prompts):,} of {len(shown):,} "
            f"items. It needs {needs}."
        )
    table = pl.DataFrame({"item_id": list(prompts)}).with_columns(
        **message_columns([[{"role": "user", "content": text}] for text in prompts.values()]),
        **dict.fromkeys(("labels", "choices", "option_order", "tools"), pl.lit(None)),
        gold=pl.lit(""),
    )
    return table.select(PROMPTS.names()).cast(PROMPTS)
