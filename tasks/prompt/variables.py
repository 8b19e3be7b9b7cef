"""What a template may know about an item. The gold and the reference are not among it."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import polars as pl

from secgauge.schemas.classes import LabelClass
from secgauge.schemas.messages import Message
from secgauge.tasks.formats.base import LABELS

ITEM_VARIABLES = frozenset(
    {"question", "options", "choices", "labels", "given_prompt", "metadata", *LABELS}
)
_TELLING_NAME = re.compile(
    r"(?:^|_)(?:answers?|gold|gt|solutions?|explanations?|rationale|justification|reasoning|"
    r"correct|expected|rubric)(?:_|$)|^(?:key|label|target|reference|aliases)$"
)


@dataclass(frozen=True, slots=True)
class ShownItem:
    """An item as it is put to the model."""

    item_id: str
    question: str
    choices: Sequence[str]
    given_prompt: str | None
    metadata: str
    turns: Sequence[Message] = ()
    """The item's conversation, if it is one. `question` is then its last user turn."""

    @property
    def labels(self) -> list[str]:
        return list(LABELS[: len(self.choices)])


class _Choices(list[str]):
    """A list to loop over, which prints as the labelled options and not as Python."""

    printed = ""

    def __str__(self) -> str:
        return self.printed


def class_variables(classes: Sequence[LabelClass]) -> dict[str, object]:
    """Return the variable `classes`: a list of the names, which prints with the descriptions."""
    names = _Choices(each.name for each in classes)
    names.printed = class_lines(classes)
    return {"classes": names} if classes else {}


def class_lines(classes: Iterable[LabelClass]) -> str:
    return "\n".join(
        f"- {each.name}: {each.description}" if each.description else f"- {each.name}"
        for each in classes
    )


def variable_name(column: str) -> str:
    return re.sub(r"\W+", "_", column.strip().lower())


def visible_columns(metadata: Sequence[str], hidden: Sequence[str] | None) -> dict[str, str]:
    """Return the metadata columns that a template may use, by written and by variable name."""
    columns = dict.fromkeys(column for text in set(metadata) for column in json.loads(text))
    hidden_names = {variable_name(column) for column in hidden or ()}
    visible: dict[str, str] = {}
    for column in sorted(columns):
        name = variable_name(column)
        if not (_TELLING_NAME.search(name) if hidden is None else name in hidden_names):
            visible |= {name: column, column: column}
    return visible


def shown_columns(templates: Iterable[str], metadata: pl.Series) -> pl.Series:
    """Return, as one text for each item, the metadata that any of these templates shows."""
    from secgauge.tasks.prompt.templates import compile_template

    shown = {v for each in templates for v in compile_template("prompt.template", each).variables}
    if "metadata" not in shown and shown <= ITEM_VARIABLES:
        return pl.repeat("", len(metadata), eager=True)

    def own(text: str | None) -> str:
        columns = sorted(json.loads(text or "{}").items())
        return repr([c for c in columns if shown & {"metadata", c[0], variable_name(c[0])}])

    return pl.Series([own(text) for text in metadata], dtype=pl.String)


def variables_of(
    item: ShownItem, wanted: frozenset[str], columns: dict[str, str]
) -> dict[str, object]:
    """Return an item's template variables. Only the `wanted` ones are worked out, for speed."""
    variables: dict[str, object] = {}
    if columns:
        cells = json.loads(item.metadata)
        metadata = {name: cells.get(column, "") for name, column in columns.items()}
        variables = {**metadata, "metadata": metadata}
    elif "metadata" in wanted:
        variables["metadata"] = {}
    pairs = list(zip(LABELS, item.choices, strict=False))
    options = "\n".join([f"{label}. {text}" for label, text in pairs])
    variables["question"] = item.question
    variables["options"] = options
    variables["labels"] = item.labels
    variables["given_prompt"] = item.given_prompt or ""
    if "choices" in wanted:
        variables["choices"] = choices = _Choices(item.choices)
        choices.printed = options
    if not wanted.isdisjoint(LABELS):
        variables |= dict.fromkeys(LABELS, "") | dict(pairs)
    return variables
