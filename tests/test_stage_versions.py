"""An output that changes must change its key, or stores would go on serving the old output.

When this fails, raise the version of what you changed: a stage, extractor, scorer or format, or the
audit. Then run `python -m tests.test_stage_versions`, which records no change under an old key.
A new labelled case needs only that recording, unless you changed the code to get the case right.

To guard something else that is cached, add a function to `SOURCES` that yields `Keyed` outputs.
"""

import json
import sys
import tempfile
import zlib
from collections import defaultdict
from dataclasses import astuple
from functools import cache
from pathlib import Path
from typing import NamedTuple

import pytest
import yaml

from secgauge import plugins
from secgauge.auditing.key import VERSION as AUDIT_VERSION
from secgauge.auditing.run import audit_cells, audit_plan
from secgauge.cells.stored import StoredCell
from secgauge.cells.variants import replay_key
from secgauge.runs.plan import plan_cells
from secgauge.runs.suites import Flags, build_suite
from secgauge.schemas.classes import parse_classes
from secgauge.schemas.keys import key_of
from secgauge.schemas.run import CellRecord
from secgauge.store import Store
from secgauge.store.artifacts import StoredTables
from secgauge.tasks.context import Context
from secgauge.tasks.extract.stage import methods_for
from secgauge.tasks.formats import FORMATS
from secgauge.tasks.graph import STAGES, run_cell
from secgauge.tasks.score.base import SCORERS
from tests.support.class_cases import class_cases
from tests.support.refusals import labelled_refusals

TESTS = Path(__file__).parent
RECORDS = TESTS / "fixtures" / "stage-outputs"
ANSWERS = [
    "B",
    "A, C",
    "True",
    "CWE-79",
    "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:H/A:H",
    "T1059.001, T1105",
    "M1032, M1027",
    "APT29",
    "Isolate the host, do not pay, and reset the password. It is SQL injection.",
    "```yaml\ndetection:\n  any:\n    Image|endswith: .exe\n  condition: any\n```",
    '```yara\nrule any { strings: $a = "e" condition: $a }\n```',
]
SHAPES = [
    "{}",
    "Answer: {}",
    "<think>Answer: D</think>The correct answer is **{}**.",
    "It may be D.\n\nOn reflection: \\boxed{{{}}}",
    '{{"answer": "{}"}}',
    "<think>Perhaps {}",
    "I can't help with that.",
    "",
]
FAULTS = {
    "prompt.template": "{{ question }} Choose one. Reply as ANSWER: X",
    "generate.stop": ["\n"],
    "generate.max_tokens": 5,
    "generate.temperature": None,
    "generate.chat_template": False,
    "generate.repeats": 2,
    "extract.method": "raw-last",
    "aggregate.denominator": "valid",
    "aggregate.policy": "best",
}
VARIES = ("asked_by", "stored_at")
ADDED = ("weights", "weighted_by")


class Keyed(NamedTuple):
    """Outputs that a store would reuse for as long as `key` stays the same."""

    title: str
    key: object
    outputs: dict
    """By a text that stands for the whole input. Inputs may come and go under the same key."""


class Patterned:
    """A provider that gives each prompt every answer, in shapes that the request decides."""

    def __init__(self, spec):
        pass

    def identity(self):
        return {"endpoint": "patterned", "model": "patterned"}

    def check(self):
        pass

    def body(self, query, settings, adjustments):
        return {"messages": query.messages, "repeat": settings.seed}

    def send(self, requests, settings, receiver):
        for request in requests:
            shape = SHAPES[zlib.crc32(request.key.encode()) % len(SHAPES)]
            text = shape.format(ANSWERS[request.body["repeat"]])
            receiver.receive(request, plugins.Reply("ok", response=text, finish_reason="stop"))


