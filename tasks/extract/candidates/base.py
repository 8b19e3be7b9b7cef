"""A candidate, and what the rules need to know about a format."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from secgauge.schemas.classes import LabelClass

_ASCII_FORMS = {
    **{chr(code + 0xFEE0): chr(code) for code in range(0x21, 0x7F)},
    **dict.fromkeys("\u3000\u00a0\u202f\u2009\u200b\ufeff", " "),
    **dict.fromkeys("\u2028\u2029", "\n"),
    **dict.fromkeys("\u2010\u2011\u2012\u2013\u2212", "-"),
    **dict.fromkeys("‘’", "'"),
    **dict.fromkeys("“”「」『』", '"'),
    **dict.fromkeys("【〔", "["),
    **dict.fromkeys("】〕", "]"),
}


class Shape(IntEnum):
    """How much a candidate looks like an answer, before the words around it are read."""

    DOUBTFUL = 0
    """A word that is usually something else, like the article "a".

    It counts only where an answer is due.
    """
    WORDED = 1
    """An option's text without its label."""
    PLAIN = 2
    MARKED = 3
    """A label set off as in a list of options: `B)`, or `B` with its text."""


class Candidate(NamedTuple):
    start: int
    end: int
    value: str
    shape: Shape = Shape.PLAIN


Choices = Mapping[str, str] | None


@dataclass(frozen=True)
class Vocabulary:
    find: Callable[[str, Choices], list[Candidate]]
    """Returns a text's candidates in order. Those of one word, such as `ABD`, share its place."""
    is_set: bool = False
    has_options: bool = False
    has_titles: bool = False
    """Whether a candidate often comes with its title, as in "CWE-416: Use After Free"."""
    could_go_on: Callable[[str], bool] = lambda value: False
    """Whether a value at the very end of a cut-off text may be the start of a longer answer."""
    assemble: Callable[[str], Candidate | None] | None = None
    """Builds an answer from parts that are spread over the text."""
    has_names: bool = False
    """Whether any capitalised word may be a candidate."""
    classes: tuple[str, ...] = ()
    """The names of the classes that it finds, if it finds classes."""
    for_classes: Callable[[tuple[LabelClass, ...]], "Vocabulary"] | None = None
    """Returns the vocabulary of one benchmark, in a format whose answers are its classes."""

    def of(self, classes: tuple[LabelClass, ...]) -> "Vocabulary":
        return self.for_classes(classes) if self.for_classes else self


def narrow(text: str) -> str:
    """Return the text with full-width forms and typographic marks as ASCII, one for one."""
    if text.isascii():
        return text
    for character in _ASCII_FORMS.keys() & set(text):
        text = text.replace(character, _ASCII_FORMS[character])
    return text


def lower(text: str) -> str:
    """Return the text in lower case with every offset kept.

    A dotted capital I alone would become two characters.
    """
    return text.replace("İ", "I").lower()


def filled_lines(text: str) -> list[tuple[str, int]]:
    """Return each line that is not blank, with its offset."""
    lines, start = [], 0
    for line in text.split("\n"):
        if line and not line.isspace():
            lines.append((line, start))
        start += len(line) + 1
    return lines
