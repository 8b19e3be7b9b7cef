"""Which of Prefect's Secret blocks some cells need, found out without importing Prefect."""

from collections.abc import Iterable, Iterator

from secgauge.schemas.run import CellRecord


def blocks_named_in(records: Iterable[CellRecord]) -> set[str]:
    """By the models that are still to answer, and by any that a setting names, such as a judge."""
    names: set[str] = set()
    for record in records:
        cell = record.cell
        if "generate" not in record.artifacts and cell.model.api_key_block:
            names.add(cell.model.api_key_block)
        names.update(_blocks_in(cell.pipeline.values()))
    return names


def _blocks_in(value: object) -> Iterator[str]:
    if isinstance(value, dict):
        if isinstance(name := value.get("api_key_block"), str):
            yield name
        value = list(value.values())
    if isinstance(value, list):
        for each in value:
            yield from _blocks_in(each)
