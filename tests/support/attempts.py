"""A run's generate stage alone, with all that a run does about batches."""

import secrets
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from secgauge.providers.base import Query
from secgauge.runs.batches import close_batches, take_over_batches
from secgauge.schemas.cell import Cell
from secgauge.schemas.model import ModelSpec
from secgauge.schemas.run import Artifact, CellRecord, Run, asker
from secgauge.schemas.settings import GenerateSettings
from secgauge.store import Store
from secgauge.tasks.batches import RequestBatch, SampleQuery
from secgauge.tasks.context import Context, Control, Reporter
from secgauge.tasks.dataset.catalog import find_benchmarks
from secgauge.tasks.generate.early_stop import EarlyStop
from secgauge.tasks.generate.obtain import obtain
from secgauge.tasks.pipelines import resolve_pipeline

PRICES = {"input": 0, "output": 1000}
"""In a batch, a reply of 3 tokens costs $0.0015, and the budget of 10 tokens $0.005."""


class Listener(Reporter):
    def __init__(self):
        self.said, self.steps = [], []

    @contextmanager
    def progress(self, title, total):
        yield lambda steps: self.steps.append((title, steps, total))

    def say(self, message):
        self.said.append(message)

    warn = say


@dataclass
class Attempt:
    """Items are `host 1?`, `host 2?`, ..., as in `Quiz`."""

    server: object
    size: int = 8
    model: str = "openai:m"
    batch: bool = True
    max_cost: float | None = None
    max_wait: float | None = None
    spec: dict = field(default_factory=dict)
    generate: dict = field(default_factory=dict)

    def __post_init__(self):
        self.context = Context(
            Store.at().create(),
            secrets.token_hex(6),
            Listener(),
            Control(self.max_cost),
            batch=self.batch,
            max_wait=self.max_wait,
        )

    def run(self):
        model = ModelSpec(
            model=self.model, **{"base_url": self.server.url, "prices": PRICES} | self.spec
        )
        benchmark = _benchmark()
        cell = Cell(
            model=model, benchmark=benchmark, pipeline=resolve_pipeline(benchmark, "standard")
        )
        [seat] = self.context.control.budget.seats(1)
        context = replace(self.context, seat=seat)
        queries = [
            SampleQuery(f"q{n}", 0, Query([{"role": "user", "content": f"Which host {n}?"}]))
            for n in range(1, self.size + 1)
        ]
        settings = GenerateSettings(**{"max_tokens": 10} | self.generate)
        batch = RequestBatch(
            model, settings, queries, cell.draw, asker(context.run_id, cell), "The cell", cell=cell
        )
        take_over_batches([CellRecord(cell=cell)], context)
        output = obtain(batch, context, EarlyStop(batch, benchmark, None))
        artifacts = {"generate": Artifact(digest="", facts=output.facts)}
        record = CellRecord(cell=cell, artifacts=artifacts)
        close_batches(Run.model_construct(run_id=context.run_id, cells=[record]), context)
        self.table, self.problem, self.is_waiting = output.table, output.problem, record.is_waiting
        self.facts, self.said = output.facts, " ".join(context.reporter.said)
        return self

    @property
    def outcomes(self):
        return dict(self.table["outcome"].value_counts().rows())


def attempt(server, size=8, **given):
    return Attempt(server, size, **given).run()


@cache
def _benchmark():
    return next(iter(find_benchmarks("starter/cwe", Path(), {})))
