"""Whether a benchmark still tells models apart, and which of its items do."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from secgauge.analysis.fitness import fitness_of, is_at_ceiling
from secgauge.analysis.rank import ranks
from secgauge.analysis.weighting import RankSettings
from secgauge.curation.duplicates import duplicate_table
from secgauge.curation.scores import ItemScores
from secgauge.schemas.frames import frame_of, schema_of
from secgauge.stats.paired import Floats

FEWEST_MODELS = 3
"""The models needed for a discrimination, which with two would always be 1 or -1."""
_TIED_LEADERS = 3
_FIT_FOR = {"separates": "ranking", "level": "ranking", "saturated": "regression"}
_ROUNDING = 1e-9

ITEM_QUALITY = schema_of(
    (str, "benchmark", "item_id"),
    (int, "n_models"),
    (float, "mean_score", "difficulty", "discrimination"),
    (str, "note"),
)
SATURATION = schema_of(
    (str, "benchmark", "pipeline", "metric"),
    (bool, "is_fraction"),
    (int, "n_models", "n_items"),
    (str, "best_model"),
    (float, "best_value"),
    (bool, "at_ceiling", "leaders_tied", "saturated"),
    (str, "fit_for", "reason"),
    (int, "n_all_right", "n_all_wrong", "n_reversed", "n_duplicates"),
    (str, "verdict"),
    (float, "margin"),
)


def discriminations(means: Floats) -> Floats:
    """Return each item's correlation, over models, with their mean on the other items, or NaN."""
    known = ~np.isnan(means)
    own = np.nan_to_num(means)
    rest = (own.sum(axis=0) - own) / np.maximum(known.sum(axis=0) - known, 1)
    models = known.sum(axis=1, keepdims=True)

    def centred(values: Floats) -> Floats:
        return np.asarray((values - (values * known).sum(axis=1, keepdims=True) / models) * known)

    x, y = centred(own), centred(rest)
    spreads = np.linalg.norm(x, axis=1), np.linalg.norm(y, axis=1)
    has_one = (models[:, 0] >= FEWEST_MODELS) & (np.minimum(*spreads) > _ROUNDING)
    scale = np.where(has_one, spreads[0] * spreads[1], np.nan)
    return np.asarray(((x * y).sum(axis=1) / scale).round(12))


def item_quality(scores: ItemScores) -> pl.DataFrame:
    means, normalized = scores.matrix.means, scores.normalized_means
    table = pl.DataFrame(
        {
            "item_id": scores.items["item_id"],
            "n_models": (~np.isnan(means)).sum(axis=1),
            "mean_score": np.nanmean(means, axis=1),
            "difficulty": np.nan
            if normalized is None
            else (1 - np.nanmean(normalized, axis=1)).round(12),
            "discrimination": discriminations(means),
            "spread": np.nanmax(means, axis=1) - np.nanmin(means, axis=1),
        }
    ).fill_nan(None)
    note = (
        pl.when(pl.col("n_models") < FEWEST_MODELS)
        .then(pl.lit(f"discrimination needs {FEWEST_MODELS} models"))
        .when(pl.col("spread") <= _ROUNDING)
        .then(pl.lit("all models score the same"))
        .when(pl.col("discrimination").is_null())
        .then(pl.lit("the models tie on the other items"))
        .when(pl.col("discrimination") < 0)
        .then(pl.lit("weaker models do better"))
    )
    named = table.with_columns(benchmark=pl.lit(scores.matrix.benchmark), note=note)
    return named.select(ITEM_QUALITY.names()).cast(ITEM_QUALITY)


def items(every: Sequence[ItemScores]) -> pl.DataFrame:
    return pl.concat(map(item_quality, every))


def duplicates(every: Sequence[ItemScores]) -> pl.DataFrame:
    formats = {each.matrix.benchmark: each.cells[0].spec.benchmark.format for each in every}
    return duplicate_table({each.matrix.benchmark: each.items for each in every}, formats)


def saturation(every: Sequence[ItemScores], margin: float | None = None) -> pl.DataFrame:
    copies = (
        duplicates(every).filter(pl.col("match") != "question").unique(["benchmark", "item_id"])
    )
    rows = [
        _figures(each)
        | _verdict(each, margin)
        | {"n_duplicates": len(copies.filter(benchmark=each.matrix.benchmark))}
        for each in every
    ]
    return frame_of(rows, SATURATION)


def _verdict(scores: ItemScores, margin: float | None) -> dict[str, object]:
    """Return the verdict of `rank`, in which unreliable scores have no part."""
    boards = ranks(scores.cells, RankSettings(margin=margin)).leaderboards.values()
    board = next(iter(boards), None)
    if board is None or (fitness := fitness_of(board)) is None:
        return {"reason": "it takes two models with reliable scores to tell"}
    lead = board.lead()
    is_high = is_at_ceiling(scores.matrix.metric, [board.values[lead.best]])
    is_open = is_high and fitness.verdict == "too_few_items"
    return {
        "leaders_tied": {*lead.reliable[:_TIED_LEADERS]} <= {*lead.leaders},
        "saturated": None if is_open else fitness.verdict == "saturated",
        "fit_for": _FIT_FOR.get(fitness.verdict),
        "reason": fitness.reason,
        "verdict": fitness.verdict,
        "margin": lead.gap.margin,
    }


def _figures(scores: ItemScores) -> dict[str, object]:
    matrix, metric = scores.matrix, scores.matrix.metric
    best = int((metric.sign * matrix.values).round(10).argmax())
    quality = item_quality(scores)
    counts = {
        "n_all_right": quality["difficulty"] == 0,
        "n_all_wrong": quality["difficulty"] == 1,
        "n_reversed": quality["discrimination"] < 0,
    }
    return {
        "benchmark": matrix.benchmark,
        "pipeline": scores.cells[0].pipeline,
        "metric": metric.title,
        "is_fraction": metric.is_fraction,
        "n_models": len(matrix.models),
        "n_items": matrix.n_items,
        "best_model": matrix.models[best],
        "best_value": float(matrix.values[best]),
        "at_ceiling": is_at_ceiling(metric, matrix.values.tolist()),
        **{name: each.sum() if each.count() else None for name, each in counts.items()},
    }
