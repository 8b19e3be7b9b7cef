import numpy as np
import pytest

from secgauge.analysis.composite import Composite
from secgauge.analysis.leaders import Leaderboard
from secgauge.analysis.rank import rank_rows, shift_rows
from secgauge.analysis.weighting import RankSettings, composites_of, parse_weights
from secgauge.cells.matrix import ScoreMatrix
from secgauge.schemas.errors import BadInputError
from secgauge.schemas.metric import ACCURACY, Metric

MAD = Metric("mad", high=10.0, higher_is_better=False, is_fraction=False)


def matrix(name, *columns, metric=ACCURACY, repeats=1):
    totals = np.array(columns, float).T
    models = [f"m{place}" for place in range(len(columns))]
    return ScoreMatrix(
        name, name.split("/")[0], metric, models, totals, np.full_like(totals, repeats)
    )


def right(count, items):
    return np.arange(items) < count


def ranked(matrices, **settings):
    (composite,) = composites_of(matrices, RankSettings(**settings), [])
    return list(rank_rows(Leaderboard(composite)))


def test_each_mean_has_its_own_error_bar():
    matrices = [matrix("small", right(5, 10)), matrix("large", right(900, 1000))]
    (macro,) = ranked(matrices, weights="benchmarks")
    assert (macro["value"], macro["standard_error"]) == pytest.approx((0.7, 0.079), abs=0.003)
    assert (macro["ci_low"], macro["ci_high"]) == pytest.approx((0.55, 0.85), abs=0.015)
    (micro,) = ranked(matrices, weights="items")
    assert (micro["value"], micro["standard_error"]) == pytest.approx(
        (905 / 1010, 0.0095), abs=5e-4
    )
    (own,) = ranked(matrices, weights={"small": 1, "large": 3})
    assert (own["value"], own["standard_error"]) == pytest.approx((0.8, 0.04), abs=0.002)


def test_a_perfect_mean_still_has_an_interval():
    (row,) = ranked([matrix("a", right(20, 20)), matrix("b", right(20, 20))], weights="benchmarks")
    assert row["ci_low"] < 0.95
    assert (row["ci_high"], row["standard_error"]) == (1, None)


def test_pairing_separates_what_overlapping_intervals_would_not():
    rows = ranked([matrix("a", right(130, 200), right(140, 200), right(130, 200), right(20, 200))])
    seen = [(r["model"], r["rank"], r["rank_low"], r["rank_high"], r["group"]) for r in rows]
    assert seen == [
        ("m1", 1, 1, 1, "a"),
        ("m0", 2, 2, 3, "b"),
        ("m2", 2, 2, 3, "b"),
        ("m3", 4, 4, 4, "c"),
    ]
    assert rows[0]["ci_low"] < rows[1]["ci_high"]


def test_a_lower_error_ranks_first():
    errors = np.linspace(0, 4, 40)
    assert ranked([matrix("a", errors + 2, errors, metric=MAD)])[0]["model"] == "m1"


def test_unlike_metrics_are_averaged_only_when_normalized():
    matrices = [matrix("a", right(6, 10)), matrix("b", [2] * 10, metric=MAD)]
    with pytest.raises(BadInputError, match=r"accuracy \(a\), mad \(b\).*--normalize"):
        ranked(matrices, weights="benchmarks")
    (row,) = ranked(matrices, weights="benchmarks", normalize=True)
    assert (row["metric"], row["value"]) == ("normalized", pytest.approx(0.7))


def test_a_familys_benchmarks_share_its_weight():
    matrices = [
        matrix("f/a", right(10, 10)),
        matrix("f/b", right(5, 10)),
        matrix("g", right(0, 10)),
    ]
    assert ranked(matrices, weights=parse_weights(["f=1, g=1"]))[0]["value"] == pytest.approx(0.375)


@pytest.mark.parametrize("text", ["item", "a=x", "a=-1", "a=nan", "a=inf", "a=0", "=1", "a=1,a=2"])
def test_wrong_weights_are_refused(text):
    with pytest.raises(BadInputError, match="--weights"):
        parse_weights([text])


def test_a_shift_within_the_noise_does_not_keep_its_direction():
    backwards = right(101, 200)[::-1]
    before = Composite(
        "a", [matrix("a", right(20, 200), right(100, 200), backwards, right(0, 200))]
    )
    after = Composite("a", [matrix("a", right(1, 200), right(102, 200), backwards, right(30, 200))])
    rows = {row["model"]: row for row in shift_rows(before, after, np.zeros(4))}
    assert (rows["m0"]["shift"], rows["m0"]["keeps_direction"]) == (-1, 1)
    assert rows["m1"]["shift"] == 1
    assert rows["m1"]["keeps_direction"] < 0.2


def test_both_pipelines_are_resampled_on_the_same_items():
    twins = [
        Composite("a", [matrix("a", right(100, 200), right(101, 200)[::-1])]) for _ in range(2)
    ]
    assert {row["spearman_low"] for row in shift_rows(*twins, np.zeros(2))} == {1}


@pytest.mark.slow
def test_a_means_interval_covers_and_equal_models_share_a_group(monkeypatch):
    # Fewer draws in each trial add a little noise to it, and leave time for many trials.
    monkeypatch.setattr("secgauge.stats.paired._FLIPS", 1999)
    monkeypatch.setattr("secgauge.analysis.composite.RESAMPLES", 1500)
    generator, trials = np.random.default_rng(0), 600
    covered, apart = 0, []
    for trial in range(trials):
        chances = generator.beta(0.9, 0.1, 150), generator.beta(0.3, 0.7, 50)
        matrices = [
            matrix(str(place), *generator.binomial(3, chance, (3, len(chance))), repeats=3)
            for place, chance in enumerate(chances)
        ]
        composite = Composite("overall", matrices, [1, 1])
        low, high = composite.interval(0)
        covered += low <= 0.6 <= high
        if trial % 3 == 0:  # A leaderboard is slow.
            apart.append(not Leaderboard(composite).alike.all())
    assert 0.93 <= covered / trials <= 0.97
    assert np.mean(apart) <= 0.05 + 2 * 0.015
