"""`compare`, `rank`, `gate` and `explain` by macro F1, and with weights."""

import csv
from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import f1_score

from secgauge.analysis.composite import Composite
from secgauge.cells.matrix import score_matrix
from tests.stats.classifiers import SKEWED, answers
from tests.support.scoring import make_cell, make_tables, stored

CLASSES = np.array(["benign", "noise", "attack"])
RECALLS = {"big": 0.92, "twin": 0.92, "blind": [0.97, 0.9, 0.05]}
SIDES = ("big", "blind")
WEIGHTED = ("--set", "aggregate.weight=severity", "--set", "aggregate.weight_values={a: 1, b: 2}")


def write(path, *columns):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(zip(*columns, strict=True))
    return path


@pytest.mark.slow
def test_every_command_has_the_same_value_and_test(cli, tmp_path):
    generator = np.random.default_rng(0)
    golds, ids = generator.choice(3, 400, p=SKEWED), [f"ALR-{n}" for n in range(400)]
    weights = generator.integers(1, 3, 400)
    given = {m: answers(generator, golds, 3, r, generator.random(400)) for m, r in RECALLS.items()}
    alerts = write(
        tmp_path / "alerts.csv",
        ["id", *ids],
        ["question", *ids],
        ["severity", *np.array(["", "a", "b"])[weights]],
        ["answer", *CLASSES[golds]],
    )
    outputs = write(
        tmp_path / "outputs.csv",
        ["model", *np.repeat(list(given), 400)],
        ["id", *ids * 3],
        ["response", *CLASSES[np.concatenate(list(given.values()))]],
    )
    cli("import", outputs, "--benchmark", alerts, "--name", "w", *WEIGHTED, "--direct")
    expected = {
        model: f1_score(golds, own, average="macro", sample_weight=weights)
        for model, own in given.items()
    }
    by_f1, sides = ("--metric", "macro_f1"), ("w,model=blind", "w,model=big")

    results = {r["model"]: r for r in cli.sql("FROM results WHERE metric = 'macro_f1'")}
    ranks = {row["model"]: row for row in cli.rows("rank", "w", *by_f1)}
    for model, value in expected.items():
        assert ranks[model]["value"] == pytest.approx(value) == results[model]["value"]
        assert ranks[model]["ci_low"] == results[model]["ci_low"]
        assert ranks[model]["weighted_by"] == results[model]["weighted_by"] == "severity"
    assert (ranks["blind"]["standing"], ranks["blind"]["rank_low"]) == ("worse", 3)
    assert ranks["big"]["group"] == ranks["twin"]["group"] != ranks["blind"]["group"]

    [row] = cli.rows("compare", *sides, *by_f1)
    assert row["difference"] == pytest.approx(expected["blind"] - expected["big"])
    assert (row["verdict"], row["test"], row["n_a_better"]) == ("worse", "bootstrap", None)
    assert "no item has a value" in cli("compare", *sides, *by_f1, "--items").err

    rules = tmp_path / "rules.yaml"
    rules.write_text("max_regression: 0.05")
    cli("gate", sides[0], "--baseline", sides[1], "--rules", rules)
    rules.write_text("{metric: macro_f1, max_regression: 0.05}")
    ended = cli("gate", sides[0], "--baseline", sides[1], "--rules", rules, status=1)
    assert "macro_f1 weighted by severity went from" in ended.out

    unweighted = ("--set", "aggregate.weight=null", "--set", "aggregate.weight_values={}")
    cli("rescore", "w", "--name", "plain", *unweighted, "--direct")
    [share] = cli.rows("explain", "w,model=big", "plain,model=big", *by_f1)
    plain = f1_score(golds, given["big"], average="macro")
    assert share["share"] == pytest.approx(expected["big"] - plain)
    cli("gate", "plain,model=big", "--baseline", sides[1], "--rules", rules, status=3)


def test_a_mean_over_benchmarks_is_that_of_their_values(context):
    generator, matrices, values = np.random.default_rng(0), [], []
    spec = make_cell("label", "label", classes=CLASSES.tolist())
    for name in ("first", "second"):
        golds = generator.choice(3, 150, p=SKEWED)
        given = {m: answers(generator, golds, 3, RECALLS[m], generator.random(150)) for m in SIDES}
        cells = {
            model: stored(
                spec, make_tables(CLASSES[golds].tolist(), CLASSES[own].tolist()), context
            )
            for model, own in given.items()
        }
        metric, items = cells["big"].metric("macro_f1"), cells["big"].item_ids()
        matrix = score_matrix(cells, items, metric, errors="as_scored")
        matrices.append(replace(matrix, benchmark=name))
        values.append([f1_score(golds, own, average="macro") for own in given.values()])
    mean, (big, blind) = Composite("overall", matrices, [1, 1]), np.mean(values, axis=0)
    assert mean.values == pytest.approx([big, blind])
    test = mean.paired(*SIDES, 0.95)
    assert test.difference == pytest.approx(big - blind)
    assert test.ci_low < big - blind < test.ci_high
