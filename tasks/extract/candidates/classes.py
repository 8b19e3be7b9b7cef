"""Classes, named by a wording, their initials, their description or the denial of an opposite."""

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from secgauge.schemas.classes import TRUTH_WORDS, LabelClass, class_key, initials, words_of
from secgauge.tasks.extract.candidates.base import (
    Candidate,
    Choices,
    Shape,
    Vocabulary,
    lower,
    narrow,
)
from secgauge.tasks.extract.candidates.values import find_truth_values
from secgauge.tasks.extract.patterns import lazy, near_ends
from secgauge.tasks.formats.label import names_by_truth

_NEARBY = 40
_LONGEST_DESCRIPTION = 300
_SHORTEST_INFLECTED = 4
_MARKUP = str.maketrans("", "", "*\\")
_GAP = r"(?:[ _*—-]|\\_)"
_LETTER = r"[^\W_\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]"
"""A letter or digit of a script that sets its words apart."""

DENIAL = lazy(
    r"(?:(?<![^\W_])(?:not|non|kein\w{0,2}|nicht|pas|no es|não é|non è|geen|niet|не|nie)|n't"
    r"|不是|不属于|并非|(?<!除)非|不)[*_ -]{0,4}"
    r"(?:(?:an?|be|really|actually|un[ae]?|d[eu]|eine?|uma?|является) [*_\"']{0,2}){0,2}$"
)
"""A word of negation right before a class."""
_ENDS_A_NAME = lazy(r"(?:\banti[ -]?|://\S*|[a-z0-9][@\\]|[^\W_](?<!\bis)(?<!\bnot)(?<!\bnon)_)$")
_BEGINS_A_NAME = lazy(r"\.[a-z]{2,4}\b|@|_[^\W_]")
_IN_A_NUMBER = lazy(r"\d[.:,-]\0|\0(?:[.:,-]\d|%)|(?:^|\n)[ *#]*\0[.)] +[^\s(]")
_NOUN_FOLLOWS = lazy(
    r"[*_\"'`]{0,3}(?:-(?!or\b|to\b)| )(?!(?:because|since|as|and|or|but|nor|so|given|due|based"
    r"|with|without|for|in|on|at|by|from|to|than|rather|here|if|unless|when|while|(?:al)?though"
    r"|is|was|are|were|would|seems?|appears?|fits|applies|can|cannot|could|may|might|should|must"
    r"|does|has|it|this|that|the|an?|despite|considering|overall|which|then|too|again|indeed|only"
    r"|not|class|category|label|classification|verdict|instead|per|after|until|i|we|vs|versus|means"
    r"|[a-z]+ly|enough|now|either|isn|doesn|car|parce|porque|weil|da|ou|o|oder|et|y|und)\b)[a-z]"
)
_NAME_TO_DESCRIPTION = lazy(r"[ *_`\"':(—-]{1,8}")


class _Wording(NamedTuple):
    name: str
    is_description: bool = False
    is_brief: bool = False
    """Whether it is a number or a letter or two, which a text has for many other reasons."""


@lru_cache(maxsize=16)
def class_vocabulary(classes: tuple[LabelClass, ...]) -> Vocabulary:
    finder = _Finder(classes)
    names = tuple(each.name for each in classes)
    return Vocabulary(finder.find, could_go_on=finder.could_go_on, classes=names)


def _key(text: str) -> str:
    return class_key(narrow(text).translate(_MARKUP))


def _wordings(classes: tuple[LabelClass, ...]) -> Iterator[tuple[str, _Wording]]:
    """Yield each text that stands for a class. Of two with one key, the first counts."""
    for each in classes:
        for text in each.wordings:
            is_brief = text.isdigit() or (text.isascii() and len(text) <= 2)
            yield text, _Wording(each.name, is_brief=is_brief)
            if not text.isascii():  # As JSON may escape it.
                yield json.dumps(text)[1:-1], _Wording(each.name)
    for texts, is_description in (
        ([initials(each.name) for each in classes], False),
        ([(each.description or "").rstrip(".。") for each in classes], True),
    ):
        for text, each in zip(texts, classes, strict=True):
            if 0 < len(text) <= _LONGEST_DESCRIPTION and texts.count(text) == 1:
                yield text, _Wording(each.name, is_description, not is_description)


def _spelt(text: str) -> str:
    """Return a pattern for the text's words, however they are joined."""
    words = [lower(word) for word in words_of(narrow(text))]
    pattern = re.escape(words[0])
    for before, word in pairwise(words):
        least = int(before[-1].isdigit() and word[0].isdigit())
        pattern += f"{_GAP}{{{least},4}}{re.escape(word)}"
    return pattern


