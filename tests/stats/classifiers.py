"""Simulated classifiers. `python -m tests.stats.classifiers` prints the figures in the docs."""

from statistics import NormalDist

import numpy as np
import polars as pl

from secgauge.schemas.metric import ACCURACY, Metric, Statistic
from secgauge.stats.paired import paired
from secgauge.tasks.aggregate.sample_scores import interval_of

MACRO_F1, BALANCED = (Metric(n, statistic=Statistic(n)) for n in ("macro_f1", "balanced_accuracy"))
EVEN, SKEWED, TEN = [1 / 3] * 3, [0.8, 0.15, 0.05], [0.1] * 10


def population(shares, recalls):
    """Return the share of each gold and answer. Mistakes fall evenly on the other classes."""
    right, recalls = np.eye(len(shares)), np.broadcast_to(recalls, len(shares))[:, None]
    return np.array(shares)[:, None] * np.where(right, recalls, (1 - recalls) / (len(shares) - 1))


def macro_f1(counts):
    both = counts.sum(-1) + counts.sum(-2)
    return (2 * np.einsum("...ii->...i", counts) / np.maximum(both, 1e-30)).sum(-1) / (
        both > 0
    ).sum(-1)


def all_intervals(counts, generator, resamples):
    """Return `interval_of` for many confusion matrices at once. A test holds the two together."""
    golds, value, right = counts.sum(-1), macro_f1(counts), np.eye(counts.shape[-1])
    has, present = golds > 0, (golds > 0).sum(-1)[:, None, None]
    ends = generator.standard_gamma(0.5 / present, (2, resamples, *golds.shape, 1))
    more = np.where(right, ends[0], ends[1] / (present - 1)) * (has[..., None] & has[:, None])
    drawn = generator.standard_gamma(counts, (resamples, *counts.shape), dtype=np.float32)
    ends = np.quantile(macro_f1(drawn + more), [0.025, 0.975], 0, method="weibull")
    below, above = ((has / (np.maximum(golds, 4) + one)).sum(-1) for one in (-1, 1))
    low, high = (ends - value) * np.sqrt(below / above)
    return np.array([value + np.minimum(low, 0), value + np.maximum(high, 0)])


def coverage(counts, truth, generator, resamples):
    parts = [all_intervals(each, generator, resamples) for each in np.split(counts, 10)]
    low, high = np.hstack(parts)
    return np.mean((low <= truth) & (truth <= high))


def by_item(golds, answers, **more):
    """Return the table by item of a metric that is no mean."""
    samples = pl.DataFrame({"gold": golds, "answer": answers, "weight": 1.0} | more)
    samples = samples.with_columns(pl.col("gold", "answer").cast(pl.String))
    return samples.select(
        item_id=pl.int_range(pl.len()), outcomes=pl.concat_list(pl.struct(pl.all())), count=1
    )


def answers(generator, golds, classes, recalls, luck):
    wrong = (golds + generator.integers(1, classes, len(golds))) % classes
    return np.where(luck < np.broadcast_to(recalls, classes)[golds], golds, wrong)


def rivals(generator, items, shares, recalls_a, recalls_b, shared):
    """Return two models' tables. On a share `shared` of the items they have the same luck."""
    golds, luck = generator.choice(len(shares), items, p=shares), generator.random(items)
    other = np.where(generator.random(items) < shared, luck, generator.random(items))
    return [
        by_item(golds, answers(generator, golds, len(shares), *each))
        for each in ((recalls_a, luck), (recalls_b, other))
    ]


def _covered(tables, metric, truth):
    ends = (interval_of(table, metric) for table in tables)
    return f"{np.mean([each.low <= truth <= each.high for each in ends]):.1%}"


def _classified(generator, trials, items, shares, accuracy):
    for _ in range(trials):
        golds = generator.choice(len(shares), items, p=shares)
        given = answers(generator, golds, len(shares), accuracy, generator.random(items))
        yield by_item(golds, given)


def print_coverage(generator):
    for items, shares, trials in (
        (300, EVEN, 5000),
        (300, SKEWED, 5000),
        (100, SKEWED, 5000),
        (100, TEN, 1000),
    ):
        figures = []
        for truth in (population(shares, accuracy) for accuracy in (0.6, 0.7, 0.8, 0.9, 0.95)):
            counts = generator.multinomial(items, truth.ravel(), trials).reshape(-1, *truth.shape)
            figures.append(f"{coverage(counts, macro_f1(truth), generator, 199):.1%}")
        print("macro_f1", items, shares[:3], *figures, flush=True)
    for accuracy in (0.6, 0.95):
        tables = _classified(generator, 500, 300, SKEWED, accuracy)
        print("balanced_accuracy", accuracy, _covered(tables, BALANCED, accuracy), flush=True)


def print_false_alarms(generator):
    for items, shares, a, b, shared in (
        (300, EVEN, 0.8, 0.8, 0.5),
        (300, SKEWED, 0.9, 0.9, 0),
        (100, TEN, 0.8, 0.8, 0.5),
        (300, SKEWED, [0.95, 0.8, 0.5], [0.85, 0.9, 0.9], 0.5),
        (300, SKEWED, [0.9, 0.9, 0.75], 0.9, 1),
    ):
        truth = macro_f1(population(shares, a)) - macro_f1(population(shares, b))
        tests = [
            paired(*rivals(generator, items, shares, a, b, shared), MACRO_F1, margin=truth)
            for _ in range(600)
        ]
        rates = np.mean(
            [(t.ci_low <= truth <= t.ci_high, t.p_value <= 0.05, t.p_less <= 0.05) for t in tests],
            0,
        )
        print("paired", items, shares[:3], a, b, f"{truth:.3f}", rates, flush=True)


def print_others(generator):
    for rate, distance in ((0.05, 2), (0.01, 2.5)):
        golds = (generator.random((300, 300)) < 0.3).astype(int)
        scores = generator.normal(size=golds.shape) + distance * golds
        tables = (by_item(g, g, probability=s) for g, s in zip(golds, scores, strict=True))
        metric = Metric("recall", statistic=Statistic("recall_at_fpr", "1", rate))
        truth = NormalDist().cdf(distance + NormalDist().inv_cdf(rate))
        print("recall_at_fpr", rate, _covered(tables, metric, truth), flush=True)
    for accuracy in (0.8, 0.95):
        for sizes in ([1, 2, 3, 4], [1, 3, 10, 50]):
            weights = generator.choice(sizes, (1000, 300), p=[0.5, 0.3, 0.15, 0.05])
            totals = weights * (generator.random(weights.shape) < accuracy)
            tables = (
                pl.DataFrame({"total": t, "count": w, "samples": 1})
                for t, w in zip(totals, weights, strict=True)
            )
            print("weighted", accuracy, sizes, _covered(tables, ACCURACY, accuracy), flush=True)


if __name__ == "__main__":
    for part in (print_coverage, print_false_alarms, print_others):
        part(np.random.default_rng(0))
