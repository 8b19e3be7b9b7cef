import math

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from secgauge.schemas.metric import ACCURACY, Metric
from secgauge.stats.paired import holm, paired, sign_flips, verdict_of
from secgauge.stats.sign_test import mcnemar

MAD = Metric("mad", high=10.0, higher_is_better=False, is_fraction=False)


def scores(totals, count=1):
    totals = np.asarray(totals, float)
    ids = [str(number) for number in range(len(totals))]
    return pl.DataFrame({"item_id": ids, "total": totals, "count": np.full(len(totals), count)})


def split(both, only_a, only_b, neither):
    sizes = [both, only_a, only_b, neither]
    return scores(np.repeat([1, 1, 0, 0], sizes)), scores(np.repeat([1, 0, 1, 0], sizes))


def test_eight_to_nothing_is_significant_when_paired():
    a, b = split(70, 8, 0, 22)
    result = paired(a, b.reverse())
    assert (result.test, result.n_greater, result.n_less) == ("mcnemar", 8, 0)
    assert result.difference == pytest.approx(0.08)
    assert result.p_value == pytest.approx(0.0078125)
    assert (result.p_greater, result.p_less) == pytest.approx((0.00390625, 1))


@given(st.integers(0, 3000), st.integers(1, 3000))
def test_mcnemar_is_the_binomial_test(greater, less):
    expected = [
        stats.binomtest(greater, greater + less, alternative=side).pvalue
        for side in ("greater", "less")
    ]
    assert mcnemar(greater, less) == pytest.approx(expected, rel=1e-6, abs=1e-12)


@pytest.mark.parametrize("counts", [(36, 12, 2, 0), (70, 8, 0, 22), (5, 1, 9, 200), (9, 0, 0, 1)])
def test_right_or_wrong_items_get_tangos_interval(counts):
    _, only_a, only_b, _ = counts
    items = sum(counts)

    def tango(supposed):
        linear = -only_a - only_b + (2 * items - only_a + only_b) * supposed
        root = np.sqrt(linear**2 + 8 * items * only_b * supposed * (1 - supposed))
        variance = (root - linear) / (2 * items) + supposed * (1 - supposed)
        return (only_a - only_b - items * supposed) / np.sqrt(items * variance)

    result = paired(*split(*counts))
    assert (tango(result.ci_low), tango(result.ci_high)) == pytest.approx((1.96, -1.96), abs=1e-3)


@pytest.mark.parametrize(("values", "metric"), [([1] * 50, ACCURACY), ([0.5, 2.0] * 25, MAD)])
def test_agreement_on_every_item_leaves_a_width(values, metric):
    result = paired(scores(values), scores(values), metric)
    assert (result.difference, result.p_value) == (0, 1)
    assert result.ci_high == pytest.approx(-result.ci_low)
    assert result.ci_high == pytest.approx(metric.high * 3.8415 / 53.8415, rel=1e-3)


def test_repeats_of_one_answer_add_no_evidence():
    a, b = split(70, 4, 1, 25)
    fivefold = (side.with_columns(pl.col("total", "count") * 5) for side in (a, b))
    once, repeated = paired(a, b), paired(*fivefold)
    assert (repeated.p_value, repeated.ci_low) == pytest.approx((once.p_value, once.ci_low))


def test_sign_flips_agree_with_every_flip_tried():
    gaps = np.array([0.9, 0.5, -0.2, 0.33, 0.7, -0.5, 0.1, 0.25, 1.0, -0.05, 0, 0])
    exact = stats.permutation_test(
        [gaps], np.mean, permutation_type="samples", alternative="greater"
    )
    assert sign_flips(gaps)[0] == pytest.approx(exact.pvalue, abs=0.005)


def test_a_plain_difference_survives_thousands_of_comparisons():
    assert sign_flips(np.linspace(0.1, 1, 200))[0] < 1e-20


def test_a_margin_needs_enough_items_and_agrees_with_the_interval():
    assert paired(*split(10, 0, 0, 0), margin=-0.02).p_greater > 0.3
    assert paired(*split(1000, 0, 0, 0), margin=-0.02).p_greater < 0.001
    a, b = split(150, 10, 30, 10)
    edge = paired(a, b, level=0.9).ci_high
    assert paired(a, b, margin=edge).p_less == pytest.approx(0.05, abs=1e-6)
    few = split(4, 0, 4, 0)
    assert paired(*few, margin=-0.001).p_less >= paired(*few).p_less == pytest.approx(0.0625)


