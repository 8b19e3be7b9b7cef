"""The files through which a run and its workers talk, in a folder of the store that they share."""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from secgauge.providers.base import Adjustment, Attempt
from secgauge.schemas.model import ModelSpec
from secgauge.schemas.settings import GenerateSettings
from secgauge.schemas.spec import Spec
from secgauge.store import Store
from secgauge.store.files import StoreWriteError, write_whole
from secgauge.store.locks import alive, is_alive

POLL_S = 0.05


class ShardJob(Spec):
    model: ModelSpec
    """The model, with this worker's share of its limits."""
    settings: GenerateSettings
    identity: dict[str, str]
    draw: str
    asked_by: str
    is_capped: bool
    """Whether a retry may need more money than each request came with."""
    workers: int
    """How many workers share the model's load."""
    requests: dict[str, dict[str, Any]]


class Report(Spec):
    """What a worker tells the run, about one request or, if it `failed`, the whole shard."""

    event: Literal["sent", "charged", "wants_retry", "received", "failed"]
    key: str = ""
    attempt: Attempt | None = None
    is_cost_unknown: bool = False
    failure: str | None = None
    adjustment: Adjustment | None = None
    """The adjustment that would fix the failure, if that was a rejected parameter."""


class Order(Spec):
    """What the run tells a worker."""

    event: Literal["retry", "no_retry", "stop", "interrupt"]
    key: str = ""


class Log:
    """A file that one process appends lines to and another reads.

    It is opened for each use, since a network file system shows changes only across a close.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._read = 0

    def add(self, entry: Spec) -> None:
        try:
            with suppress(FileNotFoundError), self._path.open("ab") as file:
                file.write(entry.model_dump_json(exclude_defaults=True).encode() + b"\n")
        except OSError as error:
            raise StoreWriteError(self._path, error) from None

    def new_lines(self) -> list[bytes]:
        try:
            with self._path.open("rb") as file:
                file.seek(self._read)
                lines = file.read().split(b"\n")[:-1]
        except FileNotFoundError:
            return []
        self._read += sum(len(line) + 1 for line in lines)
        return lines


@dataclass(frozen=True)
class ShardSet:
    """The shards of one call to send."""

    store: Store
    name: str

    @property
    def folder(self) -> Path:
        return self.store.root / "shards" / self.name

    @property
    def is_wanted(self) -> bool:
        """Whether the run that made these shards still waits for them."""
        return is_alive(self.store, f"shards-{self.name}")

    def put_job(self, number: int, job: ShardJob) -> None:
        write_whole(self.folder / f"job-{number}.json", job.model_dump_json().encode())

    def job(self, number: int) -> ShardJob:
        return ShardJob.model_validate_json((self.folder / f"job-{number}.json").read_bytes())

    def reports(self, number: int) -> Log:
        return Log(self.folder / f"reports-{number}.jsonl")

    def orders(self, number: int) -> Log:
        return Log(self.folder / f"orders-{number}.jsonl")


@contextmanager
def new_shard_set(store: Store) -> Iterator[ShardSet]:
    shard_set = ShardSet(store, secrets.token_hex(8))
    for left in shard_set.folder.parent.glob("*"):
        if not ShardSet(store, left.name).is_wanted:
            shutil.rmtree(left, ignore_errors=True)
    with alive(store, f"shards-{shard_set.name}"):
        try:
            yield shard_set
        finally:
            shutil.rmtree(shard_set.folder, ignore_errors=True)
