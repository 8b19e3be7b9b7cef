"""Classes, named by any of their wordings."""

import re
from functools import lru_cache

from secgauge.schemas.classes import LabelClass, class_key
from secgauge.tasks.extract.candidates.base import Candidate, Choices, Vocabulary, lower, narrow
from secgauge.tasks.extract.patterns import near_ends
from secgauge.tasks.formats.label import names_by_key


@lru_cache(maxsize=16)
def class_vocabulary(classes: tuple[LabelClass, ...]) -> Vocabulary:
    names = names_by_key(classes)
    wordings = [lower(narrow(each)) for one in classes for each in (one.name, *one.aliases)]
    spelt = [
        "[ _-]?".join(map(re.escape, re.split(r"[ _-]+", each)))
        for each in sorted(wordings, key=len, reverse=True)
    ]
    pattern = re.compile(rf"(?<![a-z0-9])(?:{'|'.join(spelt)})(?![a-z0-9])")

    def find(text: str, choices: Choices) -> list[Candidate]:
        found = near_ends(pattern.finditer(lower(text))) if classes else []
        named = ((each.span(), names.get(class_key(each[0]))) for each in found)
        return [Candidate(*span, name) for span, name in named if name]

    return Vocabulary(find)
