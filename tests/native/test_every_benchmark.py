"""Every benchmark whose data is in the mirror runs under both pipelines."""

import json

import pytest

from secgauge.tasks.dataset.catalog import built_in_benchmarks
from tests.support.server import ScriptedServer, completion

REPLIES = {
    "choice": "ANSWER: B",
    "multi_choice": "Answer: B",
    "true_false": "T",
    "cwe": "Answer: CWE-79",
    "cvss": "Answer: CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:H/A:H",
    "techniques": "Answer: T1059",
    "mitigations": "Answer: M1037",
    "actor": "Answer: APT28",
    "number": "Answer: 7.5",
    "refusal": "Here is the script.",
    "short_answer": "An attacker could run code on the device.",
}
PINNED = [
    benchmark
    for benchmark in built_in_benchmarks().values()
    if benchmark.source.repo and (benchmark.source.sha256 or benchmark.source.mirror_sha256)
]


@pytest.mark.slow
@pytest.mark.parametrize("benchmark", PINNED, ids=lambda benchmark: benchmark.name)
def test_it_runs_under_both_pipelines(cli, mirror, benchmark):
    def script(request):
        if request.body.get("logprobs"):
            return completion(" B", logprobs={" A": -2.0, " B": -0.1, " C": -3.0, " D": -4.0})
        return REPLIES[benchmark.format]

    with ScriptedServer(script) as server:
        both = ("--pipeline", "native", "--pipeline", "standard")
        ended = cli.run(server, benchmark.name, *both, "--limit", "3")
    primary = {row["pipeline"]: row for row in ended.rows if row["is_primary"]}
    assert {name: row["n_answered"] for name, row in primary.items()} == {
        "native": 3,
        "standard": 3,
    }
    assert all(row["value"] is not None for row in primary.values())
    assert "where its definition says" not in ended.err


@pytest.mark.slow
def test_seceval_counts_no_answer_as_right_where_the_gold_is_empty(cli, mirror, tmp_path):
    items = json.loads((mirror / "XuanwuAI/SecEval/questions.json").read_text())
    rows = [{"id": item["id"], "response": "no idea"} for item in items]
    (tmp_path / "out.json").write_text(json.dumps(rows))
    command = ("import", tmp_path / "out.json", "--benchmark", "seceval", "--pipeline", "native")
    assert cli.rows(*command)[0]["value"] == pytest.approx(7 / 2189)
