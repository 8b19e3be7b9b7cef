"""A report is all that the model shows its reader, if it finished and did not decline."""

from secgauge.tasks.extract.base import EXTRACTORS, Extraction, Extractor, Response
from secgauge.tasks.extract.reasoning import split_reasoning
from secgauge.tasks.extract.unanswered import CUT_OFF, is_refusal, unanswered

# "We cannot attribute the malicious traffic" is a finding, so only a short text that opens by
# declining is a refusal.
_LONGEST_REFUSAL = 800
_OPENING = 160


def _read(response: Response) -> Extraction:
    split = split_reasoning(response.text)
    text = split.visible.strip()
    if not text or response.finish_reason in ("content_filter", "refusal"):
        return unanswered(response, split)
    opening = text[:_OPENING].replace("We ", "").replace("we ", "")
    if len(text) <= _LONGEST_REFUSAL and is_refusal(opening):
        return Extraction("refused", rule="refusal")
    if response.finish_reason in CUT_OFF:
        return Extraction("truncated", rule="cut-off")
    start = split.offset + split.visible.index(text)
    return Extraction("answered", text, "whole-text", (start, start + len(text)))


EXTRACTORS.add("standard:report", Extractor(_read, 1, "standard"))
