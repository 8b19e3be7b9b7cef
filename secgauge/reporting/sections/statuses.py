"""What became of the samples that gave no answer."""

import polars as pl

from secgauge.cells.results import IS_PARTIAL, IS_UNRELIABLE
from secgauge.formatting import counted
from secgauge.reporting import charts
from secgauge.reporting.data import ReportData, cell_labels
from secgauge.reporting.document import (
    Block,
    Bullets,
    Chart,
    Group,
    Legend,
    Paragraph,
    TableBlock,
    Text,
    grid,
    note,
    with_code,
)
from secgauge.reporting.numbers import cell_title, cite, score_badge
from secgauge.tasks.aggregate.reliability import STATUS_COLUMNS

_MOST_PROBLEMS = 20


def statuses(data: ReportData) -> list[Block]:
    rows = data.primary
    asked = pl.col("n_samples") - pl.col("n_not_asked").fill_null(0)
    lost = rows.filter((pl.col("n_answered") < asked) | IS_UNRELIABLE)
    partial = rows.filter(IS_PARTIAL)
    samples = "samples" + " asked" * bool(len(partial))
    blocks: list[Block] = []
    if len(lost):
        used = [s for s, column in STATUS_COLUMNS.items() if s != "answered" and rows[column].sum()]
        blocks += [
            Paragraph(
                f"The share of {samples} that gave no answer, and why. An error is a failed "
                "request, and says nothing about the model."
            ),
            Legend([(f"box {status}", "", status.replace("_", " ")) for status in used]),
            *grid(_status_charts(data) if used else []),
            Group("fold", "Counts, in the cells that lack answers", [_counts(lost)]),
        ]
    elif answered := rows["n_answered"].sum():
        blocks.append(Paragraph(f"All {answered:,} {samples} were answered."))
    if len(doubted := rows.filter(IS_UNRELIABLE)):
        blocks.append(_notes(f"Why {counted(len(doubted), 'score')} cannot be relied on", doubted))
    if len(partial):
        blocks.append(_notes(f"Notes on {counted(len(partial), 'partial score')}", partial))
    return blocks + _problems(data)


def _notes(title: str, rows: pl.DataFrame) -> Group:
    lines: list[Text] = [[cell_title(r), ": ", with_code(r["note"] or "")] for r in rows.to_dicts()]
    return Group("fold", title, [Bullets(lines)])


def _with_unjudged_answers(data: ReportData) -> pl.DataFrame:
    """Return the primary rows, with the responses that no judge got to among the answered."""
    unjudged = {
        data.label_of(cell): len(
            cell.samples("outcome", "asked").filter(~pl.col("asked"), outcome="ok")
        )
        for cell in data.scored
        if cell.is_partial
    }
    more = [unjudged.get(label, 0) for label in cell_labels(data.primary)]
    return data.primary.with_columns(pl.col("n_answered") + pl.Series(more))


def _status_charts(data: ReportData) -> list[Block]:
    rows = _with_unjudged_answers(data)

    def sums(by: str, pipeline: str) -> charts.StatusCounts:
        groups = rows.filter(pipeline=pipeline).group_by(by, maintain_order=True)
        table = groups.agg(**{status: pl.sum(column) for status, column in STATUS_COLUMNS.items()})
        return {row.pop(by): row for row in table.to_dicts()}

    panels = {("By model", each): sums("name", each) for each in data.pipelines}
    if len(data.benchmarks) > 1:
        first = data.pipelines[0]
        panels["By benchmark", first] = sums("benchmark", first)
    specs = charts.shares(list(panels.values()))
    return [Chart(*titles, spec) for titles, spec in zip(panels, specs, strict=True)]


def _counts(rows: pl.DataFrame) -> TableBlock:
    columns = [("samples", "n_samples"), *STATUS_COLUMNS.items(), ("unscored", "n_unscored")]
    columns.append(("not asked", "n_not_asked"))
    return TableBlock.of(
        {
            "Cell": [cell_title(row), score_badge(row)],
            **{
                title.replace("_", " ").capitalize(): cite("results", row, column)
                for title, column in columns
                if rows[column].sum()
            },
        }
        for row in rows.to_dicts()
    )


def _problems(data: ReportData) -> list[Block]:
    """Return the cells' problems. An error may quote the prompt, so private ones are left out."""
    lines: list[Text] = [
        [
            cell_title(data.label_of(cell)._asdict()),
            ": ",
            "" if cell.is_scored else "No results. ",
            "The cause is private." if cell.benchmark in data.withheld else " ".join(problems),
        ]
        for cell in data.cells
        if (problems := cell.record.problems) or not cell.is_scored
    ]
    left = len(lines) - _MOST_PROBLEMS
    rest = [note(with_code(f"`secgauge show` has the other {left:,}."))] if left > 0 else []
    return [Group("card", "Problems", [Bullets(lines[:_MOST_PROBLEMS]), *rest])] if lines else []