def _opposites(classes: tuple[LabelClass, ...]) -> dict[str, str]:
    """Return the class that each one's denial stands for: the other of two, or `not` its name."""
    if len(classes) == 2:
        return {classes[0].name: classes[1].name, classes[1].name: classes[0].name}
    names = {class_key(each.name): each.name for each in classes}
    return {
        name: names[prefix + key]
        for key, name in names.items()
        for prefix in ("non", "not")
        if prefix + key in names
    }


class _Finder:
    def __init__(self, classes: tuple[LabelClass, ...]) -> None:
        self._opposites = _opposites(classes)
        truths = names_by_truth(classes)
        self._truths = {"T": truths[True], "F": truths[False]} if truths else {}
        self._are_replies = any(_is_reply(_key(name)) for name in truths.values())
        self._wordings: dict[str, _Wording] = {}
        spellings = set()
        for text, wording in _wordings(classes):
            key = _key(text)
            if words_of(text) and not (truths and _is_reply(key)):
                self._wordings.setdefault(key, wording)
                spellings.add((-len(key), _spelt(text)))
        any_wording = "|".join(pattern for _, pattern in sorted(spellings)) or "(?!)"
        self._pattern = re.compile(
            rf"(?:(?<!{_LETTER})|(?!{_LETTER})|(?<=\\n))({any_wording})(e?[sd]|ing)?"
            rf"(?:(?!{_LETTER})|(?<!{_LETTER}))"
        )

    def find(self, text: str, choices: Choices) -> list[Candidate]:
        found: list[Candidate] = []
        lowered = lower(text)
        for match in near_ends(self._pattern.finditer(lowered)):
            wording = self._wordings.get(_key(match[1]))
            candidate = wording and self._candidate(match, wording, text)
            if not (wording and candidate):
                continue
            if wording.is_description and found and _describes(found[-1], candidate, text):
                found[-1] = found[-1]._replace(end=candidate.end, shape=Shape.PLAIN)
            elif not found or found[-1].end <= candidate.start:
                found.append(candidate)
        return self._with_replies(found, text) if self._truths else found

    def could_go_on(self, written: str) -> bool:
        """Return whether a text that ends here may be the start of a longer wording."""
        key = _key(written)
        own = self._wordings.get(key)
        return written[-1] not in ".\n" and any(
            other.startswith(key) and wording.name != (own and own.name)
            for other, wording in self._wordings.items()
            if not wording.is_description
        )

    def _candidate(self, match: re.Match[str], wording: _Wording, text: str) -> Candidate | None:
        (start, end), lowered = match.span(), match.string
        before, after = lowered[max(0, start - _NEARBY) : start], lowered[end : end + _NEARBY]
        is_part = _ENDS_A_NAME().search(before) or _BEGINS_A_NAME().match(text, end)
        if is_part or (match[2] and len(match[1]) < _SHORTEST_INFLECTED):
            return None
        if match[1].isdigit() and _IN_A_NUMBER().search(f"{before[-8:]}\0{after[:6]}"):
            return None
        shape = Shape.WORDED if _NOUN_FOLLOWS().match(after) else Shape.PLAIN
        is_a_word = shape is Shape.WORDED or after.startswith("'") or before.endswith("'")
        if wording.is_brief and len(match[0]) == 1 and match[0].isalpha() and is_a_word:
            return None  # The article, the pronoun, or the end of "isn't".
        is_initials = len(match[0]) > 1 and text[start:end].isupper() and shape is Shape.PLAIN
        if match[2] or (wording.is_brief and not is_initials):
            shape = Shape.DOUBTFUL
        if wording.name in self._opposites and (denial := DENIAL().search(before)):
            start -= len(denial[0])
            shape = Shape.PLAIN if shape is Shape.WORDED else shape
            return Candidate(start, end, self._opposites[wording.name], shape)
        return Candidate(start, end, wording.name, shape)

    def _with_replies(self, named: list[Candidate], text: str) -> list[Candidate]:
        """Add each yes and no. Where they are only aliases, a class that is named comes first."""
        if not self._are_replies and any(each.shape is not Shape.DOUBTFUL for each in named):
            return named
        taken = {place for each in named for place in range(each.start, each.end)}
        replies = [
            each._replace(value=self._truths[each.value])
            for each in find_truth_values(text, None)
            if each.value in self._truths and taken.isdisjoint((each.start, each.end - 1))
        ]
        return sorted([*named, *replies])


def _is_reply(key: str) -> bool:
    return key in TRUTH_WORDS and not key.isdigit()


def _describes(name: Candidate, description: Candidate, text: str) -> bool:
    gap = _NAME_TO_DESCRIPTION().fullmatch(text, name.end, description.start)
    return name.value == description.value and gap is not None
