"""The standard pipeline's extractors."""

from functools import partial

from secgauge.tasks.extract.base import EXTRACTORS, Extractor
from secgauge.tasks.extract.candidates.vocabularies import NEWER_THAN_PLUGINS, VOCABULARIES
from secgauge.tasks.extract.standard.reader import read

for _format, _vocabulary in VOCABULARIES.items():
    _extractor = Extractor(partial(read, _vocabulary), 3, "standard")
    EXTRACTORS.add(f"standard:{_format}", _extractor, yields=_format in NEWER_THAN_PLUGINS)
