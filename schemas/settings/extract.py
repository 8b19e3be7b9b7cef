from pydantic import Field

from secgauge.schemas.spec import Spec, Texts


class ExtractSettings(Spec):
    method: str = Field("standard", description="The extractor.")
    stop: Texts = Field(
        [], description="Cut the text at the first of these, once reasoning has been removed."
    )
