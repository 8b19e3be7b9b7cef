"""What generation asks of other processes that see the same store."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol


@dataclass(frozen=True)
class Shard:
    """All that travels to a worker. The requests wait in the store, and no key moves."""

    store: Path
    shard_set: str
    number: int


class Pending(Protocol):
    def done(self) -> bool: ...

    def cancel(self) -> None: ...

    def result(self) -> object:
        """Raise if the shard could not be run at all."""


class Workers(Protocol):
    def untracked(self) -> "Workers":
        """Return these workers, for shards that are too many to be shown as tasks."""

    def addresses(self) -> list[str]:
        """Return the workers that there are now, in a steady order."""

    def submit(self, shard: Shard, title: str, address: str) -> Pending:
        """Have `send_shard` called at `address` and nowhere else, whatever it is busy with."""
