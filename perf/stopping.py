"""What `--until decided` saves and how often it errs, in seeded orders: `python -m perf.stopping`.

The row on CTI-Bench needs its recorded answers under SECGAUGE_MIRROR. `--end-to-end RUNS` makes
real runs against a scripted server instead, and shows what the requests in flight add.
"""

import argparse
import os
import random
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

import secgauge
from secgauge.readers.yaml_text import read_yaml
from secgauge.tasks.dataset.catalog import built_in_benchmarks
from tests.support.quiz import Quiz, gold, number_in, wrong
from tests.support.server import ScriptedServer
from tests.support.stopping import false_claims, share_of_night, share_of_race, two_models

SUITE = Path(__file__).parents[1] / "data/suites/audit-23.yaml"
SHEET = "xashru/cti-bench/evaluation/responses/cti-mcq-responses.tsv"
DISAGREEMENT = 0.26
"""The mean share of cti-bench/mcq's items on which two of its five recorded models differ."""
CONCURRENCY = 64
MEDIAN_LATENCY_S = 1.0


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


def end_to_end(scores: np.ndarray, draw: str, is_night: bool) -> tuple[float, float, float]:
    """Return the share of requests that was needed, the share sent, and how full the slots were.

    The rows are models or, if `is_night`, a baseline and a night. Latencies are log-normal.
    """
    size, busy = scores.shape[1], []

    def script(request):
        row, number = int(request.body["model"]) + (is_night and is_timed), number_in(request)
        if is_timed:
            time.sleep(MEDIAN_LATENCY_S * random.lognormvariate(0, 0.7))
            busy.append(time.monotonic() - request.at)
        return f"Answer: {gold(number) if scores[row, number - 1] else wrong(number)}"

    with TemporaryDirectory() as home, ScriptedServer(script) as server:
        models = [f"openai:{row}" for row in range(1 if is_night else len(scores))]
        quiz = str(Quiz(Path(home, "quiz.jsonl"), size))
        suite = {"name": "timed", "models": models, "benchmarks": [quiz]}
        suite |= {"gate": {"max_regression": 0.03}} if is_night else {}
        given = {"base_url": server.url, "concurrency": CONCURRENCY, "direct": True, "home": home}
        if is_night:
            is_timed = False
            secgauge.evaluate(suite, **given)
            server.requests.clear()
        is_timed = True
        results = secgauge.evaluate(suite, draw=draw, until="decided", **given).filter("is_primary")
    needed = (results["n_samples"] - results["n_not_asked"]).sum()
    slots = 0.0
    for row in range(len(models)):
        times = [each.at for each in server.requests if each.body["model"] == str(row)]
        slots += CONCURRENCY * (times[-1] - times[0] + MEDIAN_LATENCY_S)
    total = size * len(models)
    return needed / total, len(server.requests) / total, sum(busy) / slots


def print_end_to_end(runs: int) -> None:
    cases = {
        "two models, a gap of 10": (two_models(2500, 0.1, DISAGREEMENT), False),
        "two models, a gap of 5": (two_models(2500, 0.05, DISAGREEMENT), False),
        "an unchanged night, 5% noise": (two_models(2500, 0, 0.05), True),
    }
    if mirror := os.environ.get("SECGAUGE_MIRROR"):
        cases["the best of five on cti-bench/mcq"] = recorded_scores(mirror), False
    print(f"2,500 items at concurrency {CONCURRENCY}: needed, sent, most added, slots in use")
    for name, (scores, is_night) in cases.items():
        found = np.array([end_to_end(scores, f"run-{n}", is_night) for n in range(runs)])
        needed, sent, busy = found.mean(axis=0)
        added = 100 * (found[:, 1] - found[:, 0]).max()
        print(f"  {needed:6.1%} {sent:6.1%} {added:4.1f} points {busy:4.0%}  {name}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--orders", type=int, default=2000)
    parser.add_argument("--end-to-end", type=int, metavar="RUNS")
    given = parser.parse_args()
    if given.end_to_end:
        print_end_to_end(given.end_to_end)
    else:
        print_errors(given.orders)
        print_shares(given.orders)


if __name__ == "__main__":
    main()
