"""The audit as people read it: the few causes that matter most, or all that it concluded."""

import sys
from contextlib import redirect_stdout

import polars as pl

from secgauge.auditing.base import SERVED_MODELS
from secgauge.auditing.causes import Cause, causes_of
from secgauge.cli.output import print_prose, row_groups
from secgauge.formatting import Row, cell_title, counted
from secgauge.schemas.run_tables import CELL_COLUMNS

MOST_SHOWN = 5
_EXAMPLES_SHOWN = 5
_PARTS_IN_BRIEF = 3


def print_findings(
    findings: pl.DataFrame, run_id: str | None = None, to_stderr: bool = False
) -> None:
    """Print the largest causes of high or medium severity.

    Without a run whose audit has the rest, as in a dry run, no cause is left out.
    """
    causes = shown = causes_of(findings)
    if run_id:
        shown = [cause for cause in causes if cause.severity != "low"][:MOST_SHOWN]
    with redirect_stdout(sys.stderr if to_stderr else sys.stdout):
        if shown:
            print("\nFindings")
        for cause in shown:
            if cause.largest["check_id"] == SERVED_MODELS and not to_stderr:
                print_prose(f"{cause.title}: see its note, above.", "      ", "  ")
            else:
                _print_cause(cause, is_brief=run_id is not None)
        if shown and len(causes) > len(shown):
            print(f"  `secgauge audit {run_id}` has all {len(causes):,} causes.")
        elif causes and not shown:
            minor = counted(len(causes), "minor cause")
            print(f"\nThe audit found nothing serious. `secgauge audit {run_id}` has {minor}.")


def print_audit(findings: pl.DataFrame) -> None:
    """Print every cause, the largest first, and then what is not assessed or is clear."""
    cells = counted(len(findings.unique(["run_id", *CELL_COLUMNS])), "cell")
    if causes := causes_of(findings):
        print(
            f"{counted(len(causes), 'cause')} in {cells}"
            + ", the largest first" * (len(causes) > 1)
        )
    else:
        print(f"The audit found nothing in {cells}.")
    for cause in causes:
        print()
        _print_cause(cause)
    unassessed = findings.filter(pl.col("verdict") == "not_assessed")
    if len(unassessed):
        print("\nNot assessed")
    for same in row_groups(unassessed, "check_id", "evidence"):
        row = same[0]
        where = f"{row['check_id']}, in {counted(len(same), 'cell')}"
        print_prose(f"{where}: {row['evidence']} {row['fix'] or ''}".strip(), "    ", "  ")
    clear = findings.filter((pl.col("verdict") == "clear").all().over("check_id"))
    if len(clear):
        checks = ", ".join(clear["check_id"].unique(maintain_order=True))
        print()
        print_prose(f"Clear in {cells}: {checks}.", "  ", "")


def cells_title(rows: list[Row]) -> str:
    """Return the first row's cell, and the number of other cells that it stands for."""
    others = f" and {counted(len(rows) - 1, 'other cell')}" if len(rows) > 1 else ""
    return cell_title(rows[0]) + others


def _print_cause(cause: Cause, is_brief: bool = False) -> None:
    print_prose(cause.title, "      ", "  ")
    for paragraph in cause.paragraphs(_PARTS_IN_BRIEF) if is_brief else cause.paragraphs():
        print_prose(paragraph, "    ")
    largest, items = cause.largest, cause.examples
    if items and not is_brief:
        place = f" of {largest['benchmark']}" if len(cause.names("benchmark")) > 1 else ""
        more = ", ..." if len(items) > _EXAMPLES_SHOWN else ""
        print_prose(f"Items{place}: {', '.join(items[:_EXAMPLES_SHOWN])}{more}", "    ")
    if largest["fix"]:
        print_prose(f"Fix: {largest['fix']}", "    ")
