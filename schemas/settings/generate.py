from typing import Literal

from pydantic import Field, JsonValue

from secgauge.schemas.spec import Spec, Texts


class GenerateSettings(Spec):
    """A null value is not sent, which leaves the choice to the endpoint."""

    mode: Literal["text", "logprob"] = Field(
        "text", description="Generate text, or take each option's log-probability."
    )
    chat_template: bool = Field(
        True, description="Send chat messages. If false, the prompt is continued as plain text."
    )
    max_tokens: int | None = Field(
        8192, ge=1, description="The token budget, for reasoning and answer together."
    )
    temperature: float | None = Field(0.0, ge=0, description="Sampling temperature.")
    top_p: float | None = Field(None, gt=0, le=1, description="Nucleus sampling threshold.")
    top_k: int | None = Field(None, ge=1, description="Sample among this many tokens.")
    seed: int | None = Field(None, description="Seed of the first repeat; each later one adds 1.")
    stop: Texts = Field([], description="Stop sequences, sent to the server.")
    reasoning_effort: str | None = Field(None, description="Such as low, medium or high.")
    stream: bool = Field(False, description="Stream responses, and time the first token.")
    batch_size: int = Field(16, ge=1, description="Prompts in one batch of a local model.")
    repeats: int = Field(1, ge=1, le=1000, description="Responses for each item.")
    extra: dict[str, JsonValue] = Field({}, description="More fields for the request body.")
