"""Copies of the frames that were given as benchmarks."""

import hashlib
import re
from collections.abc import Iterator
from pathlib import Path

from secgauge.store.files import write_whole
from secgauge.store.layout import Store

UNNAMED = "frame"
"""The name of a frame that was given none."""


def keep_frame(store: Store, name: str, content: bytes) -> Path:
    """Write the copy, and return its path. It is written again so that pruning sees it as new."""
    stem = re.sub(r"[^\w-]", "-", name)[:50]
    path = store.create().frames / hashlib.sha256(content).hexdigest()[:32] / f"{stem}.frame"
    write_whole(path, content)
    return path


def kept_frames(store: Store) -> Iterator[Path]:
    yield from sorted(store.frames.glob("*/*.frame"))
