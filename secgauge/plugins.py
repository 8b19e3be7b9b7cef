"""What another package needs in order to add a format, extractor, scorer, provider or check.

Name a module under the entry point group `secgauge.plugins`. secgauge imports it when it needs
to, and it adds its parts with the functions here. A file does the same with `--plugin FILE.py`.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial, wraps
from typing import Any

import polars as pl

from secgauge.auditing.base import CHECKS, NEEDS_RESPONSES, Finding
from secgauge.auditing.subject import Subject
from secgauge.providers.base import PROVIDERS, Attempt, Provider, Query, Receiver, Reply, Request
from secgauge.schemas.errors import BadInputError
from secgauge.schemas.metric import Metric
from secgauge.schemas.model import ModelSpec
from secgauge.tasks import formats
from secgauge.tasks.extract.base import EXTRACTORS, Extraction, Extractor, Response
from secgauge.tasks.extract.methods.completion import COMPLETION_EXTRACTOR
from secgauge.tasks.formats.base import RawGold, UnreadableGoldError
from secgauge.tasks.score.base import SCORERS, Item, Score, Scorer

__all__ = [
    "Attempt",
    "Extraction",
    "Extractor",
    "Finding",
    "Format",
    "Item",
    "Metric",
    "Provider",
    "Query",
    "Receiver",
    "Reply",
    "Request",
    "Response",
    "Score",
    "Scorer",
    "UnreadableGoldError",
    "add_check",
    "add_extractor",
    "add_format",
    "add_provider",
    "add_scorer",
]

_SAMPLE_COLUMNS = (
    *("item_id", "repeat", "prompt", "response", "reasoning", "finish_reason"),
    *("status", "answer", "gold", "score", "metadata"),
)


class Format(formats.Format):
    """An answer format: how its items are worded, and how their golds are read and scored.

    `template` and `scorer` are the standard pipeline's `prompt.template` and `score.method`.
    `parse_gold` gets the text of an item's `answer` and returns it as the extractor would write
    it, or raises `UnreadableGoldError`. Scorers get the `reference_columns` as `Item.reference`.
    `title` heads the format's scores in a report.
    """

    def __init__(
        self,
        *,
        template: str,
        scorer: str,
        parse_gold: Callable[[str], str] = str,
        reference_columns: Sequence[str] = (),
        title: str = "",
        version: int = 1,
    ) -> None:
        if isinstance(reference_columns, str):
            reference_columns = [reference_columns]
        super().__init__(
            template,
            scorer,
            partial(_parse_gold, parse_gold),
            reference_columns=tuple(reference_columns),
            title=title,
            version=version,
        )


def _parse_gold(parse: Callable[[str], str], raw: RawGold) -> str:
    try:
        gold = parse(raw.text)
    except UnreadableGoldError:
        raise
    except Exception as error:  # Its message may quote a private gold.
        outcome = f"raised {type(error).__name__}"
    else:
        if isinstance(gold, str) and gold:
            return gold
        outcome = "returned no text"
    raise UnreadableGoldError(f"one that the format's parse_gold accepts (it {outcome})")


def add_format(name: str, format: Format) -> None:
    """Let benchmarks name this format. It needs an extractor whose method is `standard`, too."""
    if not re.fullmatch(r"[a-z][a-z0-9_]*", name):
        raise BadInputError(
            f"{name!r} cannot name a format. Use lower-case letters, digits and underscores."
        )
    formats.FORMATS.add_from_plugin(name, format)
    add_extractor("completion", name, COMPLETION_EXTRACTOR)


def add_extractor(method: str, format: str, extractor: Extractor) -> None:
    """Make `extract.method=METHOD` work for benchmarks of this format."""
    EXTRACTORS.add_from_plugin(f"{method}:{format}", extractor)


def add_scorer(method: str, scorer: Scorer) -> None:
    """Make `score.method=METHOD` work. Editing the file of its function re-scores."""
    SCORERS.add_from_plugin(method, scorer)


def add_provider(name: str, provider: Callable[[ModelSpec], Provider]) -> None:
    """Make models called `NAME:...` work."""
    PROVIDERS.add_from_plugin(name, provider)


def add_check(check_id: str, check: Callable[[pl.DataFrame, Mapping[str, Any]], Finding]) -> None:
    """Add a check to every audit. It gets a cell's samples, and its pipeline's values by field.

    Its findings are cached. Editing the file of its function audits again.
    """

    @wraps(check)  # So that the audit's key has the digest of the plugin's own file.
    def on_samples(subject: Subject) -> Finding:
        if not subject.has_responses:
            return NEEDS_RESPONSES
        return check(subject.cell.samples(*_SAMPLE_COLUMNS), subject.pipeline.values())

    CHECKS.add_from_plugin(check_id, on_samples)
