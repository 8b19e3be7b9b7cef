"""A text without its immediate repeats, whose seams could spell what no copy says."""

import re
from collections.abc import Container
from itertools import pairwise

_LONGEST_COPY = 4000


def _surplus(units: list[str], period: int, stops: Container[str]) -> list[range]:
    """The copies after the first. Two copies must hold a multiple of `period`, so few are tried."""
    found, done = [], 0
    for anchor in range(0, len(units) - period, period):
        if anchor < done or units[anchor] != units[anchor + period]:
            continue
        start, end = anchor, anchor + period
        while start > done and units[start - 1] == units[start - 1 + period]:
            start -= 1
        while end < len(units) and units[end] == units[end - period]:
            end += 1
        # "Not XSS. XSS." has no seam, and its second sentence says something new.
        kept = 2 if units[start] in stops or units[start + period - 1] in stops else 1
        if (copies := (end - start) // period) > kept:
            found.append(range(start + kept * period, start + copies * period))
            done = start + copies * period
    return found


def said_once(text: str, unit: re.Pattern[str], stops: Container[str]) -> str:
    """Wherever the copies stand, so that padding around them changes nothing."""
    matches = list(unit.finditer(text))
    units = [match[0] for match in matches]
    ends = [0, *(match.end() for match in matches)]
    pieces = [text[start:end] for start, end in pairwise(ends)]
    period = 1
    while period <= min(len(units) // 2, _LONGEST_COPY):
        if dropped := {place for each in _surplus(units, period, stops) for place in each}:
            units = [each for place, each in enumerate(units) if place not in dropped]
            pieces = [piece for place, piece in enumerate(pieces) if place not in dropped]
        period += 1
    return "".join(pieces) + text[ends[-1] :]
