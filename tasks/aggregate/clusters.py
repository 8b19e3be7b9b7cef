"""Items that are not independent evidence: duplicates, and those that share a source."""

from collections.abc import Callable, Hashable

import polars as pl

from secgauge.schemas.cell import Cell
from secgauge.schemas.errors import BadInputError
from secgauge.tasks.aggregate.item_weights import item_weights
from secgauge.tasks.aggregate.slices import NO_VALUE, breakdowns, members_of
from secgauge.tasks.dataset.fault_codec import ItemFaultKind, decode_faults
from secgauge.tasks.dataset.faults import duplicate_key
from secgauge.tasks.prompt.variables import shown_columns

_COPIES = [ItemFaultKind.DUPLICATE.value, ItemFaultKind.CONFLICTING_DUPLICATE.value]


def clusters_of(cell: Cell, read: Callable[[list[str]], pl.DataFrame]) -> pl.DataFrame | None:
    """Return each `item_id` with its `cluster`, or None if every item stands alone.

    `read` gives columns of the dataset. A cluster is named by the id of its first item, and a
    duplicate belongs to that of its first copy.
    """
    has_copies, column = _has_copies(read(["faults"])), cell.pipeline.aggregate.cluster
    if column is None and not has_copies:
        return None
    items = read(["item_id", "is_shot", "metadata"])
    ids = items.filter(~pl.col("is_shot"))["item_id"]
    cluster = _first_copies(cell, read) if has_copies else ids
    if column is not None:
        sources = _sources(cell, items, column)
        cluster = cluster.replace(sources["item_id"], sources["cluster"])
    if cluster.n_unique() == len(ids):
        return None
    return pl.DataFrame({"item_id": ids, "cluster": cluster})


def _has_copies(items: pl.DataFrame) -> bool:
    is_faulty = bool(items["faults"].list.len().sum())
    return is_faulty and decode_faults(items)["kind"].is_in(_COPIES).any()


def _first_copies(cell: Cell, read: Callable[[list[str]], pl.DataFrame]) -> pl.Series:
    """Return the id of each item's first copy. Copies agree in all that the template shows."""
    items = read(["item_id", "given_prompt", "question", "choices", "tools", "metadata", "is_shot"])
    items = items.filter(~pl.col("is_shot")).drop("is_shot")
    items = items.with_columns(
        metadata=shown_columns([cell.pipeline.prompt.template], items["metadata"])
    )
    first: dict[Hashable, str] = {}
    found = [
        first.setdefault((duplicate_key(given or question, choices, tools), shown), item_id)
        for item_id, given, question, choices, tools, shown in items.iter_rows()
    ]
    return pl.Series(found, dtype=pl.String)


def _sources(cell: Cell, items: pl.DataFrame, name: str) -> pl.DataFrame:
    """Return `item_id` and `cluster` for the items that have a value in this metadata column."""
    column, members = members_of(cell, items, "aggregate.cluster", name)
    members = members.filter(pl.col("slice") != NO_VALUE)
    start = f"{cell.benchmark.name}: aggregate.cluster names {column!r}"
    if members.is_empty():
        raise BadInputError(f"{start}, which is empty for every item. Choose another column.")
    if len(several := members.filter(pl.col("item_id").is_duplicated())):
        raise BadInputError(
            f"{start}, in which item {several['item_id'][0]} has several values. "
            "Choose a column with one value for each item."
        )
    return members.select("item_id", cluster=pl.col("item_id").first().over("slice"))


def check_columns(cell: Cell, items: Callable[[], pl.DataFrame]) -> None:
    """Refuse a wrong column in an `aggregate` field, which needs only the dataset."""
    settings = cell.pipeline.aggregate
    if settings.by:
        breakdowns(cell, items())
    if settings.cluster is not None:
        _sources(cell, items(), settings.cluster)
    item_weights(cell, items)
