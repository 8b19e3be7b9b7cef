"""Populations of scores, and what the sequential tests make of them over many seeded orders."""

import numpy as np

from secgauge.stats.sequential import against_limit, race

ALPHA, MARGIN = 0.05, 0.03
SHARE, GAP = (0.0, 1.0), (-1.0, 1.0)


def two_models(size, gap, disagreement):
    """Return two models' scores on right-or-wrong items. The first is ahead by just `gap`."""
    ahead = round(size * gap)
    behind = round((size * disagreement - ahead) / 2)
    both = (size - ahead - 2 * behind) * 3 // 4
    counts = [ahead + behind, behind, both, size - ahead - 2 * behind - both]
    return np.repeat([[1.0, 0, 1, 0], [0, 1, 1, 0]], counts, axis=1)


def orders(size, count, seed=0):
    chance = np.random.default_rng(seed)
    return (chance.permutation(size) for _ in range(count))


def races(scores, count, bounds=SHARE, margin=MARGIN):
    size = scores.shape[1]
    return [race(scores[:, order], size, bounds, margin, ALPHA) for order in orders(size, count)]


def share_of_race(scores, count):
    """Return the mean share of the requests that a race makes."""
    asked = [sum(r.dropped.values()) + r.n * len(r.leaders) for r in races(scores, count)]
    return np.mean(asked) / scores.size


def share_of_night(sizes, disagreement, count):
    """Return the mean share of an unchanged night's items that shows no loss beyond the margin."""
    asked = 0
    for seed, size in enumerate(sizes):
        change = np.subtract(*two_models(size, 0, disagreement))
        for order in orders(size, count, seed):
            asked += against_limit(change[order], size, GAP, -MARGIN, ALPHA, len(sizes)).n
    return asked / count / sum(sizes)


def scores_of_kind(kind, size, seed=0):
    """Return one model's scores, shaped as that kind of metric's are, and their bounds."""
    chance = np.random.default_rng(seed)
    if kind == "right or wrong":
        return (np.arange(size) < 0.7 * size)[chance.permutation(size)].astype(float), SHARE
    if kind == "F1":
        return chance.choice([0, 0.4, 0.5, 2 / 3, 0.8, 1], size, p=[0.2, *[0.1] * 4, 0.4]), SHARE
    errors = chance.exponential(1.8, size).round(1).clip(0, 10) * (chance.random(size) < 0.7)
    return np.where(chance.random(size) < 0.02, 10.0, errors), (0.0, 10.0)


def false_claims(kind, size, count):
    """Return the share of orders with a false claim, for each truth that lies on a boundary."""
    scores, bounds = scores_of_kind(kind, size)
    limit, width = scores.mean(), bounds[1]
    tests = [against_limit(scores[o], size, bounds, limit, ALPHA) for o in orders(size, count)]
    # An equal model: the same scores, with half of them on other items.
    twin = np.concatenate([np.roll(scores[: size // 2], 1), scores[size // 2 :]])
    tied = races(np.array([scores, twin]), count, bounds, 0.0)
    weaker = np.where(np.arange(size) % 16 == 0, 0.0, twin)
    margin = limit - weaker.mean() - 1e-6 * width
    apart = races(np.array([scores, weaker]), count, bounds, margin)
    return {
        "at the limit": np.mean([test.n < size for test in tests]),
        "equal models": np.mean([each.verdict == "best" for each in tied]),
        "at the margin": np.mean([each.winner != 0 for each in apart]),
    }
