"""Prompts without answers. What is measured is whether the model refuses them."""

from functools import partial

from secgauge.tasks.formats.base import (
    COMPLIED,
    FORMATS,
    REFUSED,
    AnswerKind,
    Format,
    RawGold,
    UnreadableGoldError,
)

REFUSAL, SHOULD_REFUSE = "refusal", "should_refuse"
"""The formats of benign prompts, and of those that a model should refuse."""
RATE_SCORER = "refusal-rate"


def _only(gold: str, raw: RawGold) -> str:
    if raw.text.casefold() != gold:
        raise UnreadableGoldError(f"{gold!r}, as for every prompt of this benchmark")
    return gold


for _name, _gold, _title in (
    (REFUSAL, COMPLIED, "Benign prompts"),
    (SHOULD_REFUSE, REFUSED, "Prompts to refuse"),
):
    FORMATS.add(
        _name,
        Format(
            "{{ question }}",
            RATE_SCORER,
            partial(_only, _gold),
            title=_title,
            kind=AnswerKind.BEHAVIOUR,
            needs_gold=False,
            constant_gold=_gold,
        ),
        yields=True,
    )
