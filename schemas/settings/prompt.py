from typing import Literal

from pydantic import Field

from secgauge.schemas.spec import Spec


class PromptSettings(Spec):
    template: str = Field(description="Jinja template of the user message.")
    system: str | None = Field(None, description="The system message.")
    preamble: str | None = Field(
        None, description="Text that opens the first user message, before any worked example."
    )
    shots: int = Field(0, ge=0, le=1000, description="Worked examples put before each item.")
    shot_style: Literal["turns", "inline"] = Field(
        "turns", description="Give the examples as chat turns, or inside the one user message."
    )
    shot_answer: str = Field(
        "Answer: {{ answer }}", description="Jinja template of the reply to a worked example."
    )
