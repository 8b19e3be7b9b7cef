"""Connections, through httpx's transport layer (httpcore) on asyncio's own streams.

A full httpx client spends over half of a request's CPU on cookies, URLs and anyio, and its shared
pool is rescanned at every request. So each request in flight has a pool of one connection.
"""

import asyncio
import ssl
from collections.abc import Iterable
from contextlib import AbstractAsyncContextManager
from functools import cache
from typing import Any
from urllib.parse import unquote, urlsplit

import httpcore

from secgauge.providers.remote.address import is_loopback
from secgauge.schemas.errors import BadInputError

_CONNECT_TIMEOUT_S = 5.0
_KEEP_ALIVE_S = 4.0

UNREACHABLE = (httpcore.ConnectError, httpcore.ProxyError)
BROKEN = (httpcore.NetworkError, httpcore.ProtocolError, httpcore.TimeoutException)


class _Stream(httpcore.AsyncNetworkStream):
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader = reader
        self._writer = writer
        self._unsent: list[bytes] = []

    async def write(self, buffer: bytes, timeout: float | None = None) -> None:
        # Held until the next read, so that head and body leave in one system call.
        self._unsent.append(buffer)

    async def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        try:
            if self._unsent:
                self._writer.write(b"".join(self._unsent))
                self._unsent.clear()
            return await self._reader.read(max_bytes)
        except OSError as error:
            raise httpcore.ReadError(str(error)) from error

    async def aclose(self) -> None:
        self._writer.transport.abort()

    async def start_tls(
        self,
        ssl_context: ssl.SSLContext,
        server_hostname: str | None = None,
        timeout: float | None = None,
    ) -> httpcore.AsyncNetworkStream:
        try:
            await self._writer.start_tls(
                ssl_context,
                server_hostname=server_hostname,
                ssl_handshake_timeout=2 * _CONNECT_TIMEOUT_S,
            )
        except OSError as error:
            self._writer.transport.abort()
            raise httpcore.ConnectError(f"TLS failed: {error}") from error
        return self

    def get_extra_info(self, info: str) -> Any:
        if info == "is_readable":
            return self._reader.at_eof() or self._writer.is_closing()
        return None


class _Backend(httpcore.AsyncNetworkBackend):
    async def connect_tcp(
        self,
        host: str,
        port: int,
        timeout: float | None = None,
        local_address: str | None = None,
        socket_options: Iterable[Any] | None = None,
    ) -> httpcore.AsyncNetworkStream:
        try:
            async with asyncio.timeout(_CONNECT_TIMEOUT_S):
                return _Stream(*await asyncio.open_connection(host, port))
        except (OSError, UnicodeError) as error:
            raise httpcore.ConnectError(str(error) or "the connection timed out") from error


@cache
def _certificates() -> ssl.SSLContext:
    import httpx

    try:
        return httpx.create_ssl_context()
    except OSError as error:
        raise BadInputError(
            f"The certificates in SSL_CERT_FILE or SSL_CERT_DIR cannot be read: {error}."
        ) from None


def proxy_for(url: str) -> httpcore.Proxy | None:
    """The proxy that the environment names for `url`. Loopback never goes through one."""
    parts = urlsplit(url)
    if is_loopback(url):
        return None
    from urllib.request import getproxies, proxy_bypass

    proxies = getproxies()
    named = proxies.get(parts.scheme) or proxies.get("all")
    if not named or proxy_bypass(parts.netloc):
        return None
    try:
        proxy = urlsplit(named if "://" in named else f"http://{named}")
        user = proxy.username and (unquote(proxy.username), unquote(proxy.password or ""))
        if proxy.scheme in ("http", "https") and proxy.hostname:
            return httpcore.Proxy(
                f"{proxy.scheme}://{proxy.netloc.rpartition('@')[2]}",
                auth=user or None,
                ssl_context=_certificates() if proxy.scheme == "https" else None,
            )
    except (ValueError, TypeError):
        pass
    raise BadInputError(
        f"The proxy in {parts.scheme.upper()}_PROXY or ALL_PROXY is not an HTTP proxy's address. "
        f"Write it like http://proxy.example:3128, or add {parts.hostname} to NO_PROXY."
    )


class Connections:
    """All connections to one URL, for use on one event loop."""

    def __init__(self, url: str, headers: dict[str, str]) -> None:
        self._url = httpcore.URL(url)
        self._headers = [(name.encode(), value.encode()) for name, value in headers.items()]
        self._headers.append((b"Host", urlsplit(url).netloc.encode()))
        self._certificates = _certificates() if url.startswith("https:") else None
        self._proxy = proxy_for(url)
        self._all: set[httpcore.AsyncConnectionPool] = set()
        self._idle: list[httpcore.AsyncConnectionPool] = []

    def take(self) -> httpcore.AsyncConnectionPool:
        if self._idle:
            return self._idle.pop()
        line = httpcore.AsyncConnectionPool(
            ssl_context=self._certificates,
            proxy=self._proxy,
            keepalive_expiry=_KEEP_ALIVE_S,
            network_backend=_Backend(),
        )
        self._all.add(line)
        return line

    def give_back(self, line: httpcore.AsyncConnectionPool) -> None:
        self._idle.append(line)

    async def discard(self, line: httpcore.AsyncConnectionPool) -> None:
        await line.aclose()
        self._all.remove(line)

    def post(
        self, line: httpcore.AsyncConnectionPool, content: bytes, streamed: bool
    ) -> AbstractAsyncContextManager[httpcore.Response]:
        headers = [*self._headers, (b"Content-Length", b"%d" % len(content))]
        if streamed and self._certificates is None:
            # llama-server drops a connection after a stream, and without TLS a new one is cheap.
            headers.append((b"Connection", b"close"))
        return line.stream(b"POST", self._url, headers=headers, content=content)

    async def close(self) -> None:
        for line in self._all:
            await line.aclose()
