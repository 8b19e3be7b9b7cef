"""The files in which the store keeps cells' tables."""

from collections.abc import Iterable
from pathlib import Path

from secgauge.cells.stored import StoredCell
from secgauge.store.artifacts import CALLS, artifact_files, is_intact, read_table


def readable_files(cells: Iterable[StoredCell]) -> set[Path]:
    """Return the cells' files, or raise an error that names one that is missing or damaged."""
    tables = {
        (cell.store, kind, digest): None
        for cell in cells
        for stage, artifact in cell.record.artifacts.items()
        for kind, digest in ((stage, artifact.digest), (CALLS, artifact.calls))
        if digest
    }
    for table in tables:
        if not is_intact(*table):
            read_table(*table)
    return {path for table in tables for path in artifact_files(*table)}
