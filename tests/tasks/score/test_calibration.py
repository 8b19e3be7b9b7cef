import math

import numpy as np
import polars as pl
import pytest

from secgauge.schemas.errors import BadInputError
from secgauge.tasks.score import stage
from tests.support.scoring import by_metric, make_cell, make_tables


def measured(golds, probabilities, context, answer_format="choice", answers=None):
    tables = make_tables(golds, answers or ["A"] * len(golds))
    logprobs = [[p and math.log(p) - 3 for p in row] for row in probabilities]
    column = pl.Series(logprobs, dtype=pl.List(pl.Float64))
    tables["generate"] = tables["generate"].with_columns(option_logprobs=column)
    cell = make_cell("calibration", answer_format, generate__mode="logprob")
    return by_metric(cell, tables, context)


def test_the_values_are_those_of_the_textbook_formulas(context):
    random = np.random.default_rng(0)
    shares, golds = random.dirichlet([0.6] * 4, 300), random.integers(0, 4, 300)
    golds[:150] = shares[:150].argmax(axis=1)
    rows = measured(["ABCD"[gold] for gold in golds], shares.tolist(), context)
    confidence, right = shares.max(axis=1), shares.argmax(axis=1) == golds
    bins = [np.floor(confidence * 10) == number for number in range(10)]
    expected = {
        "brier": ((shares - np.eye(4)[golds]) ** 2).sum(axis=1).mean(),
        "log_loss": -np.log(shares[np.arange(300), golds]).mean(),
        "ece": sum(b.mean() * abs(right[b].mean() - confidence[b].mean()) for b in bins if b.any()),
        "accuracy": right.mean(),
    }
    assert {name: row["value"] for name, row in rows.items()} == pytest.approx(expected)
    assert rows["ece"]["ci_low"] < expected["ece"] < rows["ece"]["ci_high"]


def test_a_calibrated_forecast_has_no_error_and_meets_its_baseline(context):
    rows = measured(list("TTTF"), [[0.75, 0.25, None]] * 4, context, "true_false")
    assert rows["ece"]["value"] == pytest.approx(0)
    for metric in ("brier", "log_loss"):
        assert rows[metric]["value"] == pytest.approx(rows[metric]["baseline"])


def test_an_unlisted_gold_and_a_failed_request_cost_the_most_and_stay_finite(context):
    rows = measured(["B", "A"], [[1, None], []], context, answers=["A", "error"])
    assert (rows["brier"]["value"], rows["brier"]["n_counted"]) == (2, 2)
    assert rows["log_loss"]["value"] == pytest.approx(-math.log(1e-9))
    assert (rows["ece"]["value"], rows["ece"]["n_counted"]) == (1, 1)


def test_text_mode_is_refused_with_the_settings(context):
    with pytest.raises(BadInputError, match=r"generate\.mode=logprob"):
        stage.settings(make_cell("calibration"), context)
