from pydantic import Field

from secgauge.schemas.spec import IS_PATH, Spec


class ScoreSettings(Spec):
    method: str = Field(description="The scorer.")
    errata: str | None = Field(
        None,
        description="A table that corrects or excludes items: `id`, `answer`, `exclude`.",
        json_schema_extra=IS_PATH,
    )
