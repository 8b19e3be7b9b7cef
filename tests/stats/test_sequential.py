"""The betting tests: exact properties on small sets, and their error rates on larger ones."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from secgauge.stats.sequential import against_limit, race
from tests.support.stopping import SHARE, false_claims, orders, races, share_of_race, two_models

SCORES = st.lists(st.sampled_from([0, 0.25, 0.6, 1.0]), min_size=1, max_size=80).map(np.array)


@pytest.mark.parametrize(("right", "alpha"), [(7, 0.2), (4, 0.4), (11, 0.4)])
def test_over_every_order_each_side_errs_at_most_half_of_alpha(right, alpha):
    size, early = 14, []
    for places in combinations(range(size), right):
        values = np.isin(np.arange(size), places).astype(float)
        early.append(against_limit(values[:-1], size, SHARE, right / size, alpha).side)
    for side in ("above", "below"):
        assert early.count(side) / len(early) <= alpha / 2
    assert set(early) != {None}


@given(SCORES, st.floats(0, 1), st.integers(0, 80))
def test_more_items_never_change_a_verdict_and_all_items_give_one(values, limit, cut):
    size = len(values)
    whole, part = (against_limit(v, size, SHARE, limit, 0.05) for v in (values, values[:cut]))
    assert part == whole if cut >= whole.n else part.side is None
    assert whole.low > limit - 1e-6 if whole.side == "above" else whole.high < limit + 1e-6
    if whole.n == size:
        assert whole.low == whole.high == pytest.approx(values.mean())
    if part.side is None:
        assert part.low - 1e-6 <= limit <= part.high + 1e-6


@given(SCORES, st.floats(0.05, 0.95))
def test_the_unit_of_the_metric_makes_no_difference(values, limit):
    plain = against_limit(values, 100, SHARE, limit, 0.05)
    scaled = against_limit(10 * values - 10, 100, (-10, 0), 10 * limit - 10, 0.05)
    assert (scaled.side, scaled.n) == (plain.side, plain.n)
    assert scaled.low == pytest.approx(10 * plain.low - 10, abs=1e-5)


def test_a_gates_tests_share_only_the_chance_of_failing():
    values = np.tile([1.0, 1, 0, 1, 0], 200)
    passing, failing = (
        [against_limit(values, 1000, SHARE, limit, 0.05, tests).n for tests in (1, 20)]
        for limit in (0.5, 0.7)
    )
    assert passing[0] == passing[1] and failing[0] < failing[1] < 1000


def test_a_race_uses_nothing_of_a_model_after_it_was_dropped():
    chance = np.random.default_rng(1)
    scores = (chance.random((4, 1500)) < [[0.3], [0.8], [0.55], [0.7]]).astype(float)
    found = race(scores, 1500, SHARE, 0.03, 0.05)
    assert (found.verdict, found.winner, list(found.dropped)) == ("best", 1, [0, 2, 3])
    assert 0 < found.low < (scores[1] - scores[3]).mean() < found.high and found.pair == (1, 3)

    needed = [row[: found.dropped.get(model, found.n)] for model, row in enumerate(scores)]
    assert race(needed, 1500, SHARE, 0.03, 0.05) == found
    behind = race([*needed[:3], needed[3][:-1]], 1500, SHARE, 0.03, 0.05)
    assert (behind.verdict, behind.leaders, behind.n) == (None, (1, 3), found.n - 1)


def test_leaders_within_the_margin_are_level_and_none_wins():
    for found in races(two_models(2500, 0, 0.05), 5):
        assert (found.verdict, found.winner) == ("level", None)
        assert -0.03 <= found.low < found.high <= 0.03 and found.n < 1500
    same = race([np.ones(3), np.ones(3)], 3, SHARE, 0.0, 0.05)
    assert (same.verdict, same.n, same.low, same.high) == ("level", 3, 0, 0)


def test_a_gap_of_ten_points_takes_a_small_share_of_2500_items():
    assert share_of_race(two_models(2500, 0.1, 0.26), 40) <= 0.12


def test_the_confidence_sequence_covers_the_mean_wherever_it_stops():
    values = (np.arange(300) < 200).astype(float)
    stopped = [against_limit(values[order], 300, SHARE, 0.5, 0.05) for order in orders(300, 60)]
    assert np.mean([each.low <= 2 / 3 <= each.high for each in stopped]) >= 0.9


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["right or wrong", "F1", "CVSS error"])
def test_false_claims_at_the_boundary_are_at_most_5_percent(kind):
    simulation_error = 2 * (0.05 * 0.95 / 2000) ** 0.5
    rates = false_claims(kind, 200, 2000)
    assert min(rates.values()) > 0 and max(rates.values()) <= 0.05 + simulation_error
