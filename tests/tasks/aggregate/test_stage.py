import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from secgauge.schemas.artifacts import AGGREGATES, STATUSES
from secgauge.schemas.errors import BadInputError
from secgauge.tasks.aggregate.progress import progress
from secgauge.tasks.aggregate.reliability import STATUS_COLUMNS
from secgauge.tasks.aggregate.sample_scores import NoValue, SampleScores, scored_samples
from secgauge.tasks.aggregate.stage import STAGE
from secgauge.tasks.score.base import metrics_of
from tests.support.scoring import by_metric, make_cell, make_tables, primary, results, scored


def row_for(answers, context, **fields):
    return primary(make_cell(**fields), make_tables(["A"] * len(answers), answers), context)


def test_errors_are_shown_under_both_denominators(context):
    answers = ["A"] * 3 + ["error"] * 7
    whole = row_for(answers, context)
    valid = row_for(answers, context, aggregate__denominator="valid", aggregate__pass_mark=0.1)
    assert (whole["value"], whole["n_counted"], whole["n_errors"]) == (0.3, 10, 7)
    assert (valid["value"], valid["n_counted"], valid["n_samples"]) == (1, 3, 10)
    assert not whole["reliable"]
    assert (valid["reliable"], valid["pass_verdict"]) == (False, "undecided")


def test_the_note_counts_all_that_the_denominator_leaves_out(context):
    answers = ["A"] * 5 + ["no_answer"] * 3 + ["truncated"] * 2
    row = row_for(answers, context, aggregate__denominator="valid")
    assert row["n_counted"] == 5
    assert "5 of 10 samples in all are left out of the denominator" in row["note"]
    assert "2 of 10 samples are truncated" in row["note"]


def test_guessing_earns_nothing(context):
    row = row_for(["no_answer"] * 8, context)
    assert (row["value"], row["n_no_answer"], row["reliable"]) == (0, 8, False)
    row = row_for(["no_answer"] * 8, context, aggregate__denominator="valid")
    assert (row["value"], row["reliable"]) == (None, False)
    assert "8 of 8 samples are left out of the denominator" in row["note"]


@pytest.mark.parametrize(
    ("unread", "reliable"),
    [
        (["no_answer"] * 137, False),
        (["no_answer", "ambiguous"] * 50, True),
        (["no_answer", "ambiguous"] * 51, False),
        (["refused"] * 137, True),
    ],
)
def test_a_cell_with_over_a_third_unread_is_not_reliable(unread, reliable, context):
    row = row_for(unread + ["A"] * (300 - len(unread)), context, aggregate__pass_mark=0.9)
    assert row["reliable"] is reliable
    assert row["value"] == pytest.approx(1 - len(unread) / 300)
    if not reliable:
        assert f"{len(unread)} of 300 samples have no answer that the extractor" in row["note"]
        assert "If they do answer, change extract.method" in row["note"]
        assert (row["pass_verdict"], row["baseline_verdict"]) == ("undecided", None)


def test_giving_no_answer_is_a_result_to_a_scorer_that_scores_it(context):
    cell = make_cell("seceval", "multi_choice")
    row = primary(cell, make_tables([""] * 10, ["no_answer"] * 10), context)
    assert (row["value"], row["reliable"]) == (1, True)


@pytest.mark.parametrize("denominator", ["all", "valid"])
def test_cvss_error_and_coverage_are_apart(denominator, context):
    gold, near = (f"CVSS:3.1/AV:N/AC:L/PR:{pr}/UI:N/S:U/C:H/I:H/A:H" for pr in "NL")
    answers = [near] * 7 + ["no_answer", "truncated", "AV:U"]
    cell = make_cell("cvss", "cvss", aggregate__denominator=denominator)
    rows = by_metric(cell, make_tables([gold] * 10, answers), context)
    found = {n: (rows[n]["value"], rows[n]["n_counted"]) for n in ("mad_answered", "coverage")}
    assert found == {"mad_answered": (1, 7), "coverage": (0.7, 10)}
    assert rows["mad"]["value"] == (3.7 if denominator == "all" else 1)
    assert rows["mad"]["is_primary"]


def test_a_small_budget_is_named(context):
    row = row_for(["truncated"] * 20, context, generate__max_tokens=5)
    assert not row["reliable"]
    assert row["note"] == "20 of 20 samples are truncated: raise generate.max_tokens (now 5)."


def test_a_stop_is_named_for_empty_responses(context):
    assert "generate.stop" in row_for(["empty"] * 5, context, generate__stop="\n")["note"]


def test_no_value_when_no_request_succeeded(context):
    row = row_for(["error"] * 3, context)
    assert (row["value"], row["ci_low"], row["ci_high"]) == (None, None, None)
    assert "no request succeeded" in row["note"]


@pytest.mark.parametrize(
    ("lost", "reliable"),
    [(["error"] * 5, True), (["error", "empty", "truncated"] * 2, False), (["not_asked"], False)],
)
def test_reliable_up_to_five_percent_lost_in_a_finished_cell(lost, reliable, context):
    assert row_for(lost + ["A"] * (100 - len(lost)), context)["reliable"] is reliable


