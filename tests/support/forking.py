"""Run as a program: it imports secgauge once, then forks a command for each line that it reads.

A line is a JSON list of arguments. It prints the child's id, then its status, each on a line.
Polars cannot be forked once it has worked, so this is not done in the tests' own process.
"""

import gc
import json
import os
import pkgutil
import sys
from dataclasses import replace
from importlib import import_module

import httpcore2  # noqa: F401

from secgauge.api import running
from secgauge.cli.app import run_command
from secgauge.providers.batch.base import BatchApi
from secgauge.schemas.batch import BatchRecord
from secgauge.schemas.run import Run
from secgauge.store import catalog
from secgauge.tasks.generate.batching import job, pool, watching  # noqa: F401

MOST_IN_A_BATCH = 5


def main():
    for name in ("cli.render.results", "cli.render.forecast"):
        import_module(f"secgauge.{name}")
    for name in ("formats", "extract.methods", "score.scorers", "prompt.perturbations"):
        package = import_module(f"secgauge.tasks.{name}")
        for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
            import_module(module.name)
    run_command(["run", "--batch", "--max-wait", "never"])  # It builds the parser, and stops.
    Run.model_rebuild()
    BatchRecord.model_rebuild()
    gc.disable()
    plan = running.plan_evaluation
    running.plan_evaluation = lambda *args: replace(plan(*args), audit=False)
    catalog._write_catalog = lambda store, stamp: None
    job.GRACE_S, watching.FIRST_POLL_S = 0.0, 0.001
    for api in BatchApi.__subclasses__():
        api.most_requests = MOST_IN_A_BATCH
    for line in sys.stdin:
        if not (child := os.fork()):
            os.dup2(2, 1)
            os._exit(run_command(json.loads(line)))
        print(child, flush=True)
        # The child is not reaped yet, so its id stays its own until the next line comes.
        ended = os.waitid(os.P_PID, child, os.WEXITED | os.WNOWAIT)
        print(ended.si_status * (1 if ended.si_code == os.CLD_EXITED else -1), flush=True)


if __name__ == "__main__":
    main()
