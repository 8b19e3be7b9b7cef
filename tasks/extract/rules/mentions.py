"""Mentions: candidates named together, with the words on either side."""

import re
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

from secgauge.tasks.extract.candidates.base import Candidate, Shape
from secgauge.tasks.extract.patterns import lazy
from secgauge.tasks.extract.rules import cues

REACH = 200
"""How many characters on either side of a mention are read."""

_JOINER = lazy(
    r"[*_`\"')\]}$]{0,6}(?: ?\([^()\n]{0,100}\)| ?(?::| -) [A-Z][\w /-]{0,60}?(?=[,;]))?"
    r"[*_`\"' ]{0,6}(?P<word>[,;、/&+|]? ?(?:and/or|and|or|nor|as well as|和|与|及|以及|或者?|还是)?)"
    r" ?(?:(?:possibly|maybe|perhaps|the|options?|choices?) |选项){0,2}(?:\\text\w{0,2})?[*_`\"'(\[{$ ]{0,6}",
    re.IGNORECASE,
)
_JSON_JOINER = lazy(r"\",\s{1,40}\"")
_EITHER = lazy(r"\bor\b|或|还是", re.IGNORECASE)
_LINE_OPENING = lazy(
    r"[\s>#|]*(?P<bullet>[-*•+] |\d{1,2}[.)] )?[\s*_`\"'(\[$✓✔✅✗❌]*(?:(?:option|choice) |选项)?[(\[*]*",
    re.IGNORECASE,
)
_LATEX = lazy(r"\\[a-z]{1,12}|</?(?:b|i|p|strong|em|code)>")
_MARKUP = str.maketrans('_\t\r\n', "    ", '*`#$"[]{}\\')
_SENTENCE_END = lazy(r"(?<!\be\.g)(?<!\bi\.e)(?<!\bvs)[.!?][*\"')]{0,3}(?:\s|$)|[。\n]")
_NOTHING_MORE = lazy(
    r"[\s*_`\"')\]}$|]{0,12}(?:\([^\n]{0,160}\))?[\s*_`\"'.。!,)\]}$\\|]{0,12}(?:/ ?10(?:\.0)?\W*)?"
)
_SET_OFF = lazy(r"[*_`\"'\]]{0,4}(?:[).:,;!。、]| ?[(—|]| -|\s*$)")


class Rank(IntEnum):
    """How firmly the text gives a mention as its answer."""

    REJECTED = 0
    ASIDE = 1
    WORDED = 2
    NAMED = 3
    STRESSED = 4
    FAVOURED = 5
    DECLARED = 6


@dataclass
class Mention:
    text: str
    candidates: list[Candidate]
    either: bool = False
    """Whether its members are offered as alternatives."""
    rank: Rank = Rank.NAMED
    rule: str = "only-mention"
    in_list: bool = False

    @property
    def start(self) -> int:
        return self.candidates[0].start

    @property
    def end(self) -> int:
        return self.candidates[-1].end

    @cached_property
    def values(self) -> frozenset[str]:
        return frozenset(each.value for each in self.candidates)

    @cached_property
    def shape(self) -> Shape:
        return max(each.shape for each in self.candidates)

    @cached_property
    def line_before(self) -> str:
        return self.text[max(0, self.start - REACH) : self.start].rpartition("\n")[2]

    @cached_property
    def line_after(self) -> str:
        return self.text[self.end : self.end + REACH].partition("\n")[0]

    @cached_property
    def opening(self) -> re.Match[str] | None:
        """The bullet and markup before it, if nothing else precedes it on its line."""
        return _LINE_OPENING().fullmatch(self.line_before) if len(self.line_before) < 32 else None

    @cached_property
    def ends_line(self) -> bool:
        return bool(_NOTHING_MORE().fullmatch(self.line_after))

    @cached_property
    def is_set_off(self) -> bool:
        """Whether punctuation parts it from what follows, so that it is no subject of a verb."""
        return self.shape is Shape.MARKED or bool(_SET_OFF().match(self.line_after))

    @cached_property
    def before(self) -> str:
        """Its sentence up to it or, where it opens a line, the heading or lead-in above."""
        if self.opening:
            return lead_in(self.text, self.start - len(self.line_before))
        return _last_sentence(self.line_before)

    @cached_property
    def after(self) -> str:
        """The rest of its sentence, less a gloss in brackets."""
        rest = cues.GLOSS().sub("", self.line_after.lstrip("*_`\"')]"))
        return plain(_SENTENCE_END().split(rest, 1)[0])


def plain(text: str) -> str:
    """Lower case, without markup or runs of spaces."""
    if "\\" in text or "<" in text:
        text = _LATEX().sub("", text)
    return " ".join(text.lower().translate(_MARKUP).split())


def lead_in(text: str, line_start: int) -> str:
    """The unfinished sentence or the heading above a line; empty if there is neither."""
    above = text[max(0, line_start - REACH) : line_start].rstrip("\r\n \t`$[\\")
    for fence in ("```text", "```plaintext"):
        above = above.removesuffix(fence).rstrip()
    return _last_sentence(above.rpartition("\n")[2])


def _last_sentence(text: str) -> str:
    return plain(_SENTENCE_END().split(text)[-1]).rstrip("(' ").lstrip("->• ")


def group(text: str, candidates: list[Candidate]) -> list[Mention]:
    """Join the candidates that only commas, "and" or "or" keep apart."""
    mentions: list[Mention] = []
    for each in candidates:
        joiner = _joiner(text, mentions[-1].candidates[-1], each) if mentions else None
        if joiner is None:
            mentions.append(Mention(text, [each]))
        else:
            mentions[-1].candidates.append(each)
            mentions[-1].either |= bool(_EITHER().search(joiner))
    return mentions


def _joiner(text: str, first: Candidate, second: Candidate) -> str | None:
    if second.start == first.start:
        return ""
    if second.start - first.end > REACH:
        return None
    gap = text[first.end : second.start]
    if _JSON_JOINER().fullmatch(gap):
        return ","
    match = _JOINER().fullmatch(gap)
    if match is None:
        return None
    word = match["word"].strip()
    is_mixed = (first.shape <= Shape.WORDED) != (second.shape <= Shape.WORDED)
    if is_mixed and not _EITHER().search(word):
        return None
    return None if not word and "(" in gap and ")" not in gap else word
