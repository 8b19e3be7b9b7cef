"""A benchmark's rows, before they are items."""

from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from secgauge.readers import DataTable, column_key, read_table
from secgauge.schemas.benchmark import Benchmark, Columns
from secgauge.schemas.errors import BadInputError
from secgauge.tasks.dataset.headers import ANSWER_NAMES, QUESTION_NAMES
from secgauge.tasks.dataset.layout import (
    expected_names,
    find_column,
    require_column,
    shows_items,
    text_of,
)
from secgauge.tasks.dataset.sources import digest_of


def table_of(benchmark: Benchmark, path: Path) -> DataTable:
    """Return the table in one of the benchmark's files. It may be shared, so do not change it."""
    return _last_table(
        digest_of(path),
        path,
        expect=tuple(expected_names(benchmark.columns)),
        sheet=benchmark.sheet,
        quoting=benchmark.quoting,
        records_at=benchmark.records_at,
    )


@lru_cache(maxsize=1)
def _last_table(digest: str, path: Path, expect: tuple[str, ...], **how: Any) -> DataTable:
    """Return a file's table, cached because it is read for its format and then for its items."""
    if expect != tuple(expected_names(Columns())):
        return read_table(path, expect=expect, **how)
    # Options such as "input" and "log" would pass for a header, so ordinary names come second.
    ordinary = (*expect, *QUESTION_NAMES, *ANSWER_NAMES)
    try:
        table = read_table(path, expect=expect, **how)
    except BadInputError as error:
        try:
            table = read_table(path, expect=ordinary, **how)
        except BadInputError:
            raise error from None
        if find_column(expect, table.columns) or not shows_items(table.columns):
            raise
        return table
    if not shows_items(table.columns):
        with suppress(BadInputError):
            other = read_table(path, expect=ordinary, **how)
            return other if shows_items(other.columns) else table
    return table


def selected_rows(benchmark: Benchmark, table: DataTable, path: Path) -> list[int]:
    """Return the places of the rows that `where` keeps; there is at least one."""
    numbers = list(range(len(table.rows)))
    if not numbers:
        raise BadInputError(f"{path}: there are no items. Add rows under the header.")
    for name, value in benchmark.where.items():
        column, wanted = require_column(name, table.columns, path), column_key(value)
        numbers = [n for n in numbers if column_key(text_of(table.rows[n].get(column))) == wanted]
        if not numbers:
            raise BadInputError(f"{path}: no item has {name} = {value!r}. Change `where`.")
    return numbers


def with_answers(benchmark: Benchmark, table: DataTable, path: Path) -> DataTable:
    """Return `table`, with the answer column of the file at `path` joined by row."""
    answers = table_of(benchmark, path)
    column = require_column(benchmark.columns.answer or "answer", answers.columns, path)
    if len(answers.rows) != len(table.rows):
        raise BadInputError(
            f"{path} has {len(answers.rows)} answers for {len(table.rows)} items. "
            "They are joined by row, so give one for each."
        )
    pairs = zip(table.rows, answers.rows, strict=True)
    rows = [{**row, column: answer.get(column)} for row, answer in pairs]
    return replace(table, columns=[*table.columns, column], rows=rows)


def at_row(table: DataTable, number: int, problem: object) -> BadInputError:
    return BadInputError(f"{table.place(number)}: {str(problem).removesuffix('.')}.")
