"""A chat endpoint on loopback that costs almost no CPU: `python -m perf.server PORT`.

A prompt that says "takes 2.5 s" does. `GET /span` gives the seconds from the first request to
the last reply, and starts counting afresh.
"""

import asyncio
import json
import re
import sys
import time

LATENCY_S = 0.05
_LENGTH = re.compile(rb"content-length:\s*(\d+)", re.IGNORECASE)
_TAKES = re.compile(rb"takes ([\d.]+) s")
_span: list[float] = []


def _reply(text: str) -> bytes:
    choice = {
        "index": 0,
        "finish_reason": "stop",
        "message": {"role": "assistant", "content": text},
    }
    usage = {"prompt_tokens": 60, "completion_tokens": 4, "total_tokens": 64}
    reply = {"id": "r", "object": "chat.completion", "created": 0, "model": "timed"}
    body = json.dumps(reply | {"choices": [choice], "usage": usage})
    head = f"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: {len(body)}"
    return f"{head}\r\n\r\n{body}".encode()


_ANSWER = _reply("ANSWER: B")


async def _converse(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    try:
        while True:
            head = await reader.readuntil(b"\r\n\r\n")
            if head.startswith(b"GET /span"):
                writer.write(b"HTTP/1.0 200 OK\r\n\r\n%f" % (_span[-1] - _span[0]))
                _span.clear()
                writer.close()
                return
            length = _LENGTH.search(head)
            takes = _TAKES.search(await reader.readexactly(int(length[1]) if length else 0))
            _span[:1] = _span[:1] or [time.monotonic()]
            await asyncio.sleep(float(takes[1]) if takes else LATENCY_S)
            writer.write(_ANSWER)
            _span[1:] = [time.monotonic()]
    except (asyncio.IncompleteReadError, ConnectionError):
        writer.close()


async def _serve(port: int) -> None:
    server = await asyncio.start_server(_converse, "127.0.0.1", port, backlog=1024)
    print("ready", flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(_serve(int(sys.argv[1])))
