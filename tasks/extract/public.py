"""Reading one response, for callers outside a run."""

from collections.abc import Mapping, Sequence
from string import ascii_uppercase

from secgauge.schemas.classes import LabelClass, parse_classes
from secgauge.schemas.errors import BadInputError, unknown
from secgauge.tasks.extract.base import EXTRACTORS, Extraction, Response
from secgauge.tasks.formats import format_or_default
from secgauge.tasks.formats.choice import CHOICE

_STANDARD = "standard:"


def extract(
    response: str | None,
    format: str = CHOICE,
    choices: Mapping[str, str] | Sequence[str] | None = None,
    finish_reason: str | None = "stop",
) -> Extraction:
    """Read a response as the standard pipeline does.

    `choices` gives the options' texts, by label or as a list for A, B and so on. Without it,
    the options are taken to be the letters A to J. For the format `label`, it gives the classes,
    as `classes` does in a definition. The result has `.answer`, `.status`, the `.rule` that fired
    and the answer's `.span` in the response.
    """
    extractor = EXTRACTORS.find(f"{_STANDARD}{format}")
    if extractor is None:
        names = (name for name in EXTRACTORS.all() if name.startswith(_STANDARD))
        raise unknown("format", str(format), (name.removeprefix(_STANDARD) for name in names))
    if not isinstance(response, str | None):
        raise BadInputError(f"response must be text, not {type(response).__name__}.")
    if format_or_default(format).has_classes:
        return extractor.read(Response(response or "", finish_reason, classes=_classes(choices)))
    return extractor.read(Response(response or "", finish_reason, _by_label(choices)))


def _classes(choices: object) -> tuple[LabelClass, ...]:
    if classes := parse_classes(choices, "choices"):
        return classes
    raise BadInputError("choices must list the classes, such as ['phishing', 'legitimate'].")


def _by_label(choices: Mapping[str, str] | Sequence[str] | None) -> dict[str, str] | None:
    if choices is None:
        return None
    if isinstance(choices, str) or not isinstance(choices, Mapping | Sequence):
        raise BadInputError(
            "choices must be a list of the options' texts or a mapping from label to text, "
            f"not {type(choices).__name__}."
        )
    if len(choices) > len(ascii_uppercase):
        raise BadInputError(f"choices has {len(choices)} options; the most is 26.")
    pairs = (
        choices.items()
        if isinstance(choices, Mapping)
        else zip(ascii_uppercase, choices, strict=False)
    )
    by_label = {str(label).strip(): "" if text is None else str(text) for label, text in pairs}
    if "" in by_label:
        raise BadInputError("choices has a blank label. Give each option one, such as 'A'.")
    return by_label or None
