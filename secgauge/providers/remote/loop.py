"""The one event loop on which all of a process's requests are made."""

import asyncio
import math
import os
import threading
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import wait
from contextlib import contextmanager, suppress

POLL_S = 0.05

_watchers: dict[asyncio.AbstractEventLoop, set[Callable[[], None]]] = {}
_lock = threading.Lock()
_by_process: dict[tuple[int, str], asyncio.AbstractEventLoop] = {}
"""A forked process inherits its parent's loop, but not the thread that runs it."""


def run_on_loop(work: Coroutine[None, None, None], give_up: Callable[[], None]) -> None:
    """Wait for `work`. If the wait is broken, as by Ctrl-C, `give_up` must make it end."""
    future = asyncio.run_coroutine_threadsafe(work, loop_named("requests"))
    # Polars' signal handler restarts an endless wait, which Ctrl-C would then never end.
    gets_signals = threading.current_thread() is threading.main_thread()
    try:
        while wait([future], timeout=0.1 if gets_signals else None).not_done:
            pass
    except BaseException:
        give_up()
        wait([future])
        raise
    future.result()


async def wait_for(event: asyncio.Event, seconds: float) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(None if seconds == math.inf else seconds):
            await event.wait()


@contextmanager
def watching(look: Callable[[], None]) -> Iterator[None]:
    """Have `look` called every `POLL_S`. One timer serves all, as there can be hundreds."""
    loop = asyncio.get_running_loop()

    def look_all() -> None:
        if _watchers[loop]:
            loop.call_later(POLL_S, look_all)
            for each in list(_watchers[loop]):
                each()
        else:
            del _watchers[loop]

    if loop not in _watchers:
        _watchers[loop] = set()
        loop.call_later(POLL_S, look_all)
    _watchers[loop].add(look)
    try:
        yield
    finally:
        _watchers[loop].remove(look)


def loop_named(name: str) -> asyncio.AbstractEventLoop:
    """Return this process's loop of that name, which runs for good in a thread of its own."""
    with _lock:
        if (key := (os.getpid(), name)) not in _by_process:
            loop = _by_process[key] = asyncio.new_event_loop()
            threading.Thread(target=loop.run_forever, name=name, daemon=True).start()
        return _by_process[key]
