"""Benchmarks taken through the dataset and prompt stages."""

import json
from pathlib import Path

from secgauge.schemas.cell import Cell
from secgauge.schemas.model import ModelSpec
from secgauge.store import Store
from secgauge.tasks.context import Context, Reporter
from secgauge.tasks.dataset.catalog import find_benchmarks
from secgauge.tasks.dataset.stage import STAGE as DATASET
from secgauge.tasks.pipelines import resolve_pipeline
from secgauge.tasks.prompt.stage import STAGE as PROMPT


class Heard(Reporter):
    def __init__(self):
        self.warnings = []

    def warn(self, message):
        self.warnings.append(message)


def listening():
    return Context(Store.at().create(), reporter=Heard())


def write(path, content):
    """Text as it is, or rows as JSON Lines."""
    text = content if isinstance(content, str) else "\n".join(map(json.dumps, content))
    path.write_text(text, encoding="utf-8")
    return path


def cell_of(reference, pipeline="standard", **fields):
    """Fields are written with two underscores for the dot: `dataset__limit`."""
    overrides = {name.replace("__", "."): value for name, value in fields.items()}
    [benchmark] = find_benchmarks(str(reference), Path.cwd(), overrides)
    pipeline = resolve_pipeline(benchmark, pipeline).changed(overrides)
    return Cell(model=ModelSpec(model="openai:m"), benchmark=benchmark, pipeline=pipeline)


def items_of(cell, context=None):
    context = context or listening()
    DATASET.settings(cell, context)
    return DATASET.compute(cell, {}, context).table


def prompts_of(cell, items=None):
    context = listening()
    PROMPT.settings(cell, context)
    items = items_of(cell) if items is None else items
    return PROMPT.compute(cell, {"dataset": items}, context).table
