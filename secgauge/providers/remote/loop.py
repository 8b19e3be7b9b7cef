"""The one event loop on which all of a process's requests are made."""

import asyncio
import os
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import wait
from contextlib import suppress

_lock = threading.Lock()
_by_process: dict[int, asyncio.AbstractEventLoop] = {}
"""A forked process inherits its parent's loop, but not the thread that runs it."""


def run_on_loop(work: Coroutine[None, None, None], give_up: Callable[[], None]) -> None:
    """Wait for `work`. If the wait is broken, as by Ctrl-C, `give_up` must make it end."""
    future = asyncio.run_coroutine_threadsafe(work, _loop())
    try:
        # Polars' signal handler restarts an endless wait, which Ctrl-C would then never end.
        while wait([future], timeout=0.1).not_done:
            pass
    except BaseException:
        give_up()
        wait([future])
        raise
    future.result()


async def wait_for(event: asyncio.Event, seconds: float) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()


def _loop() -> asyncio.AbstractEventLoop:
    with _lock:
        if os.getpid() not in _by_process:
            loop = _by_process[os.getpid()] = asyncio.new_event_loop()
            threading.Thread(target=loop.run_forever, name="requests", daemon=True).start()
        return _by_process[os.getpid()]
