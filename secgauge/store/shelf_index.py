"""Which of a shelf's files hold which keys, so that a look-up reads only what it wants."""

import re
import threading
from collections.abc import Iterator, Set
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO
from weakref import WeakValueDictionary

import polars as pl

from secgauge.schemas.artifacts import REPLY
from secgauge.store import journal
from secgauge.store.files import read_parquet

# Inside a JSON string, the quotes would be escaped.
_KEY = re.compile(rb'"response_key": "([^"]*)"')
_BLOCK_BYTES = 1 << 20


@dataclass
class _Lines:
    """Where each key's lines are in a journal, as far as it has been read."""

    end: int = 0
    spans: dict[str, list[tuple[int, int]]] = field(default_factory=dict)

    def read_on(self, file: BinaryIO) -> None:
        file.seek(self.end)
        content, size = b"", 1
        while block := file.read(size).partition(b"\0")[0]:
            content, start = content + block, 0
            while stop := content.find(b"\n", start) + 1:
                if found := _KEY.search(content, start, stop):
                    key = found[1].decode(errors="replace")
                    self.spans.setdefault(key, []).append((self.end + start, stop - start))
                start = stop
            self.end += start
            if len(block) < size:
                return
            content, size = content[start:], _BLOCK_BYTES


class ShelfIndex:
    """The keys in each file of a folder. Each file is read once, and a journal as it grows."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._lock = threading.Lock()
        self._journals: dict[Path, _Lines] = {}
        self._tables: dict[Path, tuple[tuple[int, int], frozenset[str]]] = {}

    def journals(self) -> list[Path]:
        paths = self._files(".jsonl")
        with self._lock:
            self._journals = {p: self._journals[p] for p in paths if p in self._journals}
        return paths

    def may_hold(self, path: Path, keys: Set[str]) -> bool:
        """Return whether a journal is new to the index, or is known to have one of `keys`."""
        with self._lock:
            lines = self._journals.get(path)
            return lines is None or not lines.spans.keys().isdisjoint(keys)

    def replies_in_journal(self, path: Path, keys: Set[str]) -> Iterator[pl.DataFrame]:
        with path.open("rb", buffering=0) as file:
            with self._lock:
                lines = self._journals.setdefault(path, _Lines())
                lines.read_on(file)
                spans = sorted(s for key in lines.spans.keys() & keys for s in lines.spans[key])
            piece = bytearray()
            for place, (start, size) in enumerate(spans, 1):
                file.seek(start)
                piece += file.read(size)
                if len(piece) >= journal.PIECE_BYTES or place == len(spans):
                    yield journal.parse_lines(bytes(piece), REPLY)
                    piece.clear()

    def replies_in_tables(self, keys: Set[str], damaged: list[Path]) -> Iterator[pl.DataFrame]:
        for path in self._files(".parquet"):
            try:
                if found := self._keys_in(path) & keys:
                    yield read_parquet(path, REPLY, where=pl.col("response_key").is_in(list(found)))
            except (OSError, pl.exceptions.PolarsError):
                damaged.append(path)

    def _keys_in(self, path: Path) -> frozenset[str]:
        status = path.stat()
        version = status.st_size, status.st_mtime_ns
        if path not in self._tables or self._tables[path][0] != version:
            keys = read_parquet(path, REPLY, ["response_key"]).to_series()
            self._tables[path] = version, frozenset(keys.to_list())
        return self._tables[path][1]

    def _files(self, suffix: str) -> list[Path]:
        return sorted(self._folder.glob(f"*{suffix}"), key=str)


_indexes: WeakValueDictionary[Path, ShelfIndex] = WeakValueDictionary()


def index_of(folder: Path) -> ShelfIndex:
    """Return the folder's index, which all share for as long as any of them holds it."""
    return _indexes.setdefault(folder, ShelfIndex(folder))
