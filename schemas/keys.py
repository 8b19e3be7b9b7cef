"""Keys and digests: SHA-256 of canonical JSON, or of a file's bytes."""

import hashlib
import json
from pathlib import Path

_CANONICAL = json.JSONEncoder(sort_keys=True, separators=(",", ":"), allow_nan=False)


def canonical_json(value: object) -> str:
    """ASCII JSON with sorted keys and no spaces, so that equal values have equal text."""
    return _CANONICAL.encode(value)


def key_of(value: object) -> str:
    return hashlib.sha256(canonical_json(value).encode()).hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
