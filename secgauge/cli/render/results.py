"""A run as people read it: its scores, and what they should know before trusting them."""

import sys
from collections.abc import Sequence

import polars as pl

from secgauge.analysis.conclusions import is_part_of_score
from secgauge.analysis.decisions import RunVerdict
from secgauge.api.running import say_how_it_ended, say_what_was_decided
from secgauge.cells.partial import SCORED_OVER_ALL
from secgauge.cells.results import IS_PARTIAL, meanings_of, primary_rows, result_rows, with_doubts
from secgauge.cells.selection import run_cells, scored_cells
from secgauge.cells.stored import StoredCell
from secgauge.cli.options import TableFormat
from secgauge.cli.output import print_lines, print_prose, print_table, row_groups
from secgauge.cli.render.decisions import print_verdict
from secgauge.cli.render.findings import cells_title, print_findings
from secgauge.cli.render.parts import print_parts
from secgauge.escaping import for_terminal, on_one_line
from secgauge.formatting import (
    UNKNOWN,
    Row,
    cell_title,
    counted,
    dollars,
    figure,
    metric_title,
    range_ends,
    score_mark,
    seconds,
    span,
    with_status,
)
from secgauge.schemas.errors import IncompleteError
from secgauge.schemas.run_tables import CELL_COLUMNS
from secgauge.store.runs import read_run_table
from secgauge.tasks.context import Context
from secgauge.tasks.formats import AnswerKind, format_or_default
from secgauge.workflow import FinishedRun

MOST_PROBLEMS_SHOWN = 10
MOST_NOTES_SHOWN = 5
_CELLS_ON_A_SCREEN = 12
_FIGURES = ("value", "95% interval", "pipeline range", "best constant", "counted")
_UNANSWERED = ("errors", "refused", "truncated", "empty", "ambiguous", "no_answer", "unscored")


def report_new_run(finished: FinishedRun, context: Context, format: TableFormat) -> int:
    """Print a run that has just ended, and return the command's exit status."""
    run, store = finished.run, context.store
    results = read_run_table(store, run.run_id, "results")
    verdict = RunVerdict.of(run_cells(store, run))
    if format != "table":
        say_what_was_decided(run, context)
        print_table(result_rows(results), format)
    elif not run.is_waiting:
        if verdict:
            gate = finished.verdict
            print_verdict(verdict, in_full=False, fails_gate=bool(gate and gate.exit_status))
        print_run(scored_cells(store, run), results, every_metric=False)
    findings = read_run_table(store, run.run_id, "findings")
    print_findings(findings, run.run_id, to_stderr=format != "table")
    status = report_end(finished, context)
    has_scrolled = format == "table" and len(run.cells) > _CELLS_ON_A_SCREEN
    if verdict and verdict.decisions and has_scrolled and not finished.verdict:
        context.reporter.say(on_one_line(verdict.headline))
    return status


def report_end(finished: FinishedRun, context: Context) -> int:
    """Say how a run ended, and return the command's exit status."""
    run = finished.run
    sys.stdout.flush()
    say_how_it_ended(finished, context)
    for problem in run.faults[:MOST_PROBLEMS_SHOWN]:
        print(f"Error: {for_terminal(problem)}", file=sys.stderr)
    if len(run.faults) > MOST_PROBLEMS_SHOWN:
        context.reporter.say(f"`secgauge show {run.run_id}` has the other problems.")
    return 0 if run.state == "complete" else IncompleteError.exit_status


def print_run(cells: Sequence[StoredCell], results: pl.DataFrame, every_metric: bool) -> None:
    """Print the results of these cells of one run."""
    results = with_doubts(results, cells)
    for cell in (cell for cell in cells if cell.was_not_needed):  # The verdict names their models.
        results = results.remove(**dict(zip(CELL_COLUMNS, cell.names, strict=True)))
    private = [cell.benchmark for cell in cells if cell.is_private]
    is_withheld = pl.col("benchmark").is_in(private) & pl.col("slice_by").is_not_null()
    withheld, results = results.filter(is_withheld), results.filter(~is_withheld)
    is_wanted = pl.col("slice_by").is_null() if every_metric else is_part_of_score(*CELL_COLUMNS)
    # Accuracy alone hides what becomes of a rare class.
    classified = [cell.benchmark for cell in cells if cell.format.has_classes]
    is_wanted |= pl.col("benchmark").is_in(classified) & pl.col("slice_by").is_null()
    shown = results.filter(pl.col("is_primary") | is_wanted)
    for rows in row_groups(shown, "model"):
        print(f"\n{on_one_line(rows[0]['model'])}")
        print_lines([_score_line(row) for row in rows], _FIGURES, blank=("", UNKNOWN))
    for name in withheld["benchmark"].unique(maintain_order=True):
        print_prose(f"{name} is private, so its slices are only in the SQL view `breakdowns`.")
    _print_slice_doubt(shown)
    for meaning in meanings_of(cells):
        print_prose(meaning)
    print_parts(cells, in_full=every_metric)
    why = pl.col("note").str.strip_suffix(pl.col("remark").fill_null("")).str.strip_chars()
    partial = primary_rows(results).filter(IS_PARTIAL, ~pl.col("is_stopped")).with_columns(note=why)
    _print_notes("Partial, and so not ranked", partial)
    noted = primary_rows(results).with_columns(note="remark").drop_nulls("note")
    _print_common_grounds(cells)
    _print_notes("! Not reliable", noted.filter("is_unreliable"))
    if any(cell.counts_unasked_as_errors for cell in cells):
        print_prose(SCORED_OVER_ALL, "  ")
    kinds = {name: format_or_default(name).kind for name in results["format"].unique()}
    of_rules = [name for name, kind in kinds.items() if kind is AnswerKind.DETECTION_RULE]
    trivial = primary_rows(results).filter(pl.col("format").is_in(of_rules))
    baselines = trivial.with_columns(
        note=pl.format("The best constant is a rule {}.", "baseline_answer")
    )
    others = noted.filter(~pl.col("is_unreliable"))
    _print_notes("Notes", pl.concat([others, baselines.drop_nulls("note")]))


