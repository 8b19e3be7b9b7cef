from typing import Literal

from pydantic import Field

from secgauge.schemas.spec import Spec, Texts


class AggregateSettings(Spec):
    denominator: Literal["all", "valid"] = Field(
        "all", description="Count every sample, or only those with a valid answer."
    )
    policy: Literal["mean", "vote", "best"] = Field(
        "mean",
        description="Over an item's repeats: their mean, the commonest answer, or the best score.",
    )
    by: Texts = Field([], description="Metadata columns to break the score down by.")
    pass_mark: float | None = Field(
        None, description="Say pass, fail or undecided against this value, by the interval."
    )
