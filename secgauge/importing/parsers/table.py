"""Any table with a response, and an id or a prompt."""

from dataclasses import replace
from functools import partial

from secgauge.importing.parsers.output_file import OutputFile, count, mapping, text
from secgauge.importing.parsers.replies import calls_in, error_text, messages_in, with_reply
from secgauge.importing.parsers.usage import UsageColumns
from secgauge.importing.recording import Recorded, Recording
from secgauge.readers import Record
from secgauge.readers.json_text import json_line
from secgauge.readers.values import without_nulls
from secgauge.schemas.errors import BadInputError
from secgauge.tasks.dataset.turns import is_conversation

_NO_ERROR = frozenset({"", "false", "0", "no", "none", "null", "nan"})
_OPTIONAL = ("model", "repeat", "finish_reason", "reasoning", "error", "question", "tool_calls")


def read(file: OutputFile) -> list[Recording] | None:
    columns = {
        "id": file.find("id", "item_id", "custom_id"),
        "prompt": file.find("prompt"),
        **{name: file.find(name) for name in _OPTIONAL},
    }
    for name in filter(None, (file.find("messages"), columns["question"])):
        if any(is_conversation(row[name]) for row in file.table.rows):
            columns["prompt"] = columns["prompt"] or name
            columns["question"] = None if name == columns["question"] else columns["question"]
    if not (columns["id"] or columns["prompt"] or columns["question"]):
        return None
    columns["response"] = file.chosen_column() or file.find("response")
    if not (columns["response"] or columns["tool_calls"]):
        return None
    by_model: dict[str | None, list[Recorded]] = {}
    usage = UsageColumns(file)
    for model, rows in file.each_row(partial(_recorded, file, columns, usage)):
        by_model.setdefault(model, []).extend(rows)
    if None in by_model and len(by_model) > 1:
        raise BadInputError(
            f"{file.path}, {by_model[None][0].place}: `model` is empty. Fill it in every row."
        )
    recordings = [
        Recording(path=file.path, kind="table", rows=rows, joined_by="text or id", model=model)
        for model, rows in by_model.items()
    ]
    for recording in recordings:
        recording.notes = usage.notes({row.place for row in recording.rows})
    return recordings


def _recorded(
    file: OutputFile, columns: dict[str, str | None], usage: UsageColumns, place: str, row: Record
) -> tuple[str | None, list[Recorded]]:
    """Return a row's model, and its responses."""
    cells = {name: row[column] if column else None for name, column in columns.items()}

    def trimmed(name: str) -> str | None:
        return (text(cells[name]) or "").strip() or None

    repeat = count(trimmed("repeat"))
    if repeat is None and trimmed("repeat"):
        raise BadInputError(
            f"{file.path}, {place}: `repeat` is not a whole number. Number them 0, 1, 2, ..."
        )
    error = (error_text(cells["error"]) or "").strip()
    recorded = Recorded(
        place=place,
        messages=messages_in(cells["prompt"]),
        item_id=trimmed("id"),
        question=trimmed("question"),
        repeat=repeat,
        reasoning=text(cells["reasoning"]),
        finish_reason=trimmed("finish_reason"),
        tool_calls=calls_in(cells["tool_calls"]),
        error=None if error.lower() in _NO_ERROR else error,
        attempt=usage.attempt(place, row),
    )
    response = file.chosen(row) if file.column else cells["response"]
    is_object = isinstance(response, dict) and bool(file.fields)
    if is_object and (not response or not file.fields.isdisjoint(mapping(response))):
        response = json_line(without_nulls(response) if file.table.pads_objects else response)
    first, *others = with_reply(recorded, response)
    # A reply's several choices came from one request, which is counted once.
    return trimmed("model"), [first, *(replace(each, attempt=None) for each in others)]
