"""Anthropic's batch API. A batch has no label, so only its results prove whose it is."""

from collections.abc import Collection, Iterator, Sequence
from datetime import datetime

from secgauge.providers.apis.base import Json, as_count, as_object, as_objects, as_text
from secgauge.providers.batch.base import BatchApi, BatchResult, BatchStatus, Search, id_in
from secgauge.providers.batch.client import CallError, garbled
from secgauge.schemas.batch import BatchRecord, BatchState

_PATH = "/messages/batches"
_ENDINGS = ("succeeded", "errored", "canceled", "expired")
_STATUS_BY_TYPE = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
    "rate_limit_error": 429,
    "timeout_error": 504,
    "overloaded_error": 529,
}


class AnthropicBatches(BatchApi):
    most_requests = 100_000
    most_bytes = 255_000_000

    def _wrapped(self, path: str, body: Json) -> Json:
        return {"params": body}

    def prepare(self, record: BatchRecord, lines: Sequence[bytes]) -> Json:
        """Note the workspace's newest batch. Ours is listed before it, whatever our clock says."""
        newest = as_objects(self._client.call("GET", _PATH, params={"limit": "1"}).get("data"))
        return {"after_id": id_in(newest[0]), "after": _created(newest[0])} if newest else {}

    def create(self, record: BatchRecord, lines: Sequence[bytes]) -> BatchStatus:
        content = b'{"requests":[%b]}' % b",".join(lines)
        headers = {"content-type": "application/json"}
        return _status(self._client.call("POST", _PATH, content=content, headers=headers))

    def find(self, record: BatchRecord, others: Collection[str]) -> Search:
        is_undecided = False
        for batch in self._newer_than(record.prepared or {}):
            status, size = _status(batch), sum(_counts(batch).values())
            if size != record.n_requests or status.batch_id in others:
                continue
            if status.state == "open":
                is_undecided = True
            elif self._is_of(status, record.token):
                return Search(status)
        return Search(is_undecided=is_undecided)

    def status(self, batch_id: str) -> BatchStatus:
        return _status(self._client.call("GET", f"{_PATH}/{batch_id}"))

    def cancel(self, batch_id: str) -> None:
        self._client.call("POST", f"{_PATH}/{batch_id}/cancel")

    def results(self, status: BatchStatus) -> Iterator[BatchResult]:
        # The batch's `results_url` is never followed, so the key cannot go to another host.
        for line in self._client.lines(f"{_PATH}/{status.batch_id}/results"):
            name, result = as_text(line.get("custom_id")) or "", as_object(line.get("result"))
            if result.get("type") == "succeeded":
                yield BatchResult(name, 200, result.get("message"))
            elif result.get("type") == "errored":
                error = as_object(result.get("error"))
                kind = as_text(as_object(error.get("error")).get("type")) or ""
                yield BatchResult(name, _STATUS_BY_TYPE.get(kind, 500), error)
            else:
                yield BatchResult(name)

    def clear(self, record: BatchRecord) -> None:
        if record.batch_id:
            self._client.delete(f"{_PATH}/{record.batch_id}")

    def _newer_than(self, mark: Json) -> Iterator[Json]:
        for page in self._pages(_PATH, "after_id"):
            for batch in page:
                # The batch that was newest may have been deleted since.
                if mark and (
                    batch.get("id") == mark["after_id"] or _created(batch) < mark["after"]
                ):
                    return
                yield batch

    def _is_of(self, status: BatchStatus, token: str) -> bool:
        try:
            first = next(self.results(status), None)
        except CallError as error:
            if error.status == 404:
                return False
            raise
        if first is None:
            raise garbled("A batch's results are empty.")
        return first.custom_id.startswith(token)


def _created(batch: Json) -> float:
    try:
        return datetime.fromisoformat(as_text(batch.get("created_at")) or "").timestamp()
    except (ValueError, OverflowError):
        raise garbled("The reply has no valid created_at.") from None


def _counts(batch: Json) -> dict[str, int]:
    counts = as_object(batch.get("request_counts"))
    return {name: as_count(counts.get(name)) or 0 for name in ("processing", *_ENDINGS)}


def _status(batch: Json) -> BatchStatus:
    if not (word := as_text(batch.get("processing_status"))):
        raise garbled("The reply has no processing_status.")
    counts = _counts(batch)
    state: BatchState = "open"
    if word == "ended" and (counts["canceled"] or batch.get("cancel_initiated_at")):
        state = "cancelled"
    elif word == "ended":
        state = "expired" if counts["expired"] else "completed"
    return BatchStatus(
        batch_id=id_in(batch),
        state=state,
        n_done=sum(counts[name] for name in _ENDINGS),
        n_succeeded=counts["succeeded"],
        is_cancelling=word == "canceling",
    )
