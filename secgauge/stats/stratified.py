"""One paired test over several benchmarks, which sees a small difference that many share."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from secgauge.schemas.metric import Metric
from secgauge.stats.paired import item_gaps, join_items, paired


@dataclass(frozen=True)
class Stratum:
    """Two sides' totals by item on one benchmark, as `paired` takes them."""

    benchmark: str
    a: pl.DataFrame
    b: pl.DataFrame
    metric: Metric
    margin: float = 0.0
    """How far A may be behind B, in the metric's units."""
    units: pl.DataFrame | None = None
    """`item_id` and `unit`, a text that is the same wherever else the item is asked."""


@dataclass(frozen=True)
class Stratified:
    """A's mean gain over B on all items, as a share of each metric's scale. Positive is better."""

    n_items: int
    gain: float
    ci_low: float | None
    ci_high: float | None
    margin: float
    """The items' mean margin."""
    p_worse: float
    p_better: float
    """The one-sided p-values for a gain below, and above, minus the margin."""


def stratified(strata: Sequence[Stratum]) -> Stratified | None:
    """Test A against B over all strata; None if none counts an item on both sides.

    Every item weighs the same. One that is in several strata, as under two pipelines, counts once,
    with its mean gain.
    """
    tables = [_gains(each) for each in map(_with_totals, strata) if len(each.a) and len(each.b)]
    if not tables:
        return None
    items = pl.concat(tables).group_by("unit", maintain_order=True).mean()
    margin = float(items["margin"].to_numpy().mean())
    ahead, behind = (
        items.select(item_id="unit", total=(sign * pl.col("gain")).clip(0), count=1)
        for sign in (1, -1)
    )
    test = paired(ahead, behind, margin=-margin)
    assert test is not None
    return Stratified(
        len(items), test.difference, test.ci_low, test.ci_high, margin, test.p_less, test.p_greater
    )


def _with_totals(stratum: Stratum) -> Stratum:
    if (statistic := stratum.metric.statistic) is None:
        return stratum
    from secgauge.stats.tallies import as_totals

    return replace(stratum, a=as_totals(stratum.a, statistic), b=as_totals(stratum.b, statistic))


def _gains(stratum: Stratum) -> pl.DataFrame:
    """Return each item's `unit`, `gain` and `margin`.

    A metric without a scale takes the spread of both sides' scores, which favours neither.
    """
    both = join_items(stratum.a, stratum.b)
    totals = both["total_a", "count_a", "total_b", "count_b"].cast(pl.Float64).to_numpy().T
    means = pl.concat(side["total"] / side["count"] for side in (stratum.a, stratum.b)).to_numpy()
    scale = stratum.metric.scale or float(means.max() - means.min()) or 1.0
    unit = pl.lit(f"{stratum.benchmark}\n") + pl.col("item_id")
    if stratum.units is not None:
        both = both.join(stratum.units, "item_id", "left", maintain_order="left")
        unit = pl.coalesce("unit", unit)
    return both.select(
        unit=unit,
        gain=pl.Series(item_gaps(*totals) * stratum.metric.sign / scale),
        margin=pl.lit(stratum.margin / scale),
    )
