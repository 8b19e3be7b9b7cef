"""Time the view `drift` over a year of nights, and `monitor` over growing logs.

    python -m perf.watch

Times are CPU times. Each `monitor` runs in a process of its own, whose peak memory is shown.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import duckdb

from secgauge.store import Store
from secgauge.store.catalog import refresh_catalog
from tests.support.history import write_history

NIGHTS, CELLS = 365, 23
ROWS_A_DAY = 20_000
LOG_DAYS = (5, 20)


def time_view(folder: Path) -> None:
    store = Store.at(folder / "nights").create()
    write_history(store, NIGHTS, CELLS)
    refresh_catalog(store)
    for view in ("results", "drift"):
        started = time.process_time()
        with duckdb.connect(store.catalog, read_only=True) as client:
            rows = len(client.table(view).to_arrow_table())
        print(f"{view}: {rows:,} rows in {time.process_time() - started:.2f} s")


def time_monitor(folder: Path, days: int) -> None:
    log = folder / f"{days}.jsonl"
    with log.open("w") as file:
        for number in range(days * ROWS_A_DAY):
            at = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(number / ROWS_A_DAY)
            row = {"time": at.isoformat(), "prompt": f"Case {number}. " * 20, "team": number % 5}
            row |= {"response": "It is CWE-79. " * 20, "latency_ms": number % 900, "tokens": 200}
            file.write(json.dumps(row) + "\n")
    process = subprocess.Popen(
        [sys.executable, "-m", "secgauge", "monitor", log],
        env={"SECGAUGE_HOME": str(folder / f"store-{days}")},
        stdout=subprocess.DEVNULL,
    )
    _, status, used = os.wait4(process.pid, 0)
    assert status == 0
    print(
        f"monitor: {days * ROWS_A_DAY:,} rows, {log.stat().st_size >> 20} MB, "
        f"in {used.ru_utime + used.ru_stime:.1f} s and {used.ru_maxrss >> 10} MB"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for days in LOG_DAYS:
            time_monitor(Path(scratch), days)
        time_view(Path(scratch))
