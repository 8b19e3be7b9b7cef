"""Every response that was paid for, by its key. The first one stored for a key is the one used."""

import json
import secrets
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import polars as pl

from secgauge.schemas.artifacts import ABANDONED, REPLY, STORED_RESPONSES
from secgauge.schemas.keys import key_of
from secgauge.store.deltas import DELTA_SCHEMAS, delta_folder
from secgauge.store.files import StoreWriteError, parquet_bytes, read_parquet, write_whole
from secgauge.store.journal import RESPONSES_LOCK, Journal, read_journal
from secgauge.store.layout import Store
from secgauge.store.locks import alive, holding, is_alive
from secgauge.store.shelf_index import index_of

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
        self._index = index_of(self._folder)

    def find(self, keys: Collection[str], errors_of: Collection[str] = ()) -> pl.DataFrame:
        """Return the response in force for each of `keys` that has one.

        Errors are left out, but for those that the askers `errors_of` met and did not give up.
        """
        found = [self._marking(table) for table in self._tables(set(keys))]
        if not found:
            return _NO_REPLIES.clone()
        is_own = pl.col("asked_by").is_in(list(errors_of)).fill_null(False)
        is_own &= pl.col("finish_reason").ne_missing(ABANDONED)
        return (
            pl.concat(found)
            .filter((pl.col("outcome") != "error") | is_own)
            .sort(pl.col("outcome") == "error", "stored_at", "asked_by", maintain_order=True)
            .unique("response_key", keep="first", maintain_order=True)
        )

    def answered(self, keys: Collection[str]) -> set[str]:
        """Return those of `keys` that have a response which is no error. It keeps no text."""
        usable = pl.col("outcome") != "error"
        tables = (self._marking(table).filter(usable) for table in self._tables(set(keys)))
        return {key for table in tables for key in table["response_key"].to_list()}

    def raw_replies(self, replies: pl.DataFrame) -> dict[str, str]:
        """Return, by key, the raw bodies of replies that `find` gave. A journal's are left out."""
        found: dict[str, str] = {}
        same = ["response_key", "stored_at"]
        wanted = pl.col("response_key").is_in(replies["response_key"].implode())
        for path in self._folder.glob("*.parquet") if len(replies) else ():
            with suppress(OSError, pl.exceptions.PolarsError):
                rows = read_parquet(path, STORED_RESPONSES, [*same, "raw"], wanted)
                found |= rows.join(replies, same, "semi")["response_key", "raw"].drop_nulls().rows()
        return found

    def attempted_at(self, keys: Collection[str], started_at: float) -> set[str]:
        """Return those of `keys` with a stored attempt, failed or not, that began at this time."""
        start = pl.col("attempts").list.first().struct.field("started_at").dt.epoch("us")
        tables = (t.filter(start == int(started_at * 1_000_000)) for t in self._tables(set(keys)))
        return {key for table in tables for key in table["response_key"].to_list()}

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
        if not keys:
            return
        # Journals first: one that vanishes meanwhile has become a Parquet file by then.
        for path in self._index.journals():
            with suppress(FileNotFoundError):
                if self._index.may_hold(path, keys):
                    _close_if_abandoned(self._store, path.stem, self._folder.name)
                yield from self._index.replies_in_journal(path, keys)
        damaged: list[Path] = []
        yield from self._index.replies_in_tables(keys, damaged)
        if damaged:
            yield from _copies_in_artifacts(self._store, keys)


def _copies_in_artifacts(store: Store, keys: set[str]) -> Iterator[pl.DataFrame]:
    wanted = pl.col("response_key").is_in(list(keys)) & pl.col("text_in").is_null()
    for folder in (store.artifacts / "generate", delta_folder(store, "generate")):
        for path in sorted(folder.glob("*.parquet")):
            with suppress(OSError, pl.exceptions.PolarsError):
                rows = read_parquet(path, DELTA_SCHEMAS["generate"], REPLY.names(), wanted)
                if not rows.is_empty():
                    yield rows.drop_nulls(["stored_at", "asked_by"])


def close_abandoned_journals(store: Store) -> None:
    """Turn killed runs' journals into Parquet, so that SQL sees them without a resume."""
    for lock in store.locks.glob("journal-*.lock"):
        _close_if_abandoned(store, lock.stem.removeprefix("journal-"))


def _close_if_abandoned(store: Store, name: str, shelf: str = "*") -> None:
    def close() -> None:
        for path in store.responses.glob(f"{shelf}/{name}.jsonl"):
            with suppress(FileNotFoundError):
                _turn_into_parquet(path)

    # Without room it stays a journal, whose responses are found all the same.
    with suppress(StoreWriteError):
        if not is_alive(store, f"journal-{name}", close):
            close()  # Its lock file may have been deleted.


def _turn_into_parquet(journal: Path) -> None:
    # Each piece always gets the same name, so a conversion that was cut off can be done again.
    for number, table in enumerate(read_journal(journal)):
        name = f"{journal.stem}-{number}" if number else journal.stem
        write_whole(journal.with_name(f"{name}.parquet"), parquet_bytes(table))
    journal.unlink(missing_ok=True)
