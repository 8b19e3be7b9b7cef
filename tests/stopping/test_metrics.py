"""`--until decided` on other scores than right or wrong."""

import json

import numpy as np
import pytest

from secgauge.analysis.compare import compare
from secgauge.cells.selection import run_cells
from secgauge.stats.sequential import against_limit, race
from tests.support.judging import REPORTS, Court, write_report
from tests.support.quiz import number_in

HIGH = "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:H/A:H"
LOW = "CVSS:3.1/AV:L/AC:H/PR:H/UI:R/S:U/C:L/I:N/A:N"


def write(arena, size, answer):
    path = arena.folder / "own.jsonl"
    rows = ({"question": f"What of host {n}?", "answer": answer(n)} for n in range(size))
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return [str(path)]


def test_an_error_is_better_when_lower(arena):
    arena.skills, data = {"far": 0, "near": 0}, write(arena, 80, lambda number: HIGH)
    arena.instead = lambda model, number: f"Answer: {HIGH if model == 'near' else LOW}"
    run = arena.run(data).run
    (decision,) = run.decisions
    (row,) = compare(*([cell] for cell in run_cells(arena.context.store, run))).table.to_dicts()
    assert (row["verdict"], row["ci_low"], row["ci_high"]) == ("worse", decision.low, decision.high)
    assert (decision.winner, decision.margin) == ("near", pytest.approx(0.1))
    assert 0 < decision.low < 8 < decision.high
    far, near = arena.run(data, gate={"min_score": 3}).run.decisions
    assert (far.verdict, near.verdict) == ("fail", "pass")
    assert 0 == near.low < near.high <= 3 <= far.low + 1e-6


@pytest.mark.parametrize(
    ("answer", "format", "metric", "why"),
    [
        (lambda number: ("benign", "phishing")[number % 2], "label", "macro_f1", "is no mean"),
        (lambda number: json.dumps({"port": number, "up": True}), "json", "f1", "is pooled"),
        (str, "number", "mad", "has no bounds"),
    ],
)
def test_a_metric_that_is_no_bounded_mean_runs_in_full(arena, answer, format, metric, why):
    arena.skills, heard = {"a": 0}, []
    arena.server.script = lambda r: heard.append(list(arena.said)) or answer(number_in(r))
    fields = {"set": {"dataset.format": format}, "gate": {"min_score": 0.1, "metric": metric}}
    (decision,) = arena.run(write(arena, 20, answer), **fields).run.decisions
    assert len(heard) == 20 and any(f"{metric} {why}" in each for each in heard[0])
    assert (decision.verdict, decision.cause) == (None, "untested")


def test_unknown_scores_show_nothing_that_they_could_undo():
    least, most = np.tile([1.0, 0, 0, 0], 100), np.tile([1.0, 1, 1, 0], 100)
    assert against_limit(least, 1000, (0, 1), 0.5, 0.05).side == "below"
    found = against_limit(least, 1000, (0, 1), 0.5, 0.05, most=most)
    assert found.side is None and found.low < 0.25 and found.high > 0.75
    rival = np.full(400, 0.5)
    assert race([least, rival], 1000, (0, 1), 0.03, 0.05).winner == 1
    assert race([least, rival], 1000, (0, 1), 0.03, 0.05, [most, rival]).verdict is None


@pytest.mark.slow
def test_judges_stop_too_and_are_not_paid_again(cli, tmp_path):
    with Court(cli, tmp_path / "reports.jsonl") as court:
        court.write(100)
        court.candidate.script = lambda r: write_report(r) if r.body["model"] == "b" else REPORTS[0]
        court.run("--model", "openai:b", "--until", "decided")
        responses = len(court.candidate.requests)
        assert responses < 150 and len(court.asked()) <= 3 * responses
        court.run("--model", "openai:b", "--until", "decided")
        assert (len(court.candidate.requests), court.asked()) == (responses, [])
    assert cli.sql("SELECT DISTINCT winner FROM decisions") == [{"winner": "openai:quillon-7b"}]
