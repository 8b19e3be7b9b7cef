"""Samples that count more than others, or not at all, in one metric."""

import pytest

from secgauge.schemas.metric import ACCURACY, Metric
from secgauge.tasks.score.base import SCORERS, Score, ScoredBatch, Scorer
from tests.support.scoring import by_metric, make_cell, make_tables, scored

RECALL = Metric("recall")
GOLDS = ["C"] * 30 + ["A"] * 70
ANSWERS = ["C"] * 19 + ["A"] * 8 + ["no_answer", "refused", "error"] + ["A"] * 69 + ["no_answer"]


@pytest.fixture
def use(monkeypatch):
    def register(scorer, **fields):
        monkeypatch.setitem(SCORERS._from_plugins, "own", scorer)
        return make_cell("own", **fields)

    return register


def pooled(answer, item):
    given, gold = set(answer), set(item.gold)
    right = len(given & gold)
    return Score(
        {"precision": right / len(given), "recall": right / len(gold)},
        weights={"precision": len(given), "recall": len(gold)},
    )


def pooled_batch(samples, cell, context):
    return ScoredBatch([pooled(sample.answer, sample.item) for sample in samples])


@pytest.mark.parametrize("way", [{"score": pooled}, {"batch": pooled_batch}])
def test_pooled_precision_and_recall_count_values_and_n_counted_counts_samples(way, use, context):
    def unanswered(item, cell):
        return Score(weights={"precision": 0, "recall": len(item.gold)}, detail={"missed": 1})

    cell = use(Scorer([RECALL, Metric("precision")], unanswered=unanswered, **way))
    tables = make_tables(["abcd", "ef", "ghi", "j"], ["abx", "ef", "error", "wxyz"])
    rows = by_metric(cell, tables, context)
    assert (rows["recall"]["value"], rows["recall"]["n_counted"]) == (4 / 10, 4)
    assert (rows["precision"]["value"], rows["precision"]["n_counted"]) == (4 / 9, 4)
    missed = scored(cell, tables, context)["score"].row(2, named=True)
    assert (missed["valid"], missed["detail"]) == (False, '{"missed": 1}')


def with_none(answer, item):
    right = answer == item.gold
    return {"accuracy": right, "recall": right if item.gold == "C" else None}


def without_the_key(answer, item):
    return {"accuracy": answer == item.gold} | (
        {"recall": answer == "C"} if item.gold == "C" else {}
    )


def with_a_weight(answer, item):
    right = answer == item.gold
    return Score({"accuracy": right, "recall": right}, weights={"recall": item.gold == "C"})


@pytest.mark.parametrize("function", [with_none, without_the_key, with_a_weight])
@pytest.mark.parametrize("metrics", [(ACCURACY, RECALL), (RECALL, ACCURACY)])
def test_an_item_left_out_of_a_metric_takes_its_unanswered_samples_along(
    function, metrics, use, context
):
    rows = by_metric(use(Scorer(metrics, function)), make_tables(GOLDS, ANSWERS), context)
    n_counted = 100 if function is with_a_weight else 30
    assert (rows["recall"]["value"], rows["recall"]["n_counted"]) == (19 / 30, n_counted)
    assert rows["recall"]["ci_method"] == "wilson"
    assert (rows["accuracy"]["value"], rows["accuracy"]["n_counted"]) == (0.88, 100)
    assert (rows["recall"]["n_unscored"], rows["recall"]["reliable"]) == (0, True)


def test_a_scorer_that_cannot_read_the_gold_as_an_answer_still_charges_unanswered_samples(
    use, context
):
    cell = use(Scorer(score=lambda answer, item: answer in item.gold if len(answer) == 1 else None))
    row = by_metric(cell, make_tables(["AB", "AB", "BC"], ["A", "refused", "A"]), context)
    assert row["accuracy"]["value"] == 1 / 3


@pytest.mark.parametrize("weight", [-1, float("nan"), "heavy"])
def test_a_weight_that_is_no_number_leaves_the_sample_unscored(weight, use, context):
    cell = use(
        Scorer(score=lambda answer, item: Score({"accuracy": 1}, weights={"accuracy": weight}))
    )
    assert by_metric(cell, make_tables(["A"], ["A"]), context)["accuracy"]["n_unscored"] == 1


def test_items_share_a_call_unless_the_scorer_reads_their_metadata(use, context):
    calls = []

    def plain(answer, item):
        calls.append(answer)
        return answer == item.gold

    def by_severity(answer, item):
        weights = {"accuracy": item.metadata["severity"]}
        return Score({"accuracy": answer == item.gold}, weights=weights)

    metadata = [{"severity": each} for each in (1, 2, 3, 4)]
    scored(use(Scorer(score=plain)), make_tables(["A"] * 4, list("AABA"), metadata), context)
    assert calls == ["A", "B"]
    tables = make_tables(["A"] * 4, ["A", "A", "B", "error"], metadata)
    assert by_metric(use(Scorer(score=by_severity)), tables, context)["accuracy"]["value"] == 0.3
