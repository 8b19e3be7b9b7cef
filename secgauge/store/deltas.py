"""Artifacts that point to texts which other artifacts hold, and do not copy them.

A delta has all the rows and columns of the table, and is named by the digest that the table has
when written whole. So the form in which an artifact is kept never shows in a key or a manifest.
"""

import hashlib
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from pathlib import Path

import polars as pl

from secgauge.schemas.artifacts import CALLS, RESPONSES, TEXT_SOURCE
from secgauge.schemas.keys import key_of
from secgauge.store.files import parquet_bytes, read_parquet, write_whole
from secgauge.store.layout import Store

DELTA_SCHEMAS = {
    "generate": pl.Schema({**RESPONSES, **TEXT_SOURCE}),
    "calls": pl.Schema({**CALLS, **TEXT_SOURCE}),
}
TEXTS = ["response", "reasoning"]
LEAST_SHARED_BYTES = 128 << 10
"""Less text than this is copied, which costs less than opening another file."""

_MOST_SOURCES = 64
_TEXT_BYTES = pl.sum_horizontal(pl.col(TEXTS).str.len_bytes().cast(pl.Int64))
_IS_OWN = pl.col("text_in").is_null()
_NO_CHECKSUM = b"0" * 64
_CHECKSUM_MARK = b"sha256:"


def delta_folder(store: Store, kind: str) -> Path:
    return store.artifacts / f"{kind}_deltas"


def text_bytes(table: pl.DataFrame) -> int:
    return int(table.select(_TEXT_BYTES.sum()).item())


def as_delta(kind: str, table: pl.DataFrame, holders: dict[str, Path]) -> pl.DataFrame:
    """Return the table with `TEXT_SOURCE` in place of the texts that `holders` have."""
    table = table.rechunk()  # Or a join would copy every text.
    least = _least_worth_sharing(table)
    rows = table.select("response_key", *TEXTS, size=_TEXT_BYTES).with_row_index()
    offers = [_matches(kind, rows, digest, path) for digest, path in holders.items()]
    taken = pl.Schema({"index": pl.UInt32(), **TEXT_SOURCE}).to_frame()
    for offer in sorted(offers, key=lambda offer: -offer["size"].sum()):
        new = offer.join(taken, on="index", how="anti")
        if new["size"].sum() >= least:
            taken = pl.concat([taken, new[taken.columns]])
    joined = table.with_row_index().join(taken, on="index", how="left", maintain_order="left")
    return joined.drop("index").with_columns(pl.when(_IS_OWN).then(pl.col(n)) for n in TEXTS)


def _matches(kind: str, rows: pl.DataFrame, digest: str, path: Path) -> pl.DataFrame:
    held = (
        read_parquet(path, DELTA_SCHEMAS[kind], ["response_key", *TEXTS, "text_in"])
        .with_row_index("text_row")
        .filter(_IS_OWN, pl.col("response_key").is_first_distinct())
    )
    same = (pl.col(name).eq_missing(pl.col(f"{name}_right")) for name in TEXTS)
    return (
        rows.join(held.rechunk(), on="response_key")
        .filter(pl.col("size") > 0, *same)
        .select("index", "size", pl.col("text_row").cast(pl.Int64), text_in=pl.lit(digest))
    )


def _least_worth_sharing(table: pl.DataFrame) -> int:
    return max(LEAST_SHARED_BYTES, text_bytes(table) // _MOST_SOURCES)


def with_texts(
    delta: pl.DataFrame, read_holder: Callable[[str, list[str]], pl.DataFrame]
) -> pl.DataFrame:
    """Return a delta's rows with their texts. `read_holder` gives columns of an artifact's file."""
    names = [name for name in TEXTS if name in delta.columns]
    rows = delta.select(*names, *TEXT_SOURCE).with_row_index()
    parts = [rows.filter(_IS_OWN)["index", *names]]
    for (digest,), borrowed in rows.filter(~_IS_OWN).group_by("text_in"):
        held = read_holder(digest, [*names, "text_in"])[borrowed["text_row"]]
        if held["text_in"].count():
            raise pl.exceptions.ComputeError(f"{digest} no longer holds these texts.")
        parts.append(held.select(borrowed["index"], *names))
    return delta.with_columns(pl.concat(parts).sort("index")[names])


def pointers_in(kind: str, path: Path) -> pl.DataFrame:
    """Return `TEXT_SOURCE` for each of a file's rows."""
    return read_parquet(path, DELTA_SCHEMAS[kind], list(TEXT_SOURCE))


def delta_bytes(delta: pl.DataFrame, digest: str) -> bytes:
    """Return a delta's file. Its name is not the digest of its bytes, so its footer has that."""
    blank = _CHECKSUM_MARK + _NO_CHECKSUM
    before, _, after = parquet_bytes(delta, {"checksum": blank.decode()}).rpartition(blank)
    return before + _CHECKSUM_MARK + _checksum(digest, before, after) + after


def has_its_checksum(path: Path) -> bool:
    before, _, rest = path.read_bytes().rpartition(_CHECKSUM_MARK)
    size = len(_NO_CHECKSUM)
    return rest[:size] == _checksum(path.stem, before, rest[size:])


def _checksum(digest: str, before: bytes, after: bytes) -> bytes:
    return hashlib.sha256(digest.encode() + before + after).hexdigest().encode()


def known_holders(store: Store, kind: str, table: pl.DataFrame) -> list[str]:
    """Return the artifacts that hold texts paid for by the same cells as this table's."""
    listed = (digest for path in _lists(store, kind, table) for digest in _listed(path))
    return list(dict.fromkeys(listed))


def note_holder(
    store: Store, kind: str, digest: str, table: pl.DataFrame, own: pl.DataFrame
) -> None:
    """Offer the texts in `own`, which are those in the file of `table`, to later artifacts."""
    if text_bytes(own) >= _least_worth_sharing(table):
        for path in _lists(store, kind, own.filter(_TEXT_BYTES > 0)):
            if digest not in (listed := _listed(path)):
                write_whole(path, "\n".join([*listed, digest]).encode(), durable=False)


def forget_holders(store: Store, digests: Collection[str]) -> None:
    """Remove the lists that name none of these artifacts."""
    for path in (store.keys / "holders").glob("*.txt"):
        if not any(digest in digests for digest in _listed(path)):
            path.unlink(missing_ok=True)


def _lists(store: Store, kind: str, table: pl.DataFrame) -> Iterator[Path]:
    for asker in table["asked_by"].drop_nulls().unique().sort():
        yield store.keys / "holders" / f"{key_of([kind, asker])[:32]}.txt"


def _listed(path: Path) -> list[str]:
    with suppress(OSError, ValueError):
        return [word for word in path.read_text("ascii").split() if word.isalnum()]
    return []
