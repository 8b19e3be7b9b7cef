"""The items on which two cells differ."""

from collections.abc import Sequence

import polars as pl

from secgauge.analysis.compare import Comparison
from secgauge.analysis.data_changes import item_changes
from secgauge.analysis.pair import PAIR_COLUMNS, Pair, grouped_notes
from secgauge.analysis.pairing import pairs_of
from secgauge.cells.stored import StoredCell
from secgauge.schemas.frames import schema_of
from secgauge.schemas.messages import last_user_text
from secgauge.schemas.metric import Metric
from secgauge.stats.paired import side_by_side

_TEXTS = ("answer_a", "answer_b", "gold", "question", "gold_b")

DIFFERING_ITEMS = schema_of(
    (str, *PAIR_COLUMNS, "item_id", "better"),
    (float, "score_a", "score_b"),
    (str, "status_a", "status_b", *_TEXTS, "changed"),
)


def compare_items(
    a: Sequence[StoredCell], b: Sequence[StoredCell], metric: str | None = None
) -> Comparison:
    """Return a row of `DIFFERING_ITEMS` for each item whose score differs within a pair."""
    pairs, notes = pairs_of(a, b, metric)
    tables = [pl.DataFrame(schema=DIFFERING_ITEMS)]
    for pair, own in (each.in_memory().by_items() for each in pairs):
        notes += grouped_notes([pair], [[*own, *pair.mismatches(), *pair.partial_scores()]])
        if pair.metric is not None:
            tables.append(with_answers(pair, changed_items(*pair.item_scores(), pair.metric)))
    return Comparison(pl.concat(tables), notes)


def changed_items(a: pl.DataFrame, b: pl.DataFrame, metric: Metric) -> pl.DataFrame:
    """Return the items whose means differ in two tables of totals by item.

    A score is null where its side does not count the item.
    """
    means = side_by_side(a, b).select(
        "item_id",
        score_a=(pl.col("total_a") / pl.col("count_a")).fill_nan(None),
        score_b=(pl.col("total_b") / pl.col("count_b")).fill_nan(None),
    )
    lead = (pl.col("score_a") - pl.col("score_b")).round(9) * metric.sign
    better = pl.when(lead > 0).then(pl.lit("A")).when(lead < 0).then(pl.lit("B"))
    return means.filter(lead.ne_missing(0)).with_columns(better=better)


def with_answers(pair: Pair, changed: pl.DataFrame) -> pl.DataFrame:
    """Return `changed_items` with what each side answered, less a private benchmark's text."""
    a, b = _questions(pair.a), _questions(pair.b)
    texts = pl.concat([a, b.join(a, "item_id", "anti")]), b.select("item_id", gold_b="gold")
    for more in (_answers(pair.a, "_a"), _answers(pair.b, "_b"), *texts, item_changes(pair)):
        changed = changed.join(more, on="item_id", how="left", maintain_order="left")
    given = pair.names | dict.fromkeys(_TEXTS if pair.a.is_private or pair.b.is_private else ())
    named = changed.with_columns(pl.lit(text, pl.String).alias(n) for n, text in given.items())
    return named.select(DIFFERING_ITEMS.names())


def _questions(cell: StoredCell) -> pl.DataFrame:
    """Return each item's gold and question. Conversations differ most in their last user turn."""
    items = cell.samples("item_id", "gold", "question", "turns", with_excluded=True)
    items = items.unique("item_id")
    last = pl.Series(map(last_user_text, items["turns"]), dtype=pl.String)
    return items.select("item_id", "gold", question=pl.coalesce(last, "question"))


def _answers(cell: StoredCell, suffix: str) -> pl.DataFrame:
    each = pl.col("status", "answer").drop_nulls().unique(maintain_order=True).str.join(" | ")
    answers = cell.samples("item_id", "status", "answer", "asked", with_excluded=True)
    joined = answers.filter("asked").group_by("item_id").agg(each)
    return joined.select(
        "item_id", pl.col("status", "answer").replace("", None).name.suffix(suffix)
    )
