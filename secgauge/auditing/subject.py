"""`Subject`: all that a check may know of a cell, and of the cells that are audited with it."""

from collections.abc import Callable, Hashable, Sequence
from functools import cache
from typing import Any, TypeVar

import polars as pl

from secgauge.auditing.masks import where
from secgauge.auditing.neighbours import Neighbours
from secgauge.cells.extractors import has_standard_extractor, read_by
from secgauge.cells.stored import StoredCell
from secgauge.cells.variants import AS_RUN
from secgauge.schemas.metric import Metric
from secgauge.schemas.pipeline import STANDARD, Overrides
from secgauge.tasks.context import Context
from secgauge.tasks.score.base import Item, scorer_of
from secgauge.tasks.score.values import MetricColumns, attempt

T = TypeVar("T")

_SAMPLE_COLUMNS = (
    *("item_id", "repeat", "outcome", "response", "reasoning", "error", "finish_reason"),
    *("status", "answer", "span_start", "gold", "excluded", "valid", "score", "reached"),
)


class BenchmarkCells:
    """The cells of one benchmark, which are audited together. Their tables go when this does."""

    def __init__(self, cells: Sequence[StoredCell], trials: Sequence[StoredCell] = ()) -> None:
        self.cells: list[StoredCell] = []
        for cell in cells:
            self.cells.append(cell.in_memory(self.cells))
        self.trials = [trial.in_memory() for trial in trials]
        """Samples of the benchmark that were requested again under other settings."""
        self._memo: dict[Hashable, Any] = {}

    def memo(self, key: Hashable, make: Callable[[], T]) -> T:
        """Return what `make` first gave for this key. A `Subject` would make a reference cycle."""
        if key not in self._memo:
            self._memo[key] = make()
        made: T = self._memo[key]
        return made


