"""What an extractor is. It never sees the gold."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import polars as pl

from secgauge.schemas.artifacts import Status
from secgauge.schemas.cell import Cell
from secgauge.schemas.classes import LabelClass
from secgauge.schemas.messages import ToolCall
from secgauge.schemas.registry import Registry
from secgauge.tasks.context import Context

Family = Literal["standard", "panel", "native", "other"]

OPENING = "opening"
"""The extractor that takes a cut-off reply for compliance, if it had begun to help."""

JUDGE_READ, JUDGES_DIFFER = "judge", "judges-differ"
JUDGE_ERROR, JUDGE_NOT_ASKED = "judge-error", "judge-not-asked"
"""The rules of a response that a judge has yet to read. It has no score until that is done."""
JUDGE_RULES = (JUDGE_READ, JUDGES_DIFFER, JUDGE_ERROR, JUDGE_NOT_ASKED)


@dataclass(frozen=True, slots=True)
class Response:
    text: str
    """The raw response, with any reasoning that the model wrote into it."""
    finish_reason: str | None = "stop"
    """Why the response ended, or None where that was not recorded."""
    choices: Mapping[str, str] | None = None
    """Option texts by their labels as shown."""
    option_logprobs: Sequence[float | None] | None = None
    classes: tuple[LabelClass, ...] = ()
    """The benchmark's classes, in a format that has them."""
    fields: frozenset[str] = frozenset()
    """The names of its outermost fields, in a format that has them."""
    repair_json: bool = False
    tool_calls: Sequence[ToolCall] = ()
    tools: tuple[str, ...] = ()
    """The names of the tools that were on offer."""
    prompt: str | None = None
    """The last user message. Only an extractor's `batch` is given it."""


@dataclass(frozen=True, slots=True)
class Extraction:
    status: Status
    answer: str | list[str] | None = None
    """The answer, which is None unless the status is `answered`. A set is a sorted list.

    Where refusals are what is measured, the status `refused` has the answer "refused".
    """
    rule: str | None = None
    span: tuple[int, int] | None = None
    """Where the answer stands in the raw text."""


class Unread(NamedTuple):
    item_id: str
    repeat: int
    response: Response


class Extractions(NamedTuple):
    found: Sequence[Extraction]
    """An extraction for each response given, in order."""
    calls: pl.DataFrame
    """Requests made on the way, in the schema `CALLS`."""
    problem: str | None
    """Why some responses are still to be read, and what to do about it."""
    facts: dict[str, Any]


@dataclass(frozen=True)
class Extractor:
    read: Callable[[Response], Extraction]
    version: int = 1
    family: Family = "other"
    """Its kind: `panel` for a plain one such as harnesses use, `native` for a benchmark's own."""
    batch: Callable[[Sequence[Unread], Cell, Context], Extractions] | None = None
    """Reads a cell's responses at once, with a model. `read` then serves where none may be used."""
    settings: Callable[[Cell], object] | None = None
    """Returns JSON for the stage's key. It is called before generation, so it may refuse too."""

    @property
    def costly(self) -> bool:
        """Whether the extractor spends money or minutes, so that the audit does not replay it."""
        return self.batch is not None


EXTRACTORS: Registry[Extractor] = Registry(
    "extractor",
    "secgauge.tasks.extract.methods",
    "secgauge.tasks.judge.extractor",
    "secgauge.tasks.judge.refusals",
)
"""The extractors, by `METHOD:FORMAT`, such as `standard:cwe`."""
