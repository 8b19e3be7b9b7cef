"""Some of a planned cell's samples, scored in memory while its run is going."""

from dataclasses import replace
from functools import cached_property

import polars as pl

from secgauge.cells.stored import StoredCell
from secgauge.schemas.artifacts import CALLS
from secgauge.schemas.metric import Metric
from secgauge.schemas.pipeline import StageName
from secgauge.schemas.run import Run
from secgauge.tasks.aggregate.progress import progress
from secgauge.tasks.aggregate.reliability import sample_counts
from secgauge.tasks.context import Context, Control, Reporter
from secgauge.tasks.generate.obtain import without_asking
from secgauge.tasks.generate.stage import batch_for
from secgauge.tasks.graph import STAGES
from secgauge.tasks.score.base import metrics_of, scorer_of


def sending_nothing(context: Context) -> Context:
    """Return a silent context in which judges give only their stored replies."""
    control = Control()
    control.interrupt()
    return replace(context, control=control, reporter=Reporter())


class UnstoredCell(StoredCell):
    """A planned cell with these responses, extracted and scored. No artifact is written.

    It has only the items of the responses, and no aggregates.
    """

    def __init__(self, planned: StoredCell, responses: pl.DataFrame, context: Context) -> None:
        super().__init__(planned.store, planned.record, planned._run)
        planned = planned.in_memory()
        has_response = pl.col("item_id").is_in(responses["item_id"].implode())
        tables: dict[StageName, pl.DataFrame] = {
            "dataset": planned.dataset().filter(has_response),
            "prompt": planned.prompts().filter(has_response),
            "generate": responses,
        }
        self.outputs = []
        """Those of the stages `extract` and `score`, which say why a judge stopped."""
        for stage in STAGES["extract"], STAGES["score"]:
            self.outputs.append(stage.compute(self.spec, tables, context))
            tables[stage.name] = self.outputs[-1].table
        self._replays, self._tables = planned._shared, tables

    @classmethod
    def blank(cls, planned: StoredCell, context: Context) -> "UnstoredCell":
        """Return the cell as if every request had failed. It has its golds, slices and keys."""
        batch = batch_for(planned.spec, planned.prompts(), context)
        responses = without_asking(batch, context, is_blank=True).table
        cell = cls(planned, responses, sending_nothing(context))
        cell.scores().clusters()  # Its parts then find the clusters of all the items.
        return cell

    def join(self, run: Run) -> None:
        self._run = run

    @property
    def is_scored(self) -> bool:
        return True

    @cached_property
    def is_partial(self) -> bool:
        return False

    @cached_property
    def metrics(self) -> tuple[Metric, ...]:
        return metrics_of(self.spec)

    @property
    def responses_digest(self) -> str:
        return ""

    def calls(self, *, of_prompts: bool = True) -> pl.DataFrame:
        made = (each.calls for each in self.outputs if each.calls is not None)
        return pl.concat([CALLS.to_frame(), *made], how="vertical_relaxed")

    def counts_by_item(self) -> pl.DataFrame:
        """Return `item_id` with the counts by which a score is reliable or not."""
        assert self._tables is not None
        only_valid = self.counts_only_valid
        counting = sample_counts(only_valid, scorer_of(self.spec).scores_unanswered)
        asked = progress(self.spec, self._tables)["asked"]
        samples = self.scores().samples.with_columns(asked=asked)
        wanted = ("n_not_asked", "n_lost", "n_errors", "n_unread")
        chosen = (each for each in counting if each.meta.output_name() in wanted)
        return samples.group_by("item_id").agg(chosen)
