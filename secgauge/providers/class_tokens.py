"""The log-probabilities of classes, whose names take several tokens and may begin alike."""

import math
import re
from collections.abc import Iterable, Sequence
from itertools import pairwise, takewhile
from operator import eq
from typing import NamedTuple

from secgauge.schemas.classes import class_key

_MOST_TOKENS = 16
_SPARE_TOKENS = 2
"""One to tell the names apart, and one for a space or markup before them."""
_MARKUP = " \n*_\"'`"
_WRITTEN = re.compile(r"(?P<name>[^\n*\"`<]*)(?P<rest>.*)", re.DOTALL)
_SPACES = str.maketrans("Ġ▁Ċ", "  \n")
_OPEN_A_SENTENCE = frozenset({"the", "a", "an", "i", "it", "in", "as", "to"})


class ReplyPosition(NamedTuple):
    """One position of a reply."""

    token: str
    logprob: float
    others: Sequence[tuple[str, float]]
    """The likeliest tokens that were not written, with their log-probabilities."""


def are_names(labels: Sequence[str]) -> bool:
    """Return whether the labels are words, and not the letters or numbers of options."""
    return any(len(label) > 1 and not label.isdigit() for label in labels)


def tokens_needed(labels: Sequence[str]) -> int:
    """Return a budget within which a reply shows which label it is."""
    if not are_names(labels):
        return 1
    names = sorted(label.casefold() for label in labels)
    alike = (takewhile(bool, map(eq, *pair)) for pair in pairwise(names))
    shared = max(map(sum, alike), default=0)
    return min(shared + _SPARE_TOKENS, _MOST_TOKENS)


def along_reply(steps: Iterable[ReplyPosition], labels: Sequence[str]) -> list[float | None]:
    """Return each label's log-probability, by following a reply until it can be only one of them.

    A token that was not written is not followed, so labels that all begin with it share it evenly.
    """
    keys = [class_key(label) for label in labels]
    shares: list[list[float]] = [[] for _ in labels]

    def give(text: str, logprob: float) -> None:
        places = _begun_by(text, keys) or ()
        for place in places:
            shares[place].append(logprob - math.log(len(places)))

    written, reached = "", 0.0
    for token, logprob, others in steps:
        for other, chance in others:
            give(written + (other or "\n"), reached + chance)
        written, reached = written + (token or "\n"), reached + logprob
        if (places := _begun_by(written, keys)) is not None and len(places) <= 1:
            break
    # A reply that ends with a whole name is that name, though a longer one begins with it.
    is_whole = class_key(written.translate(_SPACES).lstrip(_MARKUP)) in keys
    give(written + "\n" * is_whole, reached)
    return [log_of_sum(each) if each else None for each in shares]


def _begun_by(text: str, keys: Sequence[str]) -> list[int] | None:
    """Return the places of the labels that a reply may go on to be, or None before it begins."""
    parts = _WRITTEN.fullmatch(text.translate(_SPACES).lstrip(_MARKUP))
    name = parts["name"].rstrip(" _-") if parts else ""
    if not parts or not (key := class_key(name)):
        return None
    is_open = not (parts["rest"] or name.endswith(".") or key in _OPEN_A_SENTENCE)
    if is_open and (begun := [place for place, each in enumerate(keys) if each.startswith(key)]):
        return begun
    openings = (class_key(name[: end.start()]) for end in re.finditer(r"\W|$", name))
    return [keys.index(each) for each in openings if each in keys][-1:]


def exclusive(labels: Sequence[str], logprobs: Sequence[float | None]) -> list[float | None]:
    """Return the log-likelihoods of whole names, each less those of the longer names it begins.

    Otherwise `benign` would always be likelier than `benign true positive`.
    """
    found = list(logprobs)
    for place in sorted(range(len(labels)), key=lambda place: -len(labels[place])):
        starts = tuple(labels[place] + gap for gap in " _-")
        longer = [p for label, p in zip(labels, found, strict=True) if label.startswith(starts)]
        if (own := found[place]) is not None and (known := [p for p in longer if p is not None]):
            left = -math.expm1(min(log_of_sum(known) - own, 0.0))
            found[place] = own + math.log(left) if left > 0 else None
    return found


def log_of_sum(values: Sequence[float]) -> float:
    largest = max(values)
    return largest + math.log(sum(math.exp(value - largest) for value in values))
