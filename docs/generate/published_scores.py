"""Write docs/published-scores.md from the outputs that AthenaBench and CTI-Bench published."""

import argparse
import csv
import os
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from secgauge.auditing.run import audit_run
from secgauge.cells.results import result_rows
from secgauge.importing.plan import ImportOptions, plan_import
from secgauge.runs.execute import execute
from secgauge.runs.runner import Runner
from secgauge.store import Store
from secgauge.store.runs import read_run_table
from secgauge.tasks.context import Context

HERE = Path(__file__).parent
RUNS = "Athena-Software-Group/athenabench/runs-mini"
SHEETS = "xashru/cti-bench/evaluation/responses"
LOGS = "xashru/cti-bench/logs"
LOG_MODELS = {"gpt3": "ChatGPT-3.5", "gpt4": "ChatGPT-4"}
COMBINED = "athenabench-mini/combined"
HEADER = ("Model", "Benchmark", "Metric", "Published", "Native", "Standard")

Row = dict[str, Any]
Key = tuple[str, str, str]
"""A model, a benchmark and a metric."""


def scores(folder: Path, family: str, context: Context) -> list[Row]:
    request = ImportOptions(paths=[folder], benchmarks=[family], pipelines=["native", "standard"])
    run = execute(plan_import(request, context), context, Runner(), audit_run)
    rows = result_rows(read_run_table(context.store, run.run_id, "results")).to_dicts()
    return [row | {"model": LOG_MODELS.get(row["model"], row["model"])} for row in rows]


def on_screen(row: Row) -> float:
    return float(row["value"] * (100 if row["is_fraction"] else 1))


def shown(row: Row | None) -> str:
    if row is None:
        return ""
    left_out = row["n_counted"] < row["n_samples"]
    counted = f" ({row['n_counted']} of {row['n_samples']})" if left_out else ""
    return f"{on_screen(row):.2f}{counted}"


def by_key(rows: Iterable[Row], pipeline: str) -> dict[Key, Row]:
    return {
        (row["model"], row["benchmark"], row["metric"]): row
        for row in rows
        if row["pipeline"] == pipeline
    }


def with_means(rows: list[Row]) -> list[Row]:
    """AthenaBench's combined score, after each model's own rows."""
    extended = []
    for model in dict.fromkeys(row["model"] for row in rows):
        own = [row for row in rows if row["model"] == model]
        headlines = [row for row in by_key(own, "native").values() if row["is_primary"]]
        mean = sum(row["value"] for row in headlines) / len(headlines)
        combined = {"benchmark": COMBINED, "metric": "mean_of_six", "value": mean}
        extended += [*own, headlines[0] | combined]
    return extended


def table(rows: list[Row], published: dict[Key, str]) -> str:
    standard = by_key(rows, "standard")
    lines: list[Sequence[str]] = [HEADER, ("---",) * 3 + ("--:",) * 3]
    for key, row in by_key(rows, "native").items():
        model, benchmark, metric = key
        # ATE's golds are single techniques, so its accuracy is the standard's exact set match.
        ours = standard.get(key) or (
            standard.get((model, benchmark, "set_match")) if metric == "accuracy" else None
        )
        if row["is_primary"] or key in published or metric == "mad":
            task = benchmark.partition("/")[2]
            figures = published.get(key, ""), shown(row), shown(ours)
            lines.append((model, f"`{task}`", f"`{metric}`", *figures))
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def page(runs: list[Row], sheets: list[Row], logs: list[Row]) -> str:
    with (HERE / "published_scores.csv").open(newline="") as file:
        published = {
            (row["model"], row["benchmark"], row["metric"]): row["value"]
            for row in csv.DictReader(file)
        }
    runs = with_means(runs)
    native = by_key(runs + sheets, "native")
    reproduced = sum(
        f"{on_screen(native[key]):.{len(value.partition('.')[2])}f}" == value
        for key, value in published.items()
    )
    return (
        (HERE / "published_scores.template")
        .read_text(encoding="utf-8")
        .format(
            reproduced=reproduced,
            published=len(published),
            runs=table(runs, published),
            sheets=table(sheets, published),
            logs=table(logs, published),
        )
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mirror", type=Path)
    parser.add_argument("--output", type=Path, default=HERE.parent / "published-scores.md")
    arguments = parser.parse_args()
    os.environ["SECGAUGE_MIRROR"] = str(arguments.mirror)
    with tempfile.TemporaryDirectory() as home:
        context = Context(Store.at(home))
        runs = scores(arguments.mirror / RUNS, "athenabench-mini", context)
        sheets = scores(arguments.mirror / SHEETS, "cti-bench", context)
        logs = scores(arguments.mirror / LOGS, "cti-bench", context)
    arguments.output.write_text(page(runs, sheets, logs), encoding="utf-8")


if __name__ == "__main__":
    main()
