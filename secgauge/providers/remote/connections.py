"""The connections to one endpoint."""

import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import httpx2

from secgauge.providers.remote.network import transport_options
from secgauge.schemas.errors import BadInputError

_LIMITS = httpx2.Limits(keepalive_expiry=4.0)
_EXTENSIONS = {"timeout": httpx2.Timeout(None, connect=5.0).as_dict()}
# A reply can be silent for minutes, and a firewall or NAT would forget the connection.
_PROBE_EVERY_S = 60
_KEEP_ALIVE = [
    (socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1),
    *(
        (socket.IPPROTO_TCP, getattr(socket, name), _PROBE_EVERY_S)
        for name in ("TCP_KEEPIDLE", "TCP_KEEPALIVE", "TCP_KEEPINTVL")
        if hasattr(socket, name)
    ),
]


class Connections:
    """The connections to one URL, for use on one event loop.

    Each request in flight has an httpx transport to itself, since a shared pool is searched at
    every request. Unlike a client, a transport keeps no cookies and follows no redirects.
    """

    def __init__(self, url: str, headers: dict[str, str]) -> None:
        try:
            self._url = httpx2.URL(url)
        except httpx2.InvalidURL as error:
            raise BadInputError(f"The address {url} is not valid. {error}") from None
        self._headers = httpx2.Headers(headers, encoding="utf-8")
        self._options = transport_options(url)
        self._idle: list[httpx2.AsyncHTTPTransport] = []
        self._users = 0
        self.have_worked = False

    @asynccontextmanager
    async def shared(self) -> AsyncIterator["Connections"]:
        """Yield these connections, or those in use with the same URL and headers."""
        key = (self._url, *self._headers.raw)
        shared = _in_use.setdefault(key, self)
        shared._users += 1
        try:
            yield shared
        finally:
            shared._users -= 1
            if not shared._users:
                del _in_use[key]
                for transport in shared._idle:
                    await transport.aclose()

    @asynccontextmanager
    async def post(self, content: bytes, streamed: bool) -> AsyncIterator[httpx2.Response]:
        """Send `content`, and yield the response with its body still to be read."""
        request = httpx2.Request(
            "POST", self._url, headers=self._headers, content=content, extensions=_EXTENSIONS
        )
        if streamed and self._url.scheme == "http":
            # llama-server drops a connection after a stream, and without TLS a new one is cheap.
            request.headers["Connection"] = "close"
        if not self._idle:
            self._idle.append(
                httpx2.AsyncHTTPTransport(
                    **self._options, limits=_LIMITS, socket_options=_KEEP_ALIVE
                )
            )
        transport = self._idle.pop()
        try:
            response = await transport.handle_async_request(request)
            try:
                yield response
            finally:
                await response.aclose()
        except BaseException:
            await transport.aclose()
            raise
        self._idle.append(transport)


_in_use: dict[tuple[object, ...], Connections] = {}
