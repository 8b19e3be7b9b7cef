"""A chat endpoint on loopback that costs almost no CPU: `python -m perf.server PORT`."""

import asyncio
import json
import re
import sys

LATENCY_S = 0.05
_LENGTH = re.compile(rb"content-length:\s*(\d+)", re.IGNORECASE)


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
            length = _LENGTH.search(await reader.readuntil(b"\r\n\r\n"))
            await reader.readexactly(int(length[1]) if length else 0)
            await asyncio.sleep(LATENCY_S)
            writer.write(_ANSWER)
    except (asyncio.IncompleteReadError, ConnectionError):
        writer.close()


async def _serve(port: int) -> None:
    server = await asyncio.start_server(_converse, "127.0.0.1", port, backlog=1024)
    print("ready", flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(_serve(int(sys.argv[1])))
