"""Position bias: whether answers follow the options when these move, or stay in place.

Each item is answered twice, in two orders. A model that reads the options picks a position only
as often as the option that it picked the other time stands there. That holds however weak the
model is and however the keys are skewed, which a plain count of letters cannot say.
"""

from collections.abc import Iterator

import polars as pl

from secgauge.formatting import Row
from secgauge.schemas.frames import schema_of
from secgauge.stats.paired import holm, paired
from secgauge.sweeps.arms import Arm, Experiment, paired_answers
from secgauge.tasks.formats.base import LABELS

_PICKS = schema_of((str, "item_id"), (list[str], "picked", "expected", "gold"))
"""An item, the positions picked, those expected, and those of the gold."""


def _letters(answer: str, order: list[int]) -> list[str]:
    """Return where an answer, given in the item's own order, stands in `order`."""
    own = answer.split(",")
    return [LABELS[at] for at, original in enumerate(order) if LABELS[original] in own]


def _picks(reference: Arm, arm: Arm) -> Iterator[tuple[object, ...]]:
    pairs = paired_answers(reference.cell, arm.cell)
    moved = pairs.drop_nulls(["own", "own_b"]).filter(
        pl.col("option_order") != pl.col("option_order_b")
    )
    for row in moved.sort("item_id", "turn").iter_rows(named=True):
        for side, other in (("", "_b"), ("_b", "")):
            expected = _letters(row[f"own{other}"], row[f"option_order{side}"])
            picked, gold = row[f"shown{side}"].split(","), row[f"gold{side}"].split(",")
            yield row["item_id"], picked, expected, gold


def position_rows(experiment: Experiment) -> list[Row]:
    arms = [a for a in experiment.variants if a.kind == "perturbation" and experiment.is_whole(a)]
    picks = [each for arm in arms for each in _picks(experiment.reference, arm)]
    if not picks:
        return []
    table = pl.DataFrame(picks, _PICKS, orient="row")
    orders = experiment.reference.cell.prompts("option_order").to_series()
    most = max(map(len, orders.drop_nulls().to_list()))
    rows = [experiment.names | _position(table, letter) for letter in LABELS[:most]]
    adjusted = holm([row["p_value"] for row in rows])
    return [row | {"p_adjusted": p} for row, p in zip(rows, adjusted, strict=True)]


def _position(picks: pl.DataFrame, letter: str) -> Row:
    def per_item(column: str) -> pl.DataFrame:
        there = pl.col(column).list.contains(letter)
        return picks.group_by("item_id", maintain_order=True).agg(total=there.sum(), count=pl.len())

    found = paired(per_item("picked"), per_item("expected"))
    assert found is not None
    return {
        "position": letter,
        "n_items": found.n_items,
        "picked": found.value_a,
        "expected": found.value_b,
        "gold": picks["gold"].list.contains(letter).mean(),
        "excess": found.difference,
        "excess_low": found.ci_low,
        "excess_high": found.ci_high,
        "p_value": found.p_value,
    }