def _print_slice_doubt(shown: pl.DataFrame) -> None:
    """Explain the mark on a slice whose cell has none, and so no note."""
    sound = primary_rows(shown).filter("reliable")
    if len(shown.filter("is_unreliable").join(sound, CELL_COLUMNS, "semi").drop_nulls("slice_by")):
        print_prose(
            "! In that slice alone, too many samples are missing, cut off or unread: see `note` "
            "in the view `breakdowns`."
        )


def _print_common_grounds(cells: Sequence[StoredCell]) -> None:
    if not any(cell.is_partial for cell in cells):
        return
    from secgauge.analysis.common_ground import common_grounds, how_to_compare

    found = list(common_grounds(cells))
    for each in (each for each in found if not each.is_as_scored):
        print(f"\n{on_one_line(each.title)}")
        print_lines(each.lines, _FIGURES)
        if each.omission:
            print_prose(each.omission)
    if found:
        print()
        print_prose(how_to_compare(found))


def _print_notes(heading: str, cells: pl.DataFrame) -> None:
    groups = row_groups(cells, "note")
    if groups:
        print(f"\n{heading}")
    for rows in groups[:MOST_NOTES_SHOWN]:
        print_prose(f"{cells_title(rows)}: {rows[0]['note']}", "    ", "  ")
    if left := sum(map(len, groups[MOST_NOTES_SHOWN:])):
        print(f"  And {counted(left, 'more cell')}: see `note` in the `results` view.")


def _score_line(row: Row) -> dict[str, str]:
    is_fraction = row["is_fraction"]
    results = ("refused",) * format_or_default(row["format"]).measures_refusals
    counts = ((name, row[f"n_{name}"]) for name in _UNANSWERED if name not in results)
    unanswered = ", ".join(with_status(count, name) for name, count in counts if count)
    return {
        "benchmark": f"  {row['slice_by']}={row['slice']}" if row["slice_by"] else row["benchmark"],
        "pipeline": row["pipeline"],
        "metric": metric_title(row),
        "value": figure(row["value"], is_fraction),
        " ": score_mark(row),
        "95% interval": span(row["ci_low"], row["ci_high"], is_fraction),
        "pipeline range": span(row["range_low"], row["range_high"], is_fraction),
        "best constant": figure(row["baseline"], is_fraction),
        "against it": row["baseline_verdict"] or "",
        "counted": f"{row['n_counted']}/{row['n_samples']}",
        "verdict": row["pass_verdict"] or "",
        "unanswered": unanswered if row["is_primary"] else "",
        "range ends": range_ends(row),
    }


def print_serving(results: pl.DataFrame) -> None:
    is_known = pl.col("oldest_response_at", "latency_p50_s", "cost_usd").is_not_null()
    cells = primary_rows(results).filter(pl.any_horizontal(is_known))
    if cells.is_empty():
        return
    print("\nServing, as p50 / p95")
    lines = [_serving_line(row) for row in cells.to_dicts()]
    print_lines(lines, list(lines[0])[1:], blank=(UNKNOWN,))


def _serving_line(row: Row) -> dict[str, str]:
    def pair(pattern: str) -> str:
        middle, high = row[pattern.format("p50")], row[pattern.format("p95")]
        if middle is None:
            return UNKNOWN
        show = seconds if pattern.endswith("_s") else lambda tokens: f"{tokens:.0f}"
        return f"{show(middle)} / {show(high)}"

    def money(value: float | None) -> str:
        return UNKNOWN if value is None else dollars(value)

    return {
        "cell": cell_title(row),
        "total time": pair("latency_{}_s"),
        "first token": pair("ttft_{}_s"),
        "per token": pair("tpot_{}_s"),
        "in flight": f"{row['in_flight_p50'] or UNKNOWN}",
        "tokens in": pair("input_tokens_{}"),
        "tokens out": pair("output_tokens_{}"),
        "retries": str(row["n_retries"]),
        "cost": money(row["cost_usd"]),
        "per correct": money(row["cost_per_correct_usd"]),
    }
