from pydantic import Field

from secgauge.schemas.spec import Spec


class PromptSettings(Spec):
    template: str = Field(description="Jinja template of the user message.")
    system: str | None = Field(None, description="The system message.")
    shots: int = Field(0, ge=0, description="Worked examples put before each item.")
