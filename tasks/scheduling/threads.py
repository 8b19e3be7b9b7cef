"""Doing a run's work side by side, so that Ctrl-C or one part's failure stops it all in order."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextvars import copy_context


def side_by_side(parts: Sequence[Callable[[], None]], interrupt: Callable[[], None]) -> bool:
    """Call each part in a thread, and return whether Ctrl-C came. `interrupt` ends them early."""
    was_interrupted = False
    with ThreadPoolExecutor(len(parts)) as pool:
        futures = [pool.submit(copy_context().run, part) for part in parts]
        try:
            # Polars' signal handler restarts an endless wait, which Ctrl-C would then never end.
            while wait(futures, timeout=0.1).not_done:
                pass
        except BaseException as stop:
            interrupt()
            wait(futures)
            if not isinstance(stop, KeyboardInterrupt):
                raise
            was_interrupted = True
    for future in futures:
        future.result()
    return was_interrupted
