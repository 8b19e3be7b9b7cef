"""What the audit found, cause by cause."""

import re

import polars as pl

from secgauge.auditing.causes import Cause, causes_of
from secgauge.formatting import counted
from secgauge.reporting.data import CellLabel, ReportData
from secgauge.reporting.document import (
    Block,
    Facts,
    Group,
    Paragraph,
    Styled,
    TableBlock,
    Text,
    names,
    note,
    series,
    with_code,
)
from secgauge.reporting.numbers import cell_title, cite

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


def cause_title(cause: Cause) -> str:
    """Return the cause's summary, or else what its check looks for, with no full stop."""
    check_id = cause.largest["check_id"]
    return str(cause.largest["summary"] or _CHECK_TITLES.get(check_id, check_id)).rstrip(".")


def cells_of(cause: Cause) -> list[CellLabel]:
    return [CellLabel(*(row[column] for column in CellLabel._fields)) for row in cause.findings]


def stake_of(cause: Cause) -> Text:
    """Return the points at stake in the cause's largest finding, if they are known."""
    figure: Text = [cite("findings", cause.largest, "points"), " points"]
    return ["up to " * cause.has_smaller, figure] if cause.largest["points"] is not None else ""


def _fix(fix: str) -> Text:
    return with_code(fix if "`" in fix else _FLAG.sub(r"`\1`", fix))


def findings(data: ReportData) -> list[Block]:
    table = data.findings
    if table.is_empty():
        return []
    causes = causes_of(table)
    ran = f"The audit's {counted(table['check_id'].n_unique(), 'check')}"
    found = counted(len(causes), "problem") if causes else "nothing"
    order = " The largest comes first." if len(causes) > 1 else ""
    blocks: list[Block] = [Paragraph(f"{ran} found {found}.{order}")]
    blocks += [_card(data, cause) for cause in causes]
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
        blocks.append(Group("fold", title, [TableBlock.of(lines)]))
    clear = table.filter((pl.col("verdict") == "clear").all().over("check_id"))["check_id"]
    if len(clear):
        blocks.append(note(f"Clear in every cell: {', '.join(clear.unique().sort())}."))
    return blocks


def _card(data: ReportData, cause: Cause) -> Group:
    largest = cause.largest
    models, benchmarks, pipelines = (
        dict.fromkeys(each) for each in zip(*cells_of(cause), strict=True)
    )
    is_every_model = len(models) == len(data.models) > 2
    where: Text = [
        data.all_models.capitalize() if is_every_model else names(models),
        [" on ", series(data.short(benchmarks)), ", under ", series(list(pipelines))],
    ]
    facts: list[tuple[str, Text]] = [("Where", where)]
    if len(cause.parts) > 1:
        facts.append(("Largest", cell_title(largest)))
    facts.append(("Evidence", largest["evidence"]))
    if items := largest["item_ids"]:
        facts.append(("Items", series(items, 8)))
    if largest["fix"]:
        facts.append(("Fix", _fix(largest["fix"])))
    blocks: list[Block] = [Facts(facts)]
    if len(cause.parts) > 1:
        blocks.append(_each_cell(cause))
    title: Text = [SEVERITY_BADGES[cause.severity], " ", cause_title(cause)]
    stake = stake_of(cause)
    return Group(
        "card", title, blocks, [[stake, " at stake · "] if stake else "", largest["check_id"]]
    )


def _each_cell(cause: Cause) -> Group:
    rows, fix = cause.findings, cause.largest["fix"]
    lines: list[dict[str, Text]] = [
        {
            "Severity": SEVERITY_BADGES[row["severity"]],
            "Cell": cell_title(row),
            "Points": cite("findings", row, "points"),
            "Evidence": "As above." if row["evidence"] == above["evidence"] else row["evidence"],
            "Other fix": _fix(row["fix"] or "") if row["fix"] != fix else "",
        }
        for row, above in zip(rows[:_MOST_CASES], [cause.largest, *rows], strict=False)
    ]
    left = len(rows) - len(lines)
    rest = [note(with_code(f"The view `findings` has the other {left:,}."))] if left else []
    return Group("fold", f"Each of the {len(rows):,} cells", [TableBlock.of(lines), *rest])
