"""Storing an ended batch's results, each once, however often the download is begun again."""

from collections import Counter
from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any

from secgauge.providers.base import RejectedParameterError, Reply, Request
from secgauge.providers.batch.base import BatchResult, BatchStatus, custom_id
from secgauge.providers.batch.endpoint import BatchEndpoint, Ending
from secgauge.schemas.artifacts import ABANDONED
from secgauge.schemas.batch import BatchRecord, BatchRejection
from secgauge.store.batches import BatchFolder, BatchRequest, recorded_batches
from secgauge.store.journal import Journal
from secgauge.store.responses import ResponseShelf
from secgauge.tasks.generate.receiver import journal_row

MOST_BATCHES = 3
"""How many batches a request is put in, if it keeps expiring or meeting a passing fault."""
_MOST_DOWNLOADS = 3
_OF_ONE_ITEM = (403, 404)


class Collector:
    def __init__(
        self,
        folder: BatchFolder,
        record: BatchRecord,
        endpoint: BatchEndpoint,
        status: BatchStatus,
        payer: Callable[[str], str],
    ) -> None:
        self._record, self._endpoint, self._status = record, endpoint, status
        self._payers = [payer(each.asked_by) for each in record.askers]
        self._sent_at = record.sent_at or record.recorded_at
        self._shelf = ResponseShelf(folder.store, record.identity, record.draw)
        self._waiting = {custom_id(record.token, each.key): each for each in folder.requests()}
        self._stored = self._shelf.attempted_at(folder.response_keys(), self._sent_at)
        self._tries = Counter(
            key
            for other, about in recorded_batches(folder.store, self._shelf.name)
            if about.state in ("completed", "expired") and not about.rejections
            for key in other.response_keys()
        )
        self._failed: list[tuple[BatchRequest, Ending]] = []
        self._succeeded, self._cost = 0, 0.0
        self._failure: str | None = None
        self._rejections: dict[int, tuple[str, BatchRejection]] = {}

    def collect(self, stopping: Callable[[], bool]) -> dict[str, Any]:
        """Return the changes to the batch's record. Its state stays open unless all is stored."""
        status, record = self._status, self._record
        with self._shelf.writing() as journal:
            for result in self._endpoint.api.results(status):
                if journal.failure or stopping():
                    return {}
                self._take(result, journal)
            # Without a length, a file that was cut off looks like a whole one.
            unseen = max(0, status.n_succeeded - self._succeeded)
            if unseen and record.short_downloads + 1 < _MOST_DOWNLOADS:
                return {"short_downloads": record.short_downloads + 1}
            self._take_unanswered()
            for request, ending in self._failed:
                self._take_failure(request, ending, journal)
        return {
            "state": status.state,
            "files": list(status.files),
            "cost_usd": self._cost + unseen * record.worst_usd / record.n_requests,
            "failure": self._failure,
            "rejections": dict(self._rejections.values()),
        }

    def _take(self, result: BatchResult, journal: Journal) -> None:
        request = self._waiting.get(result.custom_id)
        if request is None or result.status is None:
            return
        settings = self._record.askers[request.asker].settings
        ending = self._endpoint.ending(result, request.body, settings, self._sent_at)
        if result.status < 300:
            self._succeeded += 1
        del self._waiting[result.custom_id]
        if ending.reply.outcome == "error":
            self._failed.append((request, ending))
        else:
            self._store(request, ending.reply, journal)

    def _take_unanswered(self) -> None:
        status = self._status
        if status.state == "failed" or (status.state, self._record.n_requests) == ("too_large", 1):
            bodies = [each.body for each in self._waiting.values()]
            self._failure = self._endpoint.failure(status, bodies)
        elif status.state in ("completed", "expired"):
            how = "expired before it got to" if status.state == "expired" else "has no result for"
            cause = f"Batch {status.batch_id} {how} this request."
            for request in self._waiting.values():
                settings = self._record.askers[request.asker].settings
                ending = self._endpoint.unanswered(cause, request.body, settings, self._sent_at)
                self._failed.append((request, ending))

    def _take_failure(self, request: BatchRequest, ending: Ending, journal: Journal) -> None:
        reply, shared = ending.reply, ending.shared
        if self._succeeded and reply.attempts[-1].http_status in _OF_ONE_ITEM:
            shared = None
        if isinstance(shared, RejectedParameterError):
            rejection = BatchRejection(adjustment=asdict(shared.adjustment), message=str(shared))
            self._rejections.setdefault(request.asker, (request.key, rejection))
        elif shared:
            self._failure = self._failure or str(shared)
        else:
            most = min(MOST_BATCHES, self._record.model.max_attempts)
            if ending.may_pass and self._tries[request.key] + 1 < most:
                reply = replace(reply, finish_reason=ABANDONED)
            self._store(request, reply, journal)

    def _store(self, request: BatchRequest, reply: Reply, journal: Journal) -> None:
        self._cost += sum(each.cost_usd or each.most_cost_usd or 0.0 for each in reply.attempts)
        if request.key not in self._stored:
            sent = Request(request.key, request.body)
            payer, model = self._payers[request.asker], self._record.model.name
            journal.add(journal_row(sent, reply, payer, model))
