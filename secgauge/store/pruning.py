"""Removing old runs, and the files that no remaining run needs."""

import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import polars as pl
from pydantic import ValidationError

from secgauge.schemas.errors import BadInputError
from secgauge.schemas.run import Artifact, Run
from secgauge.store.artifacts import CALLS, artifact_path
from secgauge.store.files import read_parquet
from secgauge.store.layout import Store
from secgauge.store.locks import is_alive
from secgauge.store.runs import PLACEHOLDER, list_runs, load_run

GRACE = timedelta(hours=1)
"""A run that is just starting has made artifacts that no manifest names yet."""


@dataclass(frozen=True)
class Retention:
    older_than: timedelta | None = None
    keep_last: int | None = None
    """Runs of each name. With neither this nor `older_than`, every run stays."""
    responses: bool = False
    """Whether responses that no remaining run uses go too."""


@dataclass(frozen=True)
class Removal:
    kind: str
    path: Path
    bytes: int
    description: str = ""


def plan_pruning(store: Store, retention: Retention) -> list[Removal]:
    _refuse_while_running(store)
    runs = {run_id: load_run(store, run_id) for run_id in _run_ids(store)}
    old = _expired(store, runs, retention)
    kept = [run for run in runs.values() if run.run_id not in old]
    needed = {path for run in kept for path in _artifact_paths(store, run)}
    released = {path for run_id in old for path in _artifact_paths(store, runs[run_id])}
    removals = [_removal("run", store.runs / run_id, _describe(runs[run_id])) for run_id in old]
    removals += [
        _removal("artifact", path)
        for path in sorted(store.artifacts.glob("*/*"))
        if path not in needed and path.stem != PLACEHOLDER and (path in released or _settled(path))
    ]
    if retention.responses:
        removals += [_removal("responses", path) for path in _unused_responses(store, needed)]
    return removals


def prune(store: Store, removals: list[Removal]) -> None:
    """Runs go first, so that an interruption leaves no run without its artifacts."""
    _refuse_while_running(store)
    for removal in removals:
        if removal.path.is_dir():
            (removal.path / "manifest.parquet").unlink(missing_ok=True)
            shutil.rmtree(removal.path)
        else:
            removal.path.unlink(missing_ok=True)
    _forget_keys(store)


def _run_ids(store: Store) -> list[str]:
    manifests = store.runs.glob("*/manifest.parquet")
    return [path.parent.name for path in manifests if path.parent.name != PLACEHOLDER]


def _refuse_while_running(store: Store) -> None:
    for lock in store.locks.glob("run-*.lock"):
        if is_alive(store, lock.stem):
            raise BadInputError(
                f"Run {lock.stem.removeprefix('run-')} is still going, and may need any artifact. "
                "Prune when it has ended."
            )


def _expired(store: Store, runs: dict[str, Run], retention: Retention) -> list[str]:
    if retention.older_than is None and retention.keep_last is None:
        return []
    listed = list_runs(store).with_columns(newer=pl.int_range(pl.len()).over("name"))
    expired = pl.col("newer") >= (retention.keep_last or 0)
    if retention.older_than is not None:
        expired &= pl.col("started_at") < datetime.now(UTC) - retention.older_than
    kept = listed.filter(~expired)["run_id"]
    gates = (runs[run_id].suite.gate for run_id in kept)
    baselines = {gate.baseline for gate in gates if gate and gate.baseline}
    is_baseline = pl.col("name").is_in(baselines).fill_null(False) & (pl.col("newer") == 0)
    for baseline in baselines:
        is_baseline |= pl.col("run_id").str.starts_with(baseline)
    return listed.filter(expired & ~is_baseline)["run_id"].to_list()


def _artifact_paths(store: Store, run: Run) -> Iterator[Path]:
    for record in run.cells:
        for stage, artifact in record.artifacts.items():
            yield artifact_path(store, stage, artifact.digest)
            if artifact.calls:
                yield artifact_path(store, CALLS, artifact.calls)


def _unused_responses(store: Store, needed: set[Path]) -> Iterator[Path]:
    """Whole files only: one that holds a single response in use stays."""
    holders = [p for p in needed if p.parent.name in ("generate", CALLS) and p.exists()]
    in_use = [read_parquet(path, ["response_key"])["response_key"].hash() for path in holders]
    hashes = pl.concat([pl.Series(dtype=pl.UInt64), *in_use]).drop_nulls().unique().sort()
    for path in sorted(store.responses.glob("*/*.parquet")):
        with suppress(OSError, pl.exceptions.PolarsError):
            own = read_parquet(path, ["response_key"])["response_key"].hash()
            nearest = hashes.search_sorted(own).clip(upper_bound=max(len(hashes) - 1, 0))
            if hashes.is_empty() or not (hashes.gather(nearest) == own).any():
                yield path


def _forget_keys(store: Store) -> None:
    digests = {path.stem for path in store.artifacts.glob("*/*.parquet")}
    for path in store.keys.glob("*/*.json"):
        with suppress(ValidationError):
            if Artifact.model_validate_json(path.read_bytes()).digest in digests:
                continue
        path.unlink()
    for lock in store.locks.glob("generate-*.lock"):
        is_alive(store, lock.stem)  # Which removes a lock that nobody holds.


def _settled(path: Path) -> bool:
    return time.time() - path.stat().st_mtime > GRACE.total_seconds()


def _removal(kind: str, path: Path, description: str = "") -> Removal:
    files = path.iterdir() if path.is_dir() else [path]
    return Removal(kind, path, sum(file.stat().st_size for file in files), description)


def _describe(run: Run) -> str:
    return f"{run.name or run.kind}, {run.started_at:%Y-%m-%d %H:%M}, {run.state}"
