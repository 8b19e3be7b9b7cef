"""The requests of a batch, and which of their responses the store already holds."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial

import polars as pl

from secgauge.providers.base import Adjustment, Provider, Query, RejectedParameterError, Request
from secgauge.providers.lookup import provider_for
from secgauge.providers.remote.raw_calls import calls_in_raw
from secgauge.schemas.frames import frame_of
from secgauge.schemas.keys import key_of
from secgauge.schemas.model import LOCAL, ModelSpec
from secgauge.schemas.settings import GenerateSettings
from secgauge.store import Store
from secgauge.store.responses import ResponseShelf
from secgauge.tasks.batches import RequestBatch, SampleQuery
from secgauge.tasks.extract.error_text import is_error_text, names_a_filter
from secgauge.tasks.formats import format_or_default
from secgauge.tasks.generate.addresses import elsewhere
from secgauge.tasks.generate.error_replies import with_errors_marked
from secgauge.tasks.scheduling.order import position

MOST_ADJUSTMENTS = 16
_NOT_SENT = {"repeats", "batch_size"}


class CachedResponses:
    """Each query's request and key, and the stored responses to them."""

    def __init__(self, batch: RequestBatch, store: Store) -> None:
        self.batch, self._store = batch, store
        self.provider = provider_for(batch.model)
        self.identity = dict(self.provider.identity())
        marking = partial(with_errors_marked, self.is_error)
        self.shelf = ResponseShelf(store, self.identity, batch.draw, marking)
        self._queries: dict[str, Query] = {}
        # What an endpoint rejects can depend on the other settings, such as the reasoning effort.
        self._scope = key_of(batch.settings.model_dump(mode="json", exclude=_NOT_SENT))[:16]
        known = (Adjustment(**each) for each in self.shelf.adjustments(self._scope))
        self.adjustments = [each for each in known if batch.allows(each)]
        self._from_before: dict[int, int] = {}
        """For each query whose response predates some adjustments, how many were in effect."""
        self._borrowed: dict[int, list[Adjustment]] = {}
        """For each query that was answered at another address, the adjustments there."""
        self.requests = self._requests(batch.queries, self.adjustments)
        self.settled: set[str] = set()
        """The keys that need no further request."""
        self.earlier_askers: Sequence[str] = ()
        """Its names in earlier attempts that left to wait for a batch. Their errors are its own."""
        self.stored = self._find_stored()
        for other in elsewhere(batch.model, batch.model.reuse_from):
            self._borrow_from(other.model)

    def missing(self) -> list[Request]:
        """Return the requests still to be sent. Queries with the same text share one request."""
        return list({r.key: r for r in self.requests if r.key not in self.settled}.values())

    def look_again(self, requests: Iterable[Request]) -> None:
        """Settle those of `requests` that another cell or process has had answered meanwhile."""
        self.settled.update(self.shelf.answered({request.key for request in requests}))

    def lacking_at(self, model: ModelSpec) -> "CachedResponses":
        """Return the queries that have no response yet, as requests to the model elsewhere."""
        queries = [self.batch.queries[place] for place in self._unsettled()]
        return CachedResponses(replace(self.batch, model=model, queries=queries), self._store)

    def replies(self) -> pl.DataFrame:
        """Return the responses that the store has now, and the errors that this batch met."""
        new = {request.key for request in self.requests}.difference(self.stored["response_key"])
        return pl.concat([self.stored, self.found(new)])

    def found(self, keys: Collection[str]) -> pl.DataFrame:
        return self.shelf.find(keys, errors_of=[self.batch.asked_by, *self.earlier_askers])

    def places(self) -> dict[str, int]:
        """Return each key's position in the seeded order."""
        batch = self.batch
        benchmark = batch.cell.benchmark.name if batch.cell else ""
        pairs = zip(self.requests, batch.queries, strict=True)
        return {each.key: position(batch.draw, benchmark, sample.item_id) for each, sample in pairs}

    def adjust_for(self, rejection: RejectedParameterError) -> None:
        """Make the adjustment that fixes a rejection, or raise it if that is not possible."""
        adjustment = rejection.adjustment
        tried = adjustment in self.adjustments or len(self.adjustments) >= MOST_ADJUSTMENTS
        if tried or not self.batch.allows(adjustment):
            raise rejection
        self.adjust(adjustment)

    def adjust(self, adjustment: Adjustment) -> None:
        self.shelf.add_adjustment(self._scope, asdict(adjustment))
        for place, request in enumerate(self.requests):
            if request.key in self.settled and adjustment not in self._borrowed.get(place, ()):
                self._from_before.setdefault(place, len(self.adjustments))
        self.adjustments.append(adjustment)
        for place, request in self._unsettled_under(self.adjustments).items():
            self.requests[place] = request

    def adjustments_in_effect(self) -> list[Adjustment]:
        """Return the parameter adjustments used by this batch's requests."""
        places = range(len(self.requests))
        most = max((self._from_before.get(at, len(self.adjustments)) for at in places), default=0)
        return self.adjustments[:most]

    def count_from_before(self) -> int:
        """Return how many queries were answered before the last adjustment in effect."""
        most = len(self.adjustments_in_effect())
        return sum(count < most for count in self._from_before.values())

    def _find_stored(self) -> pl.DataFrame:
        found = [self._find(self.requests)]
        # A response that was paid for before a later adjustment is not paid for again.
        for count in reversed(range(len(self.adjustments))):
            earlier = self._unsettled_under(self.adjustments[:count])
            found.append(self._find(earlier.values()))
            for place, request in earlier.items():
                if request.key in self.settled:
                    self.requests[place], self._from_before[place] = request, count
        return pl.concat(found).unique("response_key", maintain_order=True)

    def _borrow_from(self, model: ModelSpec) -> None:
        theirs = self.lacking_at(model)
        adjustments = theirs.adjustments_in_effect()
        for place, request in zip(self._unsettled(), theirs.requests, strict=True):
            if request.key in theirs.settled:
                self.requests[place], self._borrowed[place] = request, adjustments
                self._queries[request.key] = self.batch.queries[place].query
        self.settled |= theirs.settled
        # They keep their keys and are not copied, so each is stored and counted once.
        self.stored = pl.concat([self.stored, theirs.stored])

    def _unsettled(self) -> list[int]:
        return [at for at, request in enumerate(self.requests) if request.key not in self.settled]

    def _find(self, requests: Iterable[Request]) -> pl.DataFrame:
        bodies = {request.key: request.body for request in requests}
        found = self.shelf.find(bodies)
        self.settled.update(found["response_key"])
        if any("tools" in body for body in bodies.values()):
            return self._with_calls_from_raw(found)
        return found

    def _with_calls_from_raw(self, replies: pl.DataFrame) -> pl.DataFrame:
        """Return the replies with the calls that an earlier release stored only in `raw`."""
        lacking = replies.filter(pl.col("tool_calls").is_null(), outcome="ok")
        rows = [
            {"response_key": key, "tool_calls": calls}
            for key, raw in self.shelf.raw_replies(lacking).items()
            if (calls := calls_in_raw(self.identity.get("api"), raw))
        ]
        found = frame_of(rows, replies["response_key", "tool_calls"].schema)
        return replies.update(found, "response_key") if rows else replies

    def _unsettled_under(self, adjustments: Sequence[Adjustment]) -> dict[int, Request]:
        places = self._unsettled()
        requests = self._requests([self.batch.queries[at] for at in places], adjustments)
        return dict(zip(places, requests, strict=True))

    def _requests(
        self, queries: Sequence[SampleQuery], adjustments: Sequence[Adjustment]
    ) -> list[Request]:
        requests = []
        for sample in queries:
            given = sample.query, sample.repeat, self.batch.settings, adjustments
            requests.append(request_for(self.provider, self.identity, self.batch.draw, *given))
            self._queries[requests[-1].key] = sample.query
        return requests

    def is_error(self, key: str, text: str) -> bool:
        """Return whether the reply to this request is a gateway's error message, and no answer."""
        batch = self.batch
        if batch.model.provider == LOCAL or not is_error_text(text, any_text=batch.any_text):
            return False
        measured = batch.cell and format_or_default(batch.cell.benchmark.format).measures_refusals
        if measured and names_a_filter(text):
            return False
        # The model may have been asked to pick an option, or a line of a log, with this text.
        quoted = text.strip().rstrip(".").casefold()
        return not any(quoted in each["content"].casefold() for each in self._queries[key].messages)


def request_for(
    provider: Provider,
    identity: Mapping[str, str],
    draw: str,
    query: Query,
    repeat: int,
    settings: GenerateSettings,
    adjustments: Sequence[Adjustment],
) -> Request:
    """Return the request for one repeat of a query, with its response's key."""
    if repeat and settings.seed is not None:  # Under one seed, every repeat would be the same.
        settings = settings.model_copy(update={"seed": settings.seed + repeat})
    body = provider.body(query, settings, adjustments)
    return Request(key_of([identity, body, repeat, draw]), body)
