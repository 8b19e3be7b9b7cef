"""A loopback server with the batch APIs of OpenAI and Anthropic, and a bill of its own.

    with BatchServer(knows()) as server:
        ...  # base_url=server.url, with --batch
    assert set(server.billed.values()) == {1}

A script gets a `Received`, and returns a string, a `Completion` or a `Failure`. It answers live
requests too. A batch ends at its first poll, unless `holds` is set: then `end` ends it.
tests/providers/test_batch_contracts.py checks the calls and replies with the providers' SDKs.
"""

import contextlib
import itertools
import json
import random
import re
import socket
import threading
import time
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from tests.support.server import Received
from tests.support.shapes import Completion, plain_body

LOST_CALL, LOST_REPLY, CUT_REPLY, SHORT_REPLY = "lost call", "lost reply", "cut", "short"
"""What `meddle` may return. A cut reply breaks off, and a short one looks whole."""

_ANTHROPIC_ERRORS = {
    400: "invalid_request_error",
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    429: "rate_limit_error",
    529: "overloaded_error",
}


@dataclass
class Failure:
    status: int
    message: str = "Scripted failure."
    param: str | None = None

    def body(self, is_anthropic):
        if is_anthropic:
            kind = _ANTHROPIC_ERRORS.get(self.status, "api_error")
            error = {"type": kind, "message": self.message}
            return {"type": "error", "error": error, "request_id": None}
        kind = "invalid_request_error" if self.status < 500 else "server_error"
        return {"error": {"message": self.message, "type": kind, "param": self.param, "code": None}}


@dataclass
class Call:
    name: str
    """upload, files, content, create, list, poll, cancel, results, delete or live."""
    path: str
    query: dict
    headers: dict
    content: bytes
    reply: object = None

    @property
    def is_anthropic(self):
        return "/messages" in self.path

    @property
    def form(self):
        """A multipart body's fields, each as its file name and its content."""
        boundary = b"--" + self.headers["content-type"].partition("boundary=")[2].encode()
        fields = {}
        for part in self.content.split(boundary)[1:-1]:
            head, _, content = part[2:-2].partition(b"\r\n\r\n")
            named = dict(re.findall(r'(\w+)="([^"]*)"', head.decode()))
            fields[named["name"]] = named.get("filename"), content
        return fields


@dataclass
class Batch:
    id: str
    path: str
    requests: dict
    """Bodies by custom_id."""
    given: dict = field(default_factory=dict)
    created_at: float = field(default_factory=time.time)
    state: str = "in_progress"
    lines: list = field(default_factory=list)
    files: dict = field(default_factory=dict)
    n_done: int = 0
    """The progress that OpenAI shows while the batch is open."""
    problem: dict | None = None
    is_deleted: bool = False

    @property
    def is_anthropic(self):
        return "/messages" in self.path

    @property
    def is_open(self):
        return self.state in ("in_progress", "cancelling")


_ROUTES = [
    ("POST", r"/files", "upload"),
    ("GET", r"/files", "files"),
    ("GET", r"/files/([^/]+)/content", "content"),
    ("POST", r"(?:/messages)?/batches", "create"),
    ("GET", r"(?:/messages)?/batches", "list"),
    ("GET", r"(?:/messages)?/batches/([^/]+)", "poll"),
    ("POST", r"(?:/messages)?/batches/([^/]+)/cancel", "cancel"),
    ("GET", r"/messages/batches/([^/]+)/results", "results"),
    ("DELETE", r"/(?:files|messages/batches)/([^/]+)", "delete"),
    ("POST", r"/(?:chat/completions|completions|responses|messages)", "live"),
]


