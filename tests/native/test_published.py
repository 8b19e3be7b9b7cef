"""The benchmarks' own recorded outputs, imported by the command, give the known scores."""

import csv
import json
import re
import shutil
from pathlib import Path

import pytest

import secgauge
from docs.generate import published_scores
from secgauge.tasks.extract.reasoning import split_reasoning
from tests.support.recorded import BOTH, RUNS, import_published

pytestmark = pytest.mark.slow

LOGS = "xashru/cti-bench/logs"
SHEETS = "xashru/cti-bench/evaluation/responses"
METRICS = {"correct": "accuracy", "correct_or_plausible": "plausible_accuracy"}
ROOT = Path(__file__).parents[2]


class Imported:
    """By model, benchmark and pipeline: results by metric, and samples in the benchmark's order."""

    def __init__(self, shared, athena_outputs, home):
        self.results, self.samples = {}, {}
        athena_outputs.copy_to(home)
        self.printed = {RUNS: athena_outputs.rows} | {
            folder: import_published(shared, folder, "cti-bench", home) for folder in (LOGS, SHEETS)
        }
        for rows in self.printed.values():
            for row in rows:
                self.results.setdefault(_cell(row), {})[row["metric"]] = row
        columns = "model, benchmark, pipeline, item_id, response, status, answer, valid, score"
        places = _places(shared / "upstream" / RUNS)
        for row in secgauge.connect(home).sql(f"SELECT {columns} FROM samples").pl().to_dicts():
            is_ckt = row["benchmark"].endswith("ckt")
            number = places[row["item_id"]] if is_ckt else int(row["item_id"])
            self.samples.setdefault(_cell(row), {})[number] = row


def _cell(row):
    return row["model"], row["benchmark"], row["pipeline"]


def _places(runs):
    """CKT's items have ids of their own; expected values name rows."""
    with (runs.parent / "benchmark-mini/athena-cti-mcq-3k.jsonl").open() as lines:
        return {str(json.loads(line)["id"]): number for number, line in enumerate(lines, 1)}


@pytest.fixture(scope="module")
def imported(shared, athena_outputs, tmp_path_factory):
    return Imported(shared, athena_outputs, tmp_path_factory.mktemp("store"))


@pytest.fixture(scope="module")
def expected(shared):
    rows = []
    for name in ("athenabench", "cti-bench"):
        with (shared / "expected" / f"{name}.csv").open() as file:
            rows += csv.DictReader(file)
    for row in rows:
        family, _, task = row["task"].partition("_")
        family = "athenabench-mini" if family == "athena" else "cti-bench"
        row["benchmark"] = f"{family}/{task.replace('_', '-')}"
        in_log = re.search(r"/logs/(\w+)/", row["source_file"])
        row["label"] = in_log[1] if in_log else row["model"]
        listed = [each.partition("=") for each in row["rows"].split(";") if each]
        row["listed"] = {int(number): reading for number, _, reading in listed}
    return rows


def _percent(row):
    return row["value"] * (1 if row["metric"] == "mad" else 100)


def test_one_command_imports_all_six_models(imported):
    cells = [cell for cell in imported.results if cell[1].startswith("athenabench")]
    assert len(cells) == 6 * 6 * 2
    assert len({row["run_id"] for cell in cells for row in imported.results[cell].values()}) == 1


def test_models_that_lose_to_a_constant_are_told_from_those_not_shown_to_beat_it(imported):
    verdicts = {
        (model, benchmark.rpartition("/")[2]): row["baseline_verdict"]
        for (model, benchmark, pipeline), rows in imported.results.items()
        for row in rows.values()
        if row["is_primary"] and pipeline == "standard" and benchmark.startswith("athenabench")
    }
    worse = sorted(benchmark for (_, benchmark), each in verdicts.items() if each == "worse")
    assert worse == ["rms"] * 4 + ["vsp"] * 3
    assert [verdicts["gpt-4o", "taa"], verdicts["gpt-5", "rms"]] == ["undecided", "better"]


def test_the_error_of_qwens_vectors_is_apart_from_its_coverage(imported):
    rows = imported.results["Qwen/Qwen3-8B", "athenabench-mini/vsp", "standard"]
    found = [rows[metric]["value"] for metric in ("mad", "mad_answered", "coverage")]
    assert found == pytest.approx([2.40, 1.31, 0.875], abs=0.005)


def test_every_native_score_is_reproduced(imported, expected):
    checked = 0
    for row in expected:
        cell, metric = (row["label"], row["benchmark"], "native"), row["metric"]
        if row["basis"] == "model-labelled" or metric.endswith("_count"):
            continue
        if metric == "mean_of_six":
            headlines = [
                _percent(result)
                for (model, benchmark, pipeline), results in imported.results.items()
                if (model, pipeline) == (row["label"], "native") and "athena" in benchmark
                for result in results.values()
                if result["is_primary"]
            ]
            value, denominator = sum(headlines) / 6, len(headlines)
        elif metric == "accuracy_all_rows":
            scores = [sample["score"] for sample in imported.samples[cell].values()]
            value, denominator = 100 * sum(scores) / len(scores), len(scores)
        else:
            result = imported.results[cell][METRICS.get(metric, metric)]
            value, denominator = _percent(result), result["n_counted"]
        assert value == pytest.approx(float(row["value"]), abs=1e-4), row
        assert denominator == int(row["denominator"]), row
        checked += 1
    assert checked == 103


