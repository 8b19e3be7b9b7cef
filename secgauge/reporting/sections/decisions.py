"""What runs with `until` decided: a card in the opening, and a section with every decision."""

from secgauge.analysis.decisions import RunVerdict
from secgauge.reporting.data import ReportData
from secgauge.reporting.document import (
    Block,
    Bullets,
    Group,
    Paragraph,
    Styled,
    TableBlock,
    Text,
    note,
    with_code,
)
from secgauge.reporting.sections.rules import OUTCOME_BADGES
from secgauge.schemas.decision import Decision

_MOST_ON_THE_CARD = 5
_BADGES = OUTCOME_BADGES | {"best": Styled("best", "good"), "level": Styled("level", "neutral")}


def decisions_card(data: ReportData) -> list[Block]:
    """Return what the headline and the paragraph under it leave unsaid."""
    blocks: list[Block] = []
    for verdict in data.decided:
        if verdict is not data.leading_verdict and verdict.headline:
            run = f"Run {verdict.run.name or verdict.run.run_id}: " * (len(data.runs) > 1)
            blocks.append(Paragraph([run, verdict.headline, " ", with_code(verdict.grounds)]))
        elif shown := verdict.listed[:_MOST_ON_THE_CARD]:
            blocks.append(Bullets([_entry(data, verdict, each) for each in shown]))
            left = len(verdict.listed) - len(shown)
            more = f" And {left:,} more, in the decisions below." * bool(left)
            blocks.append(note(f"Each range is a {verdict.sequence_title}.{more}"))
        if verdict.in_full:
            blocks.append(note(with_code(verdict.in_full)))
    return blocks


def _entry(data: ReportData, verdict: RunVerdict, decision: Decision) -> Text:
    line = verdict.line(decision)
    who: Text = [Styled(line["model"], "name"), " on "] if line["model"] else ""
    rule = f", {line['rule']}" * bool(line["rule"])
    ends = f"{line[verdict.sequence_title]}, " * (decision.low is not None)
    figures = Styled(f"{ends}on {line['items']} items", "quiet")
    where = data.short([line["benchmark"]])
    return [_BADGES[line["verdict"]], " ", who, where, rule, ": ", figures]


def decisions(data: ReportData) -> list[Block]:
    """Return a table for each run whose decisions the opening has no room for."""
    blocks: list[Block] = []
    for verdict in data.decided:
        room = _MOST_ON_THE_CARD if verdict is data.leading_verdict else 0
        notes = [note(each) for each in verdict.notes(verdict.listed)]
        if len(verdict.listed) > room or notes:
            table = TableBlock.of(_row(verdict, each) for each in verdict.listed)
            title = f"Run {verdict.run.name or verdict.run.run_id}" * (len(data.runs) > 1)
            blocks.append(Group("plain", title, [table, *notes]))
    return blocks


def _row(verdict: RunVerdict, decision: Decision) -> dict[str, Text]:
    line = verdict.line(decision)
    styled = {"model": Styled(line["model"], "name"), "verdict": _BADGES[line["verdict"]]}
    return {title.capitalize(): styled.get(title, text) for title, text in line.items()}
