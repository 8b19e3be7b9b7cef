"""Finding shelves, and the requests that somebody paid for, without knowing the requests' keys."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import polars as pl

from secgauge.schemas.artifacts import REPLY
from secgauge.store.files import read_parquet
from secgauge.store.layout import Store
from secgauge.store.responses import close_abandoned_journals, shelf_name

_CLOCK_SLACK_S = 2.0


def shelf_folder(store: Store, identity: Mapping[str, str], draw: str) -> Path:
    """Return the shelf's folder, which exists once a request has been made."""
    return store.responses / shelf_name(identity, draw)


def answered_for(folder: Path, cell_marks: Iterable[str]) -> pl.DataFrame:
    """Return the key and attempts of each request that was answered for these cells, in any run."""
    is_wanted = pl.col("asked_by").str.split("/").list.last().is_in(list(cell_marks))
    columns = ["response_key", "attempts"]
    tables = _tables(folder.glob("*.parquet"), [*columns, "asked_by", "outcome"])
    answered = (table.filter(is_wanted, pl.col("outcome") != "error")[columns] for table in tables)
    return pl.concat([REPLY.to_frame()[columns], *answered]).unique("response_key")


def paid_by(store: Store, run_id: str, started: float) -> pl.DataFrame:
    """Return the key, asker and attempts of all that a run stored, whether it was used or not."""
    close_abandoned_journals(store)
    with suppress(OSError):  # A shared file system has a clock of its own.
        started = min(started, (store.runs / run_id / "manifest.parquet").stat().st_mtime)

    def is_recent(path: Path) -> bool:
        with suppress(OSError):
            return path.stat().st_mtime >= started - _CLOCK_SLACK_S
        return False

    shelves = filter(is_recent, store.responses.glob("*"))
    files = (path for shelf in shelves for path in shelf.glob("*.parquet") if is_recent(path))
    columns = ["response_key", "asked_by", "attempts"]
    is_own = pl.col("asked_by").str.starts_with(f"{run_id}/")
    own = (table.filter(is_own) for table in _tables(files, columns))
    return pl.concat([REPLY.to_frame()[columns], *own])


def _tables(paths: Iterable[Path], columns: list[str]) -> Iterator[pl.DataFrame]:
    for path in sorted(paths):
        with suppress(OSError, pl.exceptions.PolarsError):
            yield read_parquet(path, REPLY, columns)
