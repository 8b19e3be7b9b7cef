"""How far beyond its scored items a question has its items requested."""

import math

import numpy as np

from secgauge.stopping.feed import Feed, Places
from secgauge.stopping.questions import OpenQuestion

LEAST_STEP = 8
_LEAST_WINDOW = 16
_FIRST_WINDOW = 32
_ROUNDS_OF_CONCURRENCY = 1.5
"""Enough to keep every slot full while the last replies are scored."""
_USUAL_SHARE, _MOST_SHARE, _MOST_IF_SMALL = 0.03, 0.04, 64
_FIRST_BATCH, _FIRST_BATCH_SHARE = 100, 0.08
_BATCH_GROWTH, _TURN_GROWTH = 2.0, 1.3


def scored_by_all(question: OpenQuestion) -> Places:
    """Return the indexes, among the question's items, of those that all its open feeds have."""
    return np.flatnonzero(np.all([f.is_scored[question.places] for f in question.open_feeds], 0))


def window(question: OpenQuestion, sharing: dict[str, int]) -> tuple[int, int]:
    """Return how many items may be on their way, and how many replies are worth scoring together.

    `sharing` counts each model's open questions.
    """
    size, scored = len(question.places), len(scored_by_all(question))

    def slots(feed: Feed) -> float:
        return feed.spec.model.concurrency / feed.repeats / sharing[feed.cell.model]

    most = max(map(slots, question.open_feeds))
    allowed = min(max(_FIRST_WINDOW, 2 * scored), max(_MOST_IF_SMALL, _MOST_SHARE * size))
    busy = min(_ROUNDS_OF_CONCURRENCY * most, allowed)
    # Wider windows make fewer rounds, each of which takes some time to score.
    width = max(_LEAST_WINDOW, busy, min(_USUAL_SHARE * size, _FIRST_WINDOW + scored / 2))
    return math.ceil(width), math.ceil(max(LEAST_STEP, width / 4, min(width / 2, width - most)))


def in_window(question: OpenQuestion, width: int) -> Places:
    """Return the question's items up to the `width`th that is lacking.

    A slow reply takes one place in the window, and the rest moves past it. It stops moving once
    the later items are likely to settle the question.
    """
    places, scored = question.places, scored_by_all(question)
    lacking = np.setdiff1d(np.arange(len(places)), scored, assume_unique=True)
    end = int(lacking[:width][-1]) + 1 if len(lacking) else len(places)
    has_gaps = len(scored) and scored[-1] >= len(scored)
    if has_gaps and question.may_settle(places[scored]):
        end = min(end, int(scored[-1]))
    return places[:end]


def in_next_wave(question: OpenQuestion, is_batch: bool) -> Places:
    """Return the items up to the next of some fixed, growing sizes, which a rerun meets again."""
    size = len(question.places)
    have = min(len(question.prefix(feed)) for feed in question.open_feeds)
    end = max(_FIRST_BATCH, _FIRST_BATCH_SHARE * size) if is_batch else _FIRST_WINDOW
    while int(end) <= have:
        end *= _BATCH_GROWTH if is_batch else _TURN_GROWTH
    return question.places[: int(end)]
