"""The connections to one endpoint."""

import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import httpcore2
import httpx2

from secgauge.providers.remote.network import transport_options
from secgauge.providers.remote.sockets import AsyncioBackend
from secgauge.schemas.errors import BadInputError

_KEPT_IDLE_S = 4.0
_EXTENSIONS = {"timeout": {"connect": 5.0}}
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

    Each request in flight has a pool to itself, since a shared pool is searched at every
    request. Unlike an httpx client, a pool keeps no cookies and follows no redirects.
    """

    def __init__(self, url: str, headers: dict[str, str]) -> None:
        try:
            parsed = httpx2.URL(url)
        except httpx2.InvalidURL as error:
            raise BadInputError(f"The address {url} is not valid. {error}") from None
        self._url = _core_url(parsed)
        self._headers = [(b"Host", parsed.netloc), *httpx2.Headers(headers, encoding="utf-8").raw]
        if "host" in headers:
            del self._headers[0]
        self._options = transport_options(url)
        self._idle: list[httpcore2.AsyncConnectionPool] = []
        self._users = 0
        self.have_worked = False

    @asynccontextmanager
    async def shared(self) -> AsyncIterator["Connections"]:
        """Yield these connections, or those in use with the same URL and headers."""
        key = (bytes(self._url), *self._headers)
        shared = _in_use.setdefault(key, self)
        shared._users += 1
        try:
            yield shared
        finally:
            shared._users -= 1
            if not shared._users:
                del _in_use[key]
                for pool in shared._idle:
                    await pool.aclose()

    @asynccontextmanager
    async def post(self, content: bytes, streamed: bool) -> AsyncIterator[httpx2.Response]:
        """Send `content`, and yield the response with its body still to be read."""
        headers = [*self._headers, (b"Content-Length", b"%d" % len(content))]
        if streamed and self._url.scheme == b"http":
            # llama-server drops a connection after a stream, and without TLS a new one is cheap.
            headers.append((b"Connection", b"close"))
        request = httpcore2.Request(
            b"POST", self._url, headers=headers, content=content, extensions=_EXTENSIONS
        )
        pool = self._idle.pop() if self._idle else self._new_pool()
        try:
            reply = await pool.handle_async_request(request)
            try:
                yield httpx2.Response(reply.status, headers=reply.headers, stream=_Body(reply))
            finally:
                await reply.aclose()
        except BaseException:
            await pool.aclose()
            raise
        self._idle.append(pool)

    def _new_pool(self) -> httpcore2.AsyncConnectionPool:
        proxy = self._options["proxy"]
        return httpcore2.AsyncConnectionPool(
            ssl_context=self._options["verify"],
            proxy=None
            if proxy is None
            else httpcore2.Proxy(_core_url(proxy.url), proxy.raw_auth, None, proxy.ssl_context),
            keepalive_expiry=_KEPT_IDLE_S,
            network_backend=AsyncioBackend(),
            socket_options=_KEEP_ALIVE,
        )


class _Body(httpx2.AsyncByteStream):
    """A reply's bytes, for httpx to decompress."""

    def __init__(self, reply: httpcore2.Response) -> None:
        self._reply = reply

    def __aiter__(self) -> AsyncIterator[bytes]:
        return self._reply.aiter_stream()


def _core_url(url: httpx2.URL) -> httpcore2.URL:
    return httpcore2.URL(
        scheme=url.raw_scheme, host=url.raw_host, port=url.port, target=url.raw_path
    )


_in_use: dict[tuple[object, ...], Connections] = {}
