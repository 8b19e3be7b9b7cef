"""How the data differs between two cells: items that came, went or were edited, and new golds."""

from dataclasses import dataclass

import polars as pl

from secgauge.analysis.pair import Pair, differing_fields
from secgauge.cells.stored import StoredCell
from secgauge.schemas.errors import BadInputError
from secgauge.tasks.prompt.variables import shown_columns

ITEMS, GOLDS = "items", "golds"
_SAMPLING_FIELDS = ("dataset.limit", "dataset.seed", "dataset.sheet")
_KEY_BASE = "dataset.key_base"
DATA_FIELDS = (ITEMS, GOLDS, *_SAMPLING_FIELDS, _KEY_BASE)
"""What can change the items or their golds, with the same model asked in the same way."""


def item_changes(pair: Pair) -> pl.DataFrame:
    """Return each `item_id`, and as `changed` one of only A, only B, text, gold and null."""
    if pair.a.items_digest == pair.b.items_digest:
        return pair.a.items("item_id").with_columns(changed=pl.lit(None, pl.String))
    templates = {cell.spec.pipeline.prompt.template for cell in (pair.a, pair.b)}

    def contents(cell: StoredCell) -> pl.DataFrame:
        items = cell.items()
        shown = shown_columns(templates, items["metadata"])
        text = pl.struct("question", "choices", "given_prompt", "tools", shown=shown)
        key = pl.struct("gold", "reference")
        return items.select(
            "item_id", text=text, key=key, has_text=pl.col("question").is_not_null()
        )

    both = contents(pair.a).join(
        contents(pair.b), "item_id", "full", suffix="_b", coalesce=True, maintain_order="left_right"
    )
    is_known = pl.col("has_text") & pl.col("has_text_b")
    conditions = {
        "only A": pl.col("has_text_b").is_null(),
        "only B": pl.col("has_text").is_null(),
        "text": is_known & pl.col("text").ne_missing(pl.col("text_b")),
        "gold": is_known & pl.col("key").ne_missing(pl.col("key_b")),
    }
    changed = pl.coalesce(pl.when(holds).then(pl.lit(name)) for name, holds in conditions.items())
    return both.select("item_id", changed=changed)


@dataclass(frozen=True)
class DataChanges:
    """The differences in the data that get shares of their own, and what each share is called."""

    item_fields: tuple[str, ...] = ()
    gold_fields: tuple[str, ...] = ()
    common: pl.Series | None = None
    """The items on which the other fields are measured; None for all of them."""
    relabelled: pl.Series | None = None
    """The common items whose golds differ."""

    @classmethod
    def of(cls, pair: Pair, regenerating: bool) -> "DataChanges":
        if pair.a.spec.benchmark.format != pair.b.spec.benchmark.format:
            return cls()
        changes, fields = item_changes(pair), differing_fields(pair.a.spec, pair.b.spec)
        kinds = set(changes["changed"])
        items = tuple(field for field in fields if field in _SAMPLING_FIELDS)
        if "text" in kinds or (not items and kinds & {"only A", "only B"}):
            items = (ITEMS, *items)
        golds = (_KEY_BASE,) if _KEY_BASE in fields else (GOLDS,) * ("gold" in kinds)
        if regenerating and not {ITEMS, GOLDS} & {*items, *golds}:
            return cls()  # Fields made the differences, so each mix of them can be run.
        same = changes.filter(pl.col("changed").is_null())["item_id"]
        relabelled = changes.filter(changed="gold")["item_id"]
        if len(relabelled) and not _can_swap_golds(pair, relabelled):
            return cls((*items, *golds), common=same)
        common = pl.concat([same, relabelled]) if items else None
        return cls(items, golds, common, relabelled if len(relabelled) else None)

    @property
    def has_no_common_item(self) -> bool:
        return self.common is not None and self.common.is_empty()


def _can_swap_golds(pair: Pair, items: pl.Series) -> bool:
    """Return whether each side's answers can be scored by the other's golds, at no cost."""
    try:
        pair.a.with_golds_of(pair.b, items)
        pair.b.with_golds_of(pair.a, items)
    except BadInputError:
        return False
    return True
