"""What every parser makes of a file: one model's rows, each with what may identify its item."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from pydantic import JsonValue

from secgauge.schemas.messages import ToolCall
from secgauge.tasks.dataset.sources import digest_of

Message = tuple[str, str]
"""A role, and what it says."""

JoinedBy = Literal["text", "text or id", "place"]


@dataclass(kw_only=True, eq=False)
class Recorded:
    """One response. None means that the file does not record it."""

    place: str
    """Where the user finds it in the file, such as "line 3"."""
    response: str | None = None
    messages: Sequence[Message] = ()
    """Every message that was sent."""
    item_id: str | None = None
    row: int | None = None
    """The item's place in the benchmark, from 1, as the file has it."""
    question: str | None = None
    choices: Sequence[str] | None = None
    """The options, in the order shown."""
    gold: str | None = None
    """The recorded gold, which is only used to check a match."""
    repeat: int | None = None
    """The repeat's number, of which only the order counts."""
    reasoning: str | None = None
    finish_reason: str | None = None
    tool_calls: Sequence[ToolCall] = ()
    refused: bool = False
    """Whether the endpoint itself marked the reply as a refusal."""
    error: str | None = None
    option_logprobs: Sequence[float | None] | None = None
    served_model: str | None = None
    attempt: Mapping[str, Any] | None = None
    """Some fields of `ATTEMPT`."""

    @property
    def prompt(self) -> str | None:
        return next((text for role, text in reversed(self.messages) if role == "user"), None)


@dataclass(kw_only=True)
class Recording:
    path: Path
    kind: str
    """The kind of file, such as "Inspect log"."""
    rows: list[Recorded]
    joined_by: JoinedBy = "text"
    """`text`: ids are the tool's own numbering, and only tell items with one text apart."""
    model: str | None = None
    """The name that the file, or one beside it, records."""
    named_by_folder: bool = False
    """With no recorded name, the model is called after the file's folder and not the file."""
    holds_answers: bool = False
    """Its responses are answers that the benchmark's authors have extracted already."""
    settings: dict[str, JsonValue] = field(default_factory=dict)
    """The prompt and generate fields that the file records."""
    notes: Sequence[str] = ()
    """What the user should know of how the file was read."""
    rows_digest: str | None = None
    """Set for a frame, whose `path` is only its title."""

    @cached_property
    def digest(self) -> str:
        return self.rows_digest or digest_of(self.path)


def asked(prompt: str | None) -> list[Message]:
    return [("user", prompt)] if prompt and prompt.strip() else []
