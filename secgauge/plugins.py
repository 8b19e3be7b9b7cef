"""What another package needs in order to add an extractor, scorer, provider or check.

Name a module under the entry point group `secgauge.plugins`. It is imported when secgauge meets
a name that it does not know, and adds its parts with the functions here.
"""

from collections.abc import Callable

from secgauge.providers.base import PROVIDERS, Attempt, Provider, Query, Receiver, Reply, Request
from secgauge.schemas.model import ModelSpec
from secgauge.tasks.extract.base import EXTRACTORS, Extraction, Extractor, Response
from secgauge.tasks.score.base import SCORERS, Item, Metric, Score, Scorer

__all__ = [
    "Attempt",
    "Extraction",
    "Extractor",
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
    "add_extractor",
    "add_provider",
    "add_scorer",
]


def add_extractor(method: str, format: str, extractor: Extractor) -> None:
    """Make `extract.method=METHOD` work for benchmarks of this format."""
    EXTRACTORS.add(f"{method}:{format}", extractor)


def add_scorer(method: str, scorer: Scorer) -> None:
    """Make `score.method=METHOD` work. Editing the file of its function re-scores."""
    SCORERS.add(method, scorer)


def add_provider(name: str, provider: Callable[[ModelSpec], Provider]) -> None:
    """Make models called `NAME:...` work."""
    PROVIDERS.add(name, provider)
