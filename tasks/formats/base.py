"""What a format is."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from string import ascii_uppercase

from pydantic import JsonValue

from secgauge.schemas.registry import Registry
from secgauge.schemas.settings.prompt import TEXT_CLOSE

LABELS = ascii_uppercase


class UnreadableKeyError(ValueError):
    """A key that is no answer of the format. The message says what one looks like."""


class MalformedKeyError(ValueError):
    """A key of the right kind that no response can match. The message says why."""


@dataclass(frozen=True, slots=True)
class Key:
    """An item's answer as its file gives it."""

    text: str
    """Trimmed. A list is written as JSON."""
    options: Sequence[str] = ()
    base: int | None = None
    """The number of the first option, if this file's keys count the options."""
    names_option: bool = False
    """Whether this file's keys are option texts, so that `C` may be the language."""
    in_file: frozenset[str] = frozenset()
    """Every key of the file, in formats without options."""


def _columns_as_they_are(cells: Mapping[str, JsonValue], folder: Path) -> dict[str, JsonValue]:
    return dict(cells)


@dataclass(frozen=True)
class Format:
    template: str
    """The standard wording, for items that bring no prompt of their own."""
    scorer: str
    gold: Callable[[Key], str] = lambda key: key.text
    """The canonical gold. Raises `UnreadableKeyError` or `MalformedKeyError`."""
    recognises: Callable[[str], object] = lambda text: False
    """Whether a key shows, by itself, that it is of this format."""
    has_options: bool = False
    needs_key: bool = True
    """False if items may be scored by their reference alone."""
    needs_reference: bool = False
    """True if `reference` is called for an item without reference cells too, to refuse it."""
    reference_columns: tuple[str, ...] = ()
    """Columns that only scorers see. A file that has one is taken to be of this format."""
    reference: Callable[[Mapping[str, JsonValue], Path], dict[str, JsonValue]] = (
        _columns_as_they_are
    )
    """An item's reference, from its filled reference columns and the data file's folder.

    A `ValueError` or `BadInputError` is reported with the item's line.
    """
    reads_files: bool = False
    """Whether `reference` opens other files, whose content then joins the dataset's key."""
    version: int = 1


FORMATS: Registry[Format] = Registry("format", "secgauge.tasks.formats")


def ask(task: str, answer: str) -> str:
    """The standard wording. It shows no sample answer or placeholder, which models echo."""
    return f"{task}\n\n{TEXT_CLOSE.format(answer)}"
