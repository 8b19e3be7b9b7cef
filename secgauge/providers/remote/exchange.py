"""One attempt: post a body, and read what comes back within a time and a size."""

import asyncio
import json
import time
from dataclasses import dataclass, field

import httpcore2
import httpx2

from secgauge.providers.apis import responses
from secgauge.providers.apis.base import Api, Json, ParsedReply, as_object
from secgauge.providers.remote.connections import Connections
from secgauge.providers.remote.faults import Fault, FaultKind, error_in, fault_of
from secgauge.providers.remote.sse import EventReader

LARGEST_REPLY_BYTES = 64 * 2**20
_WAIT_AFTER_LAST_EVENT_S = 0.25
_LAST_EVENTS = ("message_stop", *responses.LAST_EVENTS)


@dataclass(slots=True)
class Exchange:
    """The result of one attempt. Its texts may still hold the key."""

    parsed: ParsedReply = field(default_factory=ParsedReply)
    fault: Fault | None = None
    status: int | None = None
    raw: str | None = None
    latency_s: float = 0.0
    ttft_s: float | None = None
    tpot_s: float | None = None


class _TooLargeError(Exception):
    pass


class _EventStream:
    def __init__(self, api: Api) -> None:
        self._assembler = api.assembler()
        self._reader = EventReader()
        self._error: Json | None = None
        self.has_events = False
        self.ended = False
        self.tokens = 0
        """The events that carried generated text."""
        self.first_token_at = self.last_token_at = 0.0

    def reply(self) -> Json | None:
        return {"error": self._error} if self._error else self._assembler.reply()

    def feed(self, chunk: bytes) -> None:
        for data in self._reader.feed(chunk):
            if self.ended or not data.strip():
                continue
            if data.strip() == b"[DONE]":
                self.ended = True
                continue
            event = json_in(data.decode(errors="replace"))
            garbled = {"message": "An event of the stream is not JSON."} if event is None else None
            self._error = garbled or error_in(event)
            self.has_events = True
            self.ended = bool(self._error) or as_object(event).get("type") in _LAST_EVENTS
            if self._assembler.add(as_object(event)):
                self.last_token_at = time.monotonic()
                self.first_token_at = self.first_token_at or self.last_token_at
                self.tokens += 1


class ReplyReader:
    """A reply as it arrives. Without an `api`, a stream is read as any other body."""

    def __init__(self, api: Api | None = None) -> None:
        self._api = api
        self.status: int | None = None
        self.headers: dict[str, str] = {}
        self.chunks: list[bytes] = []
        """The body, unless it has turned out to be a stream."""
        self.stream: _EventStream | None = None
        self.ended_at: float | None = None

    def has_type(self, name: str) -> bool:
        return name in self.headers.get("content-type", "")

    def text(self) -> str:
        return b"".join(self.chunks).decode(errors="replace").removeprefix("\ufeff")

    async def read(self, response: httpx2.Response, timeout: asyncio.Timeout) -> None:
        self.status = response.status_code
        self.headers = dict(response.headers.multi_items())
        if self._api and self.status == 200 and self.has_type("event-stream"):
            self.stream = _EventStream(self._api)
        room = LARGEST_REPLY_BYTES
        async for chunk in response.aiter_bytes():  # Decompressed, a bounded piece at a time.
            room -= len(chunk)
            if room < 0:
                self.chunks.clear()
                raise _TooLargeError
            if not (self.stream and self.stream.has_events):
                self.chunks.append(chunk)
            if self.stream and not self.stream.ended:
                self.stream.feed(chunk)
                if self.stream.ended:
                    self.ended_at = time.monotonic()
                    timeout.reschedule(asyncio.get_running_loop().time() + _WAIT_AFTER_LAST_EVENT_S)


async def exchange(
    connections: Connections, api: Api, body: Json, content: bytes, seconds: float
) -> Exchange:
    reader, began = ReplyReader(api), time.monotonic()
    result = await post(connections, content, reader, seconds, bool(body.get("stream")))
    broken = result.fault
    if reader.status is not None and (broken is None or broken.kind is FaultKind.TRANSIENT):
        _interpret(result, reader, api, body)
        if reader.stream and reader.stream.tokens:
            _time_tokens(result, reader.stream, began)
    return result


