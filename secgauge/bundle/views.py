"""A view's rows for some cells, fit to leave the store."""

import polars as pl

from secgauge.cells.files import readable_files
from secgauge.cells.privacy import contents_for, exportable
from secgauge.cells.stored import StoredCell
from secgauge.schemas.run_tables import CELL_COLUMNS
from secgauge.store import Store
from secgauge.store.queries import query

_OF_ARTIFACTS = ("samples", "requests")
_ORDER = ("item_id", "repeat", "attempt")


def view_rows(
    store: Store, cells: list[StoredCell], view: str, include_private: bool
) -> pl.DataFrame:
    """Return the cells' rows of a view, less what may not be exported."""
    run_ids = list({cell.run.run_id for cell in cells})
    # A view would leave a damaged file's rows out.
    files = readable_files(cells) if view in _OF_ARTIFACTS else None
    rows = query(store, f"FROM {view} WHERE run_id IN (SELECT unnest(?))", [run_ids], files=files)
    by_cell = rows.partition_by("run_id", *CELL_COLUMNS, as_dict=True)
    parts = [rows.clear()]
    for cell in cells:
        own = by_cell.get((cell.run.run_id, *cell.names), parts[0])
        order = [name for name in _ORDER if name in own.columns]
        own = own.sort(order) if order else own
        contents = contents_for(cell.spec.benchmark, include_private)
        # Without its golds and answers, a confusion matrix would read as all unanswered.
        if (view, contents) != ("confusion", "scores-only"):
            parts.append(exportable(own, contents))
    return pl.concat(parts)
