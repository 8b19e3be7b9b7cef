"""Why one model's score differs between two pipelines: the gap, split over the fields."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from secgauge.analysis.anytime import anytime_test, decision_notes
from secgauge.analysis.data_changes import DataChanges
from secgauge.analysis.items import DIFFERING_ITEMS, changed_items, with_answers
from secgauge.analysis.mix_scores import SCORER, CommonMetric, MixScore, mix_scores
from secgauge.analysis.mixes import (
    DRAW,
    Factor,
    cells_to_regenerate,
    changes_responses,
    factors_of,
    merged,
    needs_responses,
    regenerated,
)
from secgauge.analysis.pair import PAIR_COLUMNS, Pair, grouped_notes, no_shared_metric, settings_of
from secgauge.cells.replay import NotReplayableError
from secgauge.cells.stored import StoredCell
from secgauge.formatting import counted, signed
from secgauge.schemas.errors import BadInputError
from secgauge.schemas.frames import frame_of, schema_of
from secgauge.schemas.metric import Metric
from secgauge.schemas.notes import Note, paragraph
from secgauge.stats.shapley import shapley
from secgauge.tasks.context import Context

_EXAMPLES = 5

SHARES = schema_of(
    (str, *PAIR_COLUMNS, "metric"),
    (bool, "higher_is_better", "is_fraction"),
    (float, "value_a", "value_b", "gap"),
    (str, "field"),
    (float, "share"),
    (bool, "needs_responses"),
    (str, "setting_a", "setting_b"),
    (int, "n_flips", "n_a_better", "n_b_better"),
    (list[str], "examples"),
    (str, "note", "weighted_by"),
)
FLIPS = pl.Schema({**DIFFERING_ITEMS, "because": pl.List(pl.String)})


@dataclass(frozen=True)
class Explanation:
    shares: pl.DataFrame
    """A row for each pair and field. A pair's shares add up to its `gap`, A minus B."""
    flips: pl.DataFrame
    """A row for each item that differs, with the fields that have a part in it."""
    notes: list[Note]
    """Each of the notes in `shares`, once."""


def check_one_model(pairs: Sequence[Pair]) -> None:
    """Refuse pairs of two different models."""
    for pair in pairs:
        specs = {cell.spec.model.model for cell in (pair.a, pair.b)}
        if pair.a.model != pair.b.model and len(specs) > 1:
            raise BadInputError(
                f"`explain` is for one model under two pipelines, but A is {pair.a.model} and B "
                f"is {pair.b.model}. Use `secgauge compare` for two models."
            )


def explain(
    pairs: Sequence[Pair], context: Context, metric: str | None = None, regenerate: bool = False
) -> Explanation:
    """Split each pair's gap over the fields that differ. With `regenerate`, requests are sent."""
    context = context.outside_a_run("explain")
    rows: list[dict[str, Any]] = []
    flips, notes = [pl.DataFrame(schema=FLIPS)], []
    for pair in pairs:
        cells = cells_to_regenerate(pair) if regenerate else []
        own = _explain(pair.in_memory(), [regenerated(cell, context) for cell in cells], metric)
        rows += [pair.names | row | {"note": paragraph(own.notes)} for row in own.rows]
        flips += [] if own.flips is None else [own.flips]
        notes.append(own.notes)
    return Explanation(frame_of(rows, SHARES), pl.concat(flips), grouped_notes(pairs, notes))


@dataclass(frozen=True)
class _Gap:
    """One pair's part of an explanation."""

    notes: list[Note]
    rows: Sequence[dict[str, Any]] = ({},)
    flips: pl.DataFrame | None = None


def _no_gap(cause: str) -> _Gap:
    return _Gap([Note(f"No gap to explain: {cause}")])


def _explain(pair: Pair, mixes: list[StoredCell], metric: str | None) -> _Gap:
    common = CommonMetric.of(pair, metric)
    if common is None:
        return _no_gap(no_shared_metric(metric))
    data = DataChanges.of(pair, regenerating=bool(mixes))
    factors = factors_of(pair, bool(mixes), data)
    factors = [each for each in factors if not (common.scorer and each == (SCORER,))]
    notes = [*filter(None, [common.note]), *pair.item_mismatches(), *pair.partial_scores()]
    notes += [*pair.failed_requests(), *(pair.by_items()[1] if common.metric.statistic else ())]
    for tried in [factors] if mixes else _coarser_splits(factors):
        try:
            scores, factors = mix_scores(pair, tried, mixes, common, data), tried
            break
        except NotReplayableError as error:
            refusal = str(error)
            note = Note(f"{refusal} The fields that lead up to it form one share.")
            if note not in notes:
                notes.append(note)
    else:
        return _no_gap(refusal)
    ends = {"A": scores[-1], "B": scores[0]}
    if lacking := [side for side, end in ends.items() if end.value is None or end.is_over_all]:
        return _no_gap(pair.why_no_score(lacking))
    values = [each.value for each in scores if each.value is not None]
    if len(values) < len(scores):
        return _no_gap("a mix of the two pipelines has no score.")
    if any(each.is_over_all for each in scores):
        notes.append(Note("A mix that has no valid answer is counted over all samples."))
    notes += _measured_in_common(factors, data)
    if pair.is_stopped and common.metric == pair.metric and not common.scorer:
        notes += [*decision_notes(pair), *_on_all_items(pair, common.metric)]
    notes += [Note(f"{mix.pipeline}: {each}") for mix in mixes for each in mix.record.problems]

    gap = {"value_a": values[-1], "value_b": values[0], "gap": values[-1] - values[0], "share": 0.0}
    head = common.metric.columns | gap
    if pair.a.metric().weighted_by != pair.b.metric().weighted_by:
        head["weighted_by"] = None
    if not factors:
        return _Gap([*notes, Note("A and B differ in no other field or response.")], [head])
    rows, flips = _split(pair, factors, scores, shapley(values), common.metric)
    return _Gap(notes, [head | row for row in rows], flips)


