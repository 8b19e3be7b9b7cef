"""The scorer `label`, item weights and the tables by class, against scikit-learn."""

import json
from collections import Counter

import numpy as np
import polars as pl
import pytest
from sklearn import metrics as sk
from yaml import safe_load

from secgauge.cells.results import meanings_of
from secgauge.schemas.errors import BadInputError
from secgauge.schemas.suite import Suite
from secgauge.stats.intervals import wilson
from secgauge.tasks.aggregate.parts import by_field
from secgauge.tasks.aggregate.sample_scores import SampleScores
from secgauge.tasks.score.costs import check_used, cost_matrix
from secgauge.tasks.score.stage import STAGE
from tests.support.scoring import by_metric, make_cell, make_tables, stored

pytestmark = pytest.mark.filterwarnings("ignore:y_pred contains classes not in y_true")

CLASSES = ["benign", "false_positive", "true_positive", "escalate", "unused"]
SEVERITY = {"low": 1, "high": 2.5, "critical": 10}
COSTS = {
    "benign": {"False Positive": 0.5, "true_positive": 2, "escalate": 1, "unused": 3},
    "false_positive": 2,
    "true_positive": {
        **{"benign": 50, "false_positive": 40, "escalate": 1, "unused": 9, "unanswered": 5}
    },
    "escalate": 1,
    "unused": 1,
}
COST_ROWS = {
    "benign": [0, 0.5, 2, 1, 3, 3],
    "false_positive": [2, 0, 2, 2, 2, 2],
    "true_positive": [50, 40, 0, 1, 9, 5],
}
NO_CLASS = "-"


def label_cell(**fields):
    return make_cell("label", "label", classes=CLASSES, **fields)


def alerts(items=120, repeats=1):
    """Return golds, answers and severities. One class is no gold, and one is no answer either."""
    generator = np.random.default_rng(3)
    golds = generator.choice(CLASSES[:3], items, p=[0.6, 0.3, 0.1]).tolist()
    others = [*CLASSES[:4], "no_answer", "error"]
    answers = [
        [g if generator.random() < 0.6 else str(generator.choice(others)) for _ in range(repeats)]
        for g in golds
    ]
    return golds, answers, generator.choice(list(SEVERITY), items).tolist()


def counted(answers, policy):
    own = [each if each in CLASSES else NO_CLASS for each in answers]
    if policy == "mean":
        return own
    votes = Counter(each for each in own if each != NO_CLASS)
    return [votes.most_common(1)[0][0] if votes else NO_CLASS]


def expected_metrics(golds, answers, weights):
    present = sorted({*golds, *answers} - {NO_CLASS})
    cost = [
        COST_ROWS[g][[*CLASSES, NO_CLASS].index(a)] for g, a in zip(golds, answers, strict=True)
    ]
    given = {"y_true": golds, "y_pred": answers, "sample_weight": weights}
    return {
        "accuracy": sk.accuracy_score(**given),
        "macro_f1": sk.f1_score(**given, labels=present, average="macro"),
        "balanced_accuracy": sk.balanced_accuracy_score(**given),
        "expected_cost": np.average(cost, weights=weights),
    }


