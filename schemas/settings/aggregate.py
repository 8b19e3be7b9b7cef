from typing import Literal

from pydantic import Field

from secgauge.schemas.spec import Spec, Texts


class AggregateSettings(Spec):
    denominator: Literal["all", "valid"] = Field(
        "all", description="Count every sample, or only those with a valid answer."
    )
    by: Texts = Field([], description="Metadata columns to break the score down by.")
    pass_mark: float | None = Field(
        None, description="Say pass, fail or undecided against this value, by the interval."
    )
