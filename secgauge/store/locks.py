"""Locks between processes that share a store. The system releases those of a process that dies."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from filelock import BaseFileLock, FileLock, Timeout

from secgauge.store.files import StoreWriteError
from secgauge.store.layout import Store


def _lock(store: Store, name: str) -> BaseFileLock:
    return FileLock(store.locks / f"{name}.lock", thread_local=False)


@contextmanager
def holding(store: Store, name: str, give_up: Callable[[], bool] = lambda: False) -> Iterator[bool]:
    """Wait for the lock until `give_up` says so, and yield whether it is held."""
    lock = _lock(store, name)
    try:
        while not lock.is_locked:
            try:
                lock.acquire(blocking=False)
            except Timeout:
                if give_up():
                    break
                with suppress(Timeout):
                    lock.acquire(timeout=0.2, poll_interval=0.01)
    except OSError as error:
        raise StoreWriteError(store.locks, error) from None
    try:
        yield lock.is_locked
    finally:
        lock.release()


@contextmanager
def alive(store: Store, name: str) -> Iterator[None]:
    """Show other processes that the owner of `name`, which is never used again, still works."""
    with holding(store, name):
        yield
    _forget(store, name)  # After a failure the file stays, as the sign of unfinished work.


def is_alive(store: Store, name: str, clear_up: Callable[[], None] = lambda: None) -> bool:
    """If its owner died, `clear_up` runs before the lock's file, the sign of that, goes."""
    if not (store.locks / f"{name}.lock").exists():
        return False
    with holding(store, name, give_up=lambda: True) as held:
        if held:
            clear_up()
    if held:
        _forget(store, name)
    return not held


def _forget(store: Store, name: str) -> None:
    with suppress(OSError):
        (store.locks / f"{name}.lock").unlink()