class BatchServer:
    def __init__(self, script=lambda request: "ANSWER: B", holds=False):
        self.script, self.holds = script, holds
        self.meddle = lambda call: None
        """Called before each call is served. It may return a `Failure`, or one of the constants."""
        self.rewrite = lambda lines: lines
        """Changes the lines of each file of results, as bytes."""
        self.on_create = lambda batch: None
        self.results_url = None
        self.page_size = 100
        self.calls, self.batches, self.files = [], [], {}
        self.billed = Counter()
        """How often each body was answered and charged for, live or in a batch."""
        self._numbers = itertools.count(1)
        self._lock = threading.RLock()
        self._failure = None
        self._listener = _Listener(("127.0.0.1", 0), _Handler)
        self._listener.owner, self._listener.handlers = self, []
        self.port = self._listener.server_address[1]
        self.url = f"http://127.0.0.1:{self.port}/v1"

    def __enter__(self):
        threading.Thread(target=self._listener.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, kind, *_):
        self._listener.shutdown()
        self._listener.server_close()
        if self._failure and kind is None:
            raise self._failure

    @property
    def sizes(self):
        return [len(batch.requests) for batch in self.batches]

    def named(self, name):
        return [call for call in self.calls if call.name == name]

    def add(self, path, requests, **given):
        """Start a batch, as a create call does. A test may add one that is somebody else's."""
        prefix = "msgbatch" if "/messages" in path else "batch"
        batch = Batch(f"{prefix}_{next(self._numbers)}", path, requests, given)
        self.batches.append(batch)
        return batch

    def end(self, batch, state="completed", done=None, code="invalid_request", message="Bad."):
        """End a batch, with its first `done` requests answered. Its results are shuffled."""
        with self._lock:
            if state == "failed":
                batch.problem = {"code": code, "message": message, "param": None, "line": None}
            else:
                ran = list(batch.requests)[:done]
                batch.lines = [
                    self._line(batch, each, state, each in ran) for each in batch.requests
                ]
                random.Random(0).shuffle(batch.lines)
            for name, is_ok in (("output_file_id", True), ("error_file_id", False)):
                lines = [each for each in batch.lines if _succeeded(each) == is_ok]
                if lines and not batch.is_anthropic:
                    file = self._file(f"{name}.jsonl", self._jsonl(lines), "batch_output")
                    batch.files[name] = file["id"]
            batch.state = state

    def end_all(self):
        for batch in self.batches:
            if batch.is_open:
                self.end(batch)

    def wait_until_idle(self):
        """Return once whatever a dead client had sent has been served."""
        with socket.create_connection(("127.0.0.1", self.port)) as last:
            last.shutdown(socket.SHUT_WR)
            last.recv(1)
        for thread in list(self._listener.handlers):
            thread.join()

    def serve(self, method, target, headers, content):
        """Return the status and bytes of the reply, and how to spoil it."""
        parts = urlsplit(target)
        for verb, pattern, name in _ROUTES:
            if verb == method and (found := re.fullmatch(f"/v1{pattern}", parts.path)):
                call = Call(name, parts.path, dict(parse_qsl(parts.query)), headers, content)
                break
        else:
            raise AssertionError(f"No such route: {method} {target}")
        self.calls.append(call)
        reply = meddling = self.meddle(call)
        if not isinstance(meddling, Failure) and meddling != LOST_CALL:
            with self._lock:
                reply = getattr(self, f"_on_{name}")(call, *found.groups())
        if isinstance(reply, Failure):
            return reply.status, json.dumps(reply.body(call.is_anthropic)).encode(), meddling
        call.reply = reply
        return 200, reply if isinstance(reply, bytes) else json.dumps(reply).encode(), meddling

    def _answer(self, path, body):
        request = Received(path, {}, body, self.billed.total())
        made = self.script(request)
        if isinstance(made, Failure):
            return made
        self.billed[json.dumps(body, sort_keys=True)] += 1
        return _whole(
            plain_body(Completion(made) if isinstance(made, str) else made, request), path
        )

    def _line(self, batch, custom_id, state, has_run):
        reply = self._answer(batch.path, batch.requests[custom_id]) if has_run else None
        has_failed = isinstance(reply, Failure)
        if batch.is_anthropic:
            result = {"type": "expired" if state == "expired" else "canceled"}
            if has_failed:
                result = {"type": "errored", "error": reply.body(True)}
            elif reply:
                reply["usage"]["service_tier"] = "batch"
                result = {"type": "succeeded", "message": reply}
            return {"custom_id": custom_id, "result": result}
        line = {"id": "batch_req_1", "custom_id": custom_id, "response": None, "error": None}
        if reply is None:
            return line | {"error": {"code": f"batch_{state}", "message": "It did not run."}}
        status, body = (reply.status, reply.body(False)) if has_failed else (200, reply)
        return line | {"response": {"status_code": status, "request_id": "req_1", "body": body}}

    def _jsonl(self, lines):
        return b"".join(self.rewrite([json.dumps(each).encode() + b"\n" for each in lines]))

    def _file(self, name, content, purpose):
        file = {"id": f"file-{next(self._numbers)}", "object": "file", "bytes": len(content)}
        file |= {"created_at": int(time.time()), "filename": name, "purpose": purpose}
        self.files[file["id"]] = file | {"status": "processed"}, content
        return self.files[file["id"]][0]

    def _find(self, batch_id):
        return next((b for b in self.batches if b.id == batch_id and not b.is_deleted), None)

    def _page(self, call, entries):
        ids = [each["id"] for each in entries]
        after = call.query.get("after_id" if call.is_anthropic else "after")
        start = ids.index(after) + 1 if after else 0
        page = entries[start : start + min(int(call.query.get("limit", 20)), self.page_size)]
        ends = {"first_id": page[0]["id"], "last_id": page[-1]["id"]} if page else {}
        return {"data": page, "has_more": start + len(page) < len(entries), **ends}

    def _on_live(self, call):
        return self._answer(call.path, json.loads(call.content))

    def _on_upload(self, call):
        return self._file(*call.form["file"], call.form["purpose"][1].decode())

    def _on_files(self, call):
        files = [file for file, _ in reversed(self.files.values())]
        return self._page(
            call, [each for each in files if each["purpose"] == call.query["purpose"]]
        )

    def _on_content(self, call, file_id):
        return self.files[file_id][1] if file_id in self.files else Failure(404, "No such file.")

    def _on_create(self, call):
        given = json.loads(call.content)
        if call.is_anthropic:
            path, lines = "/v1/messages", given.pop("requests")
            assert all(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", each["custom_id"]) for each in lines)
        elif given["input_file_id"] not in self.files:
            return Failure(400, "No such file.")
        else:
            path = given["endpoint"]
            lines = list(map(json.loads, self.files[given["input_file_id"]][1].splitlines()))
            assert {(each["method"], each["url"]) for each in lines} == {("POST", path)}
            assert len({each["body"]["model"] for each in lines}) == 1
        requests = {each["custom_id"]: each.get("params") or each["body"] for each in lines}
        assert len(requests) == len(lines) > 0
        assert not any(body.get("stream") for body in requests.values())
        batch = self.add(path, requests, **given)
        shown = self._shown(batch)
        self.on_create(batch)
        return shown

    def _on_list(self, call):
        alike = (b for b in reversed(self.batches) if b.is_anthropic == call.is_anthropic)
        listed = [batch for batch in alike if not batch.is_deleted]
        if call.query.get("limit") != "1":
            self._move_on(listed)
        return self._page(call, [self._shown(batch) for batch in listed])

    def _on_poll(self, call, batch_id):
        if not (batch := self._find(batch_id)):
            return Failure(404, "No such batch.")
        self._move_on([batch])
        return self._shown(batch)

    def _on_cancel(self, call, batch_id):
        batch = self._find(batch_id)
        if not (batch and batch.is_open):
            return Failure(409 if batch else 404, "It cannot be cancelled.")
        batch.state = "cancelling"
        return self._shown(batch)

    def _on_results(self, call, batch_id):
        batch = self._find(batch_id)
        return self._jsonl(batch.lines) if batch and not batch.is_open else Failure(404)

    def _on_delete(self, call, name):
        if self.files.pop(name, None):
            return {"id": name, "object": "file", "deleted": True}
        if not (batch := self._find(name)):
            return Failure(404)
        assert not batch.is_open
        batch.is_deleted = True
        return {"id": name, "message_batch_id": name, "type": "message_batch_deleted"}

    def _move_on(self, batches):
        for batch in batches:
            if batch.state == "cancelling":
                self.end(batch, "cancelled", batch.n_done)
            elif batch.is_open and not self.holds:
                self.end(batch)

    def _shown(self, batch):
        return self._message_batch(batch) if batch.is_anthropic else _openai_batch(batch)

    def _message_batch(self, batch):
        def at(seconds):
            return datetime.fromtimestamp(batch.created_at + seconds, UTC).isoformat()

        ended = Counter(each["result"]["type"] for each in batch.lines)
        counts = {name: ended[name] for name in ("succeeded", "errored", "canceled", "expired")}
        state = {"in_progress": "in_progress", "cancelling": "canceling"}.get(batch.state, "ended")
        url = self.results_url or f"{self.url}/messages/batches/{batch.id}/results"
        return {
            "id": batch.id,
            "type": "message_batch",
            "processing_status": state,
            "request_counts": counts | {"processing": len(batch.requests) - len(batch.lines)},
            "created_at": at(0),
            "expires_at": at(86_400),
            "ended_at": None if batch.is_open else at(1),
            "cancel_initiated_at": at(0) if batch.state.startswith("cancel") else None,
            "archived_at": None,
            "results_url": None if batch.is_open else url,
        }


def _openai_batch(batch):
    succeeded = sum(map(_succeeded, batch.lines))
    counts = {"completed": batch.n_done if batch.is_open else succeeded}
    counts |= {"failed": len(batch.lines) - succeeded, "total": len(batch.requests)}
    return {
        **{"id": batch.id, "object": "batch", "status": batch.state, **batch.given},
        **{"output_file_id": None, "error_file_id": None, **batch.files},
        "created_at": int(batch.created_at),
        "request_counts": counts,
        "errors": batch.problem and {"object": "list", "data": [batch.problem]},
    }


def _succeeded(line):
    return (line.get("response") or {}).get("status_code") == 200


def _whole(body, path):
    """Add the fields that the SDKs' types require, and that secgauge does not read."""
    if "/messages" in path:
        body["usage"].pop("output_tokens_details")
        return body | {"id": "msg_1", "role": "assistant"}
    usage = body["usage"]
    for name, details in usage.items():
        if isinstance(details, dict):
            usage[name] = {kind: count or 0 for kind, count in details.items()}
    usage["total_tokens"] = sum(count for count in usage.values() if isinstance(count, int))
    if "/responses" not in path:
        body["choices"][0]["index"] = 0
        kind = "chat.completion" if "/chat/" in path else "text_completion"
        return body | {"id": "cmpl_1", "object": kind, "created": 1}
    usage["input_tokens_details"]["cache_write_tokens"] = 0
    for item in body["output"]:
        item["id"] = "item_1"
        if item["type"] == "message":
            item |= {"role": "assistant", "status": "completed"}
            item["content"] = [part | {"annotations": []} for part in item["content"]]
    unread = {"parallel_tool_calls": True, "tool_choice": "auto", "tools": []}
    return body | {"id": "resp_1", "object": "response", "created_at": 1, **unread}


class _Listener(ThreadingHTTPServer):
    request_queue_size = 128

    def process_request(self, request, address):
        thread = threading.Thread(
            target=self.process_request_thread, args=(request, address), daemon=True
        )
        self.handlers = [*(each for each in self.handlers if each.is_alive()), thread]
        thread.start()


class _Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def handle(self):
        with contextlib.suppress(OSError):
            super().handle()

    def _serve(self):
        owner, size = self.server.owner, int(self.headers.get("content-length", 0))
        content = self.rfile.read(size)
        if len(content) < size or not self.headers.get("user-agent"):
            return  # The client died while it sent.
        if self.command == "POST" and not size and not self.path.endswith("/cancel"):
            return
        headers = {name.lower(): value for name, value in self.headers.items()}
        try:
            status, data, meddling = owner.serve(self.command, self.path, headers, content)
        except Exception as error:
            owner._failure = error
            status, data, meddling = 401, repr(error).encode(), None
        if meddling in (LOST_CALL, LOST_REPLY):
            return
        if meddling == SHORT_REPLY:
            data = data[: len(data) // 2].rpartition(b"\n")[0]
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(data)))
        self.end_headers()
        self.wfile.write(data[: len(data) // 2] if meddling == CUT_REPLY else data)

    do_GET = do_POST = do_DELETE = _serve  # noqa: N815

    def log_message(self, *_):
        pass
