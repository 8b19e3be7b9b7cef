"""A model, and how to reach it. A spec names where a key is kept and never holds one."""

from typing import Any

from pydantic import Field, JsonValue, model_validator

from secgauge.schemas.spec import Spec


class Prices(Spec):
    """US dollars."""

    input: float | None = Field(None, ge=0, description="For a million input tokens.")
    cached_input: float | None = Field(None, ge=0, description="For a million cached ones.")
    output: float | None = Field(None, ge=0, description="For a million output tokens.")
    per_hour: float | None = Field(None, ge=0, description="For an hour of a self-hosted model.")


class ModelSpec(Spec):
    model: str = Field(description="PROVIDER:NAME, such as openai:gpt-5.")
    label: str | None = Field(None, description="The name shown in results.")
    base_url: str | None = Field(None, description="The address of the endpoint.")
    api_key_env: str | None = Field(None, description="The variable that holds the key.")
    concurrency: int = Field(16, ge=1, le=4096, description="Most requests in flight.")
    prices: Prices | None = Field(None, description="Prices to use in place of the known ones.")
    set: dict[str, JsonValue] = Field({}, description="Pipeline fields for this model alone.")
    disclosure: dict[str, str] = Field(
        {}, description="What only you know, such as region, tier, hardware or quantization."
    )

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, data: Any) -> Any:
        return {"model": data} if isinstance(data, str) else data

    @property
    def provider(self) -> str:
        return self.model.partition(":")[0]

    @property
    def name(self) -> str:
        return self.model.partition(":")[2]

    @property
    def shown_as(self) -> str:
        return self.label or self.model
