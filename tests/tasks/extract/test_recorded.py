"""The standard rules against real models' recorded outputs."""

import csv
import json
import re
from functools import cache

import pytest

from secgauge.tasks.extract.public import extract

ATHENA = "upstream/Athena-Software-Group/athenabench/runs-mini"
CTI = "upstream/xashru/cti-bench"
FORMATS = {
    "mcq3k": "choice",
    "mcq": "choice",
    "ate": "techniques",
    "rms": "mitigations",
    "rcm": "cwe",
    "vsp": "cvss",
    "taa": "actor",
}


@cache
def recorded(path):
    """The file's format, and each row's response and the answer that its benchmark recorded."""
    format = FORMATS[path.stem.lower().removeprefix("cti-").partition("-")[0]]
    text = path.read_text(encoding="utf-8")
    if path.suffix == ".jsonl":
        rows = [json.loads(line) for line in text.rstrip("\n").split("\n")]
        return format, [(row["response"], row["prediction"]) for row in rows]
    sheet = path.parents[2] / f"evaluation/responses/{path.stem}-responses.tsv"
    model = {"gpt3": "ChatGPT-3.5", "gpt4": "ChatGPT-4"}[path.parent.name]
    with sheet.open(encoding="utf-8") as lines:
        answers = [row[model] for row in csv.DictReader(lines, delimiter="\t")]
    return format, list(zip(re.split(r"#####\d+#####\n", text)[1:], answers, strict=True))


def reading(response, format):
    answer = extract(response, format, finish_reason=None).answer or ""
    return comparable(" ".join(answer) if isinstance(answer, list) else answer)


def comparable(answer):
    return set(re.sub(r"CVSS:3\.1/|\.\d{3}|,", "", answer).split())


def test_misreads_are_read_as_a_careful_reader_does(shared):
    results = []
    for name in ("athenabench", "cti-bench"):
        with (shared / f"expected/{name}.csv").open(encoding="utf-8") as lines:
            counts = [row for row in csv.DictReader(lines) if row["metric"] == "misread_count"]
        for count in counts:
            for row, careful in re.findall(r"(\d+)=([^;]+)", count["rows"]):
                format, rows = recorded(shared / count["source_file"])
                results.append(reading(rows[int(row) - 1][0], format) == comparable(careful))
    assert len(results) == 63
    assert all(results)


@pytest.mark.parametrize("folder", [f"{ATHENA}/gpt-4o", f"{ATHENA}/gpt-5", f"{CTI}/logs/gpt4"])
def test_clean_outputs_are_read_as_their_benchmark_read_them(shared, folder):
    paths = [path for path in (shared / folder).iterdir() if "taa" not in path.name.lower()]
    same = [
        reading(response, format) == comparable(answer)
        for format, rows in map(recorded, paths)
        for response, answer in rows
    ]
    assert len(same) >= 900
    assert sum(same) / len(same) >= 0.995


def test_unclosed_reasoning_gives_no_answer(shared):
    statuses = [
        extract(response, format, finish_reason=None).status
        for format, rows in map(recorded, (shared / ATHENA / "Qwen/Qwen3-8B").iterdir())
        for response, _ in rows
        if "<think>" in response and "</think>" not in response
    ]
    assert len(statuses) >= 55
    assert set(statuses) == {"truncated"}
