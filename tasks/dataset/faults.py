"""Faults that can be seen in the items themselves. No item is changed or dropped for one.

A fault quotes no text, so that it can be shown for a private benchmark too.
"""

from collections import Counter
from collections.abc import Sequence

from secgauge.tasks.dataset.items import Item
from secgauge.tasks.formats.base import LABELS
from secgauge.tasks.formats.choice import folded

_MOST_IDS_SHOWN = 3


def flag_faults(items: Sequence[Item]) -> None:
    alike: dict[object, list[Item]] = {}
    for item in items:
        options = item.choices or ()
        if "" in options or len(set(options)) < len(options):
            _flag_options(item, options)
        text = folded(item.given_prompt or item.question)
        alike.setdefault((text, frozenset(options)), []).append(item)
    for copies in alike.values():
        if len(copies) > 1:
            _flag_copies(copies)


def _flag_options(item: Item, options: Sequence[str]) -> None:
    for label, option in zip(LABELS, options, strict=False):
        first = LABELS[options.index(option)]
        if not option:
            item.faults.append(f"empty-option: option {label} is empty")
        elif first != label:
            item.faults.append(f"repeated-option: option {label} repeats option {first}")


def _flag_copies(copies: list[Item]) -> None:
    first = copies[0]
    rival = next((item for item in copies if _meaning(item) != _meaning(first)), None)
    for item in copies:
        if rival:
            other = rival if _meaning(item) == _meaning(first) else first
            item.faults.append(f"conflicting-duplicate: item {other.item_id} has another gold")
        elif item is not first:
            item.faults.append(f"duplicate: the same as item {first.item_id}")


def _meaning(item: Item) -> frozenset[str]:
    """The gold, whatever the order of the options."""
    texts = dict(zip(LABELS, item.choices or (), strict=False))
    return frozenset(texts.get(part, part.casefold()) for part in item.gold.split(","))


def fault_summary(items: Sequence[Item]) -> str | None:
    faulty = [item for item in items if item.faults]
    if not faulty:
        return None
    kinds = Counter(
        kind for item in faulty for kind in {fault.partition(":")[0] for fault in item.faults}
    )
    counts = ", ".join(f"{count} {kind}" for kind, count in sorted(kinds.items()))
    ids = ", ".join(item.item_id for item in faulty[:_MOST_IDS_SHOWN])
    which = "such as" if len(faulty) > _MOST_IDS_SHOWN else "namely"
    return f"kept {len(faulty)} of {len(items)} items with faults ({counts}), {which} {ids}."
