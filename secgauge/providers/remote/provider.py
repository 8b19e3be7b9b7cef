"""A model behind an HTTP endpoint."""

from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import urlsplit

from secgauge.providers.apis.base import Json, Usage, tier_in
from secgauge.providers.base import Adjustment, Query, Receiver, Request
from secgauge.providers.permits import Permits
from secgauge.providers.remote.address import Address, Service
from secgauge.providers.remote.pricing import Pricing
from secgauge.providers.token_bounds import TokenBounds
from secgauge.schemas.model import ModelSpec
from secgauge.schemas.settings import GenerateSettings

_OLLAMA_PORT = 11434


class RemoteProvider:
    def __init__(self, service: Service, model: ModelSpec) -> None:
        self._address = Address.of(service, model)
        self._api = self._address.api
        self._pricing = Pricing(self._address)

    def identity(self) -> Mapping[str, str]:
        address = self._address
        identity = {
            "endpoint": address.base_url,
            "model": address.model.name,
            "api": self._api.name,
        }
        return identity | ({"api_version": address.version} if address.version else {})

    def check(self) -> None:
        self._address.key()
        self._address.added_headers()

    def body(
        self, query: Query, settings: GenerateSettings, adjustments: Sequence[Adjustment]
    ) -> dict[str, Any]:
        body = {"model": self._address.model.name} | self._api.body(query, settings, adjustments)
        return _merged(body, settings.extra) if settings.extra else body

    def send(
        self,
        requests: Sequence[Request],
        settings: GenerateSettings,
        receiver: Receiver,
        permits: Permits | None = None,
    ) -> None:
        if requests:
            from secgauge.providers.remote.sending import Sender

            self._address.service.check_request(self._address, requests[0].body)
            Sender(self._address, self._pricing, settings, receiver, permits).send(requests)

    def cost(
        self, input_tokens: int, output_tokens: int, extra: Mapping[str, Any] | None = None
    ) -> float | None:
        usage = Usage(input=input_tokens, output=output_tokens)
        return self._pricing.of_tokens(usage, tier_in(extra or {}))

    def most_cost(self, body: Json, bounds: TokenBounds) -> float | None:
        return self._pricing.at_most(body, bounds)

    @property
    def swaps_models(self) -> bool:
        address = self._address
        if address.model.take_turns is not None:
            return address.model.take_turns
        return address.service.swaps_models or urlsplit(address.base_url).port == _OLLAMA_PORT


def _merged(body: Json, extra: Mapping[str, Any]) -> Json:
    """Return `body` with `extra` merged in at every depth. A null removes its field."""
    merged = dict(body)
    for name, value in extra.items():
        if value is None:
            merged.pop(name, None)
        elif isinstance(value, dict) and isinstance(merged.get(name), dict):
            merged[name] = _merged(merged[name], value)
        else:
            merged[name] = value
    return merged
