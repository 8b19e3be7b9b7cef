"""A subset's items, taken from its parent's and checked against its fingerprint."""

from collections.abc import Iterable
from operator import attrgetter

from secgauge.schemas.benchmark import Benchmark, Source
from secgauge.schemas.errors import BadInputError
from secgauge.schemas.keys import key_of
from secgauge.schemas.subset import Replacements, Subset
from secgauge.store import Store
from secgauge.store.holdouts import held_files
from secgauge.tasks.context import Context
from secgauge.tasks.dataset.items import DatasetItem, read_items
from secgauge.tasks.dataset.rows import table_of
from secgauge.tasks.dataset.sources import DATA_FOLDER, digest_of, local_file

_MOST_IDS_SHOWN = 5


def selected(benchmark: Benchmark, items: list[DatasetItem]) -> list[DatasetItem]:
    """Return the items that the benchmark's `subset` names, if any, and every worked example."""
    subset = benchmark.subset
    if subset is None:
        return items
    added = [item for each in subset.replacements for item in replacing_items(benchmark, each)]
    wanted = set(subset.items)
    kept = [item for item in items + added if item.item_id in wanted and not item.is_shot]
    refuse_missing(benchmark.name, subset, {item.item_id for item in kept})
    if subset.fingerprint not in (None, found := fingerprint(kept)):
        changed = " or ".join([subset.parent, *(each.path for each in subset.replacements)])
        raise BadInputError(
            f"{benchmark.name}: its items are not those that were chosen, so {changed} or the "
            "list of ids has changed. Restore it, or make the subset again. To accept the change, "
            f"set its fingerprint to {found}."
        )
    return kept + [item for item in items if item.is_shot]


def refuse_missing(name: str, subset: Subset, known: set[str]) -> None:
    if missing := [item_id for item_id in subset.items if item_id not in known]:
        more = len(missing) - _MOST_IDS_SHOWN
        raise BadInputError(
            f"{name}: its parent {subset.parent} has no item {', '.join(missing[:_MOST_IDS_SHOWN])}"
            f"{f' and {more:,} more' if more > 0 else ''}. Restore the parent, or make the subset "
            "again."
        )


def replacing_items(benchmark: Benchmark, replacements: Replacements) -> list[DatasetItem]:
    """Return the items in a file of replacements.

    The file is the user's own, so its columns have the usual names, whatever the parent's.
    """
    own = Benchmark(
        name=benchmark.name,
        format=benchmark.format,
        source=Source(path=replacements.path),
        private=benchmark.private,
        key_base=benchmark.key_base,
        classes=benchmark.classes,
        json_schema=benchmark.json_schema,
        tools=benchmark.tools,
    )
    path = local_file(own.source)
    items = [item for item in read_items(own, table_of(own, path), path) if not item.is_shot]
    for item in items:
        item.item_id = f"v{replacements.version}-{item.item_id}"
    return items


def fingerprint(items: Iterable[DatasetItem]) -> str:
    """Return a digest of the items. Neither their order nor their metadata is part of it."""
    content = attrgetter("question", "choices", "gold", "given_prompt", "reference")
    return key_of({item.item_id: content(item) for item in items})


def selection_key(benchmark: Benchmark) -> dict[str, object]:
    """Return what a subset adds to the dataset stage's key."""
    subset = benchmark.subset
    if subset is None:
        return {}
    files = [
        [each.version, digest_of(local_file(Source(path=each.path)))]
        for each in subset.replacements
    ]
    return {"subset": [key_of(sorted(subset.items)), subset.fingerprint, files]}


def guarded(benchmark: Benchmark, context: Context) -> Benchmark:
    """Return the benchmark, made private if it has items of a holdout made in this store."""
    if benchmark.holdout or benchmark.source.repo:
        return benchmark
    path, subset = DATA_FOLDER / benchmark.source.path, benchmark.subset
    for note, held in held_files(context.store):
        shares_items = not (subset and held.items) or not set(held.items).isdisjoint(subset.items)
        is_its_file = held.source == str(path) or (
            path.is_file() and held.sha256 == digest_of(path)
        )
        if shares_items and is_its_file:
            if not benchmark.private:
                context.reporter.warn(
                    f"{benchmark.name} has items of the holdout {held.holdout}, so it is private "
                    f"here, and a run is a use. To give that holdout up, delete {note}."
                )
            return benchmark.model_copy(update={"private": True, "holdout": held.holdout})
    return benchmark


def is_partly_held(benchmark: Benchmark, store: Store) -> bool:
    """Return whether the benchmark is private for a holdout's items, and has others too."""
    subset = benchmark.subset
    for _, held in held_files(store):
        if held.holdout == benchmark.holdout and held.items is not None:
            added = tuple(f"v{each.version}-" for each in subset.replacements) if subset else ()
            others = {*subset.items} - {*held.items} if subset else {""}
            return any(not item_id.startswith(added) for item_id in others)
    return False
