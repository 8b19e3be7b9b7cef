"""A request is sent only when its reply has room on the disk."""

import errno
import os
import shutil
from collections import deque
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from secgauge.store import Store, journal
from secgauge.store.files import StoreWriteError
from secgauge.store.journal import Journal, read_journal

LINE_BYTES = 30_000


class Disk:
    """A limit on the bytes in a store's files. As a quota, it does not show in the free space."""

    def __init__(self, store, monkeypatch, size, is_quota=False):
        self.store, self.size = store, size
        for name, length in ("_write_at", len), ("_allocate", int):
            monkeypatch.setattr(journal, name, self._limited(getattr(journal, name), length))
        if not is_quota:
            usage = lambda path: SimpleNamespace(total=size, free=self.free())  # noqa: E731
            monkeypatch.setattr(shutil, "disk_usage", usage)

    def free(self):
        return self.size - sum(entry.stat().st_size for entry in os.scandir(self.store.root))

    def _limited(self, write, length):
        def limited(file, offset, what):
            if offset + length(what) - os.fstat(file.fileno()).st_size > max(self.free(), 0):
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            write(file, offset, what)

        return limited


@pytest.fixture
def opened(tmp_path):
    store = Store.at(tmp_path / "room").create()
    with ExitStack() as stack:

        def open_one(name):
            made = Journal(store, store.root / f"{name}.jsonl")
            stack.callback(made.close)
            return made

        yield store, open_one


def reply(key, size=LINE_BYTES):
    return {"response_key": key, "outcome": "ok", "response": "x" * (size - 200)}


def keys_in(store):
    tables = [table for path in store.root.glob("*.jsonl") for table in read_journal(path)]
    return sorted(key for table in tables for key in table["response_key"])


@pytest.mark.parametrize("is_quota", [False, True])
def test_low_space_lowers_concurrency_and_then_stops_with_nothing_lost(
    opened, monkeypatch, is_quota
):
    store, open_one = opened
    Disk(store, monkeypatch, 2_000_000, is_quota)
    monkeypatch.setattr(journal, "RESERVE_BYTES", 100_000)
    journals = [open_one(number) for number in range(7)]
    flying, sent, waited_at = deque(), [], []
    while True:
        key, to = f"k{len(sent)}", journals[len(sent) % 7]
        admitted = to.admit(key, 2 * LINE_BYTES)
        if admitted is False:
            break
        if admitted:
            flying.append((to, key))
            sent.append(key)
        else:
            waited_at.append(len(flying))
            to, key = flying.popleft()
            to.add(reply(key))
    assert (len(flying), waited_at[-1], "No space left" in str(to.failure)) == (0, 1, True)
    assert waited_at[0] > 10
    assert len(sent) > 60
    assert keys_in(store) == sorted(sent)


def test_replies_in_flight_are_stored_after_something_else_fills_the_disk(opened, monkeypatch):
    store, open_one = opened
    disk, one = Disk(store, monkeypatch, 10_000_000), open_one("a")
    keys = [f"k{number}" for number in range(100)]
    assert all(one.admit(key, LINE_BYTES) for key in keys)
    disk.size = 0
    for key in keys:
        one.add(reply(key))
    assert keys_in(store) == sorted(keys)
    assert (one.failure, one.admit("next", 1_000_000)) == (None, False)


def test_room_is_held_once_and_given_back(opened, monkeypatch):
    store, open_one = opened
    Disk(store, monkeypatch, 1_000_000)
    one, other = open_one("a"), open_one("b")
    assert [one.admit("k", 600_000), one.admit("k", 600_000)] == [True, True]
    assert other.admit("k", 600_000) is None
    one.release("k")
    assert (other.admit("k", 600_000), one.admit("k", 600_000)) == (True, None)
    other.close()
    assert one.admit("k", 600_000)


def test_a_reply_that_is_too_long_for_the_disk_is_counted_in_the_message(opened, monkeypatch):
    store, open_one = opened
    Disk(store, monkeypatch, 100_000)
    one = open_one("a")
    assert one.admit("k", LINE_BYTES)
    one.add(reply("k", 200_000))
    one.close()
    assert isinstance(one.failure, StoreWriteError)
    assert "may not be stored: 1." in str(one.failure)
