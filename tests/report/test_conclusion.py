import pytest

from secgauge.schemas.run import CellRecord
from secgauge.store.runs import find_run, write_manifest
from tests.support.quiz import knows, number_in
from tests.support.server import completion, fault

ALL, NEARLY, HALF = knows(), knows(lambda n: n != 7), knows(lambda n: n % 2)


def cut_off(request):
    """Right whenever it ends, which a tenth of its responses do not."""
    return completion("Let me see", "length") if number_in(request) % 10 == 0 else ALL(request)


@pytest.mark.parametrize(
    ("scripts", "headline"),
    [
        ({"a": ALL}, "a scores 100.0% on quiz."),
        ({"a": HALF, "b": ALL}, "b is best on quiz."),
        ({"a": ALL, "b": NEARLY}, "a and b cannot be told apart on quiz."),
        ({"a": ALL, "b": NEARLY, "c": HALF}, "a and b are level at the top on quiz."),
        ({"a": cut_off}, "No score here is reliable enough to decide on."),
        ({"a": cut_off, "b": HALF}, "No two models have reliable scores on the same test."),
    ],
)
def test_the_headline_says_only_what_is_shown(field, quiz, scripts, headline):
    field.run(scripts, quiz)
    assert field.report(suffix="md").splitlines()[0] == f"# {headline}"


@pytest.mark.slow
def test_an_unreliable_model_is_marked_and_never_leads(field, quiz):
    field.run(
        {"cut": cut_off, "fair": knows(lambda n: n % 5), "poor": knows(lambda n: n < 9)}, quiz
    )
    page = field.report()
    assert page.headline == "fair is best among reliable scores on quiz."
    assert "cut lost too many samples in 1 cell" in page.text("conclusion")
    assert "90.0% unreliable" in page.text("scores")
    assert "6 of 60 samples are truncated" in page.text("statuses")
    assert "generate.max_tokens" in page.text("findings")
    assert "1 score not shown to beat a constant answer" in page.text("conclusion")


@pytest.mark.slow
def test_rules_decide_the_headline(field, quiz, tmp_path):
    field.run({"a": ALL, "b": NEARLY, "c": HALF, "d": cut_off}, quiz, gate={"min_score": 0.7})
    page = field.report()
    assert page.headline == "2 of 4 configurations meet the acceptance rules."
    for told in ("a and b cannot be told apart", "fail c (min_score)", "broken d (no sound"):
        assert told in page.text("conclusion")
    rules = tmp_path / "rules.yaml"
    for limit, headline in ((0.93, "a meets"), (0.99, "No configuration meets")):
        rules.write_text(f"min_score: {limit}")
        told = field.report("--rules", rules, suffix="md")
        assert told.startswith(f"# {headline} the acceptance rules.")


def test_rules_that_cannot_be_applied_pass_nobody(field, quiz):
    field.run({"a": ALL}, quiz, gate={"baseline": "gone"})
    page = field.report()
    assert "could not be judged" in page.text("conclusion")
    assert "meets" not in page.headline


def test_a_run_in_which_every_request_failed(field, quiz):
    field.run({"a": lambda request: fault(400)}, quiz, status=3, gate={"min_score": 0.5})
    page = field.report()
    assert page.headline == "The run is too broken to judge by the acceptance rules."
    assert "Problems" in page.text("statuses")


def test_a_model_in_two_runs_is_told_apart_by_run(field, quiz):
    field.run({"a": HALF}, quiz, "--name", "before")
    field.run({"a": ALL}, quiz, "--name", "after", "--draw", "again")
    assert field.report("after", "after", run="before").headline == "a (after) is best on quiz."


@pytest.mark.parametrize("suffix", ["html", "md", "json"])
def test_cells_without_results_are_told_of(field, quiz, context, tmp_path, suffix):
    field.run({"a": ALL}, quiz, "--limit", 4)
    run = find_run(context.store, "latest")
    lost = CellRecord(cell=run.cells[0].cell, failure="The key is missing.")
    write_manifest(context.store, run.model_copy(update={"cells": [lost], "state": "incomplete"}))
    field.cli("report", "latest", "--output", path := tmp_path / f"lost.{suffix}")
    told = ['"scores": []'] if suffix == "json" else ["There are no results", "The key is missing."]
    assert all(each in path.read_text(encoding="utf-8") for each in told)
