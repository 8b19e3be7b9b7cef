"""What every stage is: settings for its key, and a function from tables to a table."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import polars as pl
from pydantic import JsonValue

from secgauge.schemas.cell import Cell
from secgauge.schemas.pipeline import StageName
from secgauge.tasks.context import Context

Tables = Mapping[StageName, pl.DataFrame]


@dataclass(frozen=True)
class Output:
    table: pl.DataFrame
    complete: bool = True
    """False if trying again could give more, as after errors. It is then never a cache hit."""
    calls: pl.DataFrame | None = None
    """Requests made on the way, in the schema `CALLS`."""
    facts: dict[str, JsonValue] = field(default_factory=dict)
    """What the manifest should record about how the table was made."""
    problem: str | None = None
    """Why the table is not complete, and what to do about it."""


@dataclass(frozen=True)
class Stage:
    name: StageName
    version: int
    inputs: tuple[StageName, ...]
    settings: Callable[[Cell, Context], object]
    """All that changes the output, other than the inputs, as JSON values.

    It is called for every cell before anything is generated, so it is also where a
    wrong setting is refused.
    """
    compute: Callable[[Cell, Tables, Context], Output]
