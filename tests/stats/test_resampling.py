"""Intervals and paired tests of metrics that are no mean of items, and of weighted means."""

import numpy as np
import polars as pl
import pytest

from secgauge.schemas.metric import ACCURACY
from secgauge.stats.paired import paired
from secgauge.stats.sign_test import mcnemar
from secgauge.stats.stratified import Stratum, stratified
from secgauge.tasks.aggregate.sample_scores import interval_of
from tests.stats.classifiers import (
    BALANCED,
    EVEN,
    MACRO_F1,
    SKEWED,
    all_intervals,
    by_item,
    coverage,
    macro_f1,
    population,
    rivals,
)


@pytest.mark.parametrize(("shares", "accuracy"), [(EVEN, 0.6), (SKEWED, 0.6), (SKEWED, 0.95)])
def test_the_interval_of_macro_f1_covers(shares, accuracy):
    generator, truth = np.random.default_rng(0), population(shares, accuracy)
    counts = generator.multinomial(300, truth.ravel(), 1500).reshape(-1, 3, 3)
    assert 0.93 <= coverage(counts, macro_f1(truth), generator, 119) <= 0.97

    for own, ends in zip(counts[:4], all_intervals(counts[:4], generator, 20_000).T, strict=False):
        bounds = interval_of(by_item(*np.divmod(np.repeat(range(9), own.ravel()), 3)), MACRO_F1)
        assert [bounds.low, bounds.high] == pytest.approx(ends, abs=0.05 * np.ptp(ends))


def test_the_test_is_mcnemars_where_the_metric_is_a_share():
    golds = np.zeros(400, int)
    a, b = (by_item(golds, np.isin(range(400), wrong) * 1) for wrong in (range(3), range(3, 13)))
    test = paired(a, b, BALANCED)
    assert (test.difference, test.test) == (pytest.approx(7 / 400), "bootstrap")
    assert test.p_greater == pytest.approx(mcnemar(10, 3)[0], abs=0.015)


def test_a_comparison_mirrors_and_ignores_the_order_of_items():
    a, b = rivals(np.random.default_rng(0), 300, SKEWED, 0.9, 0.75, 0.5)
    test, mirrored = paired(a, b, MACRO_F1), paired(b.reverse(), a, MACRO_F1)
    assert test.p_value == mirrored.p_value < 0.05
    assert (test.ci_low, test.ci_high) == (-mirrored.ci_high, -mirrored.ci_low)
    beyond = paired(a, b, MACRO_F1, margin=test.ci_high)
    assert beyond.p_less == pytest.approx(0.025, abs=0.001)

    pooled = stratified(
        [Stratum("alerts", *(each.cast({"item_id": pl.String}) for each in (a, b)), MACRO_F1)]
    )
    assert pooled.gain == pytest.approx(test.difference)
    assert (pooled.ci_low, pooled.ci_high) == pytest.approx((test.ci_low, test.ci_high), abs=0.025)


def test_agreement_leaves_a_width_and_copies_in_a_cluster_add_no_evidence():
    a, b = rivals(np.random.default_rng(1), 100, EVEN, 0.9, 0.8, 0.5)
    same = paired(a, a, MACRO_F1)
    assert same.p_value == 1 and 0.03 < same.ci_high == -same.ci_low < 0.05

    def copied(table):
        copies = pl.concat([table] * 7).with_columns(cluster="item_id")
        return copies.with_columns(item_id=pl.int_range(pl.len()))

    once, copies = paired(a, b, MACRO_F1), paired(copied(a), copied(b).drop("cluster"), MACRO_F1)
    assert copies.n_clusters == 100
    assert (copies.ci_low, copies.ci_high) == pytest.approx((once.ci_low, once.ci_high))


def test_items_that_all_differ_are_resampled_in_blocks():
    a, _ = rivals(np.random.default_rng(2), 1500, EVEN, 0.8, 0.8, 0)
    samples = a["outcomes"].explode().struct.unnest()
    jittered = by_item(samples["gold"], samples["answer"], weight=1 + np.arange(1500) * 1e-7)
    exact, dealt = (interval_of(each, MACRO_F1) for each in (a, jittered))
    assert (dealt.low, dealt.high) == pytest.approx((exact.low, exact.high), abs=0.003)


def test_a_weighted_mean_allows_for_a_mistake_on_a_heavy_item():
    weights = np.repeat([1.0, 50.0], [290, 10])
    right = pl.DataFrame({"item_id": range(300), "total": weights, "count": weights, "samples": 1})
    some_wrong = right.with_columns(pl.col("total") * (pl.col("item_id") >= 15))
    one_heavy = 50 / weights.sum()
    assert interval_of(some_wrong, ACCURACY).low < 1 - 2 * one_heavy
    assert paired(some_wrong, right).ci_low < -2 * one_heavy
