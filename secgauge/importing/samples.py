"""One model's joined rows, from any number of files, as samples: an item and a repeat each."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from secgauge.importing.items import Item, shown_order
from secgauge.importing.joining import Join
from secgauge.importing.recording import Recorded, Recording
from secgauge.schemas.errors import BadInputError

MOST_REPEATS = 1000


@dataclass
class Samples:
    joins: Sequence[Join]
    rows: dict[tuple[Item, int], tuple[Recorded, Recording]] = field(default_factory=dict)
    first_rows: dict[Item, Recorded] = field(default_factory=dict)
    """An item has one prompt, which is that of its first row."""

    @property
    def repeats(self) -> int:
        return max(repeat for _, repeat in self.rows) + 1


def samples_of(model: str, joins: Sequence[Join]) -> Samples:
    """Rows that turn out not to be samples are added to their join's `left_out`."""
    samples = Samples(joins)
    stated = sorted({row.repeat or 0 for each in joins for row, _ in each.pairs})
    ranks = {repeat: rank for rank, repeat in enumerate(stated)}
    for joined in joins:
        for (row, item), repeat in zip(joined.pairs, _repeats(joined, ranks), strict=True):
            _add(samples, joined, row, (item, repeat), model)
    if samples.repeats > MOST_REPEATS:
        raise BadInputError(
            f"{joins[0].recording.path}: it has over {MOST_REPEATS:,} repeats. "
            "Number each item's repeats alike, such as 0, 1, 2."
        )
    return samples


def _repeats(joined: Join, ranks: dict[int, int]) -> list[int]:
    """Unnumbered rows are repeats only if every item has equally many."""
    sizes = set(Counter(item for _, item in joined.pairs).values())
    if sizes == {1} or len(sizes) > 1 or any(row.repeat is not None for row, _ in joined.pairs):
        return [ranks[row.repeat or 0] for row, _ in joined.pairs]
    joined.notes.append(f"every item has {sizes.pop()} rows, which are taken as repeats")
    seen: Counter[Item] = Counter()
    repeats = []
    for _, item in joined.pairs:
        repeats.append(seen[item])
        seen[item] += 1
    return repeats


def _add(samples: Samples, joined: Join, row: Recorded, key: tuple[Item, int], model: str) -> None:
    item, recording = key[0], joined.recording
    first = samples.first_rows.setdefault(item, row)
    earlier, source = samples.rows.get(key, (None, None))
    if source is recording:
        why = "an earlier row has the same item. To keep both, number them in a column `repeat`"
        joined.left_out.append((row, why))
    elif earlier and source:
        if (earlier.response, earlier.option_logprobs) != (row.response, row.option_logprobs):
            raise BadInputError(
                f"{source.path}, {earlier.place} and {recording.path}, {row.place} are different "
                f"responses of {model} to one item of {joined.items.benchmark.name}. "
                "Import the two files apart."
            )
        if row.error and not earlier.error:
            samples.rows[key] = row, recording
    elif first is not row and shown_order(first, item) != shown_order(row, item):
        joined.left_out.append((row, "another repeat shows the item's options in another order"))
    else:
        samples.rows[key] = row, recording
