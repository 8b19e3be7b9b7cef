"""One of the benchmark's classes. A gold is the class's name, as the benchmark spells it."""

from functools import lru_cache

from secgauge.schemas.classes import TRUTH_WORDS, LabelClass, class_key
from secgauge.tasks.formats.base import (
    FORMATS,
    AnswerKind,
    Format,
    RawGold,
    UnreadableGoldError,
    standard_template,
)

LABEL = "label"
_MOST_CLASSES_LISTED = 12


@lru_cache(maxsize=16)
def names_by_key(classes: tuple[LabelClass, ...]) -> dict[str, str]:
    """Return the name that each wording of the classes stands for, by the wording's key."""
    return {class_key(wording): each.name for each in classes for wording in each.wordings}


@lru_cache(maxsize=16)
def names_by_truth(classes: tuple[LabelClass, ...]) -> dict[bool, str]:
    """Return the classes that stand for yes and for no, or nothing unless there is one of each."""
    pairs = {
        (TRUTH_WORDS[k], name) for k, name in names_by_key(classes).items() if k in TRUTH_WORDS
    }
    is_a_scale = any(key.isdigit() and key not in TRUTH_WORDS for key in names_by_key(classes))
    return dict(pairs) if len(pairs) == len(dict(pairs)) == 2 and not is_a_scale else {}


def _gold(raw: RawGold) -> str:
    key = class_key(raw.text)
    name = names_by_key(raw.classes).get(key)
    if name is None and key in TRUTH_WORDS:
        name = names_by_truth(raw.classes).get(TRUTH_WORDS[key])
    if name is None:
        names = [each.name for each in raw.classes[:_MOST_CLASSES_LISTED]]
        more = ", ..." * (len(raw.classes) > len(names))
        raise UnreadableGoldError(f"one of the classes ({', '.join(names)}{more})")
    return name


FORMATS.add(
    LABEL,
    Format(
        standard_template(
            "Classify the following.\n\n{{ question }}\n\nThe classes are:\n{{ classes }}",
            "the name of one class",
        ),
        LABEL,
        _gold,
        title="Classification",
        kind=AnswerKind.LABEL,
        has_classes=True,
        judge_hint="the name of one class",
    ),
    yields=True,
)
