"""The file that takes responses as they arrive, a line each, until they become Parquet.

Past its last line, the file is kept long enough for the replies in flight. That part reads as
zero bytes. The file system has already given it out, so nothing else can fill it.
"""

import errno
import json
import math
import os
import shutil
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from io import FileIO
from pathlib import Path
from typing import Any, ClassVar

import polars as pl

from secgauge.schemas.artifacts import STORED_RESPONSES
from secgauge.store.files import StoreWriteError, replacing
from secgauge.store.layout import Store
from secgauge.store.locks import holding_if_possible

SYNC_EVERY_S = 0.2
PIECE_BYTES = 8 << 20
RESERVE_BYTES = 4 << 20
RESPONSES_LOCK = "responses"

_STEP_BYTES = 256 << 10
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_MICROSECONDS = pl.Int64()


class Journal:
    """A file that gets each line at once, and is synced from a thread of its own.

    `RESPONSES_LOCK` is held while a line is stamped and written. That puts the responses of all
    writers in one order, in which the first for a key is the same for every reader.
    """

    _lock: ClassVar = threading.Lock()
    """One for all journals, since they compete for room."""
    _open: ClassVar[set["Journal"]] = set()

    def __init__(self, store: Store, path: Path) -> None:
        self.failure: StoreWriteError | None = None
        self._path = path
        self._store = store
        # When the disk fills, this file makes way for replies that are longer than expected.
        self._reserve = store.root / "reserve"
        self._admitted: dict[str, int] = {}
        self._held = 0
        self._end = 0
        self._length = 0
        self._unwritten: deque[bytes] = deque()
        self._unsynced: list[bytes] = []
        self._changed = threading.Event()
        self._closing = threading.Event()
        with self._lock:
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                self._file = path.open("xb", buffering=0)
            except OSError as error:
                raise StoreWriteError(path, error) from None
            self._disk = os.fstat(self._file.fileno()).st_dev
            if not self._on_this_disk():
                self._make_reserve()
            self._open.add(self)
        self._syncer = threading.Thread(target=self._keep_syncing, daemon=True)
        self._syncer.start()

    def admit(self, key: str, size: int) -> bool | None:
        """Hold `size` bytes for this request's line, and return whether it may be sent.

        None means not yet: requests in flight hold the room. With False, `failure` is set.
        The room is held until the line is written, `release` is called or the journal closes.
        """
        with self._lock:
            if self.failure or self._closing.is_set():
                return False
            if key in self._admitted:
                return True
            if self._end + self._held + size > self._length:
                try:
                    if not self._make_room(size):
                        return None
                except OSError as error:
                    self._fail(error)
                    return False
            self._admitted[key] = size
            self._held += size
            return True

    def release(self, key: str) -> None:
        """Give up the room held for a request that will have no line."""
        with self._lock:
            self._held -= self._admitted.pop(key, 0)
        self._changed.set()

    def add(self, response: dict[str, Any]) -> None:
        """Write a response's line. From then on it survives the death of the process."""
        fields = json.dumps(response).encode().removeprefix(b"{")
        with self._lock:
            self._held -= self._admitted.pop(response["response_key"], 0)
            # A paid reply matters more than its place in the order.
            with holding_if_possible(self._store, RESPONSES_LOCK):
                self._unwritten.append(b'{"stored_at": %d, %b\n' % (time.time_ns() // 1000, fields))
                self._write()
        self._changed.set()

    def close(self) -> None:
        if self._closing.is_set():
            return
        with self._lock:
            self._closing.set()
            self._admitted.clear()
            self._held = 0
        self._changed.set()
        self._syncer.join()
        with self._lock:
            self._open.discard(self)
            self._file.close()
        if self.failure and self._unwritten:
            self.failure = StoreWriteError(self._path, self.failure.error, len(self._unwritten))

    def _on_this_disk(self) -> list["Journal"]:
        return [journal for journal in self._open if journal._disk == self._disk]

    def _free(self) -> float:
        usage = shutil.disk_usage(self._path.parent)
        return usage.free if usage.total else math.inf

    def _make_reserve(self) -> None:
        with suppress(OSError):
            if not self._reserve.exists() and self._free() >= 4 * RESERVE_BYTES:
                with replacing(self._reserve) as partial:
                    partial.write_bytes(os.urandom(RESERVE_BYTES))

    def _make_room(self, size: int) -> bool:
        """Lengthen the file for one more request, or return False if that has to wait."""
        journals = self._on_this_disk()
        held = sum(journal._held for journal in journals)
        # Requests in flight leave as much free as they hold, for other processes and long replies.
        if self._free() >= held + 2 * size + 16 * _STEP_BYTES:
            with suppress(OSError):
                self._lengthen(size + _STEP_BYTES)
                return True
        for journal in journals:
            journal._trim()
        if held and self._free() < held + 2 * size:
            return False
        try:
            self._lengthen(size)
        except OSError as error:
            if error.errno not in _NO_ROOM:
                raise
            if held:
                return False
            self._reserve.unlink(missing_ok=True)
            self._lengthen(size)
        return True

    def _lengthen(self, spare: int) -> None:
        length = self._end + self._held + spare
        if length <= self._length:
            return
        try:
            _allocate(self._file, self._length, length - self._length)
        except OSError:
            with suppress(OSError):
                self._file.truncate(self._length)
            raise
        self._length = length

    def _trim(self, spare: int = 0) -> None:
        length = self._end + self._held + spare + sum(map(len, self._unwritten))
        if length < self._length:
            with suppress(OSError):
                self._file.truncate(length)
                self._length = length

    def _write(self) -> None:
        for _ in range(2):
            try:
                while self._unwritten:
                    line = self._unwritten[0]
                    _write_at(self._file, self._end, line)
                    self._end += len(line)
                    self._length = max(self._length, self._end)
                    self._unsynced.append(self._unwritten.popleft())
                self._lengthen(0)  # A line longer than expected took room that others hold.
            except OSError as error:
                self._fail(error)
            else:
                return

    def _fail(self, error: OSError) -> None:
        self.failure = self.failure or StoreWriteError(self._path, error)
        with suppress(OSError):
            self._reserve.unlink()
        for journal in self._on_this_disk():
            journal._trim()

    def _keep_syncing(self) -> None:
        while not self._closing.is_set():
            self._changed.wait()
            self._closing.wait(SYNC_EVERY_S)
            self._changed.clear()
            self._sync()
        if not self._sync():
            self._sync()

    def _sync(self) -> bool:
        with self._lock:
            self._write()
            self._trim(0 if self._closing.is_set() else self._held + _STEP_BYTES)
            count = len(self._unsynced)
        try:
            if count:
                os.fsync(self._file.fileno())
        except OSError as error:
            # Some file systems report a failed write only now, so those lines are written again.
            with self._lock:
                self._end -= sum(map(len, self._unsynced))
                self._unwritten.extendleft(reversed(self._unsynced))
                self._unsynced.clear()
                self._fail(error)
            return False
        with self._lock:
            del self._unsynced[:count]
        return True


def _write_at(file: FileIO, offset: int, content: bytes) -> None:
    file.seek(offset)
    rest = memoryview(content)
    while rest:
        rest = rest[file.write(rest) :]


def _allocate(file: FileIO, offset: int, size: int) -> None:
    if hasattr(os, "posix_fallocate"):
        try:
            os.posix_fallocate(file.fileno(), offset, size)
            return
        except OSError as error:
            if error.errno not in (errno.EOPNOTSUPP, errno.EINVAL):
                raise
    _write_at(file, offset, bytes(size))


def read_journal(path: Path) -> Iterator[pl.DataFrame]:
    """Yield, in pieces, every whole line of a journal, which may have been cut off at any point."""
    with path.open("rb") as file:
        rest = b""
        while True:
            block = file.read(PIECE_BYTES)
            # One zero is kept, so that text on both sides of a gap never makes a line.
            content = rest + (block.rstrip(b"\0") + b"\0" if block.endswith(b"\0") else block)
            end = content.rfind(b"\n") + 1 if block else len(content)
            content, rest = content[:end], content[end:]
            if not (table := parse_lines(content, STORED_RESPONSES)).is_empty():
                yield table
            if not block:
                return


def parse_lines(content: bytes, schema: pl.Schema) -> pl.DataFrame:
    """Return the columns in `schema` of those of a journal's lines that are whole."""
    attempts = schema["attempts"]
    assert isinstance(attempts, pl.List)
    assert isinstance(attempts.inner, pl.Struct)
    attempt = pl.Struct({**attempts.inner.to_schema(), "started_at": _MICROSECONDS})
    written = {**schema, "stored_at": _MICROSECONDS, "attempts": pl.List(attempt)}

    def parse(lines: bytes) -> pl.DataFrame:
        if not lines.strip():
            return schema.to_frame()
        return pl.read_ndjson(lines, schema=written).cast(schema)

    try:
        return parse(content)
    except pl.exceptions.PolarsError:
        return parse(b"\n".join(line for line in content.split(b"\n") if _is_whole(line)))


def _is_whole(line: bytes) -> bool:
    try:
        return isinstance(json.loads(line), dict)
    except ValueError:
        return False
