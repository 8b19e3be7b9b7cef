"""What each provider's batch API offers."""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

from secgauge.providers.apis.base import LABELS, Json, as_objects, as_text
from secgauge.providers.batch.client import BatchClient, garbled
from secgauge.providers.remote.channel import encoded
from secgauge.schemas.batch import BatchRecord, BatchState

_KEY_CHARACTERS = 40
_NOT_SENT = (LABELS, "stream", "stream_options")
_MOST_PAGES = 200
_ID = re.compile(r"\w[\w.:-]{0,255}", re.ASCII)


@dataclass(frozen=True)
class BatchStatus:
    batch_id: str
    state: BatchState
    n_done: int = 0
    """The requests that have ended, as far as the provider tells."""
    n_succeeded: int = 0
    is_cancelling: bool = False
    files: Sequence[str] = ()
    problem: str | None = None
    """Why it failed, in the provider's words."""


@dataclass(frozen=True)
class BatchResult:
    custom_id: str
    status: int | None = None
    """The HTTP status that a live request would have had, or None if the request never ran."""
    payload: object = None


@dataclass(frozen=True)
class Search:
    found: BatchStatus | None = None
    is_undecided: bool = False
    """Whether a batch that is still running may be the one."""


class BatchApi(ABC):
    """Each method raises `CallError` if a call fails."""

    most_requests: ClassVar[int]
    most_bytes: ClassVar[int]

    def __init__(self, client: BatchClient) -> None:
        self._client = client

    def line(self, token: str, key: str, path: str, body: Json) -> bytes:
        """Return a request as it stands in a batch, where nothing is streamed."""
        sent = {name: value for name, value in body.items() if name not in _NOT_SENT}
        return encoded({"custom_id": custom_id(token, key), **self._wrapped(path, sent)})

    @abstractmethod
    def _wrapped(self, path: str, body: Json) -> Json: ...

    @abstractmethod
    def prepare(self, record: BatchRecord, lines: Sequence[bytes]) -> Json:
        """Do what comes before `create` and costs nothing, and return the record's `prepared`."""

    @abstractmethod
    def create(self, record: BatchRecord, lines: Sequence[bytes]) -> BatchStatus:
        """Start the batch. Each call that arrives is billed."""

    @abstractmethod
    def find(self, record: BatchRecord, others: Collection[str]) -> Search:
        """Look for a batch whose id is unknown. `others` are the ids of the store's other ones."""

    @abstractmethod
    def status(self, batch_id: str) -> BatchStatus: ...

    @abstractmethod
    def cancel(self, batch_id: str) -> None: ...

    @abstractmethod
    def results(self, status: BatchStatus) -> Iterator[BatchResult]:
        """Yield the results of a batch that has ended, in any order."""

    @abstractmethod
    def clear(self, record: BatchRecord) -> None:
        """Delete the provider's copies of the requests and results."""

    def _pages(self, path: str, cursor: str, **query: str) -> Iterator[list[Json]]:
        for _ in range(_MOST_PAGES):
            page = self._client.call("GET", path, params={"limit": "100", **query})
            if not isinstance(page.get("data"), list):
                raise garbled("The reply is not a list.")
            yield (entries := as_objects(page["data"]))
            if not (entries and page.get("has_more")):
                return
            query[cursor] = id_in(entries[-1])
        raise garbled(f"The list has over {_MOST_PAGES} pages.")


def custom_id(token: str, key: str) -> str:
    """Return a request's id. The token in it proves whose batch its result is from."""
    return f"{token}-{key[:_KEY_CHARACTERS]}"


def id_in(payload: Json, field: str = "id") -> str:
    """Return an id that is safe to put in a path and to show."""
    found = as_text(payload.get(field)) or ""
    if not _ID.fullmatch(found):
        raise garbled(f"The reply has no valid {field}.")
    return found
