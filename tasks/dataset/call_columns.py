"""The columns that offer an item its tools, and that give the call which it expects."""

import json
import re
from collections.abc import Sequence
from typing import cast

from pydantic import JsonValue

from secgauge.readers import DataTable
from secgauge.readers.values import without_nulls
from secgauge.schemas.benchmark import Benchmark
from secgauge.schemas.messages import Tool
from secgauge.tasks.dataset.layout import Row, find_column, text_of
from secgauge.tasks.dataset.tools import read_tools
from secgauge.tasks.formats import FORMATS
from secgauge.tasks.formats.tool_call import NO_CALL, is_no_call, looks_like_call
from secgauge.tasks.formats.tool_schemas import what_scoring_needs

_TOOLS = ("tools", "functions")
_ARGUMENTS = ("arguments", "expected arguments", "args")
_TOOL_NAME = re.compile(r"""["'“]name["'”]\s*+:\s*+["'“]([^"'”]{1,128})""")


def expects_calls(benchmark: Benchmark, table: DataTable, golds: Sequence[str]) -> bool:
    """Return whether there are tools, and golds that could be calls to them."""
    column = find_column(_TOOLS, table.columns)
    if benchmark.tools or column is None:
        return bool(benchmark.tools)
    cells = {text_of(row.get(column)) for row in table.rows}
    names = {name for cell in cells for name in _TOOL_NAME.findall(cell)}

    def fits(gold: str) -> bool:
        if not names:  # The column may just name programs, or lack the definitions.
            return looks_like_call(gold) and "arguments" in gold
        return gold in names or is_no_call(gold) or looks_like_call(gold)

    return 2 * sum(map(fits, golds)) >= len(golds)


class CallColumns:
    """In a format that scores no calls, only a definition offers tools: a column is metadata."""

    def __init__(self, benchmark: Benchmark, table: DataTable) -> None:
        self._scores_calls = FORMATS.get(benchmark.format).scores_calls
        header = table.columns if self._scores_calls else ()
        self._tools, self._arguments = (find_column(each, header) for each in (_TOOLS, _ARGUMENTS))
        self.used = {self._tools, self._arguments}
        self._declared = cast(list[Tool], benchmark.tools or [])
        self._pads_objects = table.pads_objects
        self._read: dict[str, tuple[str | None, str | None]] = {}

    def offered(self, row: Row) -> tuple[str | None, str | None]:
        """Return the item's `tools`, and the `reference` by which its call is scored."""
        cell = row.get(self._tools) if self._tools else None
        if (text := text_of(cell).strip()) not in self._read:
            given = without_nulls(cell) if self._pads_objects else cell
            tools = (read_tools(given, self._declared) if text else None) or self._declared
            if self._scores_calls and not tools:
                raise ValueError(
                    "the item is offered no tools. List them in a `tools` column, or under `tools` "
                    "in a benchmark definition"
                )
            reference = _json(what_scoring_needs(tools)) if self._scores_calls else None
            self._read[text] = _json(tools) if tools else None, reference
        return self._read[text]

    def gold(self, row: Row, column: str | None) -> str:
        """Return the gold's text, with the arguments if they have a column of their own."""
        cell = row.get(column) if column else None
        text = text_of(cell).strip()
        if not self._scores_calls:
            return text
        arguments: JsonValue = row.get(self._arguments) if self._arguments else None
        if text_of(arguments).strip() and not (looks_like_call(text) or is_no_call(text)):
            return _json({"name": text, "arguments": arguments})
        return text or NO_CALL


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
