"""httpcore's network layer on asyncio's own transports.

Its usual one goes through anyio, whose scopes and checkpoints take a fifth of a request's CPU.
Only a connection has a time limit here, since an attempt as a whole has its own.
"""

import asyncio
import ssl
from collections import deque
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from typing import Any, cast

import httpcore2

_MOST_UNREAD_CHUNKS = 16
_NEXT_ADDRESS_AFTER_S = 0.25


class AsyncioBackend(httpcore2.AsyncNetworkBackend):
    async def connect_tcp(
        self,
        host: str,
        port: int,
        timeout: float | None = None,
        local_address: str | None = None,
        socket_options: Iterable[Any] | None = None,
    ) -> httpcore2.AsyncNetworkStream:
        async with _connecting(timeout):
            transport, stream = await asyncio.get_running_loop().create_connection(
                _Stream, host, port, happy_eyeballs_delay=_NEXT_ADDRESS_AFTER_S
            )
            for option in socket_options or ():
                transport.get_extra_info("socket").setsockopt(*option)
        return stream


@asynccontextmanager
async def _connecting(seconds: float | None) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(seconds):
            yield
    except TimeoutError:
        raise httpcore2.ConnectTimeout from None
    except OSError as error:
        raise httpcore2.ConnectError(str(error)) from None


class _Stream(asyncio.Protocol, httpcore2.AsyncNetworkStream):
    _transport: asyncio.Transport

    def __init__(self) -> None:
        self._unread: deque[bytes] = deque()
        self._changed = asyncio.Event()
        self._is_closed = False
        self._error: Exception | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self._unread.append(data)
        self._changed.set()
        if len(self._unread) == _MOST_UNREAD_CHUNKS:
            self._transport.pause_reading()

    def connection_lost(self, exc: Exception | None) -> None:
        self._is_closed, self._error = True, exc
        self._changed.set()

    async def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        while not self._unread:
            if self._error:
                raise httpcore2.ReadError(str(self._error))
            if self._is_closed:
                return b""
            self._transport.resume_reading()
            self._changed.clear()
            await self._changed.wait()
        data = self._unread.popleft()
        if len(data) > max_bytes:
            self._unread.appendleft(data[max_bytes:])
        return data[:max_bytes]

    async def write(self, buffer: bytes, timeout: float | None = None) -> None:
        if self._is_closed:
            raise httpcore2.WriteError("The connection is closed.")
        if buffer:
            self._transport.write(buffer)

    async def aclose(self) -> None:
        self._transport.abort()

    async def start_tls(
        self,
        ssl_context: ssl.SSLContext,
        server_hostname: str | None = None,
        timeout: float | None = None,
    ) -> httpcore2.AsyncNetworkStream:
        try:
            async with _connecting(timeout):
                secured = await asyncio.get_running_loop().start_tls(
                    self._transport, self, ssl_context, server_hostname=server_hostname
                )
                if secured is None:
                    raise ConnectionResetError
        except BaseException:
            self._transport.abort()
            raise
        self._transport = secured
        return self

    def get_extra_info(self, info: str) -> Any:
        if info == "is_readable":  # Of an idle connection, that means that it has ended.
            return bool(self._unread) or self._is_closed
        return self._transport.get_extra_info(info)
