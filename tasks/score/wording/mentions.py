"""Where a text holds a wording, and whether it asserts or denies it there."""

from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from typing import Literal, NamedTuple

from secgauge.tasks.extract.patterns import lazy
from secgauge.tasks.score.wording.tokens import (
    ARTICLES,
    AUXILIARIES,
    BREAKS,
    LINKS,
    SUBJECTS,
    Kind,
    Token,
    tokens,
)

Stance = Literal["asserted", "doubted", "denied"]

SHORT = 6
"""The most half words of a list's member."""

_MOST_BETWEEN = 4
_REACH = 8
_PREFIXES = frozenset({"non", "非", "不", "未", "无", "没"})
_PARTS_OF_VERBS = frozenset({"is", "are", "was", "were", "be", "been"})
_WARNS = frozenset({"avoid", "stop", "disabl", "deprec", "abandon", "避", "弃"})
_DENIES = lazy(
    r"(?:\w+ )?(?:(?:is|are|was|were|would be|can be) (?:\w+ly )?(?:wrong|incorrect|irrelevant"
    r"|useless|ineffective|unnecessary|unrelated|ruled out|false)\b"
    r"|(?:is|are|was|were|do|does|did|will|would|can|should|must) (?:not|never) (?:be |the |an? )*"
    r"(?:cause|answer|issue|problem|reason|needed|necessary|required|involved|relevant|correct"
    r"|right|help|work|apply|applicable|recommended|used|present|it|this|what|[.,;!]))"
    r"|\? no\b|(?:是 )?(?:无 效|无 关|无 用|错 误 的|没有 用"
    r"|不 适 用|不 正 确|不 对|不是 原 因|不需|不必)"
)
_DOUBTS = lazy(
    r"(?:\w+ )?(?:is|are|was|were|do|does|did|will|would|can|should|must) (?:not|never)\b"
    r"|resistant\b"
)

_wording = lru_cache(maxsize=4096)(tokens)


def _is_needed(token: Token, is_first: bool) -> bool:
    """Of a wording's small words, those of "read only" and "with MD5" matter; "the" does not."""
    if token.word in LINKS:
        return is_first
    return token.kind not in BREAKS and token.word not in ARTICLES | AUXILIARIES | SUBJECTS


class Member(NamedTuple):
    """The tokens between two breaks."""

    start: int
    end: int
    size: int
    """Of its terms, in half words."""


class Mention(NamedTuple):
    start: int
    end: int
    stance: Stance


class Text:
    def __init__(self, text: str) -> None:
        self.tokens = tokens(text)
        self.members: list[Member] = []
        self.member_at: list[int] = []
        self._places: defaultdict[str, list[int]] = defaultdict(list)
        start = size = 0
        for place, token in enumerate(self.tokens):
            self._places[token.term].append(place)
            self.member_at.append(len(self.members))
            if token.kind in BREAKS:
                self.members.append(Member(start, place, size))
                start, size = place + 1, 0
            size += token.size if token.kind == "term" else 0
        self.members.append(Member(start, len(self.tokens), size))
        self.stances = list(self._stances())
        """At each token, what the words before it make of a claim that starts there."""

    def mentions(self, wording: str, exactly: bool = False) -> list[Mention]:
        """Its terms in order, with up to two words between each and the next unless `exactly`."""
        said = _wording(wording)
        if exactly and said[0].term not in self._places:
            return []
        wanted = [t for place, t in enumerate(said) if exactly or _is_needed(t, place == 0)]
        if not any(token.kind == "term" for token in wanted):
            wanted = [token for token in said if token.kind != "stop"]
        if not wanted:
            return []
        # Ideographs that are written together make one word, which nothing may part.
        tight = {
            (one.term, other.term)
            for one, other in pairwise(said)
            if exactly or (one.is_ideograph and other.is_ideograph)
        }
        crossable = {token.kind for token in said}
        found = []
        for start in self._places.get(wanted[0].term, ()):
            if end := self._end(start, wanted, tight, crossable):
                found.append(Mention(start, end, self._stance(start, end, wanted[0])))
        return found

    def _end(
        self, start: int, wanted: list[Token], tight: set[tuple[str, str]], crossable: set[Kind]
    ) -> int | None:
        place = start + 1
        for before, token in pairwise(wanted):
            room = 0 if (before.term, token.term) in tight else _MOST_BETWEEN
            for here in self.tokens[place : place + _REACH]:
                place += 1
                if here.term == token.term:
                    break
                if here.kind != "term" and here.kind != "small" and here.kind not in crossable:
                    return None
                free = here.word in ARTICLES | _PARTS_OF_VERBS or here.word == "的"
                if (room := room - (0 if free or here.kind in BREAKS else here.size)) < 0:
                    return None
            else:
                return None
        return place

    def _stance(self, start: int, end: int, first: Token) -> Stance:
        before = self.stances[start]
        if before == "denied" or (start and self.tokens[start - 1].word in _PREFIXES):
            return "denied"
        after = " ".join(token.word for token in self.tokens[end : end + _REACH])
        if first.kind != "not" and _DENIES().match(after):
            return "denied"
        return "doubted" if _DOUBTS().match(after) else before

    def _stances(self) -> Iterator[Stance]:
        """A negation lasts to the end of its clause, and through a list that `or` closes."""
        listed = self._in_list_with_or()
        stance: Stance = "asserted"
        for place, token in enumerate(self.tokens):
            yield stance
            if token.kind == "not" or token.word == "nor":
                stance = "denied"
            elif token.term in _WARNS and stance == "asserted":
                stance = "doubted"
            elif token.kind in BREAKS:
                following = self.member_at[place] + 1
                goes_on = token.kind == "or" or token.word in "/、" or listed[following]
                if not goes_on or token.kind in ("turn", "stop") or self.is_clause(following):
                    stance = "asserted"

    def _in_list_with_or(self) -> list[bool]:
        listed = [False] * (len(self.members) + 1)
        for number in reversed(range(len(self.members) - 1)):
            member = self.members[number]
            closer = self.tokens[member.end].kind
            if member.size <= SHORT and not self.is_clause(number):
                listed[number] = closer == "or" or (closer == "comma" and listed[number + 1])
        return listed

    def is_clause(self, number: int) -> bool:
        start, end, _ = self.members[number]
        return start < end and self.tokens[start].word in SUBJECTS | AUXILIARIES
