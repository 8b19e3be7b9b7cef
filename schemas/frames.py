"""Frames from rows that may lack some of a schema's columns, or have more."""

from collections.abc import Iterable, Mapping
from typing import Any

import polars as pl


def frame_of(rows: Iterable[Mapping[str, Any]], schema: pl.Schema) -> pl.DataFrame:
    every = list(rows)
    return pl.DataFrame({name: [row.get(name) for row in every] for name in schema}, schema=schema)
