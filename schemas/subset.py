"""A subset: some of a benchmark's items, named by id, with how they were chosen. No item's text."""

from typing import Literal

from pydantic import Field, JsonValue

from secgauge.schemas.spec import Spec, Texts

Rule = Literal["listed", "hard", "small", "development", "holdout"]


class Retirement(Spec):
    version: int = Field(description="The first version without these items.")
    reason: str | None = Field(None, description="Why they were retired.")
    items: Texts = Field(description="Their ids.")


class Replacements(Spec):
    version: int = Field(description="The version that added them. Their ids begin `v2-`, `v3-`.")
    path: str = Field(description="The data file that holds them.")


class Subset(Spec):
    parent: str = Field(description="A built-in benchmark, or a file relative to this one.")
    rule: Rule = Field("listed", description="How the items were chosen.")
    version: int = Field(1, ge=1, description="Each retirement adds one.")
    settings: dict[str, JsonValue] = Field({}, description="The rule's settings.")
    seed: int | None = Field(None, description="The seed of its random choices.")
    runs: Texts = Field([], description="The runs whose scores it used.")
    models: Texts = Field([], description="The models whose scores it used.")
    measured: dict[str, JsonValue] = Field({}, description="Its error on models left out.")
    made_with: str | None = Field(None, description="The version of secgauge that chose.")
    retired: list[Retirement] = Field([], description="Items of earlier versions.")
    replacements: list[Replacements] = Field([], description="Files of items added since.")
    fingerprint: str | None = Field(
        None,
        pattern=r"^[0-9a-f]{64}$",
        description="Of the items' ids, questions, options and golds. Other content is refused.",
    )
    items: Texts = Field(min_length=1, description="The ids of the items.")
