"""The classes of a classification benchmark."""

import re
import unicodedata
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints

from secgauge.schemas.spec import Spec

MOST_CLASSES = 200
LONGEST_NAME = 100

_SEPARATORS = re.compile(r"(?<=[^\W_])[\s_-]+(?=[^\W_])")


def class_key(text: str) -> str:
    """Return what the spellings of one class share: all but case, spacing, `_` and `-`."""
    folded = unicodedata.normalize("NFKC", text).casefold().replace("i̇", "i")
    return _SEPARATORS.sub("", " ".join(folded.split()))


def _as_text(value: Any) -> Any:
    """Return YAML's reading of `yes` or `false` as a word again."""
    if isinstance(value, bool):
        return str(value).lower()
    return " ".join(value.split()) if isinstance(value, str) else value


def _as_tuple(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else () if value is None else (value,)


Name = Annotated[
    str, StringConstraints(min_length=1, max_length=LONGEST_NAME), BeforeValidator(_as_text)
]


class LabelClass(Spec):
    short_form = "name"

    name: Name
    description: str | None = Field(None, description="Shown to the model beside the name.")
    aliases: Annotated[tuple[Name, ...], BeforeValidator(_as_tuple)] = Field(
        (), description="Other wordings of the class, in the data or in a response."
    )


def _written_out(given: Any) -> Any:
    """Return a list of names, or a mapping from names, as a list of `LabelClass` fields."""
    if isinstance(given, dict):
        return [_described(name, about) for name, about in given.items()]
    if not isinstance(given, list | tuple):
        return () if given is None else given
    return [_entry(each) for each in given]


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
        for wording in (each.name, *each.aliases):
            if (owner := owners.setdefault(class_key(wording), each)) is not each:
                raise ValueError(
                    f"{wording!r} stands for both {owner.name!r} and {each.name!r}. Keep it for one"
                )
    return classes


Classes = Annotated[
    tuple[LabelClass, ...], BeforeValidator(_written_out), AfterValidator(_distinct)
]
