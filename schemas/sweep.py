"""A sweep: the variants of a suite's pipelines that test whether a score would hold."""

from pydantic import Field, JsonValue, field_validator

from secgauge.schemas.errors import suggestion
from secgauge.schemas.pipeline import FIELDS
from secgauge.schemas.spec import Spec, Texts

ALL = "all"
MOST_VARIANTS = 64
JOIN = "+"
"""A variant is named after its pipeline, then this, then what differs."""


class Sweep(Spec):
    vary: dict[str, list[JsonValue]] = Field(
        {}, description="Values for pipeline fields. Every combination is run."
    )
    prompts: Texts = Field(
        [], description="Built-in prompt variants, or `all`. They are combined with `vary`."
    )
    perturb: Texts = Field([], description="Perturbations, or `all`. Each is run by itself.")
    probes: Texts = Field([], description="`options-only`, `completion`, or `all`.")
    seeds: int = Field(
        1, ge=1, le=MOST_VARIANTS, description="Runs of each perturbation, each with its own seed."
    )

    @field_validator("vary")
    @classmethod
    def _fields_with_values(cls, vary: dict[str, list[JsonValue]]) -> dict[str, list[JsonValue]]:
        for field, values in vary.items():
            if field not in FIELDS:
                raise ValueError(f"unknown pipeline field {field!r}. {suggestion(field, FIELDS)}")
            if not values:
                raise ValueError(f"{field} has no values. List one or more")
            if field == "dataset.format":
                raise ValueError("dataset.format cannot vary: it makes another benchmark")
        return vary

    @property
    def is_empty(self) -> bool:
        return not (self.vary or self.prompts or self.perturb or self.probes)
