"""The questions that a run can stop on, each answered from the unbroken prefix of its items."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from secgauge.cells.item_values import bounds_of
from secgauge.schemas.decision import Decision, DecisionCause
from secgauge.schemas.metric import Metric
from secgauge.stats.paired import paired
from secgauge.stats.sequential import Floats, against_limit, race
from secgauge.stats.sign_test import ALPHA
from secgauge.stopping.feed import Feed, Places

_ROUNDING = 1e-9
_UNKNOWN = "Failed requests or unscored samples could tip it either way."
_BY_CHANCE = "These items lost more than the margin, but the paired test does not rule out chance."


@dataclass(frozen=True)
class _Reading:
    """What a test makes of some items."""

    ends: Mapping[Feed, int]
    """For each feed that the test needs no more of, how many items it used."""
    fields: Callable[[], dict[str, Any]]
    """Returns the decision's fields. The ends of a confidence sequence take some work."""


class OpenQuestion(ABC):
    """A question about some items of one cell, or of several that have the same items."""

    def __init__(self, asked: Decision, feeds: Sequence[Feed], places: Places) -> None:
        self.asked, self.feeds, self.places = asked, feeds, places
        self.needs: dict[Feed, int] = {}
        """For each feed that may stop, how many of the question's items it must keep."""
        self.has_failed = False
        """Whether the question is settled, and against the model."""
        self._doubt: str | None = None

    @property
    def open_feeds(self) -> list[Feed]:
        return [feed for feed in self.feeds if feed not in self.needs]

    def prefix(self, feed: Feed) -> Places:
        is_scored = feed.is_scored[self.places]
        return self.places if is_scored.all() else self.places[: is_scored.argmin()]

    def look(self) -> None:
        """Work out `needs` from the prefixes, and from nothing else."""
        prefixes = {feed: self.prefix(feed) for feed in self.feeds}
        self._reading, self.needs, self._doubt = self._read(prefixes), {}, None
        for feed, prefix in prefixes.items():
            end = self._reading.ends.get(feed)
            sound = end and feed.first_sound(prefix, end)
            used = prefix[:sound]
            hopeless = feed.first_hopeless(used) if sound != len(self.places) else None
            if end and not sound and len(prefix) == len(self.places):
                hopeless = hopeless or len(prefix)
            if hopeless or feed.is_mixed(used):
                why = (
                    "Too many samples are lost or unread" if hopeless else "Served models are mixed"
                )
                self._doubt = f"{why} for {feed.cell.model}, so its score is not reliable."
                self.needs = {f: min(len(p), hopeless or len(used)) for f, p in prefixes.items()}
                break
            if sound:
                self.needs[feed] = sound
        if any(feed.unfit for feed in self.feeds):
            self.needs = dict.fromkeys(self.feeds, 0)
        is_answered = not self.open_feeds and not any(feed.unfit for feed in self.feeds)
        self.has_failed = is_answered and self.decision().verdict == "fail"

    def may_settle(self, scored: Places) -> bool:
        """Return whether these items would let a feed stop if there were no gaps between them.

        Quick replies are no random sample, so this only says whether more are worth requesting.
        """
        given = {f: self.prefix(f) if f in self.needs else scored for f in self.feeds}
        ends = self._read(given).ends
        return any(f in ends and f.first_sound(scored, ends[f]) for f in self.open_feeds)

    def decision(self, cause: DecisionCause = "cut_short", note: str = "") -> Decision:
        """Return the answer as of the last `look`. `cause` and `note` are for an open question."""
        if unfit := next((feed.unfit for feed in self.feeds if feed.unfit), None):
            return untested(self.asked, unfit)
        fields: dict[str, Any]
        if self._doubt:
            fields = _undecided("unreliable", self._doubt) | {"n_asked": max(self.needs.values())}
        elif self.open_feeds:
            fields = self._reading.fields() | _undecided(cause, note)
        else:
            fields = self._reading.fields() | {"n_asked": max(self.needs.values())}
        return Decision.model_validate(self.asked.model_dump() | fields)

    @abstractmethod
    def _read(self, given: Mapping[Feed, Places]) -> _Reading: ...


def untested(asked: Decision, why: str) -> Decision:
    fields = {"cause": "untested", "note": f"It ran in full, since {why}."}
    return asked.model_copy(update=fields | {"n_asked": asked.n_items})


def _undecided(cause: DecisionCause, note: str) -> dict[str, Any]:
    return {"verdict": "undecided", "winner": None, "cause": cause, "note": note}


