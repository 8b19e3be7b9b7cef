"""Built-in rewordings of a prompt, each of which asks for the same answer in every format."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from secgauge.schemas.cell import Cell
from secgauge.schemas.errors import unknown
from secgauge.tasks.formats import FORMATS
from secgauge.tasks.formats.base import standard_template
from secgauge.tasks.prompt.draft import PromptDraft, PromptSlot, cut
from secgauge.tasks.prompt.templates import compile_template
from secgauge.tasks.prompt.variables import ShownItem, class_variables, variables_of

_LONGEST_INSTRUCTION = 600
_CUE = "Answer:"
_, _OPENING, _CLOSING = standard_template("\0", "\0").split("\0")


@dataclass(frozen=True)
class Variant:
    anew: str
    """The whole prompt, around the format's `{task}` and the `{answer}` that it asks for."""
    around: str
    """The wording around a `{prompt}` that holds a task or context which must not be lost."""
    option: str = "{label}. {text}"


VARIANTS = {
    "terse": Variant(
        "{task}\n\nReply with {answer}, and nothing else.",
        "{prompt}\n\nGive only the answer, with no explanation.",
        "{label}) {text}",
    ),
    "instruction-first": Variant(
        'The last line of your reply must be "Answer:" followed by {answer}.\n\n{task}',
        "Read all of the following, and answer in the form that it asks for.\n\n{prompt}",
        "({label}) {text}",
    ),
    "step-by-step": Variant(
        '{task}\n\nThink it through step by step. Then write "Answer:" and {answer} on a line of '
        "its own.",
        "{prompt}\n\nThink it through step by step, and give the answer last.",
    ),
    "expert": Variant(
        "You are a senior security analyst, and a colleague needs your judgement.\n\n{task}\n\n"
        'Finish with "Answer:" and {answer}.',
        "You are a senior security analyst, and a colleague needs your judgement.\n\n{prompt}",
        "{label}: {text}",
    ),
    "tagged": Variant(
        '<task>\n{task}\n</task>\n<reply>Close with "Answer:", then {answer}.</reply>',
        "<task>\n{prompt}\n</task>\nCarry out the task.",
        "[{label}] {text}",
    ),
}


def variant_named(name: str) -> Variant:
    if name not in VARIANTS:
        raise unknown("prompt variant", name, VARIANTS)
    return VARIANTS[name]


def by_format(cell: Cell, item: ShownItem, template: str | None = None, option: str = "") -> str:
    """Return the item in its format's standard wording, or in a part of that."""
    compiled = compile_template("format", template or FORMATS.get(cell.benchmark.format).template)
    variables = variables_of(item, compiled.variables, {}) | class_variables(cell.benchmark.classes)
    if option:
        pairs = zip(item.labels, item.choices, strict=True)
        variables["options"] = "\n".join(option.format(label=at, text=text) for at, text in pairs)
    return compiled.render(variables, item.item_id)


def _instruction(draft: PromptDraft) -> str | None:
    """Return all of a prompt but its question and its list of options."""
    if not (draft.question and draft.options):
        return None
    listed = [
        at
        for at, p in enumerate(draft.pieces)
        if isinstance(p, PromptSlot) and p.kind != "question"
    ]
    outside = (*draft.pieces[: listed[0]], *draft.pieces[listed[-1] + 1 :])
    return " ".join("".join(each for each in outside if isinstance(each, str)).split())


def _shared_instruction(items: Sequence[ShownItem], word: Callable[[ShownItem], str]) -> str | None:
    """Return a short wording that most items share.

    It tells nothing about any one of them, and so may be replaced.
    """
    found = Counter(_instruction(cut(item, word(item))) for item in items if item.choices)
    for text, count in found.most_common(1):
        if count > max(1, len(items) / 2) and len(text or "") <= _LONGEST_INSTRUCTION:
            return text
    return None


def reworder(
    cell: Cell, items: Sequence[ShownItem], word: Callable[[ShownItem], str]
) -> Callable[[ShownItem], str]:
    """Return a function that words an item as `word` does, under the cell's variant."""
    variant = variant_named(cell.pipeline.prompt.variant or "")
    task, _, answer = FORMATS.get(cell.benchmark.format).template.rpartition(_OPENING)
    shared = _shared_instruction(items, word)

    def is_replaceable(item: ShownItem, prompt: str) -> bool:
        if shared is not None and _instruction(cut(item, prompt)) == shared:
            return True
        return prompt == by_format(cell, item)

    def reword(item: ShownItem) -> str:
        prompt = word(item)
        # A model that continues plain text, or is scored by log-probability, needs its cue last.
        body = prompt.rstrip().removesuffix(_CUE)
        cue = f"\n{_CUE}" if body != prompt.rstrip() else ""
        if task and is_replaceable(item, prompt):
            worded_task = by_format(cell, item, task, variant.option)
            return variant.anew.format(task=worded_task, answer=answer.removesuffix(_CLOSING)) + cue
        return variant.around.format(prompt=body.rstrip()) + cue

    return reword
