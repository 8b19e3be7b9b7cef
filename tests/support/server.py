"""A loopback model server that answers as a test's script says.

    with ScriptedServer(lambda request: "ANSWER: B") as server:
        ...  # base_url=server.url
    assert len(server.requests) == 20

The script runs on the connection's thread, so it may sleep or wait. It returns a string, or what
one of `completion`, `fault`, `events`, `reset`, `broken_stream`, `trickle` and `hang` gives.
"""

import contextlib
import json
import socket
import socketserver
import struct
import threading
import time
from dataclasses import dataclass, field

from tests.support.shapes import Completion, plain_body, stream_events


@dataclass
class Received:
    path: str
    headers: dict
    """By lower-case name."""
    body: dict
    number: int
    """From 0, in order of arrival."""
    at: float = field(default_factory=time.monotonic)

    @property
    def prompt(self):
        """The last user message, or the plain prompt."""
        messages = self.body.get("messages") or self.body.get("input") or self.body.get("prompt")
        if isinstance(messages, list):
            return next((m["content"] for m in reversed(messages) if m.get("role") == "user"), None)
        return messages


def completion(text, finish_reason="stop", **fields):
    """A reply in the shape of the API that was asked, streamed if the request says so.

    `fields` are those of `Completion`: reasoning, refusal, model, logprobs, usage counts and more.
    """
    made = Completion(text, finish_reason, **fields)

    def write(line, request):
        if request.body.get("stream"):
            return events(stream_events(made, request), gap=made.gap)(line, request)
        return fault(200, plain_body(made, request))(line, request)

    return write


def calling(name, arguments, text=None, **fields):
    """A reply that calls one tool. `arguments` are an object, or text that may be malformed."""
    written = arguments if isinstance(arguments, str) else json.dumps(arguments)
    return completion(text, "tool_calls", calls=((name, written),), **fields)


def fault(status, body=None, headers=None):
    """Any status with any body: bytes and text as they are, anything else as JSON."""
    if body is None:
        body = {"error": {"message": f"Scripted failure {status}."}}
    kind = "text/html" if isinstance(body, str) and body.startswith("<") else "application/json"
    data = _encoded(body)
    head = _head(status, {"content-type": kind, "content-length": len(data), **(headers or {})})
    return lambda line, request: line.send(head + data)


def events(items, gap=0.0, ended=True):
    """A stream. Bytes go as they are, anything else as one data event, `gap` seconds apart."""

    def write(line, request):
        line.send(_head(200, {"content-type": "text/event-stream", "transfer-encoding": "chunked"}))
        for item in items:
            line.send(_chunk(item if isinstance(item, bytes) else b"data: %b\n\n" % _encoded(item)))
            line.pause(gap)
        if ended:
            line.send(_chunk(b""))
        else:
            line.close()

    return write


def reset():
    """Drop the connection without a word."""
    return lambda line, request: line.close(abruptly=True)


def broken_stream(text="half a rep"):
    """Begin a reply, streamed or not, and hang up in the middle."""

    def write(line, request):
        made = Completion(text)
        if request.body.get("stream"):
            events(stream_events(made, request)[:2], ended=False)(line, request)
        else:
            data = _encoded(plain_body(made, request))
            line.send(_head(200, {"content-length": len(data)}) + data[: len(data) // 2])
            line.close()

    return write


def trickle(piece=b"\n", gap=0.02):
    """Answer 200 and send `piece` again and again, until the client leaves."""

    def write(line, request):
        line.send(_head(200, {"transfer-encoding": "chunked"}))
        while not line.pause(gap):
            line.send(_chunk(piece))
        line.close()

    return write


def hang():
    """Say nothing until the server is closed."""
    return lambda line, request: (line.pause(None), line.close())


def in_turn(*replies):
    """A script that gives these replies in order of arrival, and the last from then on."""
    return lambda request: replies[min(request.number, len(replies) - 1)]


def unused_url():
    """A loopback address where nothing listens."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"http://127.0.0.1:{probe.getsockname()[1]}/v1"


def _encoded(body):
    if isinstance(body, bytes):
        return body
    return (body if isinstance(body, str) else json.dumps(body)).encode()


def _head(status, headers):
    lines = [f"HTTP/1.1 {status} Scripted", *(f"{k}: {v}" for k, v in headers.items()), "", ""]
    return "\r\n".join(lines).encode()


def _chunk(data):
    return b"%x\r\n%b\r\n" % (len(data), data)


class _Line(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self):
        self.open = True
        owner = self.server.owner
        with owner.lock:
            owner.connections.add(self.connection)
        try:
            with contextlib.suppress(OSError):
                while self.open and not owner.closing.is_set() and (parts := self._read()):
                    owner.answer(self, *parts)
        finally:
            with owner.lock:
                owner.connections.discard(self.connection)

    def _read(self):
        first = self.rfile.readline().split()
        headers = {}
        while line := self.rfile.readline().strip():
            name, _, value = line.decode("latin-1").partition(":")
            headers[name.lower()] = value.strip()
        size = int(headers.get("content-length", 0))
        data = self.rfile.read(size)
        if len(first) != 3 or len(data) < size or (first[0] == b"POST" and not size):
            return None
        return first[1].decode(), headers, json.loads(data) if data else {}

    def send(self, data):
        self.connection.sendall(data)

    def pause(self, seconds):
        """Whether the server is closing."""
        closing = self.server.owner.closing
        return closing.is_set() if seconds == 0 else closing.wait(seconds)

    def close(self, abruptly=False):
        self.open = False
        if abruptly:
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.rfile.close()
            self.connection.close()


class _Listener(socketserver.ThreadingTCPServer):
    daemon_threads = True
    block_on_close = False
    allow_reuse_address = True
    request_queue_size = 1024


class ScriptedServer:
    """`script` may be replaced while the server runs. An exception in it fails the test."""

    def __init__(self, script=lambda request: "ANSWER: B", latency=0.0, port=0, tls=None):
        self.script = script
        self.latency = latency
        self.requests = []
        self.in_flight = 0
        self.peak_in_flight = 0
        self.lock = threading.Lock()
        self.closing = threading.Event()
        self.connections = set()
        self._failure = None
        self._listener = _Listener(("127.0.0.1", port), _Line)
        self._listener.owner = self
        self.port = self._listener.server_address[1]
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}/v1"
        if tls:
            self._listener.socket = tls.wrap_socket(self._listener.socket, server_side=True)

    def __enter__(self):
        threading.Thread(target=self._listener.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, kind, *_):
        self.close()
        if self._failure and kind is None:
            raise self._failure

    def close(self):
        self.closing.set()
        self._listener.shutdown()
        self._listener.server_close()
        with self.lock:
            for connection in self.connections:
                with contextlib.suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)

    def answer(self, line, path, headers, body):
        with self.lock:
            request = Received(path, headers, body, len(self.requests))
            self.requests.append(request)
            self.in_flight += 1
            self.peak_in_flight = max(self.peak_in_flight, self.in_flight)
        try:
            line.pause(self.latency)
            reply = self.script(request)
        except Exception as error:
            self._failure = error
            reply = fault(401, {"error": {"message": f"The script raised {error!r}"}})
        finally:
            with self.lock:
                self.in_flight -= 1
        (reply if callable(reply) else completion(reply))(line, request)
