"""The metrics of stored scores, which can be read without the scorer that made them."""

from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

import polars as pl
from pydantic import JsonValue, TypeAdapter

from secgauge.schemas.cell import Cell
from secgauge.schemas.errors import BadInputError, unknown
from secgauge.schemas.metric import Metric
from secgauge.schemas.run import CellRecord
from secgauge.tasks.aggregate.stage import METRICS_FACT
from secgauge.tasks.score.base import metrics_of

_DECLARATIONS = TypeAdapter(tuple[Metric, ...])


def stored_metrics(record: CellRecord, results: Callable[[], pl.DataFrame]) -> tuple[Metric, ...]:
    """Return a cell's metrics, the primary one first."""
    if record.scored and METRICS_FACT in record.artifacts["aggregate"].facts:
        return _DECLARATIONS.validate_python(record.artifacts["aggregate"].facts[METRICS_FACT])
    return undeclared_metrics(record.cell, results) if record.scored else metrics_of(record.cell)


def declarations(metrics: Sequence[Metric]) -> list[JsonValue]:
    """Return stored metrics as JSON."""
    return list(_DECLARATIONS.dump_python(tuple(metrics), mode="json"))


def undeclared_metrics(spec: Cell, results: Callable[[], pl.DataFrame]) -> tuple[Metric, ...]:
    """Return the metrics that the results have. If the scorer is gone, they lack bounds."""
    rows = results().filter(pl.col("slice_by").is_null())
    with suppress(BadInputError):
        first, *others = metrics_of(spec)
        return first, *(metric for metric in others if metric.name in rows["metric"])
    return tuple(
        Metric(name, higher_is_better=is_higher)
        if is_fraction
        else Metric(name, None, None, is_higher, is_fraction=False)
        for name, is_higher, is_fraction in rows["metric", "higher_is_better", "is_fraction"].rows()
    )


def check_metric(name: str | None, each: Iterable[Sequence[Metric]]) -> None:
    """Raise if a metric is named that none of these cells' scorers has."""
    known = {metric.name for metrics in each for metric in metrics}
    if name is not None and name not in known:
        raise unknown_metric(name, known)


def unknown_metric(name: str, known: Collection[str]) -> BadInputError:
    error = unknown("metric", name, known)
    if name.casefold() in ("recall", "precision") and "macro_f1" in known:
        return BadInputError(
            f"{error} The view `classes` has each class's {name}; `compare --by gold` and a gate's "
            "`slice` test its recall."
        )
    return error


def common_metric(each: Sequence[Sequence[Metric]], name: str | None = None) -> Metric | None:
    """Return a metric that all these cells' scorers have, or None.

    It is the named one; else the first primary metric that they share, or the first of any.
    """
    candidates: Iterable[Metric] = (*(metrics[0] for metrics in each), *each[0])
    for metric in candidates:
        is_shared = all(any(map(metric.is_comparable_to, metrics)) for metrics in each)
        if is_shared and name in (None, metric.name):
            is_weighted_alike = len({metrics[0].weighted_by for metrics in each}) == 1
            return metric if is_weighted_alike else replace(metric, weighted_by=None)
    return None
