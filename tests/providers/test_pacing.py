"""Concurrency under 429, on a simulated clock."""

import heapq
import itertools
import random

import pytest

from secgauge.providers.remote.pacing import Pacing, Slot
from secgauge.schemas.model import ModelSpec

MODEL = ModelSpec(model="openai:m", concurrency=64)


def simulate(pacing, rejects, successes, rejection_s=0.02):
    """Mean requests being served, and the share of 429s, where a reply takes about a second."""
    chance, order = random.Random(1), itertools.count()
    now, ending, serving, done, throttled = 0.0, [], 0, 0, 0
    while done < successes or ending:
        while done < successes and isinstance(slot := pacing.enter(MODEL, 1, now), Slot):
            rejected = rejects(serving, chance)
            serving += not rejected
            takes = (rejection_s if rejected else 1) * chance.uniform(0.8, 1.2)
            heapq.heappush(ending, (now + takes, next(order), slot, rejected))
        now, _, slot, rejected = heapq.heappop(ending)
        pacing.leave(slot, now)
        if rejected:
            throttled += 1
            pacing.throttled(MODEL)
        else:
            serving, done = serving - 1, done + 1
            pacing.succeeded(MODEL, slot, None)
    return done / now, throttled / (done + throttled)


@pytest.mark.parametrize("capacity", [1, 4, 8, 24, 50])
def test_concurrency_settles_at_what_the_server_takes_and_recovers(capacity):
    pacing = Pacing()
    served, throttled = simulate(pacing, lambda serving, _: serving >= capacity, 2000)
    assert served > 0.9 * capacity
    assert throttled < (0.2 if capacity > 1 else 0.35)
    simulate(pacing, lambda *_: False, 300)
    assert pacing.models[MODEL.name].limit >= 64


@pytest.mark.parametrize("capacity", [4, 8, 24])
def test_a_server_whose_capacity_shrinks(capacity):
    pacing = Pacing()
    simulate(pacing, lambda *_: False, 300)
    served, throttled = simulate(pacing, lambda serving, _: serving >= capacity, 2000)
    assert served > 0.9 * capacity
    assert throttled < 0.25


@pytest.mark.parametrize("rejection_s", [0.02, 1])
@pytest.mark.parametrize("share", [0.1, 0.3])
def test_random_429s_do_not_collapse_concurrency(share, rejection_s):
    served, _ = simulate(Pacing(), lambda _, chance: chance.random() < share, 3000, rejection_s)
    best = 64 / (1 + rejection_s * share / (1 - share))
    assert served > 0.7 * best
