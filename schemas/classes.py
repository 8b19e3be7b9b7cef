"""The classes of a classification benchmark."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints

from secgauge.schemas.spec import Spec, validate

MOST_CLASSES = 200
LONGEST_NAME = 100
TRUTH_WORDS = {
    **dict.fromkeys(("true", "yes", "t", "y", "1"), True),
    **dict.fromkeys(("false", "no", "f", "n", "0"), False),
}
YAML_TRUTHS = {"true": ("true", "yes", "on"), "false": ("false", "no", "off")}
"""The words of the data that a setting may mean, once YAML has read it as a truth value."""
_MOST_WORDS_IN_NAME = 3

_GAP = re.compile(r"[\s_\-\u2010-\u2014]+")
_UNSEEN = dict.fromkeys((0xAD, 0x200B, 0x200C, 0x200D, 0x2060, 0xFEFF))
_HUMP = re.compile(r"(?<=[a-z]{2})(?=[A-Z][a-z])")
_WORD_OR_MARK = re.compile(r"[^\W_]+|[^\w\s\-\u2010-\u2014]|^-|-$")
_WHOLE_NUMBER = re.compile(r"(-?\d+)\.0+")


def class_key(text: str) -> str:
    """Return what the spellings of one class share: all but case, spacing, `_` and `-`.

    The dashes of `-1`, `A-` and `1-2` do count.
    """
    text = unicodedata.normalize("NFKC", text).translate(_UNSEEN).replace("İ", "I")
    text = text.casefold().strip().removesuffix(".")
    if whole := _WHOLE_NUMBER.fullmatch(text):
        return whole[1]

    def closed(gap: re.Match[str]) -> str:
        around = text[gap.start() - 1 : gap.start()] + text[gap.end() : gap.end() + 1]
        return "-" if len(around) < 2 or around.isdigit() else ""

    return _GAP.sub(closed, text)


def words_of(name: str) -> list[str]:
    """Return a name's words and marks: `True` and `Positive` of `TruePositive`."""
    return _WORD_OR_MARK.findall(_HUMP.sub(" ", name))


def initials(name: str) -> str:
    """Return `FP` for `false_positive`, and nothing for a name of one word."""
    words = words_of(name)
    is_phrase = len(words) > 1 and all(word.isascii() and word.isalpha() for word in words)
    return "".join(word[0] for word in words).upper() if is_phrase else ""


def _as_text(value: Any) -> Any:
    if isinstance(value, bool):
        return str(value).lower()
    return " ".join(value.split()) if isinstance(value, str) else value


def _as_tuple(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else () if value is None else (value,)


_Name = Annotated[
    str, StringConstraints(min_length=1, max_length=LONGEST_NAME), BeforeValidator(_as_text)
]


class LabelClass(Spec):
    short_form = "name"

    name: _Name
    description: Annotated[str | None, BeforeValidator(_as_text)] = Field(
        None, description="Shown to the model beside the name."
    )
    aliases: Annotated[tuple[_Name, ...], BeforeValidator(_as_tuple)] = Field(
        (), max_length=50, description="Other wordings of the class, in the data or in a response."
    )

    @property
    def wordings(self) -> tuple[str, ...]:
        return self.name, *self.aliases


def _written_out(given: Any) -> Any:
    """Return a list of names, or a mapping from names, as a list of `LabelClass` fields."""
    if isinstance(given, dict):
        if _names_yes_and_no(given):
            return [{"name": name, "aliases": gold} for gold, name in given.items()]
        return [_described(name, about) for name, about in given.items()]
    if not isinstance(given, list | tuple):
        return () if given is None else given
    return [_entry(each) for each in given]


def _names_yes_and_no(given: dict[Any, Any]) -> bool:
    """Return whether the mapping is like `{1: phishing, 0: legitimate}`, and no descriptions."""
    truths = [TRUTH_WORDS.get(str(gold).lower()) for gold in given]
    return truths in ([True, False], [False, True]) and all(
        isinstance(name, str) and len(name.split()) <= _MOST_WORDS_IN_NAME and name[-1:] != "."
        for name in given.values()
    )


def _entry(given: Any) -> Any:
    if isinstance(given, dict) and len(given) == 1 and "name" not in given:
        return _described(*next(iter(given.items())))
    return {"name": given} if isinstance(given, bool | int | float) else given


def _described(name: Any, about: Any) -> dict[str, Any]:
    return {"name": name} | (about if isinstance(about, dict) else {"description": about})


def _distinct(classes: tuple[LabelClass, ...]) -> tuple[LabelClass, ...]:
    if classes and not 2 <= len(classes) <= MOST_CLASSES:
        raise ValueError(f"give from 2 to {MOST_CLASSES} classes, not {len(classes)}")
    owners: dict[str, LabelClass] = {}
    for each in classes:
        for wording in each.wordings:
            if not (key := class_key(wording)):
                raise ValueError(f"{wording!r} is no name for a class")
            if (owner := owners.setdefault(key, each)) is not each:
                raise ValueError(
                    f"{wording!r} stands for both {owner.name!r} and {each.name!r}. Keep it for one"
                )
    return classes


Classes = Annotated[
    tuple[LabelClass, ...], BeforeValidator(_written_out), AfterValidator(_distinct)
]


class _Declared(Spec):
    classes: Classes


def parse_classes(given: object, place: str) -> tuple[LabelClass, ...]:
    """Return the classes that are written as in a definition. An error begins with `place`."""
    return validate(_Declared, {"classes": given}, place).classes


def classes_of_setting(entries: Sequence[str]) -> tuple[LabelClass, ...]:
    """Return the classes of `dataset.classes`, where each entry is `NAME` or `GOLD=NAME`."""
    aliases: dict[str, list[str]] = {}
    for entry in entries:
        gold, _, name = (part.strip() for part in entry.rpartition("="))
        aliases.setdefault(name, []).extend([gold] if gold else [])
    return parse_classes(
        [{"name": name, "aliases": own} for name, own in aliases.items()], "dataset"
    )