class Subject:
    """A cell as a check sees it. A cell that was only planned has `items` but no `samples`."""

    def __init__(
        self, cell: StoredCell, group: BenchmarkCells, neighbours: Neighbours | None = None
    ) -> None:
        self.cell, self.group = cell, group
        self.spec, self.pipeline = cell.spec, cell.spec.pipeline
        self.neighbours = neighbours or Neighbours()

    @property
    def peers(self) -> list["Subject"]:
        """The cells of this benchmark, this one among them."""
        return [Subject(cell, self.group) for cell in self.group.cells]

    @property
    def trials(self) -> list["Subject"]:
        return [Subject(cell, self.group) for cell in self.group.trials]

    @property
    def metric(self) -> Metric:
        return self.cell.metric()

    @property
    def items(self) -> pl.DataFrame:
        """The items that count, with their prompts and their golds after errata."""
        return self.per_items("items", self._read_items)

    @property
    def unasked(self) -> tuple[str, ...]:
        """The ids of the items that a partial score leaves out; none if no item was asked."""
        if not (self.cell.is_scored and self.cell.is_partial) or self.samples.is_empty():
            return ()
        return self.cell.memo("unasked", lambda: tuple(self.cell.unasked_ids()))

    @property
    def asked_items(self) -> pl.DataFrame:
        """Those of `items` that the score is over."""
        unasked = self.unasked
        return self.items.filter(~pl.col("item_id").is_in(unasked)) if unasked else self.items

    @property
    def samples(self) -> pl.DataFrame:
        """The samples that the run reached and that errata keep.

        `row` is the position in the cell's `answers`, `credit` is as `Metric.credit` gives it, and
        the columns `standard_*` are what the standard extractor reads in the whole response.
        """
        return self.cell.memo("audited samples", self._read_samples)

    @property
    def has_responses(self) -> bool:
        return self.cell.is_scored and self.cell.memo(
            "has responses", lambda: bool((self.samples["outcome"] != "error").any())
        )

    @property
    def has_text(self) -> bool:
        """Whether responses are text, in a format that has a standard extractor."""
        return has_standard_extractor(self.cell)

    def per_items(self, key: Hashable, make: Callable[[], T]) -> T:
        """Return what `make` gives, once for all the cells with these items, prompts and golds."""
        benchmark, pipeline = self.spec.benchmark, self.pipeline
        golds = pipeline.score.errata, pipeline.dataset.key_base, benchmark.key_base
        digests = self.cell.items_digest, self.cell.prompts_digest
        return self.group.memo((key, digests, benchmark.format, golds), make)

    def setting(self, field: str) -> Any:
        """Return a pipeline field's value, or None if it was not recorded."""
        stage, _, name = field.partition(".")
        is_recorded = self.pipeline.is_recorded(field)
        return getattr(getattr(self.pipeline, stage), name) if is_recorded else None

    def credits(self, replay: StoredCell) -> pl.Series:
        """Return the credit that each of `samples` earns in a replay of the cell."""
        scores = replay.scores().samples["score"]
        return _credits(self.aligned(scores), replay.metric())

    def gains(self, changes: Overrides) -> pl.Series:
        """Return how much more credit each of `samples` earns under other settings."""
        return self.gains_in(self.cell.replay(changes))

    def gains_in(self, replay: StoredCell) -> pl.Series:
        """Return `gains` in a replay. Where samples have weights, each is its part in the value."""
        before, after = self.samples["credit"], self.credits(replay)
        if not (self.cell.scores().is_weighted or replay.scores().is_weighted):
            return after - before
        old, new = (self.aligned(each.scores().weights()) for each in (self.cell, replay))
        if not (old.sum() and new.sum()):
            return after - before
        value = float((old * before).sum()) / float(old.sum())
        parts = (new * (after - value) - old * (before - value)) * len(new) / float(new.sum())
        return (parts * (after != before)).alias("credit")

    def credit_function(self) -> Callable[[str, str], float]:
        """Return a function from any answer and any gold to the credit that the scorer gives."""
        scorer, metric = scorer_of(self.spec), self.metric
        context = Context(self.cell.store, offline=True)
        function = None if scorer.costly else scorer.function(self.spec, context)
        if function is None:
            return lambda answer, gold: float(answer == gold)
        columns = MetricColumns([metric.name], [None])

        @cache
        def credit(answer: str, gold: str) -> float:
            (value,) = columns.values(columns.score(attempt(function, answer, Item(gold))))
            return 0.0 if value is None else metric.credit(value)

        return credit

    def aligned(self, column: pl.Series) -> pl.Series:
        """Return the values, in a column with all the cell's rows, that belong to `samples`."""
        return column if len(column) == len(self.samples) else column.gather(self.samples["row"])

    def points(self, credits: pl.Series) -> float | None:
        """Return the points of the cell's value that these credits, or gains, add up to."""
        if self.metric.scale is None or self.samples.is_empty():
            return None
        return abs(100 * float(credits.sum()) / len(self.samples))

    def share(self, rows: pl.DataFrame) -> float:
        """Return the number of rows as a percentage of the samples."""
        return 100 * len(rows) / max(len(self.samples), 1)

    def _read_items(self) -> pl.DataFrame:
        prompts = self.cell.prompts().rename({"gold": "uncorrected_gold"})
        data = self.cell.items("item_id", "question", "given_prompt", "metadata", "faults", "turns")
        items = prompts.hstack(self.cell.golds()["gold", "excluded"])
        return where(items, ~items["excluded"]).join(data, "item_id", "left", maintain_order="left")

    def _read_samples(self) -> pl.DataFrame:
        samples = self.cell.samples(*_SAMPLE_COLUMNS, with_excluded=True).with_row_index("row")
        standard = self.cell.replay(read_by(STANDARD) if self.has_text else AS_RUN).answers()
        names = ("status", "answer", "rule", "span_start")
        added = [standard[name].alias(f"standard_{name}") for name in names]
        samples = samples.hstack([*added, _credits(samples["score"], self.metric)])
        if samples["response"].has_nulls():
            samples = samples.with_columns(pl.col("response").fill_null(""))
        has_row = samples["outcome"] != "not_asked"
        return where(samples, ~samples["excluded"] & samples["reached"] & has_row)


def _credits(scores: pl.Series, metric: Metric) -> pl.Series:
    credits = metric.credit(scores).alias("credit")
    return credits.fill_null(0.0) if credits.has_nulls() else credits