def _on_all_items(pair: Pair, metric: Metric) -> list[Note]:
    """Return what the items asked of a stopped pair show of its gap on all of them."""
    if (test := anytime_test(pair)) is None:
        return []
    ends = " to ".join(signed(end, metric.is_fraction) for end in (test.low, test.high))
    gap, items = ends + " points" * metric.is_fraction, counted(len(pair.common_items), "item")
    return [Note(f"On all {items} the gap is {gap} (95% confidence sequence).")]


def _measured_in_common(factors: list[Factor], data: DataChanges) -> Iterator[Note]:
    early = merged([factor for factor in factors if changes_responses(factor, data)])
    if early and data.item_fields in factors and data.common is not None:
        items = counted(len(data.common), "item")
        yield Note(f"The share of {', '.join(early)} is measured on the {items} in common.")


def _split(
    pair: Pair, factors: list[Factor], scores: list[MixScore], shares: list[float], metric: Metric
) -> tuple[list[dict[str, Any]], pl.DataFrame]:
    """Return each factor's row, the largest share first, and the items that flip."""
    changed = changed_items(scores[-1].by_item, scores[0].by_item, metric)
    parts = _parts_in_flips(changed["item_id"], scores)
    rows = [
        _factor_row(pair, factor, changed.filter(part)) | {"share": share}
        for factor, share, part in zip(factors, shares, parts, strict=True)
    ]
    names = [row["field"] for row in rows]
    because = [
        [name for name, has_part in zip(names, flags, strict=True) if has_part]
        for flags in zip(*parts, strict=True)
    ]
    flips = with_answers(pair, changed).with_columns(
        pl.Series("because", because, FLIPS["because"])
    )
    return sorted(rows, key=lambda row: -abs(row["share"])), flips


def _coarser_splits(factors: list[Factor]) -> Iterator[list[Factor]]:
    """Yield the factors, then with ever more of the early ones merged.

    A costly or missing extractor or scorer cannot be replayed, so what precedes it joins it.
    """
    yield factors
    for kept in (("score.", "aggregate."), ("aggregate.",)):
        rest = [factor for factor in factors if factor[0].startswith(kept)]
        first = merged([factor for factor in factors if factor not in rest])
        if first and [first, *rest] != factors:
            yield [first, *rest]


def _parts_in_flips(items: pl.Series, scores: list[MixScore]) -> list[pl.Series]:
    """Return, for each factor, whether it changes each item's score in any of the mixes."""
    mean = (pl.col("total") / pl.col("count")).round(9).alias("mean")
    means = [
        items.to_frame()
        .join(each.by_item, on="item_id", how="left", maintain_order="left")
        .select(mean)["mean"]
        for each in scores
    ]
    return [
        pl.select(
            pl.any_horizontal(
                means[mask].ne_missing(means[mask | 1 << bit]).alias(str(mask))
                for mask in range(len(means))
                if not mask >> bit & 1
            )
        ).to_series()
        for bit in range(len(means).bit_length() - 1)
    ]


def _factor_row(pair: Pair, factor: Factor, flips: pl.DataFrame) -> dict[str, Any]:
    clearest = flips.sort(pl.col("better").is_null(), maintain_order=True)
    row: dict[str, Any] = {
        "field": ", ".join(factor),
        "needs_responses": needs_responses(factor),
        "n_flips": len(flips),
        "n_a_better": (flips["better"] == "A").sum(),
        "n_b_better": (flips["better"] == "B").sum(),
        "examples": clearest["item_id"][:_EXAMPLES].to_list(),
    }
    for side, cell in pair.sides.items():
        settings = settings_of(cell.spec) | {DRAW: cell.spec.draw}
        if row["field"] in settings:
            setting = settings[row["field"]]
            text = setting if isinstance(setting, str) else json.dumps(setting, ensure_ascii=False)
            row[f"setting_{side.lower()}"] = text
    return row
