"""Every response that was paid for, by its key. The first one stored for a key is the one used."""

import json
import secrets
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from secgauge.schemas.artifacts import REPLY
from secgauge.schemas.keys import key_of
from secgauge.store.files import StoreWriteError, parquet_bytes, read_parquet, write_whole
from secgauge.store.journal import RESPONSES_LOCK, Journal, read_journal
from secgauge.store.layout import Store
from secgauge.store.locks import alive, holding, is_alive

_NO_REPLIES = REPLY.to_frame()


def shelf_name(identity: Mapping[str, str], draw: str) -> str:
    return key_of([dict(identity), draw])[:32]


class ResponseShelf:
    """The responses of one endpoint, model and draw.

    A shelf is a folder of its own, so a look-up stays quick however many nights a store holds.
    """

    def __init__(
        self,
        store: Store,
        identity: Mapping[str, str],
        draw: str,
        marking: Callable[[pl.DataFrame], pl.DataFrame] = lambda replies: replies,
    ) -> None:
        """`marking` gives the outcome `error` to stored replies that only seem to be responses."""
        self._store = store
        self._marking = marking
        self.name = shelf_name(identity, draw)
        self._folder = store.responses / self.name

    def find(self, keys: Collection[str], errors_of: str | None = None) -> pl.DataFrame:
        """Return the response in force for each of `keys` that has one.

        Errors are left out, but for those that the asker `errors_of` met itself.
        """
        wanted = pl.col("response_key").is_in(list(keys))
        found = [table.filter(wanted)[REPLY.names()] for table in self._tables(set(keys))]
        if not found:
            return _NO_REPLIES.clone()
        return (
            self._marking(pl.concat(found))
            .filter((pl.col("outcome") != "error") | pl.col("asked_by").eq_missing(errors_of or ""))
            .sort(pl.col("outcome") == "error", "stored_at", "asked_by", maintain_order=True)
            .unique("response_key", keep="first", maintain_order=True)
        )

    @contextmanager
    def writing(self) -> Iterator[Journal]:
        name = secrets.token_hex(8)
        path = self._folder / f"{name}.jsonl"
        with alive(self._store, f"journal-{name}"):
            journal = Journal(self._store, path)
            try:
                yield journal
            finally:
                journal.close()
            if journal.failure:
                raise journal.failure
            _turn_into_parquet(path)

    def adjustments(self, scope: str) -> list[dict[str, Any]]:
        """Return the endpoint's adjustments in this draw and scope, oldest first."""
        try:
            return list(json.loads(self._adjustments_file(scope).read_bytes()))
        except (OSError, ValueError):
            return []

    def add_adjustment(self, scope: str, adjustment: dict[str, Any]) -> None:
        with holding(self._store, RESPONSES_LOCK):
            known = self.adjustments(scope)
            if adjustment not in known:
                write_whole(
                    self._adjustments_file(scope), json.dumps([*known, adjustment]).encode()
                )

    def _adjustments_file(self, scope: str) -> Path:
        return self._folder / f"adjustments-{scope}.json"

    def _tables(self, keys: set[str]) -> Iterator[pl.DataFrame]:
        # Journals first: one that vanishes meanwhile has become a Parquet file by then.
        for path in sorted(self._folder.glob("*.jsonl")):
            with suppress(FileNotFoundError):
                if not is_alive(self._store, f"journal-{path.stem}"):
                    with suppress(StoreWriteError):  # Without room, it stays a journal.
                        _turn_into_parquet(path)
                yield from read_journal(path)
        damaged: list[Path] = []
        yield from _readable(self._folder, keys, damaged)
        if damaged:
            # The artifacts made from a damaged file hold copies of its responses.
            yield from _readable(self._store.artifacts / "generate", keys, [])


def _readable(folder: Path, keys: set[str], damaged: list[Path]) -> Iterator[pl.DataFrame]:
    for path in sorted(folder.glob("*.parquet")):
        try:
            if not keys.isdisjoint(
                read_parquet(path, REPLY, ["response_key"]).to_series().to_list()
            ):
                yield read_parquet(path, REPLY).drop_nulls(["stored_at", "asked_by"])
        except (OSError, pl.exceptions.PolarsError):
            damaged.append(path)


def close_abandoned_journals(store: Store) -> None:
    """Turn killed runs' journals into Parquet, so that SQL sees them without a resume."""

    def close(name: str) -> None:
        for path in store.responses.glob(f"*/{name}.jsonl"):
            with suppress(FileNotFoundError):
                _turn_into_parquet(path)

    for lock in store.locks.glob("journal-*.lock"):
        is_alive(store, lock.stem, partial(close, lock.stem.removeprefix("journal-")))


def _turn_into_parquet(journal: Path) -> None:
    # Each piece always gets the same name, so a conversion that was cut off can be done again.
    for number, table in enumerate(read_journal(journal)):
        name = f"{journal.stem}-{number}" if number else journal.stem
        write_whole(journal.with_name(f"{name}.parquet"), parquet_bytes(table))
    journal.unlink(missing_ok=True)
