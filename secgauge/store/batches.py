"""The records of batches at providers: a folder each, written before its batch is submitted."""

import json
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from secgauge.schemas.batch import BatchRecord
from secgauge.schemas.errors import BadInputError
from secgauge.store.files import write_whole, writing_whole
from secgauge.store.layout import Store
from secgauge.store.locks import holding
from secgauge.store.responses import shelf_name


class BatchRequest(NamedTuple):
    key: str
    asker: int
    """Its place in the record's `askers`."""
    body: dict[str, Any]


class BatchFolder:
    """One batch's files. Only the holder of its lock changes them, but for `add_run`."""

    def __init__(self, store: Store, path: Path) -> None:
        self.store, self.path = store, path
        self.token = path.suffix[1:]
        self._keys: frozenset[str] | None = None

    @classmethod
    def of(cls, store: Store, record: BatchRecord) -> "BatchFolder":
        shelf = shelf_name(record.identity, record.draw)
        return cls(store, store.batches / f"{shelf}.{record.token}")

    def locked(self, give_up: Callable[[], bool] = lambda: True) -> AbstractContextManager[bool]:
        return holding(self.store, f"batch-{self.token}", give_up)

    def create(self, record: BatchRecord, requests: Iterable[BatchRequest]) -> None:
        """Write the record last, since it is what makes the batch hold its requests."""
        keys = []
        with writing_whole(self.path / "requests.jsonl") as file:
            for request in requests:
                keys.append(request.key)
                file.write(json.dumps(request).encode() + b"\n")
        write_whole(self.path / "keys", "\n".join(keys).encode())
        self.save(record)

    def save(self, record: BatchRecord) -> None:
        write_whole(self.path / "record.json", record.model_dump_json(indent=1).encode())
        if not record.is_open:
            (self.path / "requests.jsonl").unlink(missing_ok=True)

    def record(self) -> BatchRecord | None:
        """Return the record as it is now, or None if it is yet to be written or was removed."""
        try:
            return BatchRecord.model_validate_json((self.path / "record.json").read_bytes())
        except (FileNotFoundError, NotADirectoryError):
            return None
        except ValidationError:
            raise self._damaged("record.json") from None

    def response_keys(self) -> frozenset[str]:
        if self._keys is None:
            try:
                self._keys = frozenset((self.path / "keys").read_text().split())
            except FileNotFoundError:
                return frozenset()
        return self._keys

    def requests(self) -> list[BatchRequest]:
        try:
            with (self.path / "requests.jsonl").open("rb") as file:
                return [BatchRequest(*json.loads(line)) for line in file]
        except (FileNotFoundError, ValueError, TypeError):
            raise self._damaged("requests.jsonl") from None

    def add_run(self, run_id: str, started: float) -> None:
        """Note that a run has submitted the batch, or has taken it over from an earlier one."""
        write_whole(self.path / f"{run_id}.run", str(started).encode())

    def runs(self) -> dict[str, float]:
        """Return when each of those runs started."""
        found = {}
        for path in self.path.glob("*.run"):
            with suppress(OSError, ValueError):
                found[path.stem] = float(path.read_text())
        return found

    def remove(self) -> None:
        (self.path / "record.json").unlink(missing_ok=True)
        shutil.rmtree(self.path, ignore_errors=True)
        with suppress(OSError):
            (self.store.locks / f"batch-{self.token}.lock").unlink()

    def _damaged(self, name: str) -> BadInputError:
        return BadInputError(
            f"{self.path / name} is damaged, so a batch that may be paid for cannot be collected. "
            "Restore it, or remove its folder to have those requests sent again."
        )


def batch_folders(store: Store, shelf: str = "*") -> list[BatchFolder]:
    return [BatchFolder(store, path) for path in sorted(store.batches.glob(f"{shelf}.*"))]


def recorded_batches(store: Store, shelf: str = "*") -> Iterator[tuple[BatchFolder, BatchRecord]]:
    for folder in batch_folders(store, shelf):
        if record := folder.record():
            yield folder, record


def held_keys(store: Store, shelf: str) -> set[str]:
    """Return the keys of the requests that open batches hold, which nobody else may send.

    Call this before looking the responses up: a batch's are stored before it stops being open.
    """
    batches = recorded_batches(store, shelf)
    return {key for folder, record in batches if record.is_open for key in folder.response_keys()}
