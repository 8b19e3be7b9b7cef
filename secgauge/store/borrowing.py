"""A shelf that also gives out some responses of other shelves."""

from collections.abc import Collection

import polars as pl

from secgauge.store.responses import ResponseShelf


class BorrowingShelf(ResponseShelf):
    """Borrowed responses keep their keys and are not copied, so each is stored and counted once."""

    _borrowed: tuple[pl.DataFrame, ...] = ()

    def borrow(self, replies: pl.DataFrame) -> None:
        self._borrowed = (*self._borrowed, replies)

    def find(self, keys: Collection[str], errors_of: str | None = None) -> pl.DataFrame:
        own = super().find(keys, errors_of)
        if not self._borrowed:
            return own
        wanted = pl.concat(self._borrowed).filter(pl.col("response_key").is_in(list(keys)))
        return pl.concat([own, wanted]).unique("response_key", maintain_order=True)
