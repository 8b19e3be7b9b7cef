"""Which stage's table holds each column of a sample, and how they are put side by side."""

from collections.abc import Callable, Sequence

import polars as pl

from secgauge.schemas.pipeline import StageName
from secgauge.store.artifacts import ARTIFACT_SCHEMAS

ColumnReader = Callable[[StageName, list[str]], pl.DataFrame]

_BY_SAMPLE: tuple[StageName, ...] = ("generate", "extract", "score")
_BY_ITEM: tuple[StageName, ...] = ("prompt", "dataset")

# Where two tables have a column, the one with the gold after errata and the options as shown wins.
_HOMES: dict[str, StageName] = {
    name: stage
    for stage in reversed((*_BY_SAMPLE, *_BY_ITEM))
    for name in ARTIFACT_SCHEMAS[stage]
    if name != "is_shot"
}
_ITEM_COLUMNS = [name for name in ARTIFACT_SCHEMAS["dataset"] if name != "is_shot"]


def read_items(read: ColumnReader, columns: Sequence[str]) -> pl.DataFrame:
    """Return the dataset's rows, less the worked examples of few-shot prompts."""
    items = read("dataset", [*(columns or _ITEM_COLUMNS), "is_shot"])
    return items.filter(~pl.col("is_shot")).drop("is_shot")


def read_samples(
    read: ColumnReader,
    progress: Callable[[int], pl.DataFrame],
    columns: Sequence[str],
    with_excluded: bool,
) -> pl.DataFrame:
    """Return these columns of each sample, and open only the tables that hold them."""
    columns = list(columns or _HOMES)
    stored = [name for name in columns if name not in ("asked", "reached")]
    wanted = dict.fromkeys([*stored, *([] if with_excluded else ["excluded"])])
    wanted.pop("item_id", None)
    own = {stage: [n for n in wanted if _HOMES[n] == stage] for stage in (*_BY_SAMPLE, *_BY_ITEM)}
    first, *others = [stage for stage in _BY_SAMPLE if own[stage]] or ["generate"]
    samples = read(first, ["item_id", *own[first]])
    for stage in others:
        samples = samples.hstack(read(stage, own[stage]))
    if len(stored) < len(columns):
        samples = samples.hstack(progress(len(samples)))
    if not with_excluded and samples["excluded"].any():
        samples = samples.filter(~pl.col("excluded"))
    for stage in _BY_ITEM:
        if own[stage]:
            names = ["item_id", *own[stage]]
            more = read_items(read, names) if stage == "dataset" else read(stage, names)
            samples = samples.join(more, on="item_id", how="left", maintain_order="left")
    return samples[columns]
