"""A seeded, stratified and shuffled sample of the samples of several cells."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random
from typing import Any

import polars as pl

from secgauge.cells.stored import StoredCell
from secgauge.schemas.messages import whole_prompt
from secgauge.tasks.score.base import Sample
from secgauge.tasks.score.values import item_of

_COLUMNS = (
    *("item_id", "repeat", "question", "prompt", "labels", "choices", "reference", "metadata"),
    *("response", "option_logprobs", "status", "answer", "gold", "valid", "score", "detail"),
    *("asked", "rule", "turns", "tools", "tool_calls"),
)


@dataclass(frozen=True)
class DrawnSample:
    """A sample that was chosen for review, with its cell."""

    cell: StoredCell
    row: dict[str, Any]

    @property
    def sample(self) -> Sample:
        row = self.row
        return Sample(
            item_id=row["item_id"],
            repeat=row["repeat"],
            status=row["status"],
            answer=row["answer"] or "",
            item=item_of(row["gold"], row["reference"]),
            question=row["question"],
            prompt=whole_prompt(row["turns"], row["prompt"]),
            choices=row["choices"],
            response=row["response"],
            option_logprobs=row["option_logprobs"],
            metadata=row["metadata"],
        )


def draw_samples(
    pools: Sequence[tuple[StoredCell, pl.Expr]], size: int, seed: int
) -> list[DrawnSample]:
    """Return a random choice of the samples that meet their cell's condition, in equal shares.

    A cell's share is taken at even steps through its samples in the order of their scores, so
    that low and high ones come in their true proportions, and each sample has the same chance.
    """
    random = Random(seed)
    tables = [cell.samples(*_COLUMNS).filter(wanted) for cell, wanted in pools]
    drawn = []
    shares = _shares([len(table) for table in tables], size, random)
    for (cell, _), table, share in zip(pools, tables, shares, strict=True):
        if share:
            order = random.sample(range(len(table)), len(table))
            ranked = table[order].sort("score", maintain_order=True)
            start = random.randrange(len(table))
            indices = [(start + step * len(table)) // share for step in range(share)]
            drawn += [DrawnSample(cell, row) for row in ranked[indices].to_dicts()]
    random.shuffle(drawn)
    return drawn


def _shares(sizes: Sequence[int], total: int, random: Random) -> list[int]:
    """Return each cell's share of the total. What a small cell cannot fill goes to the others."""
    shares = [0] * len(sizes)
    indices = sorted(random.sample(range(len(sizes)), len(sizes)), key=sizes.__getitem__)
    unfilled = [index for index in indices if sizes[index]]
    while unfilled and sizes[unfilled[0]] <= total // len(unfilled):
        index = unfilled.pop(0)
        shares[index] = sizes[index]
        total -= sizes[index]
    random.shuffle(unfilled)
    for turn, index in enumerate(unfilled):
        shares[index] = total // len(unfilled) + (turn < total % len(unfilled))
    return shares