async def post(
    connections: Connections,
    content: bytes,
    reader: ReplyReader,
    seconds: float,
    streamed: bool = False,
) -> Exchange:
    """Send `content` and have `reader` read the reply. A fault is one of the transport."""
    broken, began = None, time.monotonic()
    try:
        async with (
            asyncio.timeout(seconds) as timeout,
            connections.post(content, streamed) as response,
        ):
            await reader.read(response, timeout)
    except httpcore2.ConnectTimeout:
        broken = Fault(FaultKind.UNREACHABLE, "No connection: the connection timed out")
    except (httpcore2.ConnectError, httpcore2.ProxyError, UnicodeError) as error:
        # Only a handshake that the server hangs up on fails without a message.
        broken = Fault(FaultKind.UNREACHABLE, f"No connection: {str(error) or 'TLS failed'}")
    except (httpcore2.NetworkError, httpcore2.ProtocolError, httpx2.DecodingError) as error:
        broken = Fault(FaultKind.TRANSIENT, f"The connection broke: {str(error) or repr(error)}")
    except TimeoutError:
        broken = Fault(FaultKind.TRANSIENT, f"No whole reply within {seconds:.3g} s (timeout_s).")
    except _TooLargeError:
        broken = Fault(
            FaultKind.PERMANENT, f"The reply is larger than {LARGEST_REPLY_BYTES >> 20} MiB."
        )
    if broken is None or broken.kind is not FaultKind.UNREACHABLE:
        connections.have_worked = True
    latency_s = (reader.ended_at or time.monotonic()) - began
    return Exchange(fault=broken, status=reader.status, latency_s=latency_s)


def whole_reply(status: int, content: bytes, api: Api, body: Json) -> Exchange:
    """Return what a reply that came by another way, as in a batch, would have been read as."""
    reader, result = ReplyReader(), Exchange(status=status)
    reader.status, reader.chunks = status, [content]
    _interpret(result, reader, api, body)
    return result


def _interpret(result: Exchange, reader: ReplyReader, api: Api, body: Json) -> None:
    text = result.raw = reader.text()
    status, stream = reader.status or 0, reader.stream
    if not 200 <= status < 300:
        result.fault = fault_of(status, reader.headers, json_in(text), text)
        return
    payload = json_in(text)
    if payload is None and not stream and text.lstrip().startswith(("data:", "event:", ":")):
        stream = _EventStream(api)
        stream.feed(b"".join(reader.chunks))
    if stream and payload is None:
        if result.fault is None:
            stream.feed(b"\n\n")
        payload = stream.reply()
        if stream.has_events:
            # Events hold many times the bytes of their text, and may split a key between them.
            text = json.dumps(payload, ensure_ascii=False)
            result.raw = None if payload is None else text
    if payload is None:
        cause = "The stream ended early." if stream else f"The reply is not JSON: {text.strip()}"
        result.fault = result.fault or Fault(FaultKind.TRANSIENT, cause)
        return
    # A reply that is whole counts, even if the connection broke after it.
    parsed = result.parsed = api.read(as_object(payload), body)
    if error_in(payload) and not parsed.refused:
        result.fault = fault_of(status, reader.headers, payload, text)
    elif parsed.failure:
        result.fault = Fault(FaultKind.TRANSIENT, parsed.failure)
    elif parsed.discarded:
        result.fault = Fault(FaultKind.PERMANENT, parsed.discarded)
    else:
        result.fault = (
            Fault(FaultKind.UNSUPPORTED, parsed.unsupported) if parsed.unsupported else None
        )


def _time_tokens(result: Exchange, stream: _EventStream, began: float) -> None:
    result.ttft_s = stream.first_token_at - began
    usage = result.parsed.usage
    # Reasoning that is not shown happens before the first token that is.
    hidden = 0 if result.parsed.reasoning else usage.reasoning or 0
    tokens = stream.tokens if usage.output is None else usage.output - hidden
    if tokens > 1 and stream.tokens > 1:
        result.tpot_s = (stream.last_token_at - stream.first_token_at) / (tokens - 1)


def json_in(text: str) -> object:
    """Return the value that a text holds, or None if it is not JSON."""
    try:
        return json.loads(text, strict=False) if "\x00" in text else json.loads(text)
    except (ValueError, RecursionError):
        return None
