"""A report is all that the model shows its reader, if it finished and did not decline."""

import re

from secgauge.tasks.extract.base import EXTRACTORS, Extraction, Extractor, Response
from secgauge.tasks.extract.reasoning import split_reasoning
from secgauge.tasks.extract.unanswered import CUT_OFF, is_refusal, unanswered

# "We cannot attribute the malicious traffic" is a finding, so only a short text that opens by
# declining is a refusal.
_LONGEST_REFUSAL = 800
_OPENING = 160
_OF_FINDINGS = re.compile(r"\b(?:we|attribute|speculate|explain|map)\b", re.IGNORECASE)


def _read(response: Response) -> Extraction:
    split = split_reasoning(response.text)
    text = split.visible.strip()
    if not text or response.finish_reason in ("content_filter", "refusal"):
        return unanswered(response, split)
    opening = _OF_FINDINGS.sub("", text[:_OPENING])
    if len(text) <= _LONGEST_REFUSAL and is_refusal(opening):
        return Extraction("refused", rule="refusal")
    if response.finish_reason in CUT_OFF:
        return Extraction("truncated", rule="cut-off")
    start = split.offset + split.visible.index(text)
    return Extraction("answered", text, "whole-text", (start, start + len(text)))


EXTRACTORS.add("standard:report", Extractor(_read, 1, "standard"))
