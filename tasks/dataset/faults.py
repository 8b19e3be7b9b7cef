"""Faults that can be seen in the items themselves. No item is changed or dropped for one.

A fault quotes no text, so that it can be shown for a private benchmark too.
"""

from collections import Counter
from collections.abc import Hashable, Sequence

import polars as pl

from secgauge.tasks.dataset.fault_codec import ItemFaultKind, decode_faults, encode_conflict
from secgauge.tasks.dataset.items import DatasetItem
from secgauge.tasks.formats.base import LABELS
from secgauge.tasks.formats.choice import folded, meaning_of

_MOST_IDS_SHOWN = 3


def duplicate_key(text: str | None, options: Sequence[str] | None, tools: str | None) -> Hashable:
    """Return what duplicates share: their text but for case and spacing, options and tools."""
    return folded(text or ""), frozenset(options or ()), tools


def flag_faults(items: Sequence[DatasetItem]) -> None:
    alike: dict[object, list[DatasetItem]] = {}
    for item in items:
        options = item.choices or ()
        if "" in options or len(set(options)) < len(options):
            _flag_options(item, options)
        key = duplicate_key(item.given_prompt or item.question, options, item.tools)
        alike.setdefault(key, []).append(item)
    for copies in alike.values():
        if len(copies) > 1:
            _flag_copies(copies)


def _flag_options(item: DatasetItem, options: Sequence[str]) -> None:
    for label, option in zip(LABELS, options, strict=False):
        first = LABELS[options.index(option)]
        if not option:
            item.flag(ItemFaultKind.EMPTY_OPTION, f"option {label} is empty")
        elif first != label:
            item.flag(ItemFaultKind.REPEATED_OPTION, f"option {label} repeats option {first}")


def _flag_copies(copies: list[DatasetItem]) -> None:
    first = copies[0]
    meanings = [meaning_of(item.gold, item.choices) for item in copies]
    agrees = [meaning == meanings[0] for meaning in meanings]
    rival = None if all(agrees) else copies[agrees.index(False)]
    for item, is_like_first in zip(copies, agrees, strict=True):
        if rival:
            other = rival if is_like_first else first
            item.faults.append(encode_conflict(other.item_id))
        elif item is not first:
            item.flag(ItemFaultKind.DUPLICATE, f"the same as item {first.item_id}")


def fault_summary(items: Sequence[DatasetItem]) -> str | None:
    faulty = [item for item in items if item.faults]
    if not faulty:
        return None
    found = decode_faults(
        pl.DataFrame({"faults": [item.faults for item in faulty]}).with_row_index()
    )
    kinds = Counter(found.unique(["index", "kind"])["kind"])
    counts = ", ".join(f"{count} {kind}" for kind, count in sorted(kinds.items()))
    ids = ", ".join(item.item_id for item in faulty[:_MOST_IDS_SHOWN])
    which = "such as" if len(faulty) > _MOST_IDS_SHOWN else "namely"
    return f"kept {len(faulty)} of {len(items)} items with faults ({counts}), {which} {ids}."
