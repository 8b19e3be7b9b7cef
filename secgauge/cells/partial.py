"""What is said of a partial score: how much of its benchmark was asked, and why no more."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from secgauge.formatting import counted
from secgauge.schemas.decision import DECIDED
from secgauge.schemas.run import WAITING, CellRecord
from secgauge.tasks.score.judge_checks import is_judged

_BECAUSE = {
    "cap": "the spending cap was reached",
    "interruption": "the run was interrupted",
    "endpoint": "the {who}'s endpoint could not be used any further",
    "early_failures": "the first responses were all unusable",
    DECIDED: "the run stopped by rule",
    WAITING: "the run left to wait for a batch",
    "disk": "the disk was nearly full",
}
SCORED_OVER_ALL = (
    "An earlier version scored the samples that were never asked as errors. `secgauge rescore` "
    "leaves them out."
)
_ASKED_IN = {"generate": "model", "extract": "judge", "score": "judge"}


def why_stopped(record: CellRecord) -> str:
    """Return, as a clause, why some of the cell's samples were not asked."""
    facts = {str(stage): artifact.facts for stage, artifact in record.artifacts.items()}
    clauses = (
        _BECAUSE.get(str(facts.get(stage, {}).get("stopped_by")), "").format(who=who)
        for stage, who in _ASKED_IN.items()
    )
    return " and ".join(dict.fromkeys(filter(None, clauses))) or "the run stopped early"


def with_partial_notes(aggregates: pl.DataFrame, record: CellRecord) -> pl.DataFrame:
    """Return the rows, with a note that begins by saying so on each that is partial.

    The aggregate stage cannot say it: runs that stop for different reasons share its output.
    """
    noun = "item" if record.cell.pipeline.generate.repeats == 1 else "sample"
    why, verb = why_stopped(record), "asked and judged" if is_judged(record.cell) else "asked"

    def note(row: Mapping[str, Any]) -> str | None:
        total, lacking = row["n_samples"], row["n_not_asked"]
        of_all = f"of {counted(total, noun)} {'were' if total - lacking > 1 else 'was'} {verb}"
        if record.is_stopped_by_rule and why == _BECAUSE[DECIDED]:
            told = f"Stopped by rule after {total - lacking:,} of {counted(total, noun)}."
            told += "" if row["value"] is None else " The score is over those asked."
        elif lacking == total:
            told = f"No value: none {of_all}, because {why}."
        else:
            over = "" if row["value"] is None else " The score is partial: it leaves out the rest."
            told = f"Only {total - lacking:,} {of_all}, because {why}.{over}"
        return f"{told * bool(lacking)} {row['note'] or ''}".strip() or None

    notes = [note(row) for row in aggregates.iter_rows(named=True)]
    return aggregates.with_columns(note=pl.Series(notes, dtype=pl.String))
