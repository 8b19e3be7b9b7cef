import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from secgauge.schemas.metric import ACCURACY, Metric
from secgauge.stats.intervals import (
    ItemGroup,
    bootstrap,
    interval,
    mean_of,
    student_widening,
    wilson,
)

ERROR = Metric("mad", high=10.0, higher_is_better=False, is_fraction=False, unanswered=10.0)
UNBOUNDED = Metric("mad", high=None, higher_is_better=False, is_fraction=False)


def groups_of(totals, repeats=1):
    values, counts = np.unique(np.round(totals, 9), return_counts=True)
    return [ItemGroup(float(v), repeats, int(n)) for v, n in zip(values, counts, strict=True)]


def test_wilson_gives_the_textbook_interval():
    found = wilson(81, 263)
    assert (found.low, found.high) == pytest.approx((0.2553, 0.3662), abs=1e-4)
    assert (wilson(0, 20).low, wilson(20, 20).high) == (0, 1)


@pytest.mark.parametrize("items", [200, 500, 2000])
def test_wilson_coverage_is_exactly_within_93_and_97_percent(items):
    from scipy.stats import binom

    bounds = np.array([(wilson(k, items).low, wilson(k, items).high) for k in range(items + 1)])
    for truth in np.linspace(0.1, 0.9, 33):
        covers = (bounds[:, 0] <= truth) & (truth <= bounds[:, 1])
        assert 0.93 <= binom.pmf(np.arange(items + 1), items, truth)[covers].sum() <= 0.97


def repeats_of(truth, repeats, concentration):
    def draw(random, items):
        chance = random.beta(truth * concentration, (1 - truth) * concentration, items)
        return groups_of(random.binomial(repeats, chance), repeats)

    return draw, truth, ACCURACY


def from_values(values, weights, metric):
    def draw(random, items):
        return groups_of(random.choice(values, items, p=weights))

    return draw, float(np.dot(values, weights)), metric


F1 = [0, 0.4, 0.5, 2 / 3, 1]
ERRORS = [0, 0.3, 1, 1.3, 2.3, 4.5, 10]
POPULATIONS = {
    "repeats 0.1": repeats_of(0.1, 5, 1),
    "repeats 0.5": repeats_of(0.5, 3, 1),
    "repeats 0.9": repeats_of(0.9, 3, 0.5),
    "alike repeats": repeats_of(0.3, 5, 0.01),
    "independent repeats": repeats_of(0.9, 20, 1000),
    "f1 0.1": from_values(F1, [0.84, 0.04, 0.04, 0.04, 0.04], ACCURACY),
    "f1 0.5": from_values(F1, [0.2] * 5, ACCURACY),
    "f1 0.9": from_values(F1, [0.03, 0.04, 0.05, 0.08, 0.8], ACCURACY),
    "error": from_values(ERRORS, [0.4, 0.1, 0.15, 0.15, 0.15, 0.05, 0], ERROR),
    "error, few unanswered": from_values(ERRORS, [0.4, 0.1, 0.15, 0.15, 0.15, 0.04, 0.01], ERROR),
    "unbounded": (lambda random, items: groups_of(random.exponential(2, items)), 2, UNBOUNDED),
}


def coverage(name, items, trials):
    draw, truth, metric = POPULATIONS[name]
    random = np.random.default_rng(1)
    found = (interval(draw(random, items), metric) for _ in range(trials))
    return sum(each.low <= truth <= each.high for each in found) / trials


@pytest.mark.slow
def test_coverage_with_repeats_is_near_95_percent():
    assert 0.93 <= coverage("repeats 0.5", 200, 1000) <= 0.97


@pytest.mark.slow
@pytest.mark.parametrize("name", POPULATIONS)
def test_coverage_is_within_93_and_97_percent(name):
    assert 0.93 <= coverage(name, 200, 1500) <= 0.97


def test_identical_repeats_add_no_certainty():
    once = wilson(60, 200)
    tenfold = interval([ItemGroup(10, 10, 60), ItemGroup(0, 10, 140)], ACCURACY)
    assert tenfold.method == "item bootstrap"
    assert (tenfold.low, tenfold.high) == pytest.approx((once.low, once.high), abs=0.005)


@pytest.mark.parametrize("value", [0, 0.5, 10])
def test_equal_values_do_not_give_a_width_of_zero(value):
    found = interval([ItemGroup(value, 1, 30)], ERROR)
    assert found.low <= value <= found.high
    assert found.high - found.low > 0.5


@pytest.mark.parametrize(
    ("groups", "metric"),
    [
        ([ItemGroup(2, 3, 1)], ACCURACY),
        ([ItemGroup(1, 1, 50)], UNBOUNDED),
        ([ItemGroup(1, 1, 2), ItemGroup(4, 1, 3)], UNBOUNDED),
    ],
)
def test_too_little_evidence_gives_a_reason(groups, metric):
    found = interval(groups, metric)
    assert (found.low, found.high) == (None, None)
    assert "needs" in found.reason


def test_many_distinct_values_keep_their_spread():
    values = np.random.default_rng(0).uniform(0, 1, 20_000)
    found = bootstrap(groups_of(values), 0, 1)
    assert found.high - found.low == pytest.approx(3.92 * values.std() / 20_000**0.5, rel=0.05)


@given(
    st.lists(
        st.tuples(st.floats(0, 1), st.integers(1, 5), st.integers(1, 99)), min_size=2, max_size=9
    )
)
def test_an_interval_holds_its_value_whatever_the_order(rows):
    groups = [ItemGroup(mean * samples, samples, items) for mean, samples, items in rows]
    found, again = interval(groups, ACCURACY), interval(groups[::-1], ACCURACY)
    assert 0 <= found.low <= mean_of(groups) <= found.high <= 1
    assert found == again


def test_a_proportion_imports_neither_numpy_nor_scipy():
    code = (
        "import sys\n"
        "from secgauge.tasks.context import Context\n"
        "from tests.support.scoring import make_cell, make_tables, primary\n"
        "row = primary(make_cell(), make_tables(['A', 'B'], ['A', 'A']), Context(None))\n"
        "print(row['ci_method'], {'numpy', 'scipy', 'cvss'} & set(sys.modules))"
    )
    root = Path(__file__).parents[2]
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, cwd=root)
    assert done.stdout.strip() == "wilson set()", done.stderr


@pytest.mark.parametrize(("items", "quantile"), [(2, 12.7062), (3, 4.3027), (11, 2.2281)])
def test_the_spread_of_few_items_is_widened_by_students_t(items, quantile):
    expected = quantile / 1.959964 * ((items + 1) / (items - 1)) ** 0.5
    assert student_widening([ItemGroup(1, 3, items)]) == pytest.approx(expected, rel=1e-4)
    with_specks = [ItemGroup(1, 1e6, items), ItemGroup(1, 1, 5)]
    assert student_widening(with_specks) == pytest.approx(expected, rel=1e-4)
