"""The standard pipeline's extractors."""

import re
from functools import partial

from secgauge.tasks.extract.base import EXTRACTORS, Extraction, Extractor, Response
from secgauge.tasks.extract.reasoning import split_reasoning
from secgauge.tasks.extract.unanswered import unanswered

_PATTERNS = {
    "choice": r"\b[A-E]\b",
    "multi_choice": r"\b[A-E]\b",
    "true_false": r"\b[TFX]\b",
    "cwe": r"CWE-\d+",
    "cvss": r"CVSS:3\.1(?:/[A-Z]+:[A-Z]){8}",
    "techniques": r"T\d{4}(?:\.\d{3})?",
    "mitigations": r"M\d{4}",
    "actor": r"(?<=Answer: ).+",
    "number": r"\d+(?:\.\d+)?",
}


def _read(format: str, response: Response) -> Extraction:
    for line in reversed(split_reasoning(response.text).visible.splitlines()):
        if found := re.findall(_PATTERNS[format], line):
            is_set = format in ("multi_choice", "techniques", "mitigations")
            return Extraction("answered", sorted(set(found)) if is_set else found[-1], "last")
    return unanswered(response)


for _format in _PATTERNS:
    EXTRACTORS.add(f"standard:{_format}", Extractor(partial(_read, _format), 0, "standard"))
