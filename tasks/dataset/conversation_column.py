"""Which column, if any, holds the items' conversations."""

from dataclasses import dataclass
from pathlib import Path

from secgauge.readers import DataTable
from secgauge.schemas.benchmark import Columns
from secgauge.schemas.messages import Message
from secgauge.tasks.dataset.headers import has_question
from secgauge.tasks.dataset.layout import Layout, Row, missing_column, text_of
from secgauge.tasks.dataset.turns import is_conversation, is_meant_as_conversation, read_turns


@dataclass(frozen=True)
class ConversationColumn:
    name: str
    is_own: bool
    """Whether it is there for conversations, and is not the question's or the prompt's column."""
    pads_objects: bool

    def turns(self, row: Row, question: str) -> list[Message] | None:
        """Return the row's messages, or None if it has only a plain question."""
        cell = row.get(self.name)
        if not self.is_own:
            is_turns = is_meant_as_conversation(cell)
            return read_turns(cell, "", self.pads_objects) if is_turns else None
        if question and text_of(cell).strip() in ("", "[]"):
            return None
        return read_turns(cell, question, self.pads_objects)


def conversation_column(
    columns: Columns, layout: Layout, table: DataTable, path: Path
) -> ConversationColumn | None:
    """Return the column. Beside a question, one called `messages` may just be metadata."""
    if columns.messages is False:
        return None
    asked = layout.prompt or layout.question
    own = layout.messages if layout.messages != asked else None
    if own and (columns.messages or any(is_conversation(row.get(own)) for row in table.rows)):
        return ConversationColumn(own, True, table.pads_objects)
    if own and not asked:
        cells = (row.get(own) for row in table.rows)
        if has_question(table.columns) and not any(map(is_meant_as_conversation, cells)):
            raise missing_column("question", table.columns, path)
        return ConversationColumn(own, True, table.pads_objects)
    if asked and any(is_meant_as_conversation(row.get(asked)) for row in table.rows):
        return ConversationColumn(asked, False, table.pads_objects)
    return None
