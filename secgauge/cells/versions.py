"""The versions of the code that turned a cell's responses into its numbers."""

from typing import Literal

from pydantic import TypeAdapter

from secgauge.schemas.cell import Cell
from secgauge.schemas.run import CellRecord
from secgauge.tasks.extract.base import EXTRACTORS
from secgauge.tasks.extract.stage import methods_for
from secgauge.tasks.graph import STAGES
from secgauge.tasks.score.base import scorer_of
from secgauge.tasks.score.stage import version_for

Part = Literal["extractor", "scorer", "aggregation", "pipeline range"]
Versions = dict[Part, tuple[int, int]]

_FACT = "versions"
_VERSIONS = TypeAdapter(Versions)

# The first release recorded no versions. These parts were at version 2 in it, and the others at 1.
_EXTRACTORS_AT_2 = ("standard", "judge", "strict", "first", "last", "last-line", "raw-last")
_FORMATS_AT_1 = ("report", "short_answer")
_SCORERS_AT_2 = ("elements", "terms", "rules")


def with_versions(record: CellRecord, audit_version: int) -> CellRecord:
    """Return the record of a cell that was just scored, with the versions of its parts."""
    if not record.scored:
        return record
    spec, last = record.cell, record.artifacts["aggregate"]
    extractor = EXTRACTORS.find(f"{spec.pipeline.extract.method}:{spec.benchmark.format}")
    replayed = sum(each.version for each in methods_for(spec.benchmark.format).values())
    versions = {
        "extractor": [STAGES["extract"].version, extractor.version if extractor else 1],
        "scorer": [version_for(spec), scorer_of(spec).version],
        "aggregation": [STAGES["aggregate"].version, 0],
        "pipeline range": [audit_version, replayed],
    }
    last = last.model_copy(update={"facts": {**last.facts, _FACT: versions}})
    return record.model_copy(update={"artifacts": {**record.artifacts, "aggregate": last}})


def versions_of(record: CellRecord) -> Versions:
    """Return each part's version, or raise a `ValueError` if the record's are malformed."""
    facts = record.artifacts["aggregate"].facts if record.scored else {}
    return _of_first_release(record.cell) | _VERSIONS.validate_python(facts.get(_FACT, {}))


def _of_first_release(spec: Cell) -> Versions:
    pipeline = spec.pipeline
    is_at_2 = pipeline.extract.method in _EXTRACTORS_AT_2
    return {
        "extractor": (2, 2 if is_at_2 and spec.benchmark.format not in _FORMATS_AT_1 else 1),
        "scorer": (1, 2 if pipeline.score.method in _SCORERS_AT_2 else 1),
        "aggregation": (2, 0),
        "pipeline range": (1, 0),
    }
