"""Findings on replies that should be JSON: an ignored schema, other fields, and repairs."""

import json
from contextlib import suppress

import polars as pl

from secgauge.auditing.base import Finding, severity_of, then_run
from secgauge.auditing.evidence import count_of, ids_of
from secgauge.auditing.masks import where
from secgauge.auditing.subject import Subject
from secgauge.cells.extractors import FEWEST_MISREAD
from secgauge.cells.replay import NotReplayableError
from secgauge.formatting import figure
from secgauge.schemas.pipeline import STANDARD
from secgauge.tasks.extract import rules

_REPAIR = "extract.repair_json"
_LEAST_UNCONSTRAINED = 5.0
_LEAST_WITH_OTHER_FIELDS = 20.0
_FREE_TEXT = (
    *(rules.JSON_IN_TEXT, rules.JSON_AMONG_SEVERAL, rules.WRAPPED_JSON, rules.NOT_AN_OBJECT),
    *(rules.REPAIRED_JSON, rules.MALFORMED_JSON, rules.NOTHING_FOUND),
)


def json_finding(subject: Subject) -> Finding | None:
    if not subject.cell.format.has_fields or subject.pipeline.extract.method != STANDARD:
        return None
    if finding := _unconstrained(subject) or _other_fields(subject):
        return finding
    with suppress(NotReplayableError):
        return _repair(subject)
    return None


def _unconstrained(subject: Subject) -> Finding | None:
    """Return a finding if replies under structured output are not JSON alone."""
    if not subject.setting("generate.structured_output"):
        return None
    samples, model = subject.samples, subject.cell.model
    # Some servers constrain only what follows the reasoning, which they leave in the text.
    has_reasoning = samples["response"].str.contains(r"</\w+>\s*\{")
    rows = where(samples, samples["standard_rule"].is_in(_FREE_TEXT) & ~has_reasoning)
    if len(rows) < FEWEST_MISREAD or subject.share(rows) < _LEAST_UNCONSTRAINED:
        return None
    return Finding(
        "found",
        f"{count_of(subject, rows)} are not one JSON object alone, although the schema was sent "
        "as structured output.",
        "medium",
        fix="Use an endpoint that enforces the schema, or report this score as one without "
        "structured output.",
        item_ids=ids_of(rows),
        cause=f"schema-ignored:{model}",
        summary=f"The endpoint of {model} does not hold replies to the schema.",
    )


def _other_fields(subject: Subject) -> Finding | None:
    """Return a finding if many answers have none of the fields, which the prompt does not name."""
    fields = subject.spec.benchmark.json_fields
    names = (json.loads(answer or "{}").keys() for answer in subject.samples["answer"])
    is_other = [bool(each) and each.isdisjoint(fields) for each in names]
    rows = where(subject.samples, pl.Series(is_other, dtype=pl.Boolean))
    if len(rows) < FEWEST_MISREAD or subject.share(rows) < _LEAST_WITH_OTHER_FIELDS:
        return None
    messages = subject.items.filter(item_id=rows["item_id"][0]).row(0, named=True)["messages"]
    said = "\n".join(each["content"] or "" for each in messages or ())
    if not said or all(name in said for name in fields):
        return None
    return Finding(
        "found",
        f"{count_of(subject, rows)} are objects with none of the golds' fields, and earn nothing.",
        severity_of(subject.share(rows), len(rows)),
        fix=then_run(subject, "Name the fields in the prompt. In a template, put in {{ fields }}."),
        item_ids=ids_of(rows),
        cause=f"unnamed-fields:{subject.cell.benchmark}",
        summary="The prompt does not name the fields, so models make up their own.",
    )


def _repair(subject: Subject) -> Finding:
    is_on = subject.pipeline.extract.repair_json
    plain, repaired = (subject.cell.replay({_REPAIR: each}) for each in (False, True))
    is_repaired = repaired.answers()["rule"].eq_missing(rules.REPAIRED_JSON)
    rows = where(subject.samples, subject.aligned(is_repaired))
    without, with_repair = plain.value(), repaired.value()
    if rows.is_empty() or without is None or with_repair is None or without == with_repair:
        return Finding.clear("Repairing malformed JSON makes no difference to the score.")
    metric, model = subject.metric, subject.cell.model
    before, after = (figure(each, metric.is_fraction) for each in (without, with_repair))
    evidence = (
        f"The JSON is malformed in {count_of(subject, rows)}. The score is {before} without "
        f"repair, and {after} with it."
    )
    if is_on:
        return Finding.clear(evidence)
    points = metric.points(abs(with_repair - without))
    return Finding(
        "found",
        evidence,
        severity_of(subject.share(rows) if points is None else points, len(rows), "medium"),
        points,
        "Keep this score if your program parses JSON strictly. If it repairs JSON, do so here too.",
        item_ids=ids_of(rows),
        cause=f"malformed-json:{model}",
        summary=f"{model} writes malformed JSON, which earns nothing unless it is repaired.",
        changes={_REPAIR: True},
    )
