"""Timing whole processes, start-up included."""

import os
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

SECGAUGE = [str(Path(sys.executable).with_name("secgauge"))]


@dataclass(frozen=True, order=True)
class Timing:
    wall_s: float
    cpu_s: float
    peak_mb: int

    def row(self, title: str, *more: str) -> str:
        cells = [title, f"{self.wall_s:.1f}", f"{self.cpu_s:.1f}", str(self.peak_mb), *more]
        return f"| {' | '.join(cells)} |"


def header(*more: str) -> str:
    names = ["Wall s", "CPU s", "Peak MB", *more]
    return f"| | {' | '.join(names)} |\n|---|{'--:|' * len(names)}"


def timed(command: Sequence[object], folder: Path, env: Mapping[str, str]) -> Timing:
    log = folder / "last.log"
    with log.open("w") as output:
        started = time.perf_counter()
        process = subprocess.Popen(
            [str(part) for part in command],
            cwd=folder,
            env=os.environ | dict(env),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )
        _, status, usage = os.wait4(process.pid, 0)
        wall_s = time.perf_counter() - started
    if status:
        sys.exit(f"{command} failed:\n{log.read_text()[-3000:]}")
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Timing(wall_s, usage.ru_utime + usage.ru_stime, peak_bytes >> 20)
