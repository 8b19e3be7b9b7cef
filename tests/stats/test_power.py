"""The numbers of items that a dry run gives, against simulation."""

import numpy as np
import pytest

from secgauge.stats.power import Disagreement, detectable, items_to_detect, items_until_decided
from secgauge.stats.sequential import against_zero, race
from secgauge.stats.sign_test import ALPHA, mcnemar


@pytest.mark.parametrize(("difference", "share"), [(0.03, 0.25), (0.1, 0.25), (0.03, 0.05)])
def test_the_paired_test_finds_the_difference_four_times_in_five(difference, share):
    n_items = items_to_detect(difference, Disagreement(share))
    chances = [(share + difference) / 2, (share - difference) / 2, 1 - share]
    draws = np.random.default_rng(1).multinomial(n_items, chances, 1000).tolist()
    found = [2 * min(mcnemar(wins, losses)) <= ALPHA for wins, losses, _ in draws]
    assert np.mean(found) == pytest.approx(0.8, abs=0.04)
    assert detectable(n_items, Disagreement(share)) == pytest.approx(difference, rel=0.01)


@pytest.mark.parametrize(
    ("difference", "n_items"), [(0.1, 600), pytest.param(0.03, 2500, marks=pytest.mark.slow)]
)
def test_a_race_takes_about_the_items_that_were_foretold(difference, n_items):
    wins, losses = (round(n_items * (0.25 + sign * difference) / 2) for sign in (1, -1))
    gaps, random = np.repeat([1.0, -1.0, 0.0], [wins, losses, n_items - wins - losses]), _random()
    orders = (random.permutation(gaps) for _ in range(150))
    taken = [race([g.clip(0), (-g).clip(0)], n_items, (0, 1), difference, ALPHA).n for g in orders]
    foretold = items_until_decided(difference, Disagreement(0.25), n_items)
    assert foretold == pytest.approx(np.mean(taken), rel=0.2)


def test_few_items_detect_nothing_and_small_gaps_need_fewer():
    assert detectable(5, Disagreement(0.25)) is None
    small = Disagreement.of(np.array([0.2, -0.2, 0.0, 0.0]))
    assert (small.share, small.size) == pytest.approx((0.5, 0.2))
    assert items_to_detect(0.03, small) < items_to_detect(0.03, Disagreement(0.5)) / 10


def test_an_anytime_p_value_agrees_with_its_confidence_sequence():
    gaps = _random().choice([1.0, -1.0, 0.0], 400, p=[0.2, 0.08, 0.72])
    shown = []
    for n in (20, 60, 150, 390):
        (low, _), (above, below) = against_zero(gaps[:n], gaps[:n], 400, (-1, 1), ALPHA)
        assert (low > 0) == (2 * above <= ALPHA) and below > ALPHA
        shown.append(low > 0)
    assert not shown[0] and shown[-1]


def _random():
    return np.random.default_rng(2)
