"""Run tables of many made-up nights, written straight into a store."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl

from secgauge.schemas.run_tables import MANIFEST, RESULTS
from secgauge.store.runs import write_run_table

ITEMS = 1000


def noisy_cell(random):
    """An unchanged model near 70%, of which two nights disagree on a tenth of the items."""
    return {
        "value": (600 + random.binomial(200, 0.5)) / ITEMS,
        "n_refused": random.binomial(ITEMS, 0.01),
        "latency_p50_s": random.lognormal(0, 0.15),
        "response_chars_p50": 200 * random.lognormal(0, 0.05),
        "cost_usd": random.lognormal(0, 0.04),
        "served_model": "v1",
        "fingerprint": ["a, b", "b, a", "a"][random.integers(3)],
    }


def write_history(store, nights, cells, change=lambda night, benchmark, row: {}, seed=0):
    """`change` gives the figures to put in place of an unchanged model's."""
    random = np.random.default_rng(seed)
    for night in range(1, nights + 1):
        run_id, at = f"night-{night}", datetime(2026, 1, 1, tzinfo=UTC) + timedelta(night)
        rows = []
        for benchmark in (f"b{number}" for number in range(cells)):
            row = noisy_cell(random) | ({"fingerprint": "a, b"} if night == 1 else {})
            row |= change(night, benchmark, row)
            reach = 1.96 * (row["value"] * (1 - row["value"]) / ITEMS) ** 0.5
            row |= {"ci_low": row["value"] - reach, "ci_high": row["value"] + reach}
            row |= {"run_id": run_id, "model": "m", "benchmark": benchmark, "pipeline": "standard"}
            row |= {"metric": "accuracy", "is_primary": True, "range_low": 0, "range_high": 1}
            rows.append(row | {"n_samples": ITEMS, "n_errors": 0, "reliable": True})
        manifest = {"run_id": run_id, "suite": "nightly", "kind": "evaluate", "started_at": at}
        write_run_table(store, run_id, "results", pl.DataFrame(rows, RESULTS))
        write_run_table(store, run_id, "manifest", pl.DataFrame([manifest], MANIFEST))
