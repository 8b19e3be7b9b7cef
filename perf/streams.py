"""Peak memory of a run on long streamed responses, whole and killed: `python -m perf.streams`."""

import argparse
import asyncio
import json
import os
import random
import re
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

from perf.timing import SECGAUGE, header, timed

RESPONSE_BYTES, CONCURRENCY = 30_000, 64
KILLED_AT = 0.9
"""The share of the requests after which a run is killed."""

_LENGTH = re.compile(rb"content-length:\s*(\d+)", re.IGNORECASE)
_HEAD = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ncontent-length: %d\r\n\r\n"
_CHUNK = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 0, "model": "timed"}


def _event(delta: dict[str, str], finish_reason: str | None = None, **more: object) -> str:
    choice = {"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish_reason}
    return f"data: {json.dumps(_CHUNK | {'choices': [choice]} | more)}\n\n"


def _stream(number: int, vocabulary: list[str], words_an_event: int) -> bytes:
    """Return the events of a response that no other shares a sentence with."""
    words = random.Random(number).choices(vocabulary, k=RESPONSE_BYTES // 6)
    before, after = _event({"content": "TEXT"}).split("TEXT")
    events = [
        f"{before}{' '.join(words[at : at + words_an_event])} {after}"
        for at in range(0, len(words), words_an_event)
    ]
    usage = {"prompt_tokens": 60, "completion_tokens": len(words)}
    events += [_event({"content": "\nAnswer: B"}), _event({}, "stop", usage=usage)]
    return "".join([*events, "data: [DONE]\n\n"]).encode()


class Server:
    def __init__(self, words_an_event: int) -> None:
        self.requests = 0
        chance = random.Random(0)
        vocabulary = ["".join(chance.choices("etaoinshrdlucmfwyp", k=5)) for _ in range(5000)]
        self._stream = partial(_stream, vocabulary=vocabulary, words_an_event=words_an_event)

    async def converse(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while True:
                length = _LENGTH.search(await reader.readuntil(b"\r\n\r\n"))
                await reader.readexactly(int(length[1]) if length else 0)
                self.requests += 1
                body = self._stream(self.requests)
                writer.write(_HEAD % len(body) + body)
                await writer.drain()
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()


def write_items(path: Path, count: int) -> None:
    with path.open("w") as file:
        for number in range(count):
            question = f"Alert {number} shows one account failing to log in. What comes first?"
            choices = [f"Step {step} of playbook {number}" for step in range(4)]
            row = {"question": question, "choices": choices, "answer": "ABCD"[number % 4]}
            print(json.dumps(row), file=file)


def megabytes(folder: Path) -> float:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6


def measure(work: Path, server: Server, port: int, count: int) -> None:
    url = f"http://127.0.0.1:{port}/v1"
    command = [*SECGAUGE, "run", "--model", "openai:timed", "--base-url", url, "--direct"]
    command += ["--benchmark", "items.jsonl", "--concurrency", str(CONCURRENCY)]
    command += ["--set", "generate.stream=true"]

    def row(title: str, store: str) -> None:
        before = server.requests
        timing = timed(command, work, {"SECGAUGE_HOME": store})
        size = megabytes(work / store)
        print(timing.row(title, str(server.requests - before), f"{size:.1f}"), flush=True)

    print(header("Requests", "Store MB"))
    write_items(work / "items.jsonl", count)
    row(f"{count:,} responses", "whole")
    write_items(work / "items.jsonl", count + 1)
    row("One row added", "whole")
    write_items(work / "items.jsonl", count)
    last = server.requests + KILLED_AT * count
    env = os.environ | {"SECGAUGE_HOME": "killed"}
    with subprocess.Popen(command, cwd=work, env=env, stderr=subprocess.DEVNULL) as process:
        while server.requests < last and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    time.sleep(1)  # For the server to read the requests that were on their way.
    row(f"Resumed after a kill at {KILLED_AT:.0%}", "killed")


async def serve_and_measure(work: Path, count: int, words_an_event: int) -> None:
    server = Server(words_an_event)
    async with await asyncio.start_server(server.converse, "127.0.0.1", 0) as listener:
        await asyncio.to_thread(measure, work, server, listener.sockets[0].getsockname()[1], count)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=5000)
    parser.add_argument("--words", type=int, default=50, help="in each event")
    parser.add_argument("--keep", type=Path, help="an empty folder for the stores")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        work = (arguments.keep or Path(folder)).resolve()
        work.mkdir(parents=True, exist_ok=True)
        asyncio.run(serve_and_measure(work, arguments.items, arguments.words))


if __name__ == "__main__":
    main()
