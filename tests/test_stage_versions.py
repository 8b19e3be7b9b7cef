"""A stage whose output changes must change its key, or stores would go on serving the old output.

When this fails, raise the version of the stage, extractor, scorer or format that you changed, and
record the new outputs: `python -m tests.test_stage_versions`. It refuses a change under an old key.
"""

import json
import sys
import tempfile
import zlib
from pathlib import Path

from secgauge.providers.base import PROVIDERS, Reply
from secgauge.runs.plan import cells_of
from secgauge.runs.suites import Flags, build_suite
from secgauge.schemas.keys import key_of
from secgauge.schemas.run import CellRecord
from secgauge.store import Store
from secgauge.store.artifacts import StoredTables
from secgauge.tasks.context import Context
from secgauge.tasks.graph import STAGES, run_cell

RECORD = Path(__file__).parent / "fixtures" / "stage-outputs.json"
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
VARIES = ("asked_by", "stored_at")


class Patterned:
    """Gives each prompt every answer, in shapes that the prompt and repeat decide."""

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
            receiver.receive(request, Reply("ok", response=text, finish_reason="stop"))


def rounded(value):
    if isinstance(value, dict | list):
        return [rounded(each) for each in (value.values() if isinstance(value, dict) else value)]
    return round(value, 8) if isinstance(value, float) else value


def outputs(home):
    """For each cell and stage, a digest of what its key holds, and one of its rows."""
    if not PROVIDERS.built_in().get("patterned"):
        PROVIDERS.add("patterned", Patterned)
    context = Context(Store.at(home).create(), keep_going=True)
    suite = {"models": ["patterned:model"], "benchmarks": ["starter"], "repeats": len(ANSWERS)}
    found = {}
    for cell in cells_of(build_suite(suite, Flags(set={"generate.seed": 0})), context):
        record = run_cell(CellRecord(cell=cell), context)
        assert record.complete, record.problems
        tables, rows = StoredTables(context.store, record.artifacts), {}
        for name, stage in STAGES.items():
            rows[name] = key_of(rounded(tables[name].drop(VARIES, strict=False).to_dicts()))[:12]
            key = [stage.version, stage.settings(cell, context), [rows[i] for i in stage.inputs]]
            title = f"{cell.benchmark.name} {cell.pipeline.name} {name}"
            found[title] = f"{key_of(key)[:12]} {rows[name]}"
    return found


def changed_under_the_same_key(found):
    recorded = json.loads(RECORD.read_text()) if RECORD.exists() else {}
    return [
        title
        for title, now in found.items()
        if now != (then := recorded.get(title, " ")) and now.split(" ")[0] == then.split(" ")[0]
    ]


def test_no_output_changes_under_the_same_key(tmp_path):
    found = outputs(tmp_path)
    assert changed_under_the_same_key(found) == []
    assert found == json.loads(RECORD.read_text()), "A key changed. Record the new outputs."


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        found = outputs(folder)
    if stale := changed_under_the_same_key(found):
        sys.exit(f"Raise a version first. These changed under the same key: {stale}")
    RECORD.write_text(json.dumps(found, indent=1) + "\n")
