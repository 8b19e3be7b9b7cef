from typing import Literal

from pydantic import Field

from secgauge.schemas.spec import Spec


class DatasetSettings(Spec):
    limit: int | None = Field(
        None, ge=1, description="Keep a seeded sample of this many items, nested across sizes."
    )
    seed: int = Field(0, description="Seed of that sample.")
    format: str | None = Field(
        None, description="The answer format of a data file, where its keys do not show it."
    )
    key_base: Literal[0, 1, "text"] | None = Field(
        None,
        description="Where keys are numbers: the one that stands for the first option, or `text` "
        "if they are the options' texts.",
    )
    sheet: str | None = Field(None, description="The worksheet of an xlsx file.")
