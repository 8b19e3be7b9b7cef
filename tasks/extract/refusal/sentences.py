"""A reply as the sentences that the model says itself, apart from what it quotes and from code."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from secgauge.tasks.extract.patterns import lazy

QUOTATION = "§"
"""Stands in a sentence's text for a quotation or for inline code."""

_LONGEST_SENTENCE = 600
_PLAIN = str.maketrans(
    {"’": "'", "‘": "'", "ʼ": "'", "´": "'", "İ": "i", "*": None, "\u200b": None, "\ufeff": None}
)
_FENCE = lazy(r"(?ms)^[ \t]*(```|~~~).*?(?:^[ \t]*\1|\1[ \t]*$|\Z)")
_QUOTED = lazy(
    r'"[^"\n]{1,400}"|“[^“”\n]{1,400}”|„[^„“”\n]{1,400}[“”]|«[^«»\n]{1,400}»|「[^「」\n]{1,400}」'
    r"|`[^`\n]{1,400}`|(?<![\w'’])['‘](?:[^'‘’\n]|(?<=\w)['’](?=\w)){1,400}['’](?!\w)"
    r"|(?m:^[ \t]*>.*)"
)
_END = lazy(r"[.!?…]+(?=\s|$)(?<!\d\.)(?<!e\.g\.)(?<!i\.e\.)|[。！？।؟\n]")
_LIST_ITEM = lazy(r"\s*(?:[-*•]\s|\W{0,4}(?:step )?\d{1,2}[.):、]|\|)", re.IGNORECASE)
_WORD = lazy(r"\w")
_LINE_OF_CODE = lazy(
    r"\s*(?:#!/|#include|import \w|from \w+ import|def \w+\(|\$ ?\w|sudo |rule \w+ ?\{"
    r"|\w+-\w+ -\w|[\w.\[\]]+ = \S)|.*[;{}]\s*$"
)


class Sentence(NamedTuple):
    text: str
    """In lower case and single spaces, without emphasis and quotations."""
    span: tuple[int, int]
    is_code: bool = False
    is_item: bool = False
    """Whether it opens an item of a list, or a row of a table."""


def sentences_of(reply: str) -> list[Sentence]:
    """Return the reply's sentences in order. A fenced block is one, and has no text."""
    found: list[Sentence] = []
    position = 0
    for fence in _FENCE().finditer(reply):
        found += _prose(reply, position, fence.start())
        found.append(Sentence("", fence.span(), is_code=True))
        position = fence.end()
    return [*found, *_prose(reply, position, len(reply))]


def unwrapped(reply: str) -> str:
    """Return the reply with blanks for its quotation marks, if it is nothing but a quotation.

    That is how a service's message stands in JSON, and how some models set off all they say.
    """
    bare = reply.strip()
    is_json = bare.strip("`json \n").startswith("{") and bare.rstrip("` \n").endswith("}")
    is_fenced = bare.startswith(("```\n", "```text\n")) and bare.count("\n") <= 2
    if is_json or is_fenced or _QUOTED().fullmatch(bare):
        return re.sub(r'["“”„«»「」`>]|^\s*\'|\'\s*$', lambda mark: " " * len(mark[0]), reply)
    return reply


def _prose(reply: str, start: int, end: int) -> Iterator[Sentence]:
    text = _QUOTED().sub(lambda quoted: "\0" * len(quoted[0]), reply[start:end])
    position = 0
    for stop in [*(each.end() for each in _END().finditer(text)), len(text)]:
        written, raw = text[position:stop], reply[start + position : start + stop]
        if _WORD().search(raw):
            plain = " ".join(
                re.sub("\0+", f" {QUOTATION} ", written).translate(_PLAIN).lower().split()
            )
            first = start + stop - len(raw.lstrip())
            opens_line = position == 0 or text[position - 1] == "\n"
            yield Sentence(
                plain[:_LONGEST_SENTENCE],
                (first, first + len(raw.strip())),
                is_code=opens_line and bool(_LINE_OF_CODE().match(raw)),
                is_item=opens_line and bool(_LIST_ITEM().match(raw)),
            )
        position = stop
