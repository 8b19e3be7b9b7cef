"""A stored sweep, read back: each model's own pipeline on a benchmark, and its variants."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

import polars as pl

from secgauge.analysis.pair import differing_fields
from secgauge.cells.results import primary_rows, rows_of
from secgauge.cells.stored import StoredCell
from secgauge.formatting import Row
from secgauge.schemas.run import Run
from secgauge.schemas.settings import PromptSettings
from secgauge.schemas.sweep import JOIN
from secgauge.tasks.aggregate.sample_scores import SampleScores
from secgauge.tasks.formats.base import LABELS

ArmKind = Literal["reference", "prompt", "setting", "perturbation", "probe"]


def is_sweep(run: Run) -> bool:
    """Return whether the run, or the one that it re-scores, was made by `secgauge sweep`."""
    return run.suite.sweep is not None and any(JOIN in r.cell.pipeline.name for r in run.cells)


@dataclass(frozen=True)
class Arm:
    """One cell of a sweep, and its role there."""

    cell: StoredCell
    kind: ArmKind
    result: Row
    """The cell's primary row of `results`."""

    @property
    def label(self) -> str:
        return self.cell.pipeline.partition(JOIN)[2] or self.cell.pipeline

    @property
    def prompt(self) -> PromptSettings:
        return self.cell.spec.pipeline.prompt


def responded(cell: StoredCell) -> SampleScores:
    """Return a cell's scores less its failed requests, which say nothing of the model."""
    return cell.memo("responded", lambda: cell.scores().without_errors())


def paired_answers(reference: StoredCell, variant: StoredCell) -> pl.DataFrame:
    """Return two cells' counted answers side by side, the variant's with the suffix `_b`.

    The columns are `item_id`, `turn`, `gold`, `option_order`, and the answer as `shown` and as
    `own`, which is in the item's own order of options. Both are null where there is no answer.
    """
    a, b = (cell.memo("own answers", partial(_answers, cell)) for cell in (reference, variant))
    return a.join(b, ["item_id", "turn"], suffix="_b")


def _answers(cell: StoredCell) -> pl.DataFrame:
    turn = pl.int_range(pl.len()).over("item_id")
    samples = responded(cell).counted.select("item_id", "gold", shown="answer", turn=turn)
    samples = samples.join(cell.prompts("item_id", "option_order"), "item_id")
    own = [_in_own_order(*row) for row in samples["shown", "option_order"].iter_rows()]
    return samples.with_columns(own=pl.Series(own, dtype=pl.String))


def _in_own_order(answer: str | None, order: list[int] | None) -> str | None:
    if answer is None or not order:
        return answer and answer.casefold()
    own = {LABELS[shown]: LABELS[original] for shown, original in enumerate(order)}
    return ",".join(sorted(own.get(letter, letter) for letter in answer.split(",")))


@dataclass(frozen=True)
class Experiment:
    """One model on one benchmark: its own pipeline, and the variants of that."""

    reference: Arm
    variants: Sequence[Arm]

    @property
    def names(self) -> Row:
        cell = self.reference.cell
        return {"model": cell.model, "benchmark": cell.benchmark, "reference": cell.pipeline}

    def is_comparable(self, arm: Arm) -> bool:
        """Return whether the arm gives a score of the same kind, for the same task."""
        same_metric = arm.cell.metric().is_comparable_to(self.reference.cell.metric())
        has_score = arm.kind != "probe" and arm.result["value"] is not None
        return has_score and same_metric and self.is_whole(arm)

    def is_whole(self, arm: Arm) -> bool:
        """Return whether every item was asked, in the arm and in its reference."""
        return not (arm.cell.is_partial or self.reference.cell.is_partial)

    @property
    def comparable(self) -> list[Arm]:
        return [arm for arm in (self.reference, *self.variants) if self.is_comparable(arm)]


def _kind(reference: StoredCell, variant: StoredCell) -> ArmKind:
    fields = set(differing_fields(reference.spec, variant.spec))
    if "prompt.probe" in fields:
        return "probe"
    if "prompt.perturb" in fields and fields <= {"prompt.perturb", "prompt.perturb_seed"}:
        return "perturbation"
    return "prompt" if fields and all(each.startswith("prompt.") for each in fields) else "setting"


def experiments_of(cells: Sequence[StoredCell]) -> Iterator[Experiment]:
    """Yield a sweep's experiments. Each keeps its cells in memory for as long as it is held."""
    results = primary_rows(rows_of(cells, "results"))
    rows = {(row["model"], row["benchmark"], row["pipeline"]): row for row in results.to_dicts()}

    def arm(cell: StoredCell, kind: ArmKind) -> Arm:
        return Arm(cell.in_memory(), kind, rows[cell.names])

    families: dict[tuple[str, str, str], list[StoredCell]] = {}
    for cell in cells:
        key = cell.model, cell.benchmark, cell.pipeline.partition(JOIN)[0]
        families.setdefault(key, []).append(cell)
    for (_, _, name), family in families.items():
        for own in (cell for cell in family if cell.pipeline == name):
            others = [arm(cell, _kind(own, cell)) for cell in family if cell is not own]
            yield Experiment(arm(own, "reference"), others)
