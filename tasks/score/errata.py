"""A user's errata: a table that corrects the golds of some items and excludes others."""

import polars as pl

from secgauge.schemas.cell import Cell
from secgauge.tasks.context import Context
from secgauge.tasks.stage import Tables


def errata_digest(cell: Cell) -> str | None:
    return None


def corrected_golds(cell: Cell, tables: Tables, context: Context) -> pl.DataFrame:
    return tables["prompt"].select("item_id", "gold", excluded=False)
