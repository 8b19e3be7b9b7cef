"""A benchmark's score under every mix of two pipelines, each measured alike."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import polars as pl

from secgauge.analysis.data_changes import DataChanges
from secgauge.analysis.mixes import Factor, changes_responses, fields_in
from secgauge.analysis.pair import Pair
from secgauge.cells.replay import NotReplayableError
from secgauge.cells.stored import StoredCell
from secgauge.schemas.errors import BadInputError
from secgauge.schemas.metric import Metric
from secgauge.schemas.notes import Note
from secgauge.schemas.pipeline import FIELDS, is_replayable
from secgauge.tasks.aggregate.sample_scores import NoValue

SCORER = "score.method"


@dataclass(frozen=True)
class CommonMetric:
    """How both sides, and every mix of them, are measured."""

    metric: Metric
    name: str | None = None
    """The metric to read from each scorer; None for its primary one."""
    scorer: str | None = None
    """A scorer that both sides are given."""
    note: Note | None = None

    @classmethod
    def of(cls, pair: Pair, wanted: str | None) -> "CommonMetric | None":
        a, b = pair.a.metric(), pair.b.metric()
        if wanted is not None:
            return cls(pair.metric, wanted) if pair.metric else None
        if a.is_comparable_to(b):
            return cls(a)
        unlike = f"A reports {a.name} and B {b.name}"
        if a.is_fraction == b.is_fraction and a.is_comparable_to(replace(b, name=a.name)):
            note = Note(f"{unlike}: the share of score.method includes that change of metric.")
            return cls(replace(a, name=f"{a.name} against {b.name}"), note=note)
        unlike += ", which cannot be subtracted"
        if shared := pair.metric:
            note = Note(f"{unlike}; the gap is in {shared.name}, which both scorers have.")
            return cls(shared, shared.name, note=note)
        scorer = pair.a.spec.pipeline.score.method
        return cls(a, scorer=scorer, note=Note(f"{unlike}; B is rescored here with {scorer}."))


@dataclass(frozen=True)
class MixScore:
    value: float | None
    by_item: pl.DataFrame
    is_over_all: bool = False
    """Whether no answer was valid, so that the value is that under the denominator `all`."""


def mix_scores(
    pair: Pair,
    factors: list[Factor],
    mixes: list[StoredCell],
    common: CommonMetric,
    data: DataChanges,
) -> list[MixScore]:
    """Return the score of each mix by mask, whose set bits are the factors taken from A."""

    def places(fields: Collection[str]) -> list[int]:
        return [index for index, factor in enumerate(factors) if set(fields) & set(factor)]

    early = [index for index, factor in enumerate(factors) if changes_responses(factor, data)]
    of_items, of_golds = places(data.item_fields), places(data.gold_fields)
    # With the same responses on both sides, the side whose scorer is wanted has done the most.
    deciding = early or of_items or places([SCORER]) or [0]
    values_a, values_b = pair.a.spec.pipeline.values(), pair.b.spec.pipeline.values()
    later = [f for factor in factors for f in factor if f in FIELDS and is_replayable(f)]

    def side(mask: int, at: list[int]) -> StoredCell:
        return pair.a if mask >> at[0] & 1 else pair.b

    def measure(cell: StoredCell, mask: int, items: pl.Series | None = None) -> MixScore:
        if data.relabelled is not None and (owner := side(mask, of_golds)) is not cell:
            key = "golds", owner is pair.a
            cell = cell.memo(key, partial(cell.with_golds_of, owner, data.relabelled))
        from_a, own = fields_in(factors, mask), cell.spec.pipeline.values()
        wanted = {f: (values_a if f in from_a else values_b)[f] for f in later}
        wanted |= {SCORER: common.scorer} if common.scorer else {}
        changes = {field: value for field, value in wanted.items() if own[field] != value}
        return _mix_score(cell, changes, common.name, items, pair.unasked)

    scores = {}
    for index, cell in enumerate(map(StoredCell.in_memory, [pair.b, *mixes, pair.a])):
        for mask in range(2 ** len(factors)):
            if sum((mask >> at & 1) << bit for bit, at in enumerate(deciding)) != index:
                continue
            owner = side(mask, of_items) if of_items else cell
            scores[mask] = measure(owner, mask)
            if owner is not cell and data.common is not None:
                old, new = (measure(each, mask, data.common) for each in (owner, cell))
                scores[mask] = _moved(scores[mask], old, new)
    return [scores[mask] for mask in sorted(scores)]


def _moved(whole: MixScore, old: MixScore, new: MixScore) -> MixScore:
    """Return a side's score, moved by as much as other responses move it on the common items.

    Those responses do not exist for the items that the side has alone.
    """
    alone = whole.by_item.join(old.by_item, "item_id", "anti")
    by_item = pl.concat([new.by_item, alone], how="diagonal_relaxed")
    if whole.value is None or old.value is None or new.value is None:
        return MixScore(None, by_item)
    is_over_all = whole.is_over_all or old.is_over_all or new.is_over_all
    return MixScore(whole.value - old.value + new.value, by_item, is_over_all)


def _mix_score(
    cell: StoredCell,
    changes: dict[str, Any],
    metric: str | None,
    items: pl.Series | None,
    unasked: pl.Series,
) -> MixScore:
    try:
        scores = cell.replay(changes).scores()
    except BadInputError as error:
        raise NotReplayableError(str(error)) from None
    if items is not None:
        kept = scores.samples.filter(pl.col("item_id").is_in(items.implode()))
        scores = replace(scores, samples=kept)
    if len(unasked):
        kept = scores.samples.filter(~pl.col("item_id").is_in(unasked.implode()))
        scores = replace(scores, samples=kept)
    value = scores.estimate(metric)
    is_over_all = scores.settings.denominator == "valid" and value is NoValue.NOTHING_COUNTS
    if is_over_all:
        value = scores.over_all().estimate(metric)
    by_item = scores.by_item(None if cell.replay(changes).metric(metric).statistic else metric)
    return MixScore(None if isinstance(value, NoValue) else value, by_item, is_over_all)
