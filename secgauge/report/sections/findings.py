"""What the audit found, what became of the samples, and who judged them."""

import json
import re

import polars as pl

from secgauge.figures import Row, counted
from secgauge.report import charts
from secgauge.report.document import (
    Block,
    Bullets,
    Chart,
    Facts,
    Group,
    Legend,
    Paragraph,
    Section,
    Styled,
    Table,
    Text,
    grid,
    note,
    series,
    with_code,
)
from secgauge.report.material import Material
from secgauge.report.numbers import UNRELIABLE, cite
from secgauge.store.queries import query
from secgauge.tasks.aggregate.reliability import STATUS_COLUMNS

SEVERITY_BADGES = {
    "high": Styled("high", "bad"),
    "medium": Styled("medium", "warn"),
    "low": Styled("low", "neutral"),
}
_CHECK_TITLES = {
    "limited-coverage": "Narrow coverage",
    "gold-label": "Doubtful answer keys",
    "format-leakage": "Sample answers in the prompt",
    "prompt-conflict": "Conflicting instructions",
    "template-mismatch": "A mismatched chat template",
    "stop-sequence": "Responses cut by a stop sequence",
    "token-budget": "Responses cut short",
    "temperature-drift": "An unintended temperature",
    "extractor-divergence": "Extractors that disagree",
    "denominator-inflation": "Unanswered samples not counted",
    "metric-direction": "Metrics that run opposite ways",
    "reasoning-conflict": "Reasoning taken for the answer",
    "logprob-divergence": "Text and log-probabilities at odds",
    "metric-drift": "One task scored in several ways",
    "aggregation-inconsistency": "Unlike ways of counting",
}
_FLAG = re.compile(r"(--(?:set|pipeline) [\w.=-]*\w)(?=[,.]?(?: |$))")
_MOST_CASES = 40
_MOST_PROBLEMS = 20
_VERDICTS = """
    SELECT run_id, model, benchmark, pipeline, judge, count(*) AS asked, count(verdict) AS given,
        histogram(verdict)::JSON::VARCHAR AS verdicts
    FROM verdicts WHERE list_contains(?, run_id) GROUP BY ALL ORDER BY ALL
"""


def cell_title(row: Row) -> Text:
    return [Styled(row["name"], "name"), f" · {row['benchmark']} · {row['pipeline']}"]


def check_title(check_id: str) -> str:
    return _CHECK_TITLES.get(check_id, check_id)


def _fix(fix: str) -> Text:
    return with_code(fix if "`" in fix else _FLAG.sub(r"`\1`", fix))


def findings(material: Material) -> Section:
    table = material.findings
    if table.is_empty():
        return Section("findings", "Findings", [])
    found = table.filter(verdict="found").partition_by("check_id", maintain_order=True)
    ran = f"The audit ran {counted(table['check_id'].n_unique(), 'check')} on each cell"
    told = f"{ran}, and {len(found)} found something. Each is shown by its worst case."
    blocks: list[Block] = [Paragraph(told if found else f"{ran}, and found nothing.")]
    blocks += [_check(rows) for rows in found]
    unassessed = table.filter(verdict="not_assessed").partition_by("check_id", maintain_order=True)
    lines: list[dict[str, Text]] = [
        {
            "Check": Styled(rows["check_id"][0], "name"),
            "Where": counted(len(rows), "cell"),
            "Why, in the first of them": rows["evidence"][0],
            "What it needs": with_code(rows["fix"][0] or ""),
        }
        for rows in unassessed
    ]
    if lines:
        title = f"Not assessed: {counted(len(lines), 'check')}, in some cells or all"
        blocks.append(Group("fold", title, [Table.of(lines)]))
    clear = table.filter((pl.col("verdict") == "clear").all().over("check_id"))["check_id"]
    if len(clear):
        blocks.append(note(f"Clear in every cell: {', '.join(clear.unique().sort())}."))
    return Section("findings", "Findings", blocks)


def _check(rows: pl.DataFrame) -> Group:
    worst, *others = rows.head(_MOST_CASES + 1).to_dicts()
    facts: list[tuple[str, Text]] = [("Cell", cell_title(worst)), ("Evidence", worst["evidence"])]
    if worst["examples"]:
        facts.append(("Items", series(worst["examples"], 8)))
    if worst["fix"]:
        facts.append(("Fix", _fix(worst["fix"])))
    blocks: list[Block] = [Facts(facts)]
    lines: list[dict[str, Text]] = [
        {
            "Severity": SEVERITY_BADGES[row["severity"]],
            "Cell": cell_title(row),
            "Points": cite("findings", row, "points"),
            "Evidence": row["evidence"],
            "Fix": _fix(row["fix"] or "") if row["fix"] != worst["fix"] else "As above.",
        }
        for row in others
    ]
    if lines:
        left = len(rows) - 1 - len(lines)
        rest = [note(with_code(f"`secgauge audit` has the other {left:,}."))] if left else []
        blocks.append(Group("fold", counted(len(rows) - 1, "other cell"), [Table.of(lines), *rest]))
    title: Text = [SEVERITY_BADGES[worst["severity"]], " ", check_title(worst["check_id"])]
    stake: Text = (
        [cite("findings", worst, "points"), " points at stake · "] if worst["points"] else ""
    )
    return Group("card", title, blocks, [stake, worst["check_id"]])


