"""Findings as people read them: the few that matter, or all of an audit."""

import sys
from contextlib import redirect_stdout
from typing import Any

import polars as pl

from secgauge.cli.output import print_prose
from secgauge.figures import counted

MOST_SHOWN = 5
_EXAMPLES_SHOWN = 5
_SEVERITIES = ["high", "medium", "low"]


def print_findings(
    findings: pl.DataFrame, run_id: str | None = None, to_stderr: bool = False
) -> None:
    """The worst case of each check that found something of high or medium severity."""
    with redirect_stdout(sys.stderr if to_stderr else sys.stdout):
        found = _worst_first(findings)
        serious = found.filter(pl.col("severity") != "low")
        groups = serious.partition_by("check_id", maintain_order=True)
        if groups:
            print("\nFindings")
        for rows in groups[:MOST_SHOWN]:
            others = f" and {counted(len(rows) - 1, 'other cell')}" if len(rows) > 1 else ""
            worst = rows.row(0, named=True)
            _print_finding(worst, f"{_title(worst)}{others}", with_examples=False)
        left = len(found) - min(len(groups), MOST_SHOWN)
        if left and run_id:
            command = f"`secgauge audit {run_id}`"
            if groups:
                print(f"  {command} has all {counted(len(found), 'finding')}.")
            else:
                print(f"\nThe audit found nothing serious. {command} has {counted(left, 'note')}.")


def print_audit(findings: pl.DataFrame) -> None:
    """Every finding by cell, and then what could not be assessed."""
    several_runs = findings["run_id"].n_unique() > 1
    for rows in findings.partition_by(
        "run_id", "model", "benchmark", "pipeline", maintain_order=True
    ):
        first = rows.row(0, named=True)
        tally = ", ".join(
            f"{(rows['verdict'] == verdict).sum()} {verdict.replace('_', ' ')}"
            for verdict in ("found", "clear", "not_assessed")
        )
        print()
        print_prose(f"{_title(first)}{' · ' + first['run_id'] if several_runs else ''}: {tally}")
        for row in _worst_first(rows).iter_rows(named=True):
            _print_finding(row, None, with_examples=True)
    unassessed = findings.filter(pl.col("verdict") == "not_assessed")
    if len(unassessed):
        print("\nNot assessed")
    for (check, evidence, fix), rows in unassessed.group_by(
        "check_id", "evidence", "fix", maintain_order=True
    ):
        print_prose(
            f"{check}, in {counted(len(rows), 'cell')}: {evidence} {fix or ''}", "      ", "  "
        )


def _worst_first(findings: pl.DataFrame) -> pl.DataFrame:
    return findings.filter(pl.col("verdict") == "found").sort(
        pl.col("severity").cast(pl.Enum(_SEVERITIES)),
        "points",
        descending=[False, True],
        nulls_last=True,
        maintain_order=True,
    )


def _print_finding(row: dict[str, Any], where: str | None, with_examples: bool) -> None:
    points = "" if row["points"] is None else f", {row['points']:.1f} points at stake"
    heading = f"{row['check_id']} ({row['severity']}{points}){': ' + where if where else ''}"
    print_prose(heading, "      ", "  ")
    print_prose(row["evidence"], "    ")
    if with_examples and row["examples"]:
        print_prose(f"Items: {', '.join(row['examples'][:_EXAMPLES_SHOWN])}", "    ")
    if row["fix"]:
        print_prose(f"Fix: {row['fix']}", "    ")


def _title(row: dict[str, Any]) -> str:
    return f"{row['model']} · {row['benchmark']} · {row['pipeline']}"
