"""One of the benchmark's classes. A gold is the class's name, as the benchmark spells it."""

from functools import lru_cache

from secgauge.schemas.classes import LabelClass, class_key
from secgauge.tasks.formats.base import (
    FORMATS,
    AnswerKind,
    Format,
    RawGold,
    UnreadableGoldError,
    standard_template,
)

LABEL = "label"


@lru_cache(maxsize=16)
def names_by_key(classes: tuple[LabelClass, ...]) -> dict[str, str]:
    """Return the name that each wording of the classes stands for, by the wording's key."""
    return {class_key(each): one.name for one in classes for each in (one.name, *one.aliases)}


def _gold(raw: RawGold) -> str:
    name = names_by_key(raw.classes).get(class_key(raw.text))
    if name is None:
        raise UnreadableGoldError("one of the classes")
    return name


FORMATS.add(
    LABEL,
    Format(
        standard_template(
            "Classify the following.\n\n{{ question }}\n\nThe classes are:\n{{ classes }}",
            "the name of one class",
        ),
        "exact",
        _gold,
        title="Classification",
        kind=AnswerKind.LABEL,
        has_classes=True,
        judge_hint="the name of one class",
    ),
)