def test_a_shrunken_denominator_keeps_its_score_and_its_doubt():
    result = paired(scores([1, 1]), scores([1, 1] + [0] * 998))
    assert (result.value_a, result.value_b) == (1, 0.002)
    assert result.ci_low == pytest.approx(0.35, abs=0.02)
    assert paired(scores([]), scores([1])) is None


def test_too_few_items_can_detect_nothing():
    assert paired(*split(2, 2, 0, 1)).detectable is None


@given(st.lists(st.tuples(st.integers(0, 10), st.integers(0, 10)), min_size=1, max_size=30))
def test_swapping_the_sides_mirrors_the_result(rows):
    a, b = map(scores, zip(*rows, strict=True))
    one, other = paired(a, b, MAD), paired(b, a, MAD)
    assert -10 <= one.ci_low <= one.difference + 1e-9 <= one.ci_high + 2e-9 <= 10.1
    assert one.ci_low < one.ci_high
    assert (one.ci_low, one.p_value) == pytest.approx((-other.ci_high, other.p_value), abs=1e-6)


def test_holm():
    assert holm([0.01, None, 0.04, 0.03, 0.6]) == pytest.approx([0.04, None, 0.09, 0.09, 0.6])


def test_the_verdict_follows_the_metrics_direction():
    assert verdict_of(0.5, 0.01, ACCURACY) == "better"
    assert verdict_of(0.5, 0.01, MAD) == "worse"
    assert verdict_of(0.5, 0.06, MAD) == "indistinguishable"


def simulated(rate_a, rate_b, repeats, items, trials):
    """Half of each side's chance on an item comes from a difficulty that the sides share."""
    generator = np.random.default_rng(0)
    for _ in range(trials):
        shared = generator.random(items)
        sides = []
        for rate, count in zip((rate_a, rate_b), repeats, strict=True):
            chance = (stats.beta.ppf(shared, rate, 1 - rate) + (generator.random(items) < rate)) / 2
            sides.append(scores(generator.binomial(count, chance), count))
        yield paired(*sides)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rate_a", "rate_b", "repeats"),
    [(0.1, 0.1, (1, 1)), (0.9, 0.5, (1, 1)), (0.5, 0.5, (5, 5)), (0.9, 0.9, (1, 4))],
)
def test_intervals_cover_and_equal_models_are_seldom_told_apart(
    rate_a, rate_b, repeats, monkeypatch
):
    monkeypatch.setattr("secgauge.stats.paired._FLIPS", 1999)  # The test is exact with any number.
    results = list(simulated(rate_a, rate_b, repeats, items=200, trials=1000))
    covered = np.mean([each.ci_low <= rate_a - rate_b <= each.ci_high for each in results])
    assert 0.93 <= covered <= 0.97
    if rate_a == rate_b:
        assert np.mean([each.p_value <= 0.05 for each in results]) <= 0.05 + 2 * 0.007


@pytest.mark.parametrize("disagree", [20, 60, 150])
def test_the_detectable_difference_is_found_about_four_times_in_five(disagree):
    items = 500
    gap = paired(*split(items - disagree, disagree // 2, disagree // 2, 0)).detectable
    chances = [(disagree / items + gap) / 2, (disagree / items - gap) / 2, 1 - disagree / items]
    drawn = np.random.default_rng(0).multinomial(items, chances, 1000)
    power = np.mean([mcnemar(a, b)[0] <= 0.025 for a, b, _ in drawn])
    assert 0.76 <= power <= 0.88


@pytest.mark.parametrize("items", [50, 100, 200])
def test_a_small_steady_lead_is_no_difference_where_rare_large_losses_cancel_it(items):
    """A errs by 0.27 more on each item that B answers. B leaves 3% out, and errs by 10 there."""
    error = Metric("mad", high=10, higher_is_better=False, is_fraction=False)
    called_different = covered = 0.0
    for left_out in range(20):
        chance = math.comb(items, left_out) * 0.03**left_out * 0.97 ** (items - left_out)
        a, b = (
            pl.DataFrame({"total": totals, "count": 1}).with_row_index("item_id")
            for totals in ([1.27] * items, [10.0] * left_out + [1.0] * (items - left_out))
        )
        found = paired(a, b, error)
        called_different += chance * (found.p_value <= 0.05)
        covered += chance * (found.ci_low <= 0 <= found.ci_high)
    assert called_different <= 0.05
    assert covered >= 0.94


@given(st.integers(0, 3000), st.integers(0, 3000))
def test_mcnemar_is_the_binomial_tail(greater, less):
    trials = greater + less
    expected = [stats.binom.cdf(each, trials, 0.5) for each in (less, greater)]
    assert mcnemar(greater, less) == pytest.approx(expected, rel=1e-9, abs=1e-300)
