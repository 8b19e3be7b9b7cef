"""Artifacts, named by the digest of their bytes, and the index from stage keys to them."""

import hashlib
from collections.abc import Iterator, Mapping
from pathlib import Path

import polars as pl
from pydantic import ValidationError

from secgauge.schemas import artifacts as schemas
from secgauge.schemas.errors import IncompleteError
from secgauge.schemas.keys import file_digest
from secgauge.schemas.pipeline import StageName
from secgauge.schemas.run import Artifact
from secgauge.store.files import parquet_bytes, read_parquet, write_whole
from secgauge.store.layout import Store

CALLS = "calls"
ARTIFACT_SCHEMAS: dict[str, pl.Schema] = {
    "dataset": schemas.ITEMS,
    "prompt": schemas.PROMPTS,
    "generate": schemas.RESPONSES,
    "extract": schemas.ANSWERS,
    "score": schemas.SCORES,
    "aggregate": schemas.AGGREGATES,
    CALLS: schemas.CALLS,
}


def artifact_path(store: Store, kind: str, digest: str) -> Path:
    return store.artifacts / kind / f"{digest}.parquet"


def put_table(store: Store, kind: str, table: pl.DataFrame) -> str:
    """Store a table of a stage, or of `calls`, and return its digest."""
    schema = ARTIFACT_SCHEMAS[kind]
    table = table[schema.names()]
    content = parquet_bytes(table if table.schema == schema else table.cast(schema))
    digest = hashlib.sha256(content).hexdigest()
    if not is_intact(store, kind, digest):
        write_whole(artifact_path(store, kind, digest), content)
    return digest


def is_intact(store: Store, kind: str, digest: str) -> bool:
    try:
        return file_digest(artifact_path(store, kind, digest)) == digest
    except OSError:
        return False


def read_table(
    store: Store, kind: str, digest: str, columns: list[str] | None = None
) -> pl.DataFrame:
    path = artifact_path(store, kind, digest)
    try:
        return read_parquet(path, ARTIFACT_SCHEMAS[kind], columns)
    except (OSError, pl.exceptions.PolarsError):
        raise IncompleteError(
            f"{path} is missing or damaged. Give the command that made its run again: "
            "it rebuilds the file from the stored responses."
        ) from None


def remember(store: Store, key: str, artifact: Artifact) -> None:
    entry = artifact.model_dump_json(exclude_defaults=True).encode()
    write_whole(_index_path(store, key), entry, durable=False)  # A damaged entry is only a miss.


def recall(store: Store, stage: StageName, key: str) -> Artifact | None:
    """Return the artifact stored under `key`, if all of it is still as it was written."""
    try:
        artifact = Artifact.model_validate_json(_index_path(store, key).read_bytes())
    except (OSError, ValidationError):
        return None
    calls_intact = artifact.calls is None or is_intact(store, CALLS, artifact.calls)
    return artifact if calls_intact and is_intact(store, stage, artifact.digest) else None


def _index_path(store: Store, key: str) -> Path:
    return store.keys / key[:2] / f"{key}.json"


class StoredTables(Mapping[StageName, pl.DataFrame]):
    """A cell's tables by stage, each read when it is first wanted."""

    def __init__(self, store: Store, artifacts: Mapping[StageName, Artifact]) -> None:
        self._store = store
        self._artifacts = dict(artifacts)
        self._read: dict[StageName, pl.DataFrame] = {}

    def __getitem__(self, stage: StageName) -> pl.DataFrame:
        if stage not in self._read:
            self._read[stage] = read_table(self._store, stage, self._artifacts[stage].digest)
        return self._read[stage]

    def __contains__(self, stage: object) -> bool:
        return stage in self._artifacts

    def __iter__(self) -> Iterator[StageName]:
        return iter(self._artifacts)

    def __len__(self) -> int:
        return len(self._artifacts)


def calls_behind(tables: Mapping[StageName, pl.DataFrame]) -> pl.DataFrame:
    """Return the requests that were made for these tables. A replay in memory makes none."""
    found = [schemas.CALLS.to_frame()]
    if isinstance(tables, StoredTables):
        digests = (artifact.calls for artifact in tables._artifacts.values())
        found += [read_table(tables._store, CALLS, digest) for digest in digests if digest]
    return pl.concat(found)