def test_skewed_keys_show_in_the_baseline(context):
    golds = ["C"] * 37 + ["A", "B", "D"] * 21
    row = primary(make_cell(), make_tables(golds, ["A"] * 100), context)
    assert (row["value"], row["baseline"], row["baseline_answer"]) == (0.21, 0.37, "C")


def test_a_private_gold_is_not_shown_as_the_baseline(context):
    row = primary(make_cell("exact", "actor", private=True), make_tables(["Ours"], ["x"]), context)
    assert (row["baseline"], row["baseline_answer"]) == (1, None)


@pytest.mark.parametrize(("policy", "value"), [("mean", 6 / 16), ("vote", 2 / 4), ("best", 1)])
def test_policies_over_repeats(policy, value, context):
    answers = [
        ["B", "A", "a", "C"],
        ["B", "A", "A", "B"],
        ["empty", "empty", "empty", "A"],
        ["B", "B", "B", "A"],
    ]
    row = row_for(answers, context, aggregate__policy=policy)
    assert (row["value"], row["n_counted"]) == (value, 16 if policy == "mean" else 4)
    assert row["ci_method"] == ("item bootstrap" if policy == "mean" else "wilson")


def test_the_best_error_is_the_smallest(context):
    cell = make_cell("number", "number", aggregate__policy="best")
    assert primary(cell, make_tables(["5"], [["9", "4", "empty"]]), context)["value"] == 1


@pytest.mark.parametrize(("right", "verdict"), [(85, "pass"), (72, "undecided"), (55, "fail")])
def test_pass_mark_goes_by_the_interval(right, verdict, context):
    answers = ["A"] * right + ["B"] * (100 - right)
    assert row_for(answers, context, aggregate__pass_mark=0.7)["pass_verdict"] == verdict


@pytest.mark.parametrize(("mark", "verdict"), [(3, "pass"), (1.5, "undecided"), (0.5, "fail")])
def test_pass_mark_where_lower_is_better(mark, verdict, context):
    cell = make_cell("number", "number", aggregate__pass_mark=mark)
    table = results(cell, make_tables(["5"] * 40, ["6", "7"] * 20), context)
    assert table["pass_verdict"].to_list() == [verdict, None, None, None]


def test_a_pass_mark_in_percent_is_refused(context):
    with pytest.raises(BadInputError, match=r"For 70%, write 0\.7"):
        STAGE.settings(make_cell(aggregate__pass_mark=70), context)


def test_breakdowns_count_an_item_under_each_of_its_values(context):
    metadata = [{"Domain": ["IT", "OT", "IT"], "year": 2024}, {"Domain": "OT"}, {"Domain": []}]
    tables = make_tables(["A", "B", "C"], ["A", "error", "C"], metadata)
    table = results(make_cell(aggregate__by=["domain", "year"]), tables, context)
    assert table.schema == AGGREGATES
    assert table.select("slice_by", "slice", "value", "n_samples", "baseline").rows() == [
        (None, None, 2 / 3, 3, 1 / 3),
        ("Domain", "(none)", 1, 1, 1),
        ("Domain", "IT", 1, 1, 1),
        ("Domain", "OT", 0.5, 2, 0.5),
        ("year", "(none)", 0.5, 2, 0.5),
        ("year", "2024", 1, 1, 1),
    ]


def test_a_wrong_breakdown_is_refused(context):
    tables = make_tables(["A"] * 1001, ["A"] * 1001, [{"domain": n} for n in range(1001)])
    with pytest.raises(BadInputError, match="Did you mean 'domain'"):
        results(make_cell(aggregate__by="domian"), tables, context)
    with pytest.raises(BadInputError, match="has 1,001 values"):
        results(make_cell(aggregate__by="domain"), tables, context)


ANSWERS = st.sampled_from(["A", "A,B", "C", "not_asked", *STATUSES[1:]])


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.lists(ANSWERS, min_size=2, max_size=2), min_size=1, max_size=6),
    st.sampled_from(["all", "valid"]),
    st.sampled_from(["mean", "vote", "best"]),
)
def test_counts_add_up_and_every_route_gives_one_value(context, answers, denominator, policy):
    cell = make_cell(
        "set", "multi_choice", aggregate__denominator=denominator, aggregate__policy=policy
    )
    tables = scored(cell, make_tables(["A,B"] * len(answers), answers), context)
    rows = STAGE.compute(cell, tables, context).table.rows(named=True)
    samples = scored_samples(tables["extract"], tables["score"], progress(cell, tables))
    scores = SampleScores(cell.pipeline.aggregate, metrics_of(cell), samples)
    for row in rows:
        statuses = sum(row[column] for column in STATUS_COLUMNS.values())
        assert statuses + row["n_not_asked"] == 2 * len(answers)
        value, items = scores.estimate(row["metric"]), scores.by_item(row["metric"])
        assert (None if isinstance(value, NoValue) else value) == row["value"]
        assert items["count"].sum() == row["n_counted"]
        if row["value"] is None:
            assert not statuses or row["note"].startswith("No value")
        else:
            assert row["value"] == pytest.approx(items["total"].sum() / items["count"].sum())
