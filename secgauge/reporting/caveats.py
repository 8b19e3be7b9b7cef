"""What is wrong with a report's numbers, and in which cells."""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from secgauge.analysis.conclusions import against_constant
from secgauge.analysis.rank_inputs import UnlikeTest
from secgauge.formatting import Row
from secgauge.monitoring.drift import has_another_load
from secgauge.reporting.data import CellLabel, ReportData, cell_labels, sweep_rows
from secgauge.reporting.fragile_leads import FragileLead, fragile_leads
from secgauge.reporting.hidden_classes import HiddenClasses, hidden_classes
from secgauge.stats.sign_test import ALPHA


@dataclass(frozen=True)
class SweepSensitive:
    """A score on which a sweep casts doubt."""

    cell: CellLabel
    traits: list[str]
    reference: Row
    furthest: Row | None
    """The variant that moves the score most, of those that move it beyond chance."""


@dataclass(frozen=True)
class Caveats:
    """The cells that each kind of caveat is about."""

    missing: list[CellLabel]
    partial: list[CellLabel]
    """The scores that were cut short, and did not stop by rule."""
    unreliable: list[CellLabel]
    """The scores that are not reliable, other than only for being partial."""
    unlike: dict[str, list[CellLabel]]
    """By what differs, the cells that are ranked together though they took unlike tests."""
    sweep_sensitive: list[SweepSensitive]
    """The scores that a sweep moved, the largest change first."""
    fragile: list[FragileLead]
    hidden: list[HiddenClasses]
    drifted: dict[str, list[CellLabel]]
    """By signal, the cells that changed from the suite's earlier runs."""
    serious: pl.DataFrame
    """The findings of high or medium severity."""
    below_constant: list[CellLabel]
    """The reliable scores that are shown to be worse than the best constant answer."""
    weak: list[CellLabel]
    """The reliable scores that are shown to be neither better nor worse than it."""


def find_caveats(data: ReportData) -> Caveats:
    partial = [
        data.label_of(c) for c in data.scored if c.is_partial and not c.record.is_stopped_by_rule
    ]
    # An earlier version's partial rows do not say that they are, so the cells are asked.
    sound = [data.label_of(c) for c in data.scored if c.is_partial and not c.is_unreliable]
    doubted = cell_labels(data.primary.filter("is_unreliable"))
    return Caveats(
        missing=[data.label_of(cell) for cell in data.cells if not cell.is_scored],
        partial=partial,
        unreliable=[cell for cell in doubted if cell not in sound],
        unlike=_unlike(data),
        sweep_sensitive=sorted(
            _sweep_sensitive(data), key=lambda s: -abs(s.furthest["drop"] if s.furthest else 0)
        ),
        fragile=list(fragile_leads(data, data.models)),
        hidden=list(hidden_classes(data)),
        drifted=_drifted(data),
        serious=data.findings.filter(pl.col("severity") != "low", verdict="found"),
        below_constant=cell_labels(data.primary.filter(against_constant() == "worse")),
        weak=cell_labels(data.primary.filter(against_constant() == "undecided")),
    )


def _unlike(data: ReportData) -> dict[str, list[CellLabel]]:
    found: dict[str, list[CellLabel]] = {}
    for note in data.ranking.notes:
        if isinstance(note, UnlikeTest):
            rows = data.primary.filter(pl.col("pipeline").is_in(note.pipelines))
            own = cell_labels(rows.filter(benchmark=note.benchmark))
            found.setdefault(note.reason, []).extend(own)
    return found


def _sweep_sensitive(data: ReportData) -> Iterator[SweepSensitive]:
    for sweep, cells in data.sweeps:
        for cell in cells:
            evidence = sweep_rows(sweep.evidence, cell).filter(verdict="found")
            if traits := evidence["trait"].to_list():
                variants = sweep_rows(sweep.variants, cell)
                moved = variants.filter(pl.col("p_adjusted") <= ALPHA).to_dicts()
                furthest = max(moved, key=lambda row: abs(row["drop"]), default=None)
                reference = variants.row(0, named=True)
                yield SweepSensitive(data.label_of(cell), traits, reference, furthest)


def _drifted(data: ReportData) -> dict[str, list[CellLabel]]:
    found: dict[str, list[CellLabel]] = {}
    for _, run, rows in data.nights:
        changes = rows.filter("drifted", run_id=run.run_id)
        for row, cell in zip(changes.to_dicts(), cell_labels(changes), strict=True):
            signal = row["signal"] + " (under another load)" * has_another_load(row)
            found.setdefault(signal, []).append(cell)
    return found
