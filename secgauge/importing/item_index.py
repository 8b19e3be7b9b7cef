"""A benchmark's items, found by their text."""

import json
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

from secgauge.cells.stored import StoredCell
from secgauge.importing.recording import Recorded
from secgauge.schemas.messages import last_user_place
from secgauge.tasks.formats import FORMATS
from secgauge.tasks.formats.base import LABELS, MalformedGoldError, RawGold, UnreadableGoldError
from secgauge.tasks.formats.choice import folded, shown_gold

T = TypeVar("T")

# Scripts that use no spaces give a word for each character.
_WORD = re.compile(r"[a-z0-9]+|[^\W_]")
_OPTION_LINE = re.compile(r"^[ \t]*\(?([A-Z])[).:][ \t]*(.*)$", re.MULTILINE)


@dataclass(frozen=True, eq=False)
class IndexedItem:
    """An item in the form in which recorded rows are compared with it."""

    row: int
    """The item's position in the benchmark, from 1."""
    item_id: str
    question: str
    prompt: str
    """The data's own prompt, if any. Like `question`, it is without case or spacing."""
    choices: tuple[str, ...]
    gold: str
    tools: str | None = None
    other_turns: tuple[str, ...] = ()
    """In a conversation, the texts of all but the last user turn, which is `question`."""

    @cached_property
    def options(self) -> tuple[str, ...]:
        return tuple(map(folded, self.choices))

    @property
    def wording(self) -> tuple[str, tuple[str, ...], tuple[str, ...], str | None]:
        """The text that a model sees, by which it cannot tell two items apart."""
        return self.prompt or self.question, self.options, self.other_turns, self.tools


class ItemIndex:
    """A benchmark's items, by id, prompt and question."""

    def __init__(self, cell: StoredCell) -> None:
        self.benchmark = cell.spec.benchmark
        self._format = FORMATS.get(self.benchmark.format)
        self.all = [
            _indexed(row, item) for row, item in enumerate(cell.items().iter_rows(named=True), 1)
        ]
        self.by_id = {item.item_id: item for item in self.all}
        self.by_prompt = _grouped((item.prompt, item) for item in self.all if item.prompt)
        self._by_question = _grouped((item.question, item) for item in self.all if item.question)
        self._by_history = _grouped(
            ("\n".join(item.other_turns), item) for item in self.all if item.other_turns
        )

    @cached_property
    def _by_rarest_word(self) -> dict[str, list[IndexedItem]]:
        """The items by their rarest word, so that a prompt is compared with only a few."""
        words = [set(_WORD.findall(" ".join([each.question, *each.options]))) for each in self.all]
        counts = Counter(word for each in words for word in each)
        return _grouped(
            (min(own, key=lambda word: (counts[word], word)), item)
            for own, item in zip(words, self.all, strict=True)
            if item.question and own
        )

    def named_by_text(self, row: Recorded) -> list[IndexedItem]:
        """Return the items whose prompt or question the row has, or else contains.

        If the row has a conversation, it must have the item's other turns too.
        """
        if alone := self._by_earlier_turns(row):
            return [alone]
        found = self._by_last_turn(row)
        if not any(item.other_turns for item in found) or len(row.messages) < 2:
            return found
        shown = folded(" ".join(text for _, text in row.messages))
        found = [item for item in found if all(_holds(shown, turn) for turn in item.other_turns)]
        most = max((len(item.other_turns) for item in found), default=0)
        return [item for item in found if len(item.other_turns) == most]

    def _by_earlier_turns(self, row: Recorded) -> IndexedItem | None:
        """Return the one item with just the row's earlier turns. Thousands may share a last one."""
        earlier = (folded(text) for role, text in row.messages[:-1] if role != "system")
        found = self._by_history.get("\n".join(filter(None, earlier)), ())
        if len(found) != 1:
            return None
        item, prompt = found[0], folded(row.prompt or "")
        return item if _holds(prompt, item.question) and _shows_options(prompt, item) else None

    def _by_last_turn(self, row: Recorded) -> list[IndexedItem]:
        prompt, question = folded(row.prompt or ""), folded(row.question or "")
        if found := self.by_prompt.get(prompt) or self.by_prompt.get(question):
            return found
        shown = " ".join([prompt, question, *map(folded, row.choices or ())])
        if found := self._by_question.get(question) or self._by_question.get(prompt):
            # A question alone does not say which options it came with.
            with_options = [item for item in found if _shows_options(shown, item)]
            return with_options or ([] if _OPTION_LINE.search(row.prompt or "") else found)
        within = [
            item
            for word in set(_WORD.findall(shown))
            for item in self._by_rarest_word.get(word, ())
            if _holds(shown, item.question) and _shows_options(shown, item)
        ]
        questions = {item.question for item in within}
        parts = {part for part in questions for whole in questions - {part} if part in whole}
        return sorted((item for item in within if item.question not in parts), key=lambda i: i.row)

    def agrees(self, row: Recorded, item: IndexedItem) -> bool | None:
        """Return whether the row's gold is the item's; None if it has no comparable gold."""
        if not row.gold or not row.gold.strip():
            return None
        order, tools = shown_order(row, item), json.loads(item.tools or "[]")
        try:
            options, classes = [item.choices[at] for at in order], self.benchmark.classes
            gold = self._format.parse_gold(
                RawGold(row.gold.strip(), options, classes=classes, tools=tools)
            )
        except MalformedGoldError:
            return None
        except UnreadableGoldError:
            return None if self._format.has_options and row.gold.strip().isdigit() else False
        return folded(gold) == folded(shown_gold(item.gold, order))


def _indexed(row: int, item: dict[str, Any]) -> IndexedItem:
    question, others = item["question"], []
    if turns := json.loads(item["turns"] or "[]"):
        question = turns.pop(last_user_place(turns))["content"]
        others = [each["content"] for each in turns if each["role"] != "system"]
    return IndexedItem(
        row,
        item["item_id"],
        folded(question or ""),
        folded(item["given_prompt"] or ""),
        tuple(item["choices"] or ()),
        item["gold"],
        item["tools"],
        tuple(filter(None, map(folded, others))),
    )


def _grouped(pairs: Iterable[tuple[str, T]]) -> dict[str, list[T]]:
    groups: dict[str, list[T]] = {}
    for key, value in pairs:
        groups.setdefault(key, []).append(value)
    return groups


def _holds(text: str, part: str) -> bool:
    """Return whether the text has the part as whole words: "host 1" is not in "host 12"."""
    at = text.find(part)
    while at >= 0:
        end = at + len(part)
        seams = (text[max(at - 1, 0) : at + 1], text[end - 1 : end + 1])
        if not any(len(seam) == 2 and seam.isascii() and seam.isalnum() for seam in seams):
            return True
        at = text.find(part, at + 1)
    return False


def _shows_options(text: str, item: IndexedItem) -> bool:
    return all(option in text for option in item.options)


def shown_order(row: Recorded, item: IndexedItem) -> list[int]:
    """Return the item's index of each option that the model saw, which may have been shuffled."""
    own = list(range(len(item.choices)))
    if not own:
        return own
    lines = dict(_OPTION_LINE.findall(row.prompt or ""))
    for shown in (row.choices or (), [lines.get(label, "") for label in LABELS[: len(own)]]):
        texts = list(map(folded, shown))
        if sorted(texts) == sorted(item.options):
            places = _grouped(zip(item.options, own, strict=True))
            return [places[text].pop(0) for text in texts]
    return own
