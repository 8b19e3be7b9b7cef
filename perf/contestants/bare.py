"""The least that httpx can do: ask, count the right answers, keep the replies."""

import asyncio
import json
import sys
from pathlib import Path

import httpx


async def main(base_url: str, concurrency: int) -> None:
    waiting = [json.loads(line) for line in Path("items.jsonl").read_text().splitlines()]
    replies: list[tuple[str, str]] = []
    tls = httpx.create_ssl_context()

    # A client for each worker is httpx's fastest arrangement: a shared pool is slow to search.
    async def work() -> None:
        async with httpx.AsyncClient(verify=tls, trust_env=False, timeout=60) as client:
            while waiting:
                item = waiting.pop()
                body = {"model": "timed", "messages": [{"role": "user", "content": item["prompt"]}]}
                reply = (await client.post(f"{base_url}/chat/completions", json=body)).json()
                replies.append((reply["choices"][0]["message"]["content"], item["answer"]))

    await asyncio.gather(*(work() for _ in range(concurrency)))
    Path("bare.json").write_text(json.dumps(replies))
    print(sum(text.endswith(gold) for text, gold in replies) / len(replies))


asyncio.run(main(sys.argv[1], int(sys.argv[2])))
