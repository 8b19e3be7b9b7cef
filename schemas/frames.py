"""Frames with a fixed schema."""

from collections.abc import Iterable, Mapping
from typing import Any

import polars as pl


def schema_of(*groups: tuple[Any, *tuple[str, ...]]) -> pl.Schema:
    """Return the schema of these groups of columns, each a type followed by their names."""
    return pl.Schema((name, kind) for kind, *names in groups for name in names)


def frame_of(rows: Iterable[Mapping[str, Any]], schema: pl.Schema) -> pl.DataFrame:
    """Return a frame of rows that may lack some of the schema's columns, or have more."""
    every = list(rows)
    columns = {
        name: _column([row.get(name) for row in every], kind) for name, kind in schema.items()
    }
    return pl.DataFrame(columns, schema=schema)


def _column(values: list[Any], kind: pl.DataType) -> list[Any] | pl.Series:
    """Polars takes a quarter of a millisecond for each list of structs, so empty ones share one."""
    if not (isinstance(kind, pl.List) and isinstance(kind.inner, pl.Struct) and [] in values):
        return values
    is_own = pl.Series([value != [] for value in values])
    distinct = pl.Series([[], *(value for value in values if value != [])], dtype=kind)
    return distinct.gather(is_own.cum_sum() * is_own)
