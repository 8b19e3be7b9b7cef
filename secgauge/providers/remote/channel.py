"""What a `Sender` makes its attempts at: an API's endpoint, a user's service or a function."""

import json
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager

from secgauge.providers.apis.base import LABELS, Json
from secgauge.providers.base import Request
from secgauge.providers.remote.address import Address
from secgauge.providers.remote.connections import Connections
from secgauge.providers.remote.exchange import Exchange, exchange
from secgauge.providers.remote.redaction import ApiReplyBuilder, ReplyBuilder
from secgauge.schemas.settings import GenerateSettings

_HEADERS = {
    "Content-Type": "application/json",
    "Accept": "application/json, text/event-stream",
    "Accept-Encoding": "identity",
    "User-Agent": "secgauge",
}
_ENCODER = json.JSONEncoder(separators=(",", ":"))


class Channel(ABC):
    """The way to a model for one batch. Its coroutines run on the shared loop."""

    def __init__(self, endpoint: str, builder: ReplyBuilder) -> None:
        self.endpoint = endpoint
        """What the rate limits belong to."""
        self.builder = builder

    @abstractmethod
    def opened(self) -> AbstractAsyncContextManager[None]:
        """Return the context within which attempts can be made."""

    @abstractmethod
    async def exchange(self, request: Request, content: bytes, seconds: float) -> Exchange:
        """Make one attempt, which ends within `seconds`."""

    def content(self, request: Request) -> bytes:
        """Return the bytes that each attempt sends."""
        return b""

    def reserved_tokens(self, body: Json) -> int:
        """Return the tokens that a rate limit counts for a request, at least."""
        return 0

    @property
    def was_reached(self) -> bool:
        """Whether any attempt has had a connection."""
        return True


class HttpChannel(Channel):
    def __init__(
        self, endpoint: str, builder: ReplyBuilder, url: str, *headers: Mapping[str, str]
    ) -> None:
        """Later `headers` replace earlier ones of the same name."""
        super().__init__(endpoint, builder)
        merged = {k.lower(): v for each in (_HEADERS, *headers) for k, v in each.items()}
        self._connections = Connections(url, merged)

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[None]:
        async with self._connections.shared() as self._connections:
            yield

    @property
    def was_reached(self) -> bool:
        return self._connections.have_worked


class ApiChannel(HttpChannel):
    def __init__(self, address: Address, settings: GenerateSettings, path: str) -> None:
        self._address, self._api, service, key = (
            address,
            address.api,
            address.service,
            address.key(),
        )
        url = service.request_url(address, path)
        builder = ApiReplyBuilder(address, key, settings, url)
        headers = service.headers(address, key), address.added_headers()
        super().__init__(address.base_url, builder, url, *headers)

    def content(self, request: Request) -> bytes:
        return encoded({name: value for name, value in request.body.items() if name != LABELS})

    def reserved_tokens(self, body: Json) -> int:
        return self._address.reserved_tokens(body)

    async def exchange(self, request: Request, content: bytes, seconds: float) -> Exchange:
        return await exchange(self._connections, self._api, request.body, content, seconds)


def encoded(value: object) -> bytes:
    return _ENCODER.encode(value).encode()
