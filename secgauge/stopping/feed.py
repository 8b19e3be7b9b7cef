"""`Feed`: a cell's items in the seeded order, and what is known of each so far."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl
from numpy.typing import NDArray

from secgauge.cells.item_values import bounds_of, item_ranges, why_no_mean
from secgauge.cells.unstored import UnstoredCell, sending_nothing
from secgauge.schemas.metric import Metric
from secgauge.schemas.run import asker
from secgauge.stats.sequential import Floats
from secgauge.tasks.aggregate.progress import order_key
from secgauge.tasks.aggregate.reliability import MOST_LOST, MOST_UNREAD
from secgauge.tasks.aggregate.served_models import COLUMNS, serving_of
from secgauge.tasks.batches import RequestBatch, SampleQuery
from secgauge.tasks.context import Context
from secgauge.tasks.generate.obtain import without_asking
from secgauge.tasks.generate.stage import batch_for, early_stop_for
from secgauge.tasks.scheduling.order import position

Places = NDArray[np.intp]
"""Places in a feed's order, from the first."""

_MOST_ERRORS = 0.25
_LEAST_TO_GIVE_UP = 50
_DEVIATIONS_TO_GIVE_UP = 3
_ROUNDING = 1e-9
_COST = pl.col("attempts").list.eval(pl.element().struct.field("cost_usd")).list
_SERVER = ["served_model", "fingerprint"]
_OF_CALLS = [*COLUMNS, "error", "role", "called_model"]


@dataclass(frozen=True)
class Halt:
    """Why nothing more can be asked of a cell, as a generate fact and as a sentence."""

    cause: str
    problem: str | None


