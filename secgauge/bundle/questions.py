"""The questions that a bundle may not carry, fetched again from their pinned source."""

from dataclasses import replace

import polars as pl

from secgauge.bundle.tables import CHECKSUM, checksums
from secgauge.cells.planned import render_prompts
from secgauge.cells.privacy import built_in, has_built_in_source
from secgauge.schemas.benchmark import Benchmark
from secgauge.schemas.cell import Cell
from secgauge.schemas.errors import BadInputError
from secgauge.schemas.pipeline import FIELDS, stage_of
from secgauge.tasks.context import Context, Reporter
from secgauge.tasks.dataset.sources import LicenceNotice
from secgauge.tasks.dataset.stage import items_of
from secgauge.tasks.formats.choice import shown_gold
from secgauge.tasks.pipelines import pipeline_names, resolve_pipeline

_TEXTS = ("messages", "prompt", "conversation", "tools")


class _LicencesOnly(Reporter):
    """A reporter that passes on only licence notices. Remarks on the items were for the sender."""

    def __init__(self, reporter: Reporter) -> None:
        self._reporter = reporter

    def warn(self, message: str) -> None:
        if isinstance(message, LicenceNotice):
            self._reporter.warn(message)


def with_questions(
    cell: Cell, prompts: pl.DataFrame, context: Context
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the items, and `prompts` with their options, golds and, if possible, their text."""
    # A bundle cannot have us download, or read from a mirror, a file of its own choosing.
    if not has_built_in_source(cell.benchmark):
        raise BadInputError(
            f"{cell.benchmark.name}: the bundle has no questions, and their source is not that of "
            "a built-in benchmark. Upgrade secgauge, or ask for the bundle again."
        )
    context = replace(context, reporter=_LicencesOnly(context.reporter))
    items = items_of(cell, context)
    by_id = {row["item_id"]: row for row in items.filter(~pl.col("is_shot")).iter_rows(named=True)}
    options, golds = [], []
    for item_id, order in prompts.select("item_id", "option_order").iter_rows():
        item = by_id.get(item_id, {"choices": None, "gold": None})
        choices, places = item["choices"] or [], [each or 0 for each in order or ()]
        is_order = places and sorted(places) == list(range(len(choices)))
        options.append([choices[place] for place in places] if is_order else None)
        golds.append(shown_gold(item["gold"], order) if is_order else item["gold"])
    if cell.pipeline.prompt.probe == "completion":
        golds = [""] * len(golds)
    filled = prompts.with_columns(
        choices=pl.Series(options, dtype=pl.List(pl.String)), gold=pl.Series(golds, dtype=pl.String)
    )
    return items, _with_text(cell, items, filled, context)


def is_named_as_published(benchmark: Benchmark) -> bool:
    known = built_in().get(benchmark.name)
    return known is not None and known.source.repo is not None


def _with_text(
    cell: Cell, items: pl.DataFrame, prompts: pl.DataFrame, context: Context
) -> pl.DataFrame:
    """Return the prompts with a built-in template's text, where that has the right checksum.

    A bundle's own templates are never rendered.
    """
    benchmark = built_in().get(cell.benchmark.name)
    if benchmark is None or cell.pipeline.base not in pipeline_names(benchmark):
        return prompts
    ours = resolve_pipeline(benchmark, cell.pipeline.base).values()
    trusted = cell.pipeline.changed({k: ours[k] for k in FIELDS if stage_of(k) == "prompt"})
    rendered = render_prompts(cell.changed(trusted), items, context)
    text = rendered.select(*_TEXTS, checksums(rendered))
    return prompts.drop(_TEXTS).join(text, CHECKSUM, "left", maintain_order="left")
