"""What a file's keys mean when they are read together: letters, option texts or numbers."""

from collections.abc import Iterable, Sequence

from secgauge.tasks.formats.base import LABELS, Key
from secgauge.tasks.formats.choice import numbers_in, place_of_letter, places_of_text

Written = Sequence[tuple[str, Sequence[str]]]
"""Each row's key and options."""

_LETTERS = frozenset(LABELS)


class AmbiguousBaseError(ValueError):
    def __init__(self, row: int) -> None:
        super().__init__(
            "the keys are numbers, and do not show whether the first option is 0 or 1. "
            "Say which with --set dataset.key_base=0 or --set dataset.key_base=1"
        )
        self.row = row


def all_letters(keys: Iterable[str]) -> bool:
    return _LETTERS.issuperset(keys)


def option_keys(written: Written, base: int | None) -> list[Key]:
    """The keys of items with options, each with what the whole file says about reading it."""
    if all_letters(text for text, _ in written):
        return [Key(text, options) for text, options in written]
    if base is None:
        base = _base_shown(written)
    are_texts = [bool(places_of_text(text, options)) for text, options in written if text]
    are_letters = [place_of_letter(text) is not None for text, _ in written if text]
    names_option = not all(are_letters) and sum(are_texts) > sum(are_letters)
    return [Key(text, options, base, names_option) for text, options in written]


def _base_shown(written: Written) -> int | None:
    """None if no key counts options. A key of 0, or one past the last option, settles the base."""
    bases = set()
    first_counting = None
    for row, (text, options) in enumerate(written):
        numbers = numbers_in(text)
        if not numbers or max(numbers) > len(options):
            continue
        if all(places_of_text(str(number), options) for number in numbers):
            continue
        first_counting = row if first_counting is None else first_counting
        if 0 in numbers:
            bases.add(0)
        if len(options) in numbers:
            bases.add(1)
    if first_counting is None:
        return None
    if len(bases) != 1:
        raise AmbiguousBaseError(first_counting)
    return bases.pop()