def statuses(material: Material) -> Section:
    rows = material.primary
    lost = rows.filter((pl.col("n_answered") < pl.col("n_samples")) | ~pl.col("reliable"))
    blocks: list[Block] = []
    if len(lost):
        used = [s for s, column in STATUS_COLUMNS.items() if s != "answered" and rows[column].sum()]
        blocks += [
            Paragraph(
                "The share of samples that gave no answer, and why. An error is a failed request, "
                "and says nothing about the model."
            ),
            Legend([(f"box {status}", "", status.replace("_", " ")) for status in used]),
            *grid(_status_charts(material) if used else []),
            Group("fold", "Counts, in the cells that lack answers", [_counts(lost)]),
        ]
    elif len(rows):
        blocks.append(Paragraph(f"All {rows['n_samples'].sum():,} samples were answered."))
    if unreliable := [row for row in rows.to_dicts() if not row["reliable"]]:
        reasons = [[cell_title(row), ": ", with_code(row["note"] or "")] for row in unreliable]
        title = f"Why {counted(len(reasons), 'score')} cannot be relied on"
        blocks.append(Group("fold", title, [Bullets(reasons)]))
    return Section("statuses", "Statuses", blocks + _problems(material))


def _status_charts(material: Material) -> list[Block]:
    def chart(rows: pl.DataFrame, by: str, title: str, subtitle: str) -> Chart:
        sums = rows.group_by(by, maintain_order=True).agg(
            pl.col(column).sum().alias(status) for status, column in STATUS_COLUMNS.items()
        )
        return Chart(title, subtitle, charts.shares([(r.pop(by), r) for r in sums.to_dicts()]))

    rows, first = material.primary, material.pipelines[0]
    drawn: list[Block] = [
        chart(rows.filter(pipeline=pipeline), "name", "By model", pipeline)
        for pipeline in material.pipelines
    ]
    if len(material.benchmarks) > 1:
        drawn.append(chart(rows.filter(pipeline=first), "benchmark", "By benchmark", first))
    return drawn


def _counts(rows: pl.DataFrame) -> Table:
    columns = [("samples", "n_samples"), *STATUS_COLUMNS.items(), ("unscored", "n_unscored")]
    return Table.of(
        {
            "Cell": [cell_title(row), [] if row["reliable"] else [" ", UNRELIABLE]],
            **{
                title.replace("_", " ").capitalize(): cite("results", row, column)
                for title, column in columns
                if rows[column].sum()
            },
        }
        for row in rows.to_dicts()
    )


def _problems(material: Material) -> list[Block]:
    """An endpoint's error may quote the prompt, so a private benchmark's is left out."""
    lines: list[Text] = [
        [
            Styled(material.name_of(cell), "name"),
            f" · {cell.benchmark} · {cell.pipeline}: ",
            "" if cell.record.scored else "No results. ",
            "The cause is private." if cell.benchmark in material.withheld else " ".join(problems),
        ]
        for cell in material.cells
        if (problems := cell.record.problems) or not cell.record.scored
    ]
    left = len(lines) - _MOST_PROBLEMS
    rest = [note(with_code(f"`secgauge show` has the other {left:,}."))] if left > 0 else []
    return [Group("card", "Problems", [Bullets(lines[:_MOST_PROBLEMS]), *rest])] if lines else []


def judges(material: Material) -> Section:
    judged = [cell for cell in material.scored if cell.record.cell.pipeline.score.judge]
    if not judged:
        return Section("judges", "Judges", [])
    cells = {(c.run.run_id, c.model, c.benchmark, c.pipeline) for c in judged}
    counts = query(material.store, _VERDICTS, [[run.run_id for run in material.runs]])
    lines: list[dict[str, Text]] = [
        {
            "Cell": cell_title(row),
            "Judge": Styled(row["judge"], "name"),
            "Verdicts": f"{row['given']:,} of {row['asked']:,}",
            "Of which": _tally(row["verdicts"]),
        }
        for row in material.named(counts).to_dicts()
        if (row["run_id"], row["model"], row["benchmark"], row["pipeline"]) in cells
    ]
    told = (
        "These scores are a model's opinion, asked one criterion at a time. Its instructions are "
        "in the disclosure cards. `secgauge review` measures how well it agrees with people."
    )
    blocks: list[Block] = [Paragraph(with_code(told)), Table.of(lines)]
    return Section("judges", "Judges", blocks if lines else [])


def _tally(histogram: str | None) -> str:
    counts = json.loads(histogram or "{}")
    return ", ".join(f"{verdict}: {count:,}" for verdict, count in counts.items())
