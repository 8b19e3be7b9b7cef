"""For the completion probe: whether the model wrote anything. The scorer reads what."""

from secgauge.tasks.extract.base import EXTRACTORS, Extraction, Extractor, Response
from secgauge.tasks.extract.reasoning import split_reasoning
from secgauge.tasks.extract.unanswered import unanswered
from secgauge.tasks.formats import FORMATS


def _read(response: Response) -> Extraction:
    """Return whether the model wrote anything. The text is no answer, as it may be private."""
    split = split_reasoning(response.text)
    otherwise = unanswered(response, split)
    if otherwise.status == "refused" or not split.visible.strip():
        return otherwise
    span = split.offset, split.offset + len(split.visible)
    return Extraction("answered", "continued", "any-text", span)


COMPLETION_EXTRACTOR = Extractor(_read)

for _format in FORMATS.built_in():
    EXTRACTORS.add(f"completion:{_format}", COMPLETION_EXTRACTOR, yields=True)
