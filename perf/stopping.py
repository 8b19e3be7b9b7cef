"""What `--until decided` saves and how often it errs, in seeded orders: `python -m perf.stopping`.

The row on CTI-Bench needs its recorded answers under SECGAUGE_MIRROR.
"""

import argparse
import os
from pathlib import Path

import numpy as np
import polars as pl

from secgauge.readers.yaml_text import read_yaml
from secgauge.tasks.dataset.catalog import built_in_benchmarks
from tests.support.stopping import false_claims, share_of_night, share_of_race, two_models

SUITE = Path(__file__).parents[1] / "data/suites/audit-23.yaml"
SHEET = "xashru/cti-bench/evaluation/responses/cti-mcq-responses.tsv"
DISAGREEMENT = 0.26
"""The mean share of cti-bench/mcq's items on which two of its five recorded models differ."""


def recorded_scores(mirror: str) -> np.ndarray:
    sheet = pl.read_csv(Path(mirror, SHEET), separator="\t", infer_schema=False)
    letters = sheet.select(pl.all().str.strip_chars().str.to_uppercase())
    right = letters.select(pl.exclude("GT").eq_missing(pl.col("GT")))
    return right.to_numpy().T.astype(float)


def print_shares(orders: int) -> None:
    print("The mean share of requests")
    for size in (2500, 1000, 300):
        for gap in (0.1, 0.05, 0):
            share = share_of_race(two_models(size, gap, DISAGREEMENT), orders)
            print(f"  {share:6.1%}  two models, {size:,} items, a gap of {100 * gap:g}", flush=True)
    if mirror := os.environ.get("SECGAUGE_MIRROR"):
        share = share_of_race(recorded_scores(mirror), orders)
        print(f"  {share:6.1%}  the best of five on cti-bench/mcq", flush=True)
    sizes = [built_in_benchmarks()[name].rows for name in read_yaml(SUITE)["benchmarks"]]
    for noise in (0.02, 0.05, 0.1):
        share = share_of_night(sizes, noise, max(1, orders // 10))
        print(f"  {share:6.1%}  an unchanged night of audit-23, {noise:.0%} noise", flush=True)


def print_errors(orders: int) -> None:
    print("False claims where the truth is on the boundary, on 1,000 items")
    for kind in ("right or wrong", "F1", "CVSS error"):
        rates = false_claims(kind, 1000, orders)
        print(f"  {kind}: " + ", ".join(f"{rate:.1%} {case}" for case, rate in rates.items()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--orders", type=int, default=2000)
    orders = parser.parse_args().orders
    print_errors(orders)
    print_shares(orders)


if __name__ == "__main__":
    main()
