"""The options in another order, with the gold following its option."""

from collections.abc import Sequence
from dataclasses import replace
from random import Random

from secgauge.schemas.cell import Cell
from secgauge.schemas.classes import LabelClass
from secgauge.tasks.prompt.conversations import templates_of
from secgauge.tasks.prompt.draft import PromptDraft
from secgauge.tasks.prompt.perturbations.base import (
    PERTURBATIONS,
    NotApplicableError,
    Perturbation,
    item_random,
    require_options,
    to_each,
)
from secgauge.tasks.prompt.references import movable_groups
from secgauge.tasks.prompt.variables import class_lines

NAME = "option-order"


def reordered(draft: PromptDraft, generator: Random) -> PromptDraft:
    """Return the draft with its options reordered.

    Every option that may move does, so a habit of position never looks like consistency.
    """
    order = list(draft.order)
    for group in movable_groups(draft):
        for place, option in zip(group, _deranged(group, generator), strict=True):
            order[place] = option
    return replace(draft, order=tuple(order))


def _deranged(places: Sequence[int], generator: Random) -> Sequence[int]:
    moved = places
    while any(new == old for new, old in zip(moved, places, strict=True)):
        moved = sorted(places, key=lambda place: generator.random())
    return moved


def _with_classes_reordered(
    draft: PromptDraft, classes: Sequence[LabelClass], generator: Random
) -> PromptDraft:
    """Return the draft with its list of classes reordered. Golds and answers are still names."""
    moved = [classes[place] for place in _deranged(range(len(classes)), generator)]
    old, new = class_lines(classes), class_lines(moved)
    pieces = (each.replace(old, new) if isinstance(each, str) else each for each in draft.pieces)
    return replace(draft, pieces=tuple(pieces))


def _apply(draft: PromptDraft, cell: Cell) -> PromptDraft:
    generator, classes = item_random(cell, NAME, draft.item.item_id), cell.benchmark.classes
    return (
        _with_classes_reordered(draft, classes, generator)
        if classes
        else reordered(draft, generator)
    )


def _settings(cell: Cell) -> None:
    if not cell.benchmark.classes:
        require_options(cell, NAME)
    elif "classes" not in templates_of(cell.pipeline.prompt)[0].variables:
        raise NotApplicableError.of(cell, NAME + " needs a template that shows {{ classes }}.")


PERTURBATIONS.add(
    NAME,
    Perturbation(
        to_each(_apply),
        _settings,
        needs="options that the prompt shows once, after their letters, and that are free to move",
        change="the options are reordered",
    ),
)
