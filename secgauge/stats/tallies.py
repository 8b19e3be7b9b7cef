"""Metrics that are no mean of items, as functions of sums to which every item adds its part.

A table by item has, in place of `total`, the column `outcomes`: the `gold`, `answer`, `weight`
and, for a threshold, `probability` of each sample that counts. A null answer is no class.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.sparse import csr_array

from secgauge.schemas.metric import Statistic

Floats = NDArray[np.float64]

_ROUNDING = 1e-12


@dataclass(frozen=True, eq=False)
class Tally:
    """What each independent unit, an item or a cluster, adds to the sums behind a statistic."""

    parts: csr_array
    """A row for each unit, and a column for each sum."""
    of: Callable[[Floats], Floats]
    """Returns the statistic for each row of sums; NaN where it has no value."""
    slopes: Callable[[Floats], Floats]
    """Returns how the statistic changes with each of these sums."""
    by_gold: csr_array
    """Each unit's weight under each gold."""
    right: csr_array
    wrong: csr_array
    """For each gold, what one more right or wrong sample would add; nothing if no unit has it."""

    @property
    def n_units(self) -> int:
        return int(self.parts.shape[0])

    @cached_property
    def sums(self) -> Floats:
        return np.asarray(self.parts.sum(axis=0), dtype=float)

    @cached_property
    def value(self) -> float:
        return float(self.of(self.sums[None])[0])

    def linearised(self) -> Floats:
        """Return a value for each unit, whose mean is the statistic and varies as that does."""
        influence = self.parts @ self.slopes(self.sums)
        return np.asarray(self.value + len(influence) * (influence - influence.mean()))


def tallies(
    tables: Sequence[pl.DataFrame], statistic: Statistic, units: pl.DataFrame | None = None
) -> list[Tally]:
    """Return each table's tally, with the same rows and golds.

    `units` gives each `item_id` its `row`. By default the tables' clusters or items do.
    """
    if units is None:
        name = pl.col("cluster" if "cluster" in tables[0] else "item_id")
        items = pl.concat(table.select("item_id", row=name) for table in tables).unique("item_id")
        units = items.with_columns(pl.col("row").rank("dense") - 1)
    n_units = int(units["row"].to_numpy().max()) + 1
    sides = [
        table["item_id", "outcomes"]
        .join(units, "item_id", maintain_order="left")
        .explode("outcomes", empty_as_null=False)
        .unnest("outcomes")
        for table in tables
    ]
    if statistic.name == "recall_at_fpr":
        return [_by_threshold(side, n_units, statistic) for side in sides]
    named = pl.concat(side[column] for side in sides for column in ("gold", "answer"))
    classes = named.drop_nulls().unique().sort().to_list()
    return [_by_class(side, n_units, classes, statistic.name == "macro_f1") for side in sides]


def statistic_of(table: pl.DataFrame, statistic: Statistic) -> float | None:
    """Return the statistic on a table by item; None if it lacks a kind of item that is needed."""
    value = tallies([table], statistic)[0].value if len(table) else np.nan
    return None if np.isnan(value) else value


def as_totals(table: pl.DataFrame, statistic: Statistic) -> pl.DataFrame:
    """Return totals by item whose mean is the statistic, to be added to those of other benchmarks.

    Each is the item's first-order effect on it, which holds for just these items. Empty if the
    statistic has no value.
    """
    units = table.select("item_id", row=pl.int_range(pl.len()))
    tally = tallies([table], statistic, units)[0] if len(table) else None
    if tally is None or np.isnan(tally.value):
        return table.clear().with_columns(total=0.0, count=1.0)
    return table.with_columns(total=pl.Series(tally.linearised()), count=1.0)


