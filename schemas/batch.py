"""What the store records of a batch at a provider, from before it is submitted."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from secgauge.schemas.model import ModelSpec
from secgauge.schemas.settings import GenerateSettings

BatchState = Literal[
    "open", "completed", "expired", "cancelled", "failed", "too_large", "unsent", "lost"
]
"""`too_large` passed a limit of the account, `unsent` was never created, and `lost` is gone."""


class BatchAsker(BaseModel):
    """A cell that has requests in a batch."""

    model_config = ConfigDict(defer_build=True)

    asked_by: str
    settings: GenerateSettings


class BatchRejection(BaseModel):
    """An objection to a parameter, with the fields of the `Adjustment` that fixes it."""

    model_config = ConfigDict(defer_build=True)

    adjustment: dict[str, Any]
    message: str


class BatchRecord(BaseModel):
    """It holds no key. Times are seconds since the epoch."""

    model_config = ConfigDict(defer_build=True)

    token: str
    """Our own name for the batch, which starts the id of each of its requests."""
    model: ModelSpec
    identity: dict[str, str]
    draw: str
    path: str
    """The API's path for each request, such as /chat/completions."""
    askers: list[BatchAsker]
    n_requests: int
    worst_usd: float
    recorded_at: float
    prepared: dict[str, Any] | None = None
    """What the provider's API needs to create the batch, and to find it again."""
    sent_at: float | None = None
    """Set before the call that creates the batch. Until then, it does not exist."""
    missed_at: float | None = None
    """When the batch was first looked for in vain, after that call had no clear reply."""
    batch_id: str | None = None
    short_downloads: int = 0
    """How often the results had fewer successes than the provider counts."""
    state: BatchState = "open"
    """Any other state means that all the results are stored."""
    cost_usd: float = 0.0
    failure: str | None = None
    """Why no other batch would fare better."""
    rejections: dict[str, BatchRejection] = Field(default_factory=dict)
    """By the key of the first request of each asker that met one."""
    files: list[str] = Field(default_factory=list)
    """The provider's files of results."""
    is_cleared: bool = False
    """Whether the provider's copies of the requests and results have been deleted."""

    @property
    def is_open(self) -> bool:
        return self.state == "open"

    @property
    def name(self) -> str:
        return self.batch_id or self.token
