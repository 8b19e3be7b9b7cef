"""The protocol between the generate stage and a provider."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from secgauge.schemas.errors import IncompleteError, SecgaugeError
from secgauge.schemas.messages import Message as Message
from secgauge.schemas.messages import Tool, ToolCall
from secgauge.schemas.model import ModelSpec
from secgauge.schemas.registry import Registry
from secgauge.schemas.settings import GenerateSettings

Outcome = Literal["ok", "refused", "error"]


@dataclass(frozen=True, slots=True)
class Query:
    messages: Sequence[Message]
    labels: Sequence[str] = ()
    """The options' labels, whose log-probabilities are wanted in logprob mode."""
    tools: Sequence[Tool] = ()
    """The tools on offer. A provider whose body is the same without them is refused."""
    is_conversation: bool = False
    """Whether the item itself has several turns, so that it matters who said what."""
    json_schema: dict[str, Any] | None = None
    """The schema to hold the reply to. A provider whose body is the same without it is refused."""


@dataclass(frozen=True, slots=True)
class Request:
    key: str
    """The response's key. It differs between repeats and draws, so it can seed sampling."""
    body: dict[str, Any]


@dataclass(slots=True)
class Attempt:
    started_at: float
    """Seconds since the epoch."""
    outcome: Outcome
    latency_s: float | None
    """None for a request in a batch, which has no timings."""
    http_status: int | None = None
    error: str | None = None
    ttft_s: float | None = None
    tpot_s: float | None = None
    input_tokens: int | None = None
    """All input tokens, the cached ones included."""
    cached_tokens: int | None = None
    output_tokens: int | None = None
    """All output tokens, reasoning included."""
    reasoning_tokens: int | None = None
    cost_usd: float | None = None
    most_cost_usd: float | None = None
    """The worst case of an attempt that may have been billed and whose cost is unknown."""
    in_flight: int | None = None
    """The run's attempts at the endpoint when this one began, itself included."""


@dataclass(slots=True)
class Reply:
    """How a request ended, after all its attempts. No field holds a secret."""

    outcome: Outcome
    attempts: list[Attempt] = field(default_factory=list)
    response: str | None = None
    reasoning: str | None = None
    finish_reason: str | None = None
    """Why generation ended: `stop`, `length`, or any other reason as the endpoint names it."""
    error: str | None = None
    option_logprobs: list[float | None] | None = None
    served_model: str | None = None
    fingerprint: str | None = None
    raw: str | None = None
    """The last reply's body. A stream is kept as the one reply that its events add up to."""
    tool_calls: list[ToolCall] | None = None


@dataclass(frozen=True)
class Adjustment:
    """A change to one pipeline field that an endpoint requires."""

    field: str
    """The pipeline field, such as `generate.temperature`."""
    action: Literal["drop", "rename", "raise", "lower"]
    to: str | float | None = None
    """The new name, the minimum or the maximum."""


class RejectedParameterError(SecgaugeError):
    """A rejection that `adjustment` would fix. Its text is the endpoint's own message."""

    def __init__(self, adjustment: Adjustment, message: str) -> None:
        super().__init__(message)
        self.adjustment = adjustment


class EndpointError(IncompleteError):
    """An error that no further request can get past: a bad key, no quota, no server."""


class Receiver(Protocol):
    def receive(self, request: Request, reply: Reply) -> None:
        """Take a reply as soon as it has ended. This must be quick, and never raise."""

    @property
    def stopping(self) -> bool:
        """Whether to start no further request or retry, and wait for those in flight."""

    @property
    def interrupted(self) -> bool:
        """Whether to give up the requests in flight too."""


class Provider(Protocol):
    """A way to reach a model. Making one checks its `ModelSpec`, and loads and sends nothing."""

    def identity(self) -> Mapping[str, str]:
        """Return `endpoint`, `model` and any `revision`, which are part of a response's key."""

    def check(self) -> None:
        """Refuse, without a request, what must fail in `send`: a missing key or package."""

    def body(
        self, query: Query, settings: GenerateSettings, adjustments: Sequence[Adjustment]
    ) -> dict[str, Any]:
        """Return the request as sent, without secrets. Refuse what the provider cannot do."""

    def send(
        self, requests: Sequence[Request], settings: GenerateSettings, receiver: Receiver
    ) -> None:
        """Send the requests, in about their order, and hand each reply to `receiver`.

        Raises `RejectedParameterError` or `EndpointError`, or `BadInputError` for a model that
        does not exist, once the replies in flight have been handed over.
        """

    def cost(self, input_tokens: int, output_tokens: int) -> float | None:
        """Return the US dollars for one request of this size, or None if that is unknown."""


PROVIDERS: Registry[Callable[[ModelSpec], Provider]] = Registry(
    "provider", "secgauge.providers.builtin"
)
