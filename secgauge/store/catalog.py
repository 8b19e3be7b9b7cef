"""The SQL views over a store's Parquet files: in memory, and in `results.duckdb`."""

import glob
import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from importlib.resources import files
from pathlib import Path
from string import Template
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import polars as pl

from secgauge.schemas.artifacts import STORED_RESPONSES
from secgauge.schemas.holdout_uses import HOLDOUT_USES
from secgauge.schemas.keys import key_of
from secgauge.schemas.loads import LOADS
from secgauge.schemas.run_tables import RUN_TABLES
from secgauge.schemas.windows import WINDOWS
from secgauge.store.artifacts import ARTIFACT_SCHEMAS
from secgauge.store.files import StoreWriteError, parquet_bytes, write_whole
from secgauge.store.holdouts import uses_folder
from secgauge.store.layout import Store
from secgauge.store.runs import PLACEHOLDER, run_file

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_OFFLINE = {"autoinstall_known_extensions": "false"}
_READABLE_BY_OLD_CLIENTS = {"storage_compatibility_version": "v1.0.0"}


def view_sources() -> dict[str, str]:
    """Each view's SQL, in which `$name` stands for all the store's files of that name."""
    folder = files("secgauge.schemas") / "views"
    return {
        file.name.removesuffix(".sql"): file.read_text(encoding="utf-8")
        for file in sorted(folder.iterdir(), key=lambda file: file.name)
        if file.name.endswith(".sql")
    }


def views_needed(query: str) -> list[str]:
    """Making a view opens its files, so a query gets only those that it names."""
    names = list(view_sources())
    if re.search(r"information_schema|duckdb_\w+|^\s*(show|pragma)\b", query, re.IGNORECASE):
        return names
    return [name for name in names if re.search(rf"\b{name}\b", query, re.IGNORECASE)]


def connect(
    store: Store, views: Iterable[str] | None = None, only: Collection[Path] | None = None
) -> "DuckDBPyConnection":
    """A connection of its own, in memory, which no other process can block."""
    import duckdb

    _write_placeholders(store.create())
    connection = duckdb.connect(config=dict(_OFFLINE))
    connection.execute("SET TimeZone = 'UTC'")
    _create_views(connection, store, view_sources() if views is None else views, only)
    return connection


def refresh_catalog(store: Store) -> None:
    """Write `results.duckdb` if it is missing, has moved with the store, or has older views.

    Its views read whatever files there are, so a new run does not change it.
    """
    stamp = store.root / "catalog.key"
    with suppress(OSError):
        if _placeholders_exist(store) and stamp.read_text() == _catalog_key(store):
            return
    import duckdb

    _write_placeholders(store)
    try:
        # Built elsewhere, since DuckDB cannot write to a path that holds a question mark.
        with TemporaryDirectory() as folder:
            draft = Path(folder, "results.duckdb")
            with duckdb.connect(draft, config={**_OFFLINE, **_READABLE_BY_OLD_CLIENTS}) as catalog:
                catalog.begin()
                _create_views(catalog, store, view_sources())
                catalog.commit()
            write_whole(store.catalog, draft.read_bytes())
    except (OSError, duckdb.Error) as error:
        raise StoreWriteError(store.catalog, OSError(str(error))) from None
    write_whole(stamp, _catalog_key(store).encode())


def _catalog_key(store: Store) -> str:
    return key_of([str(store.root), view_sources(), store.catalog.stat().st_size])


def set_damaged_files_aside(store: Store) -> list[Path]:
    """Rename the Parquet files that were cut off, since one of them fails a whole view."""
    paths = [*store.artifacts.glob("*/*.parquet"), *store.runs.glob("*/*.parquet")]
    damaged = [path for path in paths if not _ends_as_parquet(path)]
    for path in damaged:
        path.replace(path.with_suffix(".damaged"))
    return damaged


def _ends_as_parquet(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 4))
        return file.tell() >= 8 and file.read() == b"PAR1"


def _create_views(
    connection: "DuckDBPyConnection",
    store: Store,
    names: Iterable[str],
    only: Collection[Path] | None = None,
) -> None:
    sources, relations = view_sources(), _relations(store, only)
    for name in names:
        connection.execute(f"CREATE VIEW {name} AS {Template(sources[name]).substitute(relations)}")


def _relations(store: Store, only: Collection[Path] | None) -> dict[str, str]:
    # All files of one name have the same columns. A format that adds one must turn on
    # `union_by_name`, which doubles the time that a year of runs takes to open.
    def read(folder: Path, pattern: str | list[str], options: str = "") -> str:
        patterns = [pattern] if isinstance(pattern, str) else pattern
        paths = (f"{glob.escape(folder.as_posix())}/{each}".replace("'", "''") for each in patterns)
        listed = ", ".join(f"'{path}'" for path in paths)
        return f"read_parquet([{listed}], hive_partitioning = false{options})"

    def names_of(kind: str) -> str | list[str]:
        if only is None:
            return "*.parquet"
        return [f"{PLACEHOLDER}.parquet", *(path.name for path in only if path.parent.name == kind)]

    of_runs = {name: read(store.runs, f"*/{name}.parquet") for name in RUN_TABLES}
    of_artifacts = {
        kind: "(SELECT * EXCLUDE (filename), parse_filename(filename, true) AS digest FROM "
        + read(store.artifacts / kind, names_of(kind), ", filename = true")
        + ")"
        for kind in ARTIFACT_SCHEMAS
    }
    others = {
        "holdout_uses": read(uses_folder(store), "*.parquet"),
        "loads": read(store.loads, "*.parquet"),
        # The first file gives the columns, and a damaged one there would fail every connection.
        "responses": read(store.responses, [f"{PLACEHOLDER}/*.parquet", "*/*.parquet"]),
        "windows": read(store.monitor, "*/windows.parquet"),
    }
    return of_runs | of_artifacts | others


def _placeholders(store: Store) -> dict[Path, pl.Schema]:
    """Files with no rows, because DuckDB refuses a pattern that matches nothing."""
    name = f"{PLACEHOLDER}.parquet"
    return {
        **{run_file(store, PLACEHOLDER, table): schema for table, schema in RUN_TABLES.items()},
        **{store.artifacts / kind / name: schema for kind, schema in ARTIFACT_SCHEMAS.items()},
        store.responses / PLACEHOLDER / name: STORED_RESPONSES,
        store.loads / name: LOADS,
        uses_folder(store) / name: HOLDOUT_USES,
        store.monitor / PLACEHOLDER / "windows.parquet": WINDOWS,
    }


def _placeholders_exist(store: Store) -> bool:
    return all(path.exists() and _ends_as_parquet(path) for path in _placeholders(store))


def _write_placeholders(store: Store) -> None:
    for path, schema in _placeholders(store).items():
        if not (path.exists() and _ends_as_parquet(path)):
            write_whole(path, parquet_bytes(schema.to_frame()))