class WhichIsBest(OpenQuestion):
    def __init__(self, asked: Decision, feeds: Sequence[Feed], metric: Metric) -> None:
        super().__init__(asked, feeds, feeds[0].every)
        self._values = [feed.follow(metric) for feed in feeds]
        self._bounds, self._margin = bounds_of(metric), asked.margin or 0.0

    def _read(self, given: Mapping[Feed, Places]) -> _Reading:
        values = [own[:, given[f]] for f, own in zip(self.feeds, self._values, strict=True)]
        least, most, size = [v[0] for v in values], [v[1] for v in values], len(self.places)
        found = race(least, size, self._bounds, self._margin, ALPHA, most)
        if all(len(each) == size for each in least):
            exact = self._on_all(np.mean(least, 1), np.mean(most, 1), found.verdict == "best")
            return _Reading(dict.fromkeys(self.feeds, size), lambda: exact)
        ends, is_over = dict(found.dropped), bool(found.verdict) or found.n == size
        ends |= dict.fromkeys(found.leaders, found.n) if is_over else {}

        def fields() -> dict[str, Any]:
            dropped = {self.feeds[at].cell.model: n for at, n in found.dropped.items()}
            told = self._told(found.verdict, found.leaders, found.pair[1], found.low, found.high)
            return told | {"dropped": dropped, "n_asked": found.n}

        return _Reading({self.feeds[at]: n for at, n in ends.items()}, fields)

    def _on_all(self, least: Floats, most: Floats, was_best: bool) -> dict[str, Any]:
        """Return the answer where every score is there. A small lead is both best and level."""
        first, *rest = map(int, np.argsort(-least, kind="stable"))
        close = [first, *(at for at in rest if least[first] - most[at] <= self._margin + _ROUNDING)]
        is_best = least[first] > most[rest].max() + _ROUNDING
        is_level = close[1:] and most[close].max() - least[close].min() <= self._margin + _ROUNDING
        verdict: str | None
        if is_best and (was_best or not is_level):
            verdict, close, rival = "best", [first], max(rest, key=most.__getitem__)
        else:
            verdict, rival = "level" if is_level else None, close[-1]
        low, high = least[first] - most[rival], most[first] - least[rival]
        return self._told(verdict, close, rival, low, high) | {"n_asked": len(self.places)}

    def _told(
        self, verdict: str | None, leaders: Sequence[int], rival: int, low: float, high: float
    ) -> dict[str, Any]:
        names = [self.feeds[at].cell.model for at in leaders]
        found = {"verdict": verdict, "winner": names[0] if verdict == "best" else None}
        return (found if verdict else _undecided("errors", _UNKNOWN)) | {
            "leaders": names,
            "rival": self.feeds[rival].cell.model,
            "low": low,
            "high": high,
            "confidence": 1 - ALPHA,
        }


@dataclass(frozen=True)
class ErrorRates:
    """How a gate's `false_alarm_rate` is shared among its questions."""

    alpha: float
    """Half is the chance of a false pass, and half that of any false failure."""
    tests: int
    paired_share: float
    """The part of the rate that one paired test has."""
    false_alarm_rate: float


class MeetsLimit(OpenQuestion):
    """A `min_score` or, given the baseline's value for each of the places, a `max_regression`."""

    def __init__(
        self,
        asked: Decision,
        feed: Feed,
        places: Places,
        metric: Metric,
        rates: ErrorRates,
        baseline: Floats | None = None,
    ) -> None:
        super().__init__(asked, [feed], places)
        self._metric, self._rates, self._values = metric, rates, feed.follow(metric)
        self._baseline, self._p_values = np.zeros(len(feed.ids)), dict[bytes, float]()
        self._bounds = low, high = bounds_of(metric)
        self._limit = metric.sign * (asked.min_score or 0.0)
        if baseline is not None:
            self._baseline[places] = baseline
            self._bounds, self._limit = (low - high, high - low), -(asked.margin or 0.0)

    def _read(self, given: Mapping[Feed, Places]) -> _Reading:
        (feed,), size, rates = self.feeds, len(self.places), self._rates
        places = given[feed]
        least, most = self._values[:, places] - self._baseline[places]
        found = against_limit(
            least, size, self._bounds, self._limit, rates.alpha, rates.tests, most
        )
        n, side, is_all = found.n, found.side, len(places) == size
        if is_all:
            slack = _ROUNDING * (self._bounds[1] - self._bounds[0])
            n, side = size, "below" if most.mean() < self._limit - slack else None
            side = "above" if least.mean() >= self._limit - slack else side
        told: dict[str, Any] = {"verdict": "pass" if side == "above" else "fail"}
        if side is None:
            told = _undecided("errors", _UNKNOWN)
        elif side == "below" and self.asked.baseline_run:
            told["p_value"] = self._p_worse(places[:n])
            if told["p_value"] > rates.false_alarm_rate:  # It gets one more look, at all the items.
                told |= _undecided("chance", _BY_CHANCE)

        def fields() -> dict[str, Any]:
            ends = (least.mean(), most.mean()) if is_all else (found.low, found.high)
            sign = 1 if self.asked.baseline_run else self._metric.sign
            low, high = sorted(sign * end + 0.0 for end in ends)
            return told | {"low": low, "high": high, "n_asked": n, "confidence": 1 - rates.alpha}

        return _Reading({feed: n} if is_all or "cause" not in told else {}, fields)

    def _p_worse(self, places: Places) -> float:
        """Return the gate's usual p-value, adjusted. Items with an unknown score are left out."""
        if (key := places.tobytes()) not in self._p_values:
            (feed,), metric = self.feeds, self._metric
            known = places[self._values[0, places] == self._values[1, places]]
            count = feed.repeats if feed.spec.pipeline.aggregate.policy == "mean" else 1
            ids = pl.Series("item_id", [feed.ids[place] for place in known], pl.String)
            a, b = (
                feed.cell.scores().with_clusters(
                    ids.to_frame().with_columns(
                        total=metric.sign * count * own[known], count=pl.lit(count, pl.Int64)
                    )
                )
                for own in (self._values[0], self._baseline)
            )
            test = paired(a, b, metric, margin=metric.sign * self._limit) if len(known) else None
            p = 1.0 if test is None else (test.p_less, test.p_greater)[:: metric.sign][0]
            self._p_values[key] = min(1.0, p / self._rates.paired_share)
        return self._p_values[key]
