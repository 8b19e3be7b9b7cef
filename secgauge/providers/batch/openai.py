"""OpenAI's batch API: a file of requests, and a batch that carries our token as a label."""

from collections.abc import Collection, Iterator, Sequence

from secgauge.providers.apis.base import Json, as_count, as_object, as_objects, as_text, is_number
from secgauge.providers.batch.base import BatchApi, BatchResult, BatchStatus, Search, id_in
from secgauge.providers.batch.client import garbled
from secgauge.schemas.batch import BatchRecord, BatchState

_LABEL = "secgauge"
_FINAL: dict[str, BatchState] = {
    "completed": "completed",
    "failed": "failed",
    "expired": "expired",
    "cancelled": "cancelled",
}
_NEVER_RAN = ("batch_expired", "batch_cancelled")
_TOO_LARGE = ("token_limit_exceeded", "request_limit_exceeded")
_CLOCK_SLACK_S = 86_400


class OpenAiBatches(BatchApi):
    most_requests = 50_000
    most_bytes = 199_000_000

    def _wrapped(self, path: str, body: Json) -> Json:
        return {"method": "POST", "url": f"/v1{path}", "body": body}

    def prepare(self, record: BatchRecord, lines: Sequence[bytes]) -> Json:
        file = _file_name(record), b"\n".join([*lines, b""]), "application/jsonl"
        reply = self._client.call("POST", "/files", data={"purpose": "batch"}, files={"file": file})
        return {"file_id": id_in(reply)}

    def create(self, record: BatchRecord, lines: Sequence[bytes]) -> BatchStatus:
        body = {
            "input_file_id": _input_file(record),
            "endpoint": f"/v1{record.path}",
            "completion_window": "24h",
            "metadata": {_LABEL: record.token},
        }
        return _status(self._client.call("POST", "/batches", json=body))

    def find(self, record: BatchRecord, others: Collection[str]) -> Search:
        for batch in self._since(record, "/batches"):
            is_labelled = as_object(batch.get("metadata")).get(_LABEL) == record.token
            if is_labelled or batch.get("input_file_id") == _input_file(record):
                return Search(_status(batch))
        return Search()

    def status(self, batch_id: str) -> BatchStatus:
        return _status(self._client.call("GET", f"/batches/{batch_id}"))

    def cancel(self, batch_id: str) -> None:
        self._client.call("POST", f"/batches/{batch_id}/cancel")

    def results(self, status: BatchStatus) -> Iterator[BatchResult]:
        for file_id in status.files:
            for line in self._client.lines(f"/files/{file_id}/content"):
                name, error = as_text(line.get("custom_id")) or "", as_object(line.get("error"))
                if response := as_object(line.get("response")):
                    body = response.get("body") or {"error": error}
                    yield BatchResult(name, as_count(response.get("status_code")) or 200, body)
                elif error.get("code") in _NEVER_RAN:
                    yield BatchResult(name)
                elif error:
                    yield BatchResult(name, 200, {"error": error})

    def clear(self, record: BatchRecord) -> None:
        if record.prepared:
            uploads = [_input_file(record)]
        else:  # The upload may have arrived, although its reply did not.
            files = self._since(record, "/files", purpose="batch", order="desc")
            uploads = [id_in(each) for each in files if each.get("filename") == _file_name(record)]
        for file_id in (*uploads, *record.files):
            self._client.delete(f"/files/{file_id}")

    def _since(self, record: BatchRecord, path: str, **query: str) -> Iterator[Json]:
        """Yield a list's entries, until they are newest first and older than the record."""
        for page in self._pages(path, "after", **query):
            yield from page
            times = [each["created_at"] for each in page if is_number(each.get("created_at"))]
            if times and times[-1] < min(times[0], record.recorded_at - _CLOCK_SLACK_S):
                return


def _file_name(record: BatchRecord) -> str:
    return f"secgauge-{record.token}.jsonl"


def _input_file(record: BatchRecord) -> str:
    return id_in(record.prepared or {}, "file_id")


def _status(batch: Json) -> BatchStatus:
    if not (word := as_text(batch.get("status"))):
        raise garbled("The reply has no status.")
    counts = as_object(batch.get("request_counts"))
    succeeded, failed = (as_count(counts.get(name)) or 0 for name in ("completed", "failed"))
    errors = as_objects(as_object(batch.get("errors")).get("data"))
    state = _FINAL.get(word, "open")
    if state == "failed" and any(each.get("code") in _TOO_LARGE for each in errors):
        state = "too_large"
    return BatchStatus(
        batch_id=id_in(batch),
        state=state,
        n_done=succeeded + failed,
        n_succeeded=succeeded,
        is_cancelling=word == "cancelling",
        files=[
            id_in(batch, each) for each in ("output_file_id", "error_file_id") if batch.get(each)
        ],
        problem=as_text(errors[0].get("message")) if errors else None,
    )
