"""The base of the providers whose requests get retries, pacing and permits from a `Sender`."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from secgauge.providers.apis.base import Json, Usage, tier_in
from secgauge.providers.base import Adjustment, Query, Receiver, Request
from secgauge.providers.permits import Permits
from secgauge.providers.remote.pricing import Pricing
from secgauge.providers.token_bounds import TokenBounds
from secgauge.schemas.model import ModelSpec
from secgauge.schemas.settings import GenerateSettings

if TYPE_CHECKING:
    from secgauge.providers.remote.channel import Channel


class ScheduledProvider(ABC):
    def __init__(self, model: ModelSpec, pricing: Pricing) -> None:
        self._model = model
        self._pricing = pricing

    @abstractmethod
    def identity(self) -> Mapping[str, str]: ...

    @abstractmethod
    def check(self) -> None: ...

    @abstractmethod
    def body(
        self, query: Query, settings: GenerateSettings, adjustments: Sequence[Adjustment]
    ) -> Json: ...

    @abstractmethod
    def _channel(self, first: Request, settings: GenerateSettings) -> "Channel":
        """Return the way to the model for a batch that begins with this request."""

    def send(
        self,
        requests: Sequence[Request],
        settings: GenerateSettings,
        receiver: Receiver,
        permits: Permits | None = None,
    ) -> None:
        if requests:
            from secgauge.providers.remote.sending import Sender

            channel = self._channel(requests[0], settings)
            Sender(channel, self._model, self._pricing, receiver, permits).send(requests)

    def cost(
        self, input_tokens: int, output_tokens: int, extra: Mapping[str, Any] | None = None
    ) -> float | None:
        usage = Usage(input=input_tokens, output=output_tokens)
        return self._pricing.of_tokens(usage, tier_in(extra or {}))

    def most_cost(self, body: Json, bounds: TokenBounds) -> float | None:
        return self._pricing.at_most(body, bounds)

    @property
    def swaps_models(self) -> bool:
        return bool(self._model.take_turns)