class Feed:
    """Only the thread that leads the rounds changes it. Others may call `batch`."""

    def __init__(self, cell: UnstoredCell, error_rate: float | None = None) -> None:
        self.cell, self.spec = cell, cell.spec
        self.repeats = cell.spec.pipeline.generate.repeats
        self.ids: list[str] = sorted(cell.item_ids(), key=partial(position, *order_key(self.spec)))
        self.is_requested = np.zeros(len(self.ids), bool)
        self.is_scored = np.zeros(len(self.ids), bool)
        self.always: Places = self.every[:0]
        """The items that are asked whatever the questions need."""
        self.halt: Halt | None = None
        self.unfit: str | None = None
        """Why the scores turned out to allow no test, so that the cell runs in full."""
        self._error_rate = error_rate
        self._places = {item: place for place, item in enumerate(self.ids)}
        self._ranges: dict[str, tuple[Metric, Floats]] = {}
        self._counts = np.zeros((3, len(self.ids)))
        self._responses: list[pl.DataFrame] = []
        self._calls: list[pl.DataFrame] = []
        self._servers: set[tuple[str | None, ...]] = set()
        self._requests: list[pl.DataFrame] = []

    @property
    def every(self) -> Places:
        return np.arange(len(self.ids))

    @property
    def is_whole(self) -> bool:
        return bool(self.is_scored.all())

    def places_of(self, items: Iterable[str]) -> Places:
        """Return the places of those of the items that the cell has, in order."""
        return np.array(sorted({self._places[i] for i in items if i in self._places}), np.intp)

    def follow(self, metric: Metric) -> Floats:
        """Return a row of each item's least value and one of its most, filled in as they come."""
        if metric.name not in self._ranges:
            ends = np.array(bounds_of(metric), float)[:, None]
            self._ranges[metric.name] = metric, ends.repeat(len(self.ids), axis=1)
        return self._ranges[metric.name][1]

    def open(self, context: Context) -> None:
        """Take in all that is stored, which costs nothing."""
        prompts = self.cell.prompts()
        self._batch = batch_for(self.spec, prompts, context)
        self.early_stop = early_stop_for(self.spec, self._batch, prompts, context)
        self._queries: dict[str, list[SampleQuery]] = {}
        for query in self._batch.queries:
            self._queries.setdefault(query.item_id, []).append(query)
        self._asker = asker(context.run_id, self.spec)
        if len(stored := self.stored(self.every, context)):
            self.take(UnstoredCell(self.cell, stored, sending_nothing(context)))

    def batch(self, places: Places) -> RequestBatch:
        queries = [query for place in places for query in self._queries[self.ids[place]]]
        return replace(self._batch, queries=queries)

    def stored(self, places: Places, context: Context) -> pl.DataFrame:
        """Return the responses of those of these items that have one for every repeat."""
        is_there = pl.col("outcome").is_in(["ok", "refused"]).all().over("item_id")
        return without_asking(self.batch(places), context).table.filter(is_there)

    def take(self, part: UnstoredCell) -> None:
        """Take in some scored items. One that a judge was not asked about stays open."""
        counts, scores = part.counts_by_item().filter(n_not_asked=0), part.scores()
        at = self._at(counts)
        self.is_scored[at] = self.is_requested[at] = True
        self._counts[:, at] = counts["n_lost", "n_errors", "n_unread"].to_numpy().T
        for metric, ends in self._ranges.values():
            self.unfit = self.unfit or why_no_mean(scores, metric)
            ranges = item_ranges(scores, metric, self.repeats).join(counts, "item_id", "semi")
            ends[:, self._at(ranges)] = ranges["least", "most"].to_numpy().T
        responses, calls = part.responses(), part.calls()
        self._responses.append(responses[[*COLUMNS, "asked_by", "response_key"]])
        self._calls.append(calls[_OF_CALLS])
        self._servers.update((None, *row) for row in responses[_SERVER].rows())
        self._servers.update(calls[["called_model", *_SERVER]].rows())
        self._requests += [t["response_key", "outcome", "attempts"] for t in (responses, calls)]

    def first_sound(self, places: Places, least: int) -> int | None:
        """Return how many of these scored items, `least` or more, first make a sound score."""
        sizes = self.repeats * np.arange(1, len(places) + 1)
        is_sound = np.all([n <= share * sizes + _ROUNDING for n, share in self._losses(places)], 0)
        found = np.flatnonzero(is_sound[least - 1 :])
        return least + int(found[0]) if len(found) else None

    def first_hopeless(self, places: Places) -> int | None:
        """Return after how many of these scored items it is plain that too many are lost."""
        sizes = np.arange(1, len(places) + 1)
        is_over = [
            n / self.repeats > share * sizes + _DEVIATIONS_TO_GIVE_UP * np.sqrt(share * sizes) + 1
            for n, share in self._losses(places)
        ]
        found = np.flatnonzero(np.any(is_over, 0) & (sizes >= _LEAST_TO_GIVE_UP))
        return int(found[0]) + 1 if len(found) else None

    def is_mixed(self, places: Places) -> bool:
        """Return whether these items' responses, or one judge's replies, come from two models."""
        if len({who for who, *_ in self._servers}) == len(self._servers):
            return False
        is_among = pl.col("item_id").is_in([self.ids[place] for place in places])
        responses, calls = (pl.concat(t).filter(is_among) for t in (self._responses, self._calls))
        return bool(serving_of(self.spec, responses, calls).mixtures)

    def n_paid_outside(self, items: Collection[str]) -> int:
        """Return how many requests this run paid for that none of these items uses."""
        if not self._responses:
            return 0
        rows, is_kept = pl.concat(self._responses), pl.col("item_id").is_in(list(items))
        paid = rows.filter(asked_by=self._asker)["response_key"]
        return len(set(paid) - set(rows.filter(is_kept)["response_key"]))

    def saved(self) -> float | None:
        """Return what the items that were never requested would cost, at the others' mean."""
        if not (left := int((~self.is_requested).sum())):
            return 0.0
        if not self.is_scored.any():
            return None
        paid = pl.concat(self._requests).filter(pl.col("outcome").is_in(["ok", "refused"]))
        cost = pl.when(_COST.last().is_not_null()).then(_COST.sum())
        costs = paid.unique("response_key").select(cost).to_series()
        if costs.is_empty() or costs.has_nulls():
            return None
        return float(costs.sum()) / int(self.is_scored.sum()) * left

    def _at(self, rows: pl.DataFrame) -> Places:
        return np.array([self._places[item] for item in rows["item_id"]], np.intp)

    def _losses(self, places: Places) -> list[tuple[Floats, float]]:
        """Return each running count of samples that is limited, with the share that it may be."""
        lost, errors, unread = self._counts[:, places].cumsum(axis=1)
        allowed = min(self._error_rate or 0.0, _MOST_ERRORS)
        limited = [
            (lost - errors if allowed > MOST_LOST else lost, MOST_LOST),
            (unread, MOST_UNREAD),
        ]
        return [*limited, (errors, allowed)] if allowed else limited
