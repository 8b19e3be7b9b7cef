"""Seeded trials of --max-cost against servers that keep their own bill: `python -m perf.cap`."""

import argparse
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.billing import cap_trial


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=40)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--dask", help="A scheduler whose workers see the temporary folder.")
    options = parser.parse_args()
    shares = []
    print("seed endpoints concurrency time-outs judge  billed/cap unshared items")
    for seed in range(options.first_seed, options.first_seed + options.trials):
        chance = random.Random(seed)
        shape = chance.randint(1, 4), chance.choice([1, 16, 64, 256])
        shape += chance.choice([0, 0.03]), chance.random() < 0.5
        with tempfile.TemporaryDirectory() as name, cap_trial(Path(name), seed, *shape) as trial:
            command = [sys.executable, "-m", "secgauge", "run", trial.suite, "--direct"]
            ended = subprocess.run(
                command + (["--dask", options.dask] if options.dask else []),
                env=os.environ | {"SECGAUGE_HOME": f"{name}/store"},
                capture_output=True,
                text=True,
            )
        if ended.returncode != 3:
            sys.exit(f"Seed {seed} ended with status {ended.returncode}:\n{ended.stderr}")
        shares.append(trial.used)
        line = "{:4} {:9} {:11} {:9.0%} {!s:5} {:11.1%} {:14}"
        print(line.format(seed, *shape, trial.used, trial.unshared_items), flush=True)
    print(f"Billed from {min(shares):.1%} to {max(shares):.1%} of the cap.")


if __name__ == "__main__":
    main()
