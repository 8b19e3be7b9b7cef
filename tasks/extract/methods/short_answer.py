"""A short answer is all that the response says outside its reasoning."""

from secgauge.tasks.extract.base import EXTRACTORS, Extraction, Extractor, Response
from secgauge.tasks.extract.reasoning import split_reasoning
from secgauge.tasks.extract.unanswered import unanswered


def _read(response: Response) -> Extraction:
    split = split_reasoning(response.text)
    verdict = unanswered(response, split)
    if verdict.status != "no_answer":
        return verdict
    text = split.visible.strip()
    start = split.offset + split.visible.index(text)
    return Extraction("answered", text, "whole-text", (start, start + len(text)))


EXTRACTORS.add("standard:short_answer", Extractor(_read, 1, "standard"))
