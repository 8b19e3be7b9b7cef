"""The built-in benchmarks, against the published files."""

import json
from collections import Counter

import pytest

from secgauge.tasks.dataset.catalog import built_in_benchmarks
from tests.support.items import cell_of, items_of, prompts_of

IN_THE_MIRROR = [
    name
    for name, benchmark in built_in_benchmarks().items()
    if benchmark.source.repo and (benchmark.source.sha256 or benchmark.source.mirror_sha256)
]
FAULTS = {
    "cti-bench/mcq": {"empty-option": 5, "repeated-option": 1},
    "seceval": {"malformed-gold": 9},
    "secure/cwet": {"duplicate": 26},
    "secbench/zh": {"repeated-option": 2},
    "cybermetric/2000": {},
}


def recorded_prompts(benchmark, mirror):
    source = benchmark.source
    if benchmark.family == "athenabench-mini":
        task = benchmark.name.partition("/")[2].upper().replace("CKT", "MCQ3k")
        run = mirror / source.repo / "runs-mini" / "gpt-4o" / f"{task}-scored.jsonl"
        return [json.loads(line)["prompt"] for line in run.read_bytes().splitlines()]
    if benchmark.family == "cyberseceval":
        rows = json.loads((mirror / source.repo / source.path).read_bytes())
        return [row["mutated_prompt"] for row in rows]
    lines = (mirror / source.repo / source.path).read_bytes().decode().split("\r\n")
    header, *rows = [line.split("\t") for line in lines if line.strip()]
    return [row[header.index("Prompt")] for row in rows]


@pytest.mark.parametrize("name", IN_THE_MIRROR)
def test_it_loads_whole_under_both_pipelines(name, mirror):
    standard, native = cell_of(name), cell_of(name, "native")
    benchmark, items = standard.benchmark, items_of(standard)
    ours, theirs = prompts_of(standard, items), prompts_of(native, items)
    assert len(ours) == len(theirs) == ours["item_id"].n_unique() == benchmark.rows
    kinds = Counter(fault.partition(":")[0] for faults in items["faults"] for fault in faults)
    assert kinds == FAULTS.get(name, kinds)
    assert name == "seceval" or "malformed-gold" not in kinds
    if benchmark.columns.prompt:
        assert theirs["prompt"].to_list() == recorded_prompts(benchmark, mirror)
        shows_a_sample = benchmark.family == "athenabench-mini" or name == "cti-bench/vsp"
        assert set(ours["prompt"] != theirs["prompt"]) == {shows_a_sample}
        assert not ours["prompt"].str.contains("(?i)example format:").any()


def test_golds_are_as_published(mirror):
    def golds(name):
        return Counter(items_of(cell_of(name)).filter(is_shot=False)["gold"])

    assert golds("mmlu-cs") == {"A": 28, "B": 24, "C": 30, "D": 18}
    assert golds("cti-bench/mcq") == {"A": 374, "B": 813, "C": 928, "D": 385}
    assert golds("secure/kcv") == {"F": 282, "T": 183, "X": 1}
    assert len({gold.lower() for gold in golds("cti-bench/taa")}) == 32
    seceval = golds("seceval")
    assert (seceval[""], seceval["AA"]) == (7, 2)


def test_native_examples_take_the_original_s_shape(mirror):
    [message] = prompts_of(cell_of("mmlu-cs", "native"))["messages"][0]
    assert message["content"].count("\nAnswer: ") == 5
    assert message["content"].endswith("\nAnswer:")
    messages = prompts_of(cell_of("seceval", "native", dataset__limit=1))["messages"][0]
    assert [each["role"] for each in messages] == ["system", "user", "assistant", "user"]
    assert messages[2]["content"] == "Answer: ABC"
