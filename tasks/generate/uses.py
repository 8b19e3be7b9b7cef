"""The record of who has seen a private benchmark. It is written before anything is sent."""

import secrets
import threading
from collections.abc import Collection, Iterable, Mapping
from datetime import UTC, datetime

from secgauge.schemas.cell import Cell
from secgauge.schemas.keys import key_of
from secgauge.schemas.run import Run, asker
from secgauge.store import Store
from secgauge.store.artifacts import read_table
from secgauge.store.holdouts import uses_folder, write_use
from secgauge.store.responses import ResponseShelf
from secgauge.tasks.batches import CANDIDATE
from secgauge.tasks.context import Context
from secgauge.tasks.generate.addresses import origins_in
from secgauge.tasks.generate.cache import CachedResponses

_writing = threading.Lock()


def record_sending(cache: CachedResponses, context: Context, role: str | None = None) -> None:
    """Record that a private benchmark is about to be sent. If this raises, nothing is sent."""
    batch, cell = cache.batch, cache.batch.cell
    if cell is None or not cell.benchmark.private:
        return
    role, identity = role or batch.role, cache.identity
    pairs = zip(batch.queries, cache.requests, strict=True)
    items = (sample.item_id for sample, request in pairs if request.key not in cache.settled)
    use = _use(cell, context.run_id, identity, items) | {"role": role, "sent": True}
    name = _name(context.run_id or secrets.token_hex(6), cell, role, identity)
    is_new = not (uses_folder(context.store) / f"{name}.parquet").exists()
    with _writing:  # A cell's rounds overlap, and each adds its items.
        write_use(context.store, name, use)
    # A run tells of its uses when it ends.
    if is_new and not (context.run_id and (context.store.runs / context.run_id).is_dir()):
        context.reporter.say(
            f"{cell.benchmark.name} is private. Recorded in `holdout_uses`: it is sent to "
            f"{use['model']} at {use['endpoint']}."
        )


def record_reuses(run: Run, store: Store) -> None:
    """Record a run's reuse of a private benchmark's responses, which is a look at it too."""
    for record in run.cells:
        cell, generated = record.cell, record.artifacts.get("generate")
        if not (cell.benchmark.private and generated):
            continue
        found = generated.facts.get("identity")
        identity = found if isinstance(found, dict) else {"model": cell.model.name}
        columns = ["item_id", "outcome", "response_key"]
        responses = read_table(store, "generate", generated.digest, columns)
        rest = responses.filter(responses["outcome"] != "not_asked")
        for origin in origins_in(generated.facts):
            keys = ResponseShelf(store, origin["identity"], cell.draw).find(rest["response_key"])
            theirs = rest["response_key"].is_in(keys["response_key"].implode())
            _record_reuse(store, run, cell, origin["identity"], rest.filter(theirs)["item_id"])
            rest = rest.filter(~theirs)
        _record_reuse(store, run, cell, identity, rest["item_id"])


def _record_reuse(
    store: Store, run: Run, cell: Cell, identity: Mapping[str, object], items: Collection[str]
) -> None:
    name = _name(run.run_id, cell, CANDIDATE, identity)
    if len(items) and not (uses_folder(store) / f"{name}.parquet").exists():
        use = _use(cell, run.run_id, identity, items)
        write_use(store, name, use | {"role": CANDIDATE, "sent": False})


def _name(run_id: str, cell: Cell, role: str, identity: Mapping[str, object]) -> str:
    return f"{run_id}-{key_of([asker(run_id, cell), role, identity])[:16]}"


def _use(
    cell: Cell, run_id: str, identity: Mapping[str, object], items: Iterable[str]
) -> dict[str, object]:
    benchmark = cell.benchmark
    return {
        "used_at": datetime.now(UTC),
        "holdout": benchmark.holdout or benchmark.name,
        "benchmark": benchmark.name,
        "version": benchmark.subset.version if benchmark.subset else 1,
        "run_id": run_id or None,
        "pipeline": cell.pipeline.name,
        "endpoint": identity.get("endpoint"),
        "model": identity.get("model"),
        "item_ids": list(dict.fromkeys(items)),
    }