@pytest.mark.parametrize(
    ("repeats", "policy", "denominator", "weight"),
    [(1, "mean", "all", None), (3, "mean", "valid", "severity"), (3, "vote", "all", "severity")],
)
def test_every_value_is_that_of_scikit_learn(
    repeats, policy, denominator, weight, context, tmp_path
):
    golds, answers, severities = alerts(repeats=repeats)
    answers[2] = ["not_asked"] * repeats
    errata = tmp_path / "errata.csv"
    errata.write_text("id,answer,exclude\n1,,yes\n2,True Positive,\n")
    settings = {"policy": policy, "denominator": denominator, "weight": weight, "by": "severity"}
    spec = label_cell(
        score__costs=COSTS,
        score__errata=str(errata),
        aggregate__weight_values=SEVERITY,
        **{f"aggregate__{name}": value for name, value in settings.items()},
    )
    metadata = [{"severity": each} for each in severities]
    cell = stored(spec, make_tables(golds, answers, metadata), context)
    golds[1] = "true_positive"
    samples = [
        (gold, answer, SEVERITY[severity] if weight else 1, severity)
        for at, (gold, own, severity) in enumerate(zip(golds, answers, severities, strict=True))
        for answer in counted(own, policy)
        if at not in (0, 2) and (denominator == "all" or answer != NO_CLASS)
    ]

    for part in (None, "critical"):
        golds, answers, weights, _ = zip(*(s for s in samples if part in (None, s[3])), strict=True)
        rows = cell.aggregates().filter(pl.col("slice").eq_missing(part))
        expected = expected_metrics(golds, answers, weights)
        assert dict(rows["metric", "value"].rows()) == pytest.approx(expected)
        assert set(rows["n_counted", "weighted_by"].rows()) == {(len(golds), weight)}
        assert ((rows["ci_low"] < rows["value"]) & (rows["value"] < rows["ci_high"])).all()
        if denominator == "valid":  # A constant answers every item.
            continue
        constants = [expected_metrics(golds, [each] * len(golds), weights) for each in CLASSES]
        for row in rows.iter_rows(named=True):
            best = (max if row["higher_is_better"] else min)(c[row["metric"]] for c in constants)
            assert row["baseline"] == pytest.approx(best)
    assert cell.result("expected_cost")["baseline_answer"] == "escalate"
    assert cell.value("macro_f1") == cell.result("macro_f1")["value"]

    golds, answers, weights, _ = zip(*samples, strict=True)
    *rates, _ = sk.precision_recall_fscore_support(
        golds, answers, labels=CLASSES, sample_weight=weights, zero_division=np.nan
    )
    classes = cell.classes
    assert classes["class"].to_list() == CLASSES
    np.testing.assert_allclose(classes["precision", "recall", "f1"].to_numpy().T, rates)
    assert classes["precision", "recall", "f1"].row(-1) == (None, None, None)
    assert classes["n_gold", "n_predicted"].rows() == [
        (golds.count(each), answers.count(each)) for each in CLASSES
    ]
    assert {(g, a or NO_CLASS): n for g, a, n in cell.confusion["gold", "answer", "n"].rows()} == (
        Counter(zip(golds, answers, strict=True))
    )
    assert cell.fields.is_empty()


def test_the_intervals_of_a_class_are_wilsons_and_copies_add_nothing_to_them(context):
    golds = ["benign"] * 30 + ["true_positive"] * 20
    answers = ["benign"] * 25 + ["true_positive"] * 22 + ["no_answer"] * 3
    once = stored(label_cell(), make_tables(golds, answers), context)
    row = once.classes.row(2, named=True)
    for name, bounds in (("precision", wilson(17, 22)), ("recall", wilson(17, 20))):
        assert (row[f"{name}_low"], row[f"{name}_high"]) == (bounds.low, bounds.high)
    assert row["f1_low"] < row["f1"] < row["f1_high"]

    sources = [{"source": number} for number in range(50)] * 4
    tables = make_tables(golds * 4, answers * 4, sources)
    copies = stored(label_cell(aggregate__cluster="source"), tables, context)
    assert copies.classes["recall_low", "f1_high"].equals(once.classes["recall_low", "f1_high"])
    for end in ("ci_low", "ci_high"):
        assert copies.result("macro_f1")[end] == pytest.approx(once.result("macro_f1")[end])


def test_a_cell_without_a_value_or_without_classes_has_no_rows(context):
    failed = stored(label_cell(), make_tables(["benign"] * 2, ["error"] * 2), context)
    other = stored(make_cell(), make_tables(["A"], ["A"]), context)
    assert failed.value("macro_f1") is None
    for cell in (failed, other):
        assert cell.classes.is_empty() and cell.confusion.is_empty() and cell.fields.is_empty()


def test_a_field_is_counted_over_its_values(context):
    counts = [{"ips": [2, 1, 0], "cves": [0, 0, 1]}, {"ips": [1, 0, 3]}, {}]
    scores = stored(make_cell(), make_tables(["A"] * 3, ["A"] * 3), context).scores()
    detail = pl.Series([json.dumps({"fields": each}) for each in counts])
    table = by_field(SampleScores(scores.settings, (), scores.samples.with_columns(detail=detail)))
    assert table["field", "n_gold", "n_predicted", "precision", "recall", "f1"].rows() == [
        ("cves", 1, 0, None, 0, 0),
        ("ips", 6, 4, 0.75, 0.5, pytest.approx(0.6)),
    ]