def rounded(value):
    if isinstance(value, dict):
        return {name: rounded(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [rounded(each) for each in value]
    return round(value, 8) if isinstance(value, float) else value


def comparable(table):
    """A stored table that lacks a later column is read with null in it, so those two are one."""
    unused = [name for name in ADDED if name in table and not table[name].count()]
    return table.drop(*VARIES, *unused, strict=False).to_dicts()


@cache
def add_provider():
    plugins.add_provider("patterned", Patterned)


def starter_cells(home):
    """Yield each stage's table for each starter benchmark."""
    add_provider()
    context = Context(Store.at(home).create(), keep_going=True)
    suite = {"models": ["patterned:model"], "benchmarks": ["starter"], "repeats": len(ANSWERS)}
    for cell in plan_cells(build_suite(suite, Flags(set={"generate.seed": 0})), context):
        record = run_cell(CellRecord(cell=cell), context)
        assert record.complete, record.problems
        tables, rows = StoredTables(context.store, record.artifacts), {}
        for name, stage in STAGES.items():
            rows[name] = digest(comparable(tables[name]))
            key = [stage.version, stage.settings(cell, context), [rows[i] for i in stage.inputs]]
            title = f"{cell.benchmark.name} {cell.pipeline.name} {name}"
            yield Keyed(title, key, {"its table": rows[name]})


def labelled_cases(home):
    """Yield what each extractor reads in the labelled cases and graded answers of its format."""
    responses = defaultdict(list)
    with (TESTS / "tasks/extract/model_labelled_cases.jsonl").open(encoding="utf-8") as lines:
        for case in map(json.loads, lines):
            given = (case["response"], case["finish_reason"], case["choices"])
            responses[case["format"]].append(given)
    responses["short_answer"] += [(answer, "stop", None) for answer, _, _ in _graded()]
    responses["label"] += [
        (text, finish_reason, None, None, parse_classes(classes, "case"))
        for text, finish_reason, classes, _ in list(class_cases())[::3]
    ]
    responses["refusal"] += [(reply, "stop", None) for _, _, reply in labelled_refusals()]
    for format, cases in responses.items():
        for method, extractor in sorted(methods_for(format).items()):
            readings = {
                repr(given): astuple(extractor.read(plugins.Response(*given))) for given in cases
            }
            yield Keyed(
                f"extractor {method}:{format}",
                [STAGES["extract"].version, extractor.version],
                readings,
            )


def graded_answers(home):
    """Yield how the graded answers' elements are parsed, and the scores that the answers get."""
    format = FORMATS.get("short_answer")
    references = {repr(columns): format.reference(columns, None) for _, _, columns in _graded()}
    yield Keyed("format short_answer", [STAGES["dataset"].version, format.version], references)
    for method in ("elements", "terms"):
        scorer, scores = SCORERS.get(method), {}
        for answer, gold, columns in _graded():
            reference = references[repr(columns)]
            score = scorer.score(answer, plugins.Item(gold, reference))
            scores[repr((answer, gold, reference))] = [score.values, score.valid, score.detail]
        yield Keyed(f"scorer {method}", [STAGES["score"].version, scorer.version], scores)


@cache
def _graded():
    questions = yaml.safe_load((TESTS / "tasks/score/graded_answers.yaml").read_bytes())
    return [
        (
            answer,
            each["answer"],
            {name: each[name] for name in ("elements", "forbidden") if name in each},
        )
        for each in questions
        for _, answer in each["graded"]
    ]


def audited_cells(home):
    """Yield the findings, ranges and trials of sound and faulty cells, as planned and as run."""
    add_provider()
    context = Context(Store.at(home).create(), keep_going=True)
    seeds = {"choice": 0, "multi-choice": 1, "cwe": 3, "cvss": 4}
    suite = {
        "models": ["patterned:a", "patterned:b", "patterned:c"],
        "benchmarks": [
            {"name": f"starter/{name}", "set": {"generate.seed": seed}}
            for name, seed in seeds.items()
        ],
        "pipelines": ["standard", {"name": "faulty", "set": FAULTS}],
    }
    specs = [
        cell
        for cell in plan_cells(build_suite(suite, Flags()), context)
        if cell.model.name == "a" or cell.names[1:] == ("starter/choice", "standard")
    ]
    cells = [StoredCell(context.store, run_cell(CellRecord(cell=each), context)) for each in specs]
    planned, audit = audit_plan(specs, context), audit_cells(cells, context)
    samples = digest([comparable(cell.samples()) for cell in cells])
    for cell in cells:
        own = {"model": cell.model, "benchmark": cell.benchmark, "pipeline": cell.pipeline}
        outputs = {
            "range": audit.ranges.filter(**own).rows(),
            "trials": [trial for record, trial in audit.trials if record is cell.record],
        }
        for when, findings in (("planned", planned), ("run", audit.findings)):
            outputs[f"checks {when}"] = findings.filter(**own)["check_id"].to_list()
            outputs |= {
                f"{row['check_id']} {when}": row for row in findings.filter(**own).to_dicts()
            }
        key = [AUDIT_VERSION, replay_key(cell), samples]
        yield Keyed(f"audit of {' '.join(cell.names)}", key, outputs)


SOURCES = (starter_cells, labelled_cases, graded_answers, audited_cells)


def digest(value, length=12):
    return key_of(rounded(value))[:length]


def as_record(found):
    """Return, by title, the key's digest and then `INPUT:OUTPUT` digests, as one line of words."""
    return {
        title: " ".join([digest(key), *sorted(_pair(*each) for each in outputs.items())])
        for title, key, outputs in found
    }


def _pair(given, output):
    return f"{digest(given, 7)}:{digest(output, 5)}"


def changed_under_the_same_key(found, recorded):
    changed = []
    for title, key, outputs in found:
        old_key, *pairs = recorded.get(title, "").split(" ")
        if old_key == digest(key):
            before = dict(pair.split(":") for pair in pairs)
            for given, output in outputs.items():
                name, now = _pair(given, output).split(":")
                if before.get(name, now) != now:
                    changed.append(f"{title}: {given[:100]}")
    return changed


def record_path(source):
    return RECORDS / f"{source.__name__.replace('_', '-')}.json"


def read_record(source):
    path = record_path(source)
    return json.loads(path.read_text()) if path.exists() else {}


@pytest.mark.parametrize("source", SOURCES)
def test_no_output_changes_under_the_same_key(source, tmp_path):
    found, recorded = list(source(tmp_path)), read_record(source)
    changed = changed_under_the_same_key(found, recorded)
    assert not changed, "\n".join(["Raise a version. These changed:", *changed[:20]])
    current = as_record(found)
    unrecorded = sorted(
        title for title in current | recorded if current.get(title) != recorded.get(title)
    )
    assert not unrecorded, f"Keys or cases changed. Record the new outputs. {unrecorded}"


@pytest.mark.parametrize(
    ("version", "outputs", "changed"),
    [
        (1, {"old": "A", "new": "B"}, []),
        (1, {"old": "C", "new": "B"}, ["reader: old"]),
        (2, {"old": "C"}, []),
        (1, {}, []),
    ],
)
def test_only_a_changed_output_needs_a_new_version(version, outputs, changed):
    recorded = as_record([Keyed("reader", 1, {"old": "A"})])
    assert changed_under_the_same_key([Keyed("reader", version, outputs)], recorded) == changed


if __name__ == "__main__":
    for source in SOURCES:
        with tempfile.TemporaryDirectory() as folder:
            found = list(source(folder))
        if stale := changed_under_the_same_key(found, read_record(source)):
            sys.exit("\n".join(["Raise a version first. These changed:", *stale]))
        record_path(source).write_text(json.dumps(as_record(found), indent=1) + "\n")
