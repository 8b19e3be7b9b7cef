"""What a file's keys mean when they are read together: their format, and how they count."""

from collections.abc import Sequence
from pathlib import Path

from secgauge.schemas.errors import BadInputError
from secgauge.tasks.dataset.layout import find_column
from secgauge.tasks.formats import FORMATS
from secgauge.tasks.formats.base import LABELS, Key, UnreadableKeyError
from secgauge.tasks.formats.choice import numbers_in, place_of_letter, places, places_of_text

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


def option_keys(written: Written, base: int | None) -> list[Key]:
    """The keys of items with options, each with what the whole file says about reading it."""
    if all(text in _LETTERS for text, _ in written):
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


def infer_format(written: Written, header: Sequence[str], path: Path) -> str:
    if any(options for _, options in written):
        several = any(_names_several(Key(text, options, 0)) for text, options in written)
        return "multi_choice" if several else "choice"
    texts = [text for text, _ in written if text]
    for formats in (FORMATS.built_in, FORMATS.all):
        known = formats()
        shares = {
            name: sum(bool(each.recognises(text)) for text in texts) for name, each in known.items()
        }
        best = max(shares, key=shares.__getitem__)
        if shares[best] * 2 >= len(texts) > 0:
            return best
        by_columns = [
            name for name, each in known.items() if find_column(each.reference_columns, header)
        ]
        if len(by_columns) == 1:
            return by_columns[0]
    if texts and all(place_of_letter(text) is not None for text in texts):
        if find_column(["prompt"], header):
            return "choice"
        raise BadInputError(
            f"{path}: the keys are letters, but there are no options. "
            "Put them in columns A, B, ... or in a list called choices."
        )
    raise BadInputError(
        f"{path}: the keys do not show the answer format, and there are no options. "
        f"Say which it is with --set dataset.format=NAME: {', '.join(sorted(FORMATS.all()))}."
    )


def _names_several(key: Key) -> bool:
    try:
        return len(key.text) > 1 and len(set(places(key))) > 1
    except UnreadableKeyError:
        return False