@pytest.mark.parametrize("rate", [0.05, 0.25])
@pytest.mark.parametrize("weight", [None, "severity"])
def test_recall_at_a_false_positive_rate_is_a_point_of_the_roc_curve(rate, weight, context):
    golds, _, severities = alerts(100)
    generator, is_positive = np.random.default_rng(0), np.array(golds) == "false_positive"
    logits = np.round(generator.normal(size=100) + 1.5 * is_positive, 0 if weight else 1)  # Ties.
    answers = ["error"] * 6 + ["benign"] * 94
    tables = make_tables(golds, answers, [{"severity": SEVERITY[each]} for each in severities])
    logprobs = [None] * 6 + [[-9.0, each - 9, None, None, None] for each in logits[6:].tolist()]
    tables["generate"] = tables["generate"].with_columns(option_logprobs=pl.Series(logprobs))
    cell = label_cell(
        generate__mode="logprob",
        score__positive="False positive",
        score__false_positive_rate=rate,
        aggregate__weight=weight,
    )
    row = by_metric(cell, tables, context)["recall_at_fpr"]
    logits[:6] = -99
    weights = [SEVERITY[each] for each in severities] if weight else None
    fpr, tpr, _ = sk.roc_curve(is_positive, logits, sample_weight=weights, drop_intermediate=False)
    assert row["value"] == pytest.approx(tpr[fpr <= rate].max())
    assert row["ci_low"] <= row["value"] < row["ci_high"]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"score__costs": COSTS | {"bening": 1}}, "'bening', which is not a class. Did you mean"),
        ({"score__costs": COSTS | {"unused": {"x": 1}}}, "score.costs.unused names 'x'"),
        ({"score__costs": COSTS | {"Benign": 1}}, "names 'Benign' twice"),
        ({"score__costs": COSTS | {"unused": {"benign": 1}}}, "'false_positive' where the gold is"),
        ({"score__costs": COSTS | {"unanswered": {"benign": 1}}}, "takes one number"),
        ({"score__costs": dict.fromkeys(CLASSES, 0)}, "every cost"),
        ({"score__positive": "benign"}, "go together.*score.positive=benign "),
        ({"score__positive": "benign", "score__false_positive_rate": "10%"}, "log-probabilities"),
    ],
)
def test_a_wrong_setting_is_refused_before_scoring(fields, message, context):
    with pytest.raises(BadInputError, match=message):
        STAGE.settings(label_cell(**fields), context)


def test_classes_that_yaml_reads_as_truth_values_or_numbers_can_be_named():
    for classes, costs in (
        (["no", "yes"], "{yes: {no: 9}, no: 1}"),
        (["0", "1"], "{1: {0: 9}, 0: 1}"),
    ):
        given = Suite(models=["openai:m"], benchmarks=["b"], set={"score.costs": safe_load(costs)})
        cell = make_cell("label", "label", classes=classes, score__costs=given.set["score.costs"])
        assert cost_matrix(cell)[classes[1]] == {classes[0]: 9, classes[1]: 0, None: 9}


def test_costs_that_no_cell_would_use_are_refused():
    other = make_cell(score__costs=COSTS)
    check_used([other, label_cell(score__costs=COSTS)])
    with pytest.raises(BadInputError, match="is scored by 'exact'"):
        check_used([other])


def test_the_recall_at_a_rate_is_told_with_its_class_and_rate(context):
    cell = label_cell(
        generate__mode="logprob", score__positive="False positive", score__false_positive_rate="5%"
    )
    tables = make_tables(["benign", "false_positive"], ["benign"] * 2)
    logprobs = pl.Series([[-1.0, -2.0, None, None, None]] * 2)
    tables["generate"] = tables["generate"].with_columns(option_logprobs=logprobs)
    [told] = meanings_of([stored(cell, tables, context)])
    assert told.endswith("the recall of false_positive at a false-positive rate of at most 5%.")
