"""A score over the samples that were asked."""

import json
from functools import partial
from random import Random

import polars as pl
import pytest

from secgauge.tasks.aggregate import stage as aggregate
from secgauge.tasks.aggregate.progress import order_key
from secgauge.tasks.scheduling.order import position
from secgauge.tasks.score.base import NOT_ASKED, PENDING
from tests.support.scoring import make_cell, make_tables, primary, results, scored

_OF_THE_WHOLE = ("n_samples", "n_not_asked", "reliable", "note", "pass_verdict")
_TESTS = ("baseline_verdict", "baseline_p_value")


@pytest.mark.parametrize("denominator", ["all", "valid"])
@pytest.mark.parametrize("policy", ["mean", "vote", "best"])
def test_every_figure_is_that_of_a_benchmark_of_just_the_items_asked(denominator, policy, context):
    random = Random(f"{denominator} {policy}")
    cell = make_cell(
        "set",
        "multi_choice",
        aggregate__denominator=denominator,
        aggregate__policy=policy,
        aggregate__by="topic",
    )
    golds = [random.choice(["A", "A,B", "B,C"]) for _ in range(24)] + ["D"] * 36
    answers = [random.choices(["A", "A,B", "C", "refused", "error"], k=2) for _ in range(24)]
    topics = [{"topic": number % 2} for number in range(60)]
    stopped = make_tables(golds, answers + [["not_asked"] * 2] * 36, topics)
    some = results(cell, stopped, context)
    alone = results(cell, make_tables(golds[:24], answers, topics[:24]), context)
    assert some.drop(*_OF_THE_WHOLE, *_TESTS).equals(alone.drop(*_OF_THE_WHOLE, *_TESTS))
    assert set(some["n_samples", "n_not_asked"].rows()) == {(120, 72), (60, 36)}
    assert not some["reliable"].any() and some[_TESTS[0]].is_null().all()


@pytest.mark.parametrize(("policy", "value"), [("mean", 2 / 3), ("vote", 1), ("best", 1)])
def test_a_vote_or_a_best_needs_all_the_repeats(policy, value, context):
    answers = [["A", "A"], ["B", "not_asked"], ["not_asked", "not_asked"]]
    row = primary(make_cell(aggregate__policy=policy), make_tables(["A"] * 3, answers), context)
    assert (row["value"], row["n_not_asked"], row["n_errors"]) == (pytest.approx(value), 3, 0)


def test_with_nothing_asked_there_is_no_value_and_no_pass(context):
    cell = make_cell(aggregate__pass_mark=0.1)
    row = primary(cell, make_tables(["A"] * 2, ["not_asked"] * 2), context)
    assert (row["value"], row["baseline"], row["n_errors"]) == (None, None, 0)
    row = primary(cell, make_tables(["A"] * 51, ["A"] * 50 + ["not_asked"]), context)
    assert (row["value"], row["pass_verdict"]) == (1, "undecided")


def test_a_row_that_imported_files_lack_is_not_excused(context):
    tables = make_tables(["A"] * 2, ["A", "not_asked"])
    tables["generate"] = tables["generate"].with_columns(response_key=pl.lit(None, pl.String))
    row = primary(make_cell(), tables, context)
    assert (row["value"], row["n_errors"], row["n_not_asked"]) == (0.5, 1, 0)


@pytest.mark.parametrize(("judged", "value"), [(20, 0.8), (0, None)])
def test_refusals_do_not_outweigh_the_few_answers_that_a_judge_got_to(judged, value, context):
    cell = make_cell()
    order = sorted(map(str, range(1, 101)), key=partial(position, *order_key(cell)))
    answers = ["refused" if order.index(str(n)) % 5 == 0 else "A" for n in range(1, 101)]
    tables = scored(cell, make_tables(["A"] * 100, answers), context)
    waits = pl.col("valid") & ~pl.col("item_id").is_in(order[: judged * 5 // 4])
    tables["score"] = tables["score"].with_columns(
        score=pl.when(~waits).then("score"),
        detail=pl.when(waits).then(pl.lit(json.dumps({PENDING: "", NOT_ASKED: True}))),
    )
    row = aggregate.compute(cell, tables, context).table.row(0, named=True)
    assert (row["value"], row["n_not_asked"], row["n_unscored"]) == (value, 80 - judged, 0)


def test_lost_samples_are_a_share_of_those_sent_to_the_model(context):
    answers = ["A"] * 8 + ["truncated"] * 2 + ["not_asked"] * 90
    row = primary(make_cell(), make_tables(["A"] * 100, answers), context)
    assert row["note"].startswith("2 of 10 samples asked are truncated")
