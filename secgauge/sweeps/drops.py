"""Each variant beside its own pipeline, item by item."""

import polars as pl

from secgauge.analysis.gaps import Gap
from secgauge.formatting import Row
from secgauge.stats.paired import Paired, holm, paired
from secgauge.sweeps.arms import Arm, Experiment, paired_answers, responded

_FROM_RESULTS = (
    *("pipeline", "metric", "higher_is_better", "is_fraction", "value", "ci_low", "ci_high"),
    *("baseline", "n_samples", "n_answered", "n_errors", "reliable", "cost_usd", "n_not_asked"),
    "weighted_by",
)


def variant_rows(experiment: Experiment, margin: float | None) -> list[Row]:
    """Return a row for each arm. A drop is positive where the variant is worse."""
    reference, variants = experiment.reference, experiment.variants
    tests = [_test(reference, arm) if experiment.is_comparable(arm) else None for arm in variants]
    adjusted = holm([test.p_value if test else None for test in tests])
    rows = [_described(experiment, reference)]
    for arm, test, p in zip(variants, tests, adjusted, strict=True):
        row = _described(experiment, arm) | {"p_adjusted": p}
        if experiment.is_comparable(arm):
            row |= _consistency(reference, arm)
        if test:
            gap = Gap.of(test, arm.cell.metric(), margin, p)
            drop = gap.reversed() if gap.metric.higher_is_better else gap
            row |= {"drop": drop.difference, "drop_low": drop.low, "drop_high": drop.high}
            row |= {"n_paired": test.n_items, "p_value": test.p_value}
            row |= {"standing": gap.standing, "margin": gap.margin}
        rows.append(row)
    return rows


def _described(experiment: Experiment, arm: Arm) -> Row:
    pipeline = arm.cell.spec.pipeline
    return {
        **experiment.names,
        **{name: arm.result[name] for name in _FROM_RESULTS},
        "variant": arm.label,
        "kind": arm.kind,
        "policy": pipeline.aggregate.policy,
        "repeats": pipeline.generate.repeats,
    }


def _test(reference: Arm, arm: Arm) -> Paired | None:
    """Return the variant less its reference, on the items that have a response in both."""
    metric, sides = arm.cell.metric(), [responded(each.cell) for each in (reference, arm)]
    a, b = (side.samples.select("item_id") for side in sides)
    both = a.join(b, "item_id", "semi")
    before, after = (side.by_item().join(both, "item_id", "semi").sort("item_id") for side in sides)
    return paired(after, before, metric)


def _consistency(reference: Arm, arm: Arm) -> Row:
    """Return how many prompts changed, and the share of answers that stayed the same.

    An item that a perturbation left alone has the same response, and proves nothing.
    """
    before, after = (each.cell.prompts("item_id", "messages") for each in (reference, arm))
    prompts = before.join(after, "item_id")
    changed = prompts.filter(pl.col("messages") != pl.col("messages_right")).select("item_id")
    pairs = paired_answers(reference.cell, arm.cell)
    if arm.kind == "perturbation":
        pairs = pairs.join(changed, "item_id", "semi")
    pairs = pairs.filter(pl.col("own").is_not_null() | pl.col("own_b").is_not_null())
    return {
        "n_changed": len(changed),
        "consistent": pairs["own"].eq_missing(pairs["own_b"]).mean(),
    }
