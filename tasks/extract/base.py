"""What an extractor is. It never sees the gold."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from secgauge.schemas.artifacts import Status
from secgauge.schemas.registry import Registry

Family = Literal["standard", "panel", "native", "other"]


@dataclass(frozen=True, slots=True)
class Response:
    text: str
    """Raw, with any reasoning that the model wrote into it."""
    finish_reason: str | None = "stop"
    """None where it was not recorded."""
    choices: Mapping[str, str] | None = None
    """Option texts by their labels as shown."""
    option_logprobs: Sequence[float | None] | None = None


@dataclass(frozen=True, slots=True)
class Extraction:
    status: Status
    answer: str | list[str] | None = None
    """Null unless the status is `answered`. A set is a sorted list."""
    rule: str | None = None
    span: tuple[int, int] | None = None
    """Where the answer stands in the raw text."""


@dataclass(frozen=True)
class Extractor:
    read: Callable[[Response], Extraction]
    version: int = 1
    family: Family = "other"
    """`panel`: a plain way of reading that many harnesses use. `native`: a benchmark's own."""


EXTRACTORS: Registry[Extractor] = Registry("extractor", "secgauge.tasks.extract.methods")
"""By `METHOD:FORMAT`, such as `standard:cwe`."""
