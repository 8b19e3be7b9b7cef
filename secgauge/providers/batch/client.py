"""The HTTP calls of a batch API. Each is made once, and only to the model's own address."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import httpx2

from secgauge.providers.apis.base import Json, as_object
from secgauge.providers.remote.address import Address
from secgauge.providers.remote.exchange import LARGEST_REPLY_BYTES, Exchange, json_in
from secgauge.providers.remote.faults import RETRIED, Fault, FaultKind, fault_of
from secgauge.providers.remote.network import transport_options

_CONNECT_S = 10.0
_SILENCE_S = 120.0


class CallError(Exception):
    """A call that failed. Its exchange may still hold the key."""

    def __init__(self, fault: Fault, status: int | None = None) -> None:
        super().__init__(fault.kind.name)
        self.fault, self.status = fault, status

    @property
    def exchange(self) -> Exchange:
        return Exchange(fault=self.fault, status=self.status)

    @property
    def may_pass(self) -> bool:
        """Whether the same call may succeed later."""
        return self.fault.kind in RETRIED

    @property
    def had_no_effect(self) -> bool:
        """Whether the server certainly did not act on the call."""
        was_refused = self.status is not None and 300 <= self.status < 500 and self.status != 408
        return was_refused or self.fault.kind in (FaultKind.UNREACHABLE, FaultKind.THROTTLED)


def garbled(message: str) -> CallError:
    return CallError(Fault(FaultKind.TRANSIENT, message))


class BatchClient:
    def __init__(self, address: Address) -> None:
        self._url = address.base_url
        named = address.service.headers(address, address.key()), address.added_headers()
        self._headers = {"user-agent": "secgauge"}
        self._headers |= {name.lower(): value for each in named for name, value in each.items()}
        self._timeout = httpx2.Timeout(min(address.model.timeout_s, _SILENCE_S), connect=_CONNECT_S)

    def call(self, method: str, path: str, **sent: Any) -> Json:
        with self._reply(method, path, **sent) as reply:
            payload = json_in(_text(reply))
        if method != "DELETE" and not isinstance(payload, dict):
            raise garbled("The reply is not a JSON object.")
        return as_object(payload)

    def delete(self, path: str) -> None:
        """Delete something, unless it is gone already."""
        try:
            self.call("DELETE", path)
        except CallError as error:
            if error.status != 404:
                raise

    def lines(self, path: str) -> Iterator[Json]:
        """Yield the objects in a JSONL file as they arrive, leaving out any other line."""
        with self._reply("GET", path) as reply:
            for line in split_lines(reply.iter_bytes()):
                if entry := as_object(json_in(line.decode("utf-8-sig", errors="replace"))):
                    yield entry

    @contextmanager
    def _reply(self, method: str, path: str, **sent: Any) -> Iterator[httpx2.Response]:
        transport = httpx2.HTTPTransport(**transport_options(self._url))
        options = {"headers": self._headers, "timeout": self._timeout, "trust_env": False}
        try:
            with (
                httpx2.Client(transport=transport, **options) as client,  # type: ignore[arg-type]
                client.stream(method, self._url + path, **sent) as reply,
            ):
                if not reply.is_success:
                    text, status = _text(reply), reply.status_code
                    raise CallError(fault_of(status, reply.headers, json_in(text), text), status)
                yield reply
        except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError) as error:
            raise CallError(Fault(FaultKind.UNREACHABLE, f"No connection: {error}")) from None
        except httpx2.HTTPError as error:
            raise garbled(f"The connection broke: {str(error) or repr(error)}") from None


def split_lines(chunks: Iterator[bytes], longest: int = LARGEST_REPLY_BYTES) -> Iterator[bytes]:
    """Yield the lines in `chunks`, but for those over `longest` bytes."""
    begun: list[bytes] = []
    size = 0
    for chunk in chunks:
        *ends, rest = chunk.split(b"\n")
        for end in ends:
            if size + len(end) <= longest:
                yield b"".join([*begun, end])
            begun, size = [], 0
        size += len(rest)
        if size <= longest:
            begun.append(rest)
    if 0 < size <= longest:
        yield b"".join(begun)


def _text(reply: httpx2.Response) -> str:
    content = bytearray()
    for chunk in reply.iter_bytes():
        content += chunk
        if len(content) > LARGEST_REPLY_BYTES:
            raise garbled(f"The reply is larger than {LARGEST_REPLY_BYTES >> 20} MiB.")
    return content.decode("utf-8-sig", errors="replace")
