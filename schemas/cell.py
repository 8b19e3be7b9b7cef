from pydantic import Field, JsonValue

from secgauge.schemas.benchmark import Benchmark
from secgauge.schemas.model import ModelSpec
from secgauge.schemas.pipeline import Pipeline
from secgauge.schemas.spec import Spec

DEFAULT_DRAW = "default"


class Cell(Spec):
    """One model, benchmark and pipeline: all that the six stages need to know."""

    model: ModelSpec
    benchmark: Benchmark
    pipeline: Pipeline
    draw: str = DEFAULT_DRAW
    kept_scores: dict[str, list[JsonValue]] = Field({}, exclude_if=lambda kept: not kept)
    """The metrics of a scorer that was not at hand, by its name, if its scores were kept."""

    @property
    def names(self) -> tuple[str, str, str]:
        """Its model, benchmark and pipeline, as the views have them."""
        return self.model.shown_as, self.benchmark.name, self.pipeline.name

    @property
    def title(self) -> str:
        return " · ".join(self.names)

    def changed(self, pipeline: Pipeline) -> "Cell":
        return self.model_copy(update={"pipeline": pipeline})
