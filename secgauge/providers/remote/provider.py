"""A model behind an HTTP endpoint."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from secgauge.providers.apis.base import Json
from secgauge.providers.base import Adjustment, Query, Request
from secgauge.providers.remote.address import Address, Service
from secgauge.providers.remote.pricing import Pricing
from secgauge.providers.remote.scheduled import ScheduledProvider
from secgauge.schemas.model import ModelSpec
from secgauge.schemas.settings import GenerateSettings

if TYPE_CHECKING:
    from secgauge.providers.remote.channel import Channel

_OLLAMA_PORT = 11434


class RemoteProvider(ScheduledProvider):
    def __init__(self, service: Service, model: ModelSpec, in_batch: bool = False) -> None:
        self._address = Address.of(service, model)
        self._api = self._address.api
        super().__init__(model, Pricing(model, self._address, in_batch))

    @property
    def address(self) -> Address:
        return self._address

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

    def _channel(self, first: Request, settings: GenerateSettings) -> "Channel":
        from secgauge.providers.remote.channel import ApiChannel

        self._address.service.check_request(self._address, first.body)
        return ApiChannel(self._address, settings, self._api.path(first.body))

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
