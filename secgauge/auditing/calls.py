"""Tool calls that earn nothing because of how the run was set up, and not for what they say."""

import json
from dataclasses import replace

import polars as pl

from secgauge.auditing.base import Finding, severity_of, then_run
from secgauge.auditing.evidence import count_of, ids_of, quoted
from secgauge.auditing.masks import where
from secgauge.auditing.subject import Subject
from secgauge.schemas.model import LOCAL
from secgauge.schemas.pipeline import Overrides
from secgauge.tasks.extract import rules
from secgauge.tasks.extract.methods.tool_call import WRITTEN
from secgauge.tasks.formats.tool_call import NO_CALL, TOOL_CALL, accepted_calls

_FEWEST = 2
_FEWEST_DUE = 5
_MOST_BYTES_PER_TOKEN = 8
"""Prose has about four, and a server may write the tools more briefly than JSON does."""


def unread_calls(subject: Subject) -> Finding | None:
    if not subject.cell.format.scores_calls:
        return _in_another_format(subject)
    return (
        _not_recorded(subject)
        or _written_as_text(subject)
        or _never_made(subject)
        or _free_text(subject)
    )


def _finding(subject: Subject, rule: str, what: str, fewest: int = 1) -> Finding | None:
    samples = subject.samples
    rows = where(samples, samples["standard_rule"].eq_missing(rule) & (samples["credit"] <= 0))
    rows = where(rows, rows["standard_answer"].is_null() & rows["answer"].is_null())
    if len(rows) < fewest:
        return None
    severity = severity_of(subject.share(rows), len(rows))
    return Finding("found", f"{count_of(subject, rows)} {what}.", severity, item_ids=ids_of(rows))


def _in_another_format(subject: Subject) -> Finding | None:
    name = subject.spec.benchmark.format
    finding = _finding(subject, rules.TOOL_CALL, f"call a tool, and the format {name} scores text")
    edit = (
        f"To score the calls, give the benchmark `tools`, the format {TOOL_CALL} and a call as "
        "each gold. To get text, offer no tools."
    )
    return finding and replace(
        finding,
        fix=then_run(subject, edit),
        cause=f"calls-not-scored:{subject.cell.benchmark}",
        summary="Responses are tool calls, which this benchmark does not score.",
    )


def _not_recorded(subject: Subject) -> Finding | None:
    finding = _finding(subject, rules.CALL_NOT_RECORDED, "end as a tool call does, but hold none")
    fix = "Check how the server parses this model's tool calls."
    if subject.cell.is_imported:
        fix = "Import the API's whole replies, or add a `tool_calls` column."
    return finding and replace(
        finding,
        fix=fix,
        cause=f"calls-not-recorded:{subject.cell.model}",
        summary="Tool calls were made, but are missing from the responses.",
    )


def _written_as_text(subject: Subject) -> Finding | None:
    what = "write a tool call as text, which no program would run"
    if not (finding := _finding(subject, rules.CALL_AS_TEXT, what, _FEWEST)):
        return None
    lenient: Overrides = {"extract.method": WRITTEN}
    points = subject.points(subject.gains(lenient))
    helps = bool(points) and subject.pipeline.extract.method != WRITTEN
    fix = (
        "Turn on the server's tool parser, as with llama-server's --jinja or vLLM's "
        "--enable-auto-tool-choice and --tool-call-parser."
    )
    if subject.cell.is_imported or subject.spec.model.provider == LOCAL:
        fix = "Read a few: the model may not be trained to call tools."
    return replace(
        finding,
        points=points if helps else None,
        severity=severity_of(points or 0.0, len(finding.item_ids)) if helps else finding.severity,
        fix=fix + " If your own program reads calls from text, score them as written." * helps,
        changes=lenient if helps else None,
        cause=f"calls-as-text:{subject.cell.model}",
        summary="Tool calls are written as text, and so are not made.",
    )


def _never_made(subject: Subject) -> Finding | None:
    """Return a finding if no response makes a call, as when a server drops the tools silently."""
    samples = subject.samples
    rows = where(samples, samples["answer"].eq_missing(NO_CALL) & (samples["credit"] <= 0))
    has_call = samples["standard_rule"].is_in([*rules.OF_CALLS, rules.UNKNOWN_TOOL]).any()
    if has_call or len(rows) < _FEWEST_DUE:
        return None
    sent = subject.cell.samples("attempts", "tools").select(
        tokens=pl.col("attempts").list.last().struct.field("input_tokens"),
        least=pl.col("tools").str.len_bytes() / _MOST_BYTES_PER_TOKEN,
    )
    counted = sent.drop_nulls().filter(pl.col("tokens") > 0)
    are_dropped = len(counted) > 0 and (counted["tokens"] < counted["least"]).all()
    evidence = f"No response makes a call, though {len(rows):,} should."
    if are_dropped:
        evidence += " The server counts too few input tokens to have shown the model its tools."
    return Finding(
        "found",
        evidence,
        "high" if are_dropped else "medium",
        fix=then_run(subject, "Check that the model and its chat template support tools."),
        item_ids=ids_of(rows),
        cause=f"no-calls:{subject.cell.model}",
        summary="The model never calls a tool.",
    )


def _free_text(subject: Subject) -> Finding | None:
    """Return a finding if calls are wrong only for words in an argument that their golds lack."""
    if subject.pipeline.score.method != TOOL_CALL:
        return None
    samples = subject.samples
    details = subject.aligned(subject.cell.scores().samples["detail"])
    names = list(map(_unasked_words, samples["answer"], samples["gold"], details))
    rows = where(samples, pl.Series(map(bool, names), dtype=pl.Boolean))
    if len(rows) < _FEWEST:
        return None
    arguments = quoted(subject, ", ".join(sorted({name for each in names for name in each})))
    points = subject.share(rows)
    return Finding(
        "found",
        f"{count_of(subject, rows)} are wrong only for free text in an argument{arguments} that "
        "the gold does not have.",
        severity_of(points, len(rows), "medium"),
        points,
        'If any wording will do, name the argument under "ignore" in these golds, and run again. '
        "The responses are reused.",
        item_ids=ids_of(rows),
        cause=f"free-text-argument:{subject.cell.benchmark}",
        summary="Right calls may be failed for an argument that holds free text.",
    )


def _unasked_words(answer: str | None, gold: str, detail: str | None) -> list[str]:
    """Return a call's wrong arguments, if each holds several words and no accepted call has it."""
    wrong: list[str] = json.loads(detail or "{}").get("arguments", [])
    if not (wrong and answer):
        return []
    given = json.loads(answer)["arguments"]
    due = {name for call in accepted_calls(gold) if call for name in call.get("arguments", ())}
    is_prose = (isinstance(text := given.get(name), str) and " " in text for name in wrong)
    return wrong if due.isdisjoint(wrong) and all(is_prose) else []
