"""A finished run as Prefect artifacts. They hold figures and names, and no prompt or response."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from prefect import get_run_logger
from prefect.artifacts import create_markdown_artifact, create_table_artifact

from secgauge.analysis.decisions import RunVerdict
from secgauge.auditing.causes import Cause, causes_of
from secgauge.cells.results import primary_rows, with_doubts
from secgauge.cells.selection import run_cells
from secgauge.escaping import for_markdown, on_one_line
from secgauge.formatting import (
    dollars,
    figure,
    how_partial,
    listed,
    metric_title,
    partial_word,
    span,
)
from secgauge.gating.result import GateResult
from secgauge.schemas.run import Run
from secgauge.schemas.run_tables import CELL_COLUMNS
from secgauge.store.runs import read_run_table
from secgauge.tasks.context import Context

MOST_ROWS = 1000
_MOST_SCORES_LOGGED = 50
_INSIDE_MARKUP = re.compile(r"(?<=<)(?=\S)|(?<=\])(?=[(\[])|(?<=:)(?=//)|(?<=www)(?=\.)")


def publish_run(run: Run, context: Context) -> None:
    cells = run_cells(context.store, run)
    results = primary_rows(read_run_table(context.store, run.run_id, "results"))
    findings = read_run_table(context.store, run.run_id, "findings")
    causes = causes_of(findings)
    private = {cell.benchmark for cell in cells if cell.is_private}
    with _tolerated(context):
        if (verdict := RunVerdict.of(cells)) and verdict.headline:
            _publish_decisions(verdict)
        if not results.is_empty():
            about = f"The scores of run {run.run_id}."
            marked = with_doubts(results, [cell for cell in cells if cell.is_scored])
            scores = [_result(row) for row in marked.to_dicts()]
            _table("results", scores, about)
            _log_scores(scores)
        if causes:
            about = f"What may distort the scores of run {run.run_id}, the largest first."
            _table("findings", [_cause(cause, private) for cause in causes], about)
        elif not findings.is_empty():
            clear = (findings["verdict"] == "clear").sum()
            text = f"No findings: {clear} checks clear, {len(findings) - clear} not assessed."
            create_markdown_artifact(text, "findings", f"The audit of run {run.run_id}.")


def _publish_decisions(verdict: RunVerdict) -> None:
    run_id = verdict.run.run_id
    get_run_logger().info("%s", on_one_line(verdict.paragraph))
    create_markdown_artifact(verdict_markdown(verdict), "verdict", f"What run {run_id} decided.")


def verdict_markdown(verdict: RunVerdict) -> str:
    lines = [verdict.line(each) for each in verdict.listed[:MOST_ROWS]]
    header = [name for name in (lines[0] if lines else ()) if any(each[name] for each in lines)]
    rows = [header, ["---"] * len(header), *([each[name] for name in header] for each in lines)]
    table = "\n".join(f"| {' | '.join(map(for_markdown, row))} |" for row in rows if row)
    before = verdict.grounds, verdict.other_checks
    after = *verdict.notes(verdict.listed), verdict.in_full, verdict.caution
    parts = f"## {for_markdown(verdict.headline)}", *map(for_markdown, before), table
    return "\n\n".join(filter(None, (*parts, *map(for_markdown, after))))


def publish_verdict(verdict: GateResult, context: Context) -> None:
    with _tolerated(context):
        about = f"The gate's verdict on run {verdict.run_id}."
        create_markdown_artifact(verdict.markdown(), "gate", about)


@contextmanager
def _tolerated(context: Context) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        context.reporter.warn(
            f"The run is stored, but Prefect did not take its artifacts ({type(error).__name__})."
        )


def _table(key: str, rows: list[dict[str, str]], about: str) -> None:
    if len(rows) > MOST_ROWS:
        about += f" These are the first {MOST_ROWS:,} of {len(rows):,} rows."
    shown = [{name: _inert(text) for name, text in row.items()} for row in rows[:MOST_ROWS]]
    create_table_artifact(shown, key, about)


def _inert(text: str) -> str:
    """Return the text with an invisible word joiner inside each tag and link.

    One of Prefect's UIs reads a cell as Markdown and the other does not, so no escape suits both.
    """
    return _INSIDE_MARKUP.sub("\u2060", on_one_line(text))


def _log_scores(scores: list[dict[str, str]]) -> None:
    """Put the scores in the log, which is the tab that opens first."""
    line = "{model} · {benchmark} · {pipeline}: {metric} {value} ({95% interval})"
    lines = [on_one_line(line.format_map(score)) for score in scores[:_MOST_SCORES_LOGGED]]
    get_run_logger().info("%s", "\n".join([*lines, "The Artifacts tab has the results table."]))


def _result(row: dict[str, Any]) -> dict[str, str]:
    is_fraction, asked = row["is_fraction"], how_partial(row)
    mark = (
        f", {partial_word(row)}: {asked}" + ", unreliable" * row["is_unreliable"] if asked else ""
    )
    is_sound_so_far = row["is_stopped"] and not row["is_unreliable"]
    return {
        **{column: row[column] for column in CELL_COLUMNS},
        "metric": metric_title(row),
        "value": figure(row["value"], is_fraction) + mark,
        "95% interval": span(row["ci_low"], row["ci_high"], is_fraction),
        "answered": f"{row['n_answered']}/{row['n_samples'] - (row['n_not_asked'] or 0)}",
        "errors": str(row["n_errors"]),
        "reliable": "yes" if row["reliable"] else "stopped by rule" if is_sound_so_far else "no",
        "cost": dollars(row["cost_usd"]),
    }


def _cause(cause: Cause, private: set[str]) -> dict[str, str]:
    row, is_private = cause.largest, bool(private.intersection(cause.names("benchmark")))
    return {
        "severity": cause.severity,
        "points": "" if row["points"] is None else f"{row['points']:.1f}",
        "check": row["check_id"],
        **{column: listed(cause.names(column)) for column in CELL_COLUMNS},
        "evidence": "Private." if is_private else cause.evidence,
        "fix": "" if is_private else row["fix"] or "",
    }