def _by_class(samples: pl.DataFrame, n_units: int, classes: list[str], is_f1: bool) -> Tally:
    """Return the tally of a mean over classes of F1 or of recall.

    Each is a ratio. The first half of the sums are the numerators, and the rest the denominators.
    """
    size, rows, weights = len(classes), samples["row"].to_numpy(), samples["weight"].to_numpy()
    gold, answer = (
        samples[name].cast(pl.Enum(classes)).to_physical().cast(pl.Int64).fill_null(-1).to_numpy()
        for name in ("gold", "answer")
    )
    share = 0.5 if is_f1 else 1.0
    added = [(gold, weights * (gold == answer)), (size + gold, weights * share)]
    added.append((size + np.maximum(answer, 0), weights * (1 - share) * (answer >= 0)))
    columns, amounts = map(np.concatenate, zip(*added, strict=True))
    parts = csr_array((amounts, (np.tile(rows, 3), columns)), (n_units, 2 * size))
    own = np.diag(np.bincount(gold, minlength=size) > 0).astype(float)
    others = own @ (1 - np.eye(size)) * own.diagonal()
    mistaken = others / np.maximum(others.sum(axis=1, keepdims=True), 1)
    return Tally(
        parts,
        _mean_ratio,
        _slopes_of_mean_ratio,
        csr_array((weights, (rows, gold)), (n_units, size)),
        csr_array(np.hstack([own, own])),
        csr_array(np.hstack([0 * own, share * own + (1 - share) * mistaken])),
    )


def _mean_ratio(sums: Floats) -> Floats:
    above, below = np.hsplit(sums, 2)
    present = (below > 0).sum(axis=1)
    ratios = above / np.where(below > 0, below, 1)
    return np.asarray(ratios.sum(axis=1) / np.where(present, present, np.nan))


def _slopes_of_mean_ratio(sums: Floats) -> Floats:
    above, below = np.split(sums, 2)
    inverse = 1 / np.where(below > 0, below, np.inf)
    return np.concatenate([inverse, -above * inverse**2]) / np.count_nonzero(below)


def _by_threshold(samples: pl.DataFrame, n_units: int, statistic: Statistic) -> Tally:
    """Return the tally of a recall at a false-positive rate.

    The sums are the weights of the positives at each probability, the highest first, and then
    those of the negatives. The first place is above all others, and the last is never flagged.
    """
    rows, weights = samples["row"].to_numpy(), samples["weight"].to_numpy()
    is_negative = (samples["gold"] != statistic.positive).cast(pl.Int64).to_numpy()
    places = samples["probability"].rank("dense", descending=True)
    size = places.drop_nulls().n_unique() + 2
    columns = places.fill_null(size - 1).cast(pl.Int64).to_numpy() + size * is_negative
    present = (np.bincount(is_negative, minlength=2) > 0).astype(float)
    return Tally(
        csr_array((weights, (rows, columns)), (n_units, 2 * size)),
        partial(_recall_at, statistic.false_positive_rate),
        partial(_slopes_of_recall, statistic.false_positive_rate),
        csr_array((weights, (rows, is_negative)), (n_units, 2)),
        csr_array((present, ([0, 1], [0, 2 * size - 1])), (2, 2 * size)),
        csr_array((present, ([0, 1], [size - 1, size])), (2, 2 * size)),
    )


def _flagged(rate: float, negatives: Floats) -> NDArray[np.bool_]:
    """Return which places the lowest threshold flags that keeps within the rate."""
    so_far = negatives.cumsum(axis=-1)
    flagged: NDArray[np.bool_] = so_far <= (rate + _ROUNDING) * so_far[..., -1:]
    flagged[..., -1] = False
    return flagged


def _recall_at(rate: float, sums: Floats) -> Floats:
    positives, negatives = np.hsplit(sums, 2)
    found, total = (positives * _flagged(rate, negatives)).sum(axis=1), positives.sum(axis=1)
    return np.asarray(found / np.where((total > 0) & negatives.any(axis=1), total, np.nan))


def _slopes_of_recall(rate: float, sums: Floats) -> Floats:
    """A flagged negative costs as much recall as the ROC curve gains around the rate."""
    positives, negatives = np.split(sums, 2)
    step = 2 * np.sqrt(max(rate, 1 / len(negatives)) / np.count_nonzero(negatives))
    rates = max(0.0, rate - step), rate, min(1.0, rate + step)
    below, recall, above = (_recall_at(each, sums[None])[0] for each in rates)
    steepness, flagged = (above - below) / (rates[2] - rates[0]), _flagged(rate, negatives)
    return np.concatenate(
        [(flagged - recall) / positives.sum(), steepness * (rate - flagged) / negatives.sum()]
    )