def test_the_same_rows_leave_the_denominator(imported, expected):
    dropped = [row for row in expected if row["metric"] == "dropped_count"]
    assert dropped
    for row in dropped:
        samples = imported.samples[row["label"], row["benchmark"], "native"]
        assert {number for number, each in samples.items() if not each["valid"]} == {*row["listed"]}


def test_only_recorded_error_messages_are_errors(imported):
    errors = {
        (model, benchmark): count
        for (model, benchmark, _), results in imported.results.items()
        if (count := next(iter(results.values()))["n_errors"])
    }
    assert errors == {
        ("gemini-2.5-flash", "athenabench-mini/rcm"): 2,
        ("Gemini-1.5", "cti-bench/rcm"): 77,
        ("Gemini-1.5", "cti-bench/rcm-2021"): 5,
    }


def _comparable(answer):
    """Without sub-techniques, a vector's prefix, or the order of a set."""
    bare = re.sub(r"^CVSS:3\.\d/|(?<=T\d{4})\.\d{3}", "", (answer or "").upper())
    return frozenset(re.split(r"[ ,]+", bare)) - {"GROUP"}


def test_standard_reads_nine_in_ten_misreads_as_a_careful_reader_does(imported, expected):
    verdicts = {
        (row["label"], row["benchmark"], number, reading, sample["answer"]): (
            _comparable(sample["answer"]) == _comparable(reading)
        )
        for row in expected
        if row["metric"] == "misread_count"
        for number, reading in row["listed"].items()
        for sample in [imported.samples[row["label"], row["benchmark"], "standard"][number]]
    }
    missed = [case for case, agrees in verdicts.items() if not agrees]
    print(f"{len(verdicts) - len(missed)} of {len(verdicts)}; missed: {missed}")
    assert len(verdicts) == 63
    assert len(missed) <= 0.1 * len(verdicts), missed


def test_standard_takes_no_answer_from_unclosed_reasoning(imported, expected):
    listed = [row for row in expected if row["metric"] == "unclosed_think_count"]
    assert listed
    for row in listed:
        samples = imported.samples[row["label"], row["benchmark"], "standard"]
        unclosed = {n for n, each in samples.items() if split_reasoning(each["response"]).unclosed}
        assert unclosed == {*row["listed"]}
        assert {samples[number]["status"] for number in unclosed} == {"truncated"}


@pytest.mark.parametrize("model", ["gpt-4o", "gpt-5", "gpt4"])
def test_standard_agrees_with_native_on_clean_outputs(imported, model):
    pairs = [
        (benchmark, number, sample["answer"], imported.samples[model, benchmark, "native"][number])
        for (label, benchmark, pipeline), samples in imported.samples.items()
        if (label, pipeline) == (model, "standard") and not benchmark.endswith("taa")
        for number, sample in samples.items()
    ]
    differing = [
        (benchmark, number, answer, native["answer"])
        for benchmark, number, answer, native in pairs
        if _comparable(answer) != _comparable(native["answer"])
    ]
    print(f"{model}: {len(pairs) - len(differing)} of {len(pairs)}; differing: {differing}")
    assert len(pairs) >= 900
    assert len(differing) <= 0.005 * len(pairs), differing


def test_a_renamed_file_gives_the_same_score(cli, mirror, tmp_path):
    copy = shutil.copy(mirror / RUNS / "gpt-4o/RCM-scored.jsonl", tmp_path / "outputs.txt")
    rows = cli.rows(
        "import", copy, "--benchmark", "athenabench-mini/rcm", "--model", "gpt-4o", *BOTH
    )
    assert [(row["model"], row["value"]) for row in rows] == [("gpt-4o", 0.68)] * 2


@pytest.mark.parametrize(
    ("folder", "benchmark", "value"),
    [(f"{LOGS}/gpt4", "cti-bench/rcm", 0.72), (f"{RUNS}/gpt-4o", "athenabench-mini/ate", 0.59)],
)
def test_a_folder_gives_one_benchmark_only_its_own_file(cli, mirror, folder, benchmark, value):
    rows = cli.rows("import", mirror / folder, "--benchmark", benchmark, "--pipeline", "native")
    assert [row["value"] for row in rows if row["is_primary"]] == [value]


def test_a_log_that_fits_two_members_of_a_family_is_not_guessed(cli, mirror, tmp_path):
    copy = shutil.copy(mirror / LOGS / "gpt4/cti-rcm.txt", tmp_path / "log.txt")
    ended = cli("import", copy, "--benchmark", "cti-bench", status=2)
    assert "fits cti-bench/rcm and cti-bench/rcm-2021 equally" in ended.err


def test_the_page_of_published_scores_is_current(imported, mirror, context):
    logs = published_scores.scores(mirror / LOGS, "cti-bench", context)
    page = published_scores.page(imported.printed[RUNS], imported.printed[SHEETS], logs)
    assert page == (ROOT / "docs/published-scores.md").read_text()
