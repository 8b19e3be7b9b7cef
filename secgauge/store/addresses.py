"""The addresses that a store's responses may have come from.

A shelf's name is a digest, which can be tested against an address but does not give it away.
"""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import polars as pl

from secgauge.schemas.run_tables import MANIFEST
from secgauge.store.files import StoreWriteError, read_parquet, write_whole
from secgauge.store.layout import Store
from secgauge.store.locks import holding

_ADDRESS = re.compile(r'"(?:endpoint|base_url)":\s*"(https?://[^"\\]+)"')


def known_addresses(store: Store, in_use: Iterable[str]) -> list[str]:
    """Return each address that the store has met, and remember those `in_use`.

    Each run's manifest is searched once, for the sake of runs that remembered nothing.
    """
    path = store.root / "addresses.json"
    known, searched = _read(path)
    runs = {each.name for each in store.runs.glob("*")}
    found = {*known, *in_use}
    for run_id in runs - searched:
        with suppress(OSError, pl.exceptions.PolarsError):
            records = read_parquet(store.runs / run_id / "manifest.parquet", MANIFEST, ["record"])
            found.update(_ADDRESS.findall("".join(records["record"].drop_nulls())))
    if store.exists() and (found != known or runs != searched):
        with suppress(StoreWriteError), holding(store, "addresses"):
            content = {"addresses": sorted(found | _read(path)[0]), "runs": sorted(runs)}
            write_whole(path, json.dumps(content).encode(), durable=False)
    return sorted(found)


def _read(path: Path) -> tuple[set[str], set[str]]:
    try:
        content = json.loads(path.read_bytes())
        return set(map(str, content["addresses"])), set(content["runs"])
    except (OSError, ValueError, KeyError, TypeError):
        return set(), set()
