"""The settings that a competent evaluator could choose for a cell, and the range over them.

Each has a reason to be chosen: it is the cell's, the standard one, the benchmark's own, or the one
that holds a model to what the prompt asks for.
"""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import polars as pl

from secgauge.cells.extractors import has_standard_extractor, is_faulty, read_by, suits_the_layout
from secgauge.cells.replay import NotReplayableError, extraction_key, scoring_key
from secgauge.cells.stored import StoredCell
from secgauge.formatting import AS_RUN_NAME
from secgauge.schemas.errors import BadInputError
from secgauge.schemas.pipeline import STANDARD, Overrides
from secgauge.schemas.settings import TEXT_CLOSE
from secgauge.tasks.extract.base import OPENING
from secgauge.tasks.extract.patterns import lazy
from secgauge.tasks.extract.stage import methods_for
from secgauge.tasks.formats import FORMATS
from secgauge.tasks.pipelines import resolve_pipeline
from secgauge.tasks.score.base import SCORERS

AS_RUN: Overrides = {}
DENOMINATORS = ("all", "valid")

# What a prompt says when it asks for what these enforce. The first that it asks for is taken.
_EXTRACTORS_ASKED = {
    "strict": lazy(r"(?i)\b(?:line|end|finish|conclude|format)\b[^.]{0,80}?\banswer ?:(?!\s*\Z)"),
    "last-line": lazy(r"(?i)\b(?:last|final) line\b"),
}
_SCORERS_ASKED = {
    "set-subtechniques": lazy(
        r"(?i)(?:\A|[.;\n])(?:(?!\b(?:no|not|never|without|exclud|ignor|omit)|n't)[^.;\n])*"
        r"\bsub-?technique(?![^.;\n]*(?:\bnot\b|n't))"
    )
}


class PipelineRange(NamedTuple):
    """The ends of a cell's range, each with the settings that give it, or `as run`."""

    range_low: float
    range_high: float
    range_low_by: str
    range_high_by: str


def pipeline_range(cell: StoredCell) -> PipelineRange | None:
    """Return the lowest and highest primary value over the variants; None if there is no value."""
    cell = cell.in_memory()
    if cell.value() is None:
        return None
    values: dict[float, Overrides] = {}
    for changes in variants(cell):
        if (value := cell.replay(changes).value()) is not None:
            values.setdefault(value, changes)
    low, high = min(values), max(values)
    return PipelineRange(low, high, named(values[low]), named(values[high]))


def named(changes: Overrides) -> str:
    """Return a variant as `field=value, field=value`, or `as run`."""
    return ", ".join(f"{field}={value}" for field, value in changes.items()) or AS_RUN_NAME


def variants(*cells: StoredCell) -> list[Overrides]:
    """Return the changes that suit one cell, or all of several on one benchmark, smallest first.

    Each can be given to the cells' `replay`. The first changes nothing.
    """
    cells = tuple(cell.in_memory() for cell in cells)
    own = [cell.spec.pipeline.values() for cell in cells]
    extractors, scorers = [*map(_extractors, cells)], [*map(_scorers, cells)]
    found: list[Overrides] = [AS_RUN]
    for method, scorer, denominator in product(
        [None, *(each for each in extractors[0] if all(each in other for other in extractors))],
        [None, *(each for each in scorers[0] if all(each in other for other in scorers))],
        [None, *DENOMINATORS],
    ):
        extraction = read_by(method) if method else AS_RUN
        wanted = {**extraction, "score.method": scorer, "aggregate.denominator": denominator}
        changes = {
            field: value
            for field, value in wanted.items()
            if value is not None and any(each[field] != value for each in own)
        }
        if changes not in found and all(_is_sensible(cell, changes) for cell in cells):
            found.append(changes)
    return sorted(found, key=len)


def _is_sensible(cell: StoredCell, changes: Overrides) -> bool:
    """Return whether these settings can be replayed, and go together."""
    extraction = {field: value for field, value in changes.items() if field.startswith("extract.")}
    replay = cell.replay(changes)
    drops = replay.counts_only_valid
    # Whoever enforces the prompt's format does not then excuse the answers that break it.
    if drops and changes.get("extract.method") in _EXTRACTORS_ASKED:
        return False
    try:
        replay.scores()
        return "score.method" not in changes or credits_the_gold(cell, changes, extraction)
    except NotReplayableError:
        return False


def _extractors(cell: StoredCell) -> list[str]:
    if not has_standard_extractor(cell):
        return []
    if cell.format.measures_refusals:
        # The prompts ask for no format, and a cut-off reply shows the standard extractor nothing.
        is_cut = (cell.replay(read_by(STANDARD)).answers()["status"] == "truncated").any()
        return [OPENING if is_cut else STANDARD]
    found = [STANDARD, *filter(None, [extractor_asked_for(cell)])]
    for method in _written_for_the_prompt(cell):
        try:
            if method not in found and not is_faulty(cell.replay(read_by(method))):
                found.append(method)
        except NotReplayableError:
            continue
    return found


def _written_for_the_prompt(cell: StoredCell) -> Iterator[str]:
    """Yield the extractors of the benchmark's pipelines that have this cell's prompt."""
    benchmark, own = cell.spec.benchmark, cell.spec.pipeline
    for name in benchmark.pipelines:
        other = resolve_pipeline(benchmark, name)
        if other.extract.method in methods_for(benchmark.format) and (
            not own.is_recorded("prompt.template")
            or other.prompt.template == own.prompt.template
            or (
                other.prompt.template == "{{ given_prompt }}"
                and "given_prompt" in own.prompt.template
            )
        ):
            yield other.extract.method


def extractor_asked_for(cell: StoredCell) -> str | None:
    """Return the extractor that enforces the prompt's answer format, if it suits the responses."""
    asked = (method for method, words in _EXTRACTORS_ASKED.items() if words().search(_asks(cell)))
    method = next(asked, None)
    if method is None or method not in methods_for(cell.spec.benchmark.format):
        return None
    return method if suits_the_layout(cell.replay(read_by(method))) else None


def fitting_scorer(cell: StoredCell) -> str:
    """Return the scorer that grades the detail that the prompt asks for, or the standard one."""
    for name, words in _SCORERS_ASKED.items():
        if SCORERS.get(name).suits(cell.spec.benchmark.format) and words().search(_asks(cell)):
            return name
    return cell.format.scorer


def _asks(cell: StoredCell) -> str:
    """Return the first prompt's instructions, as far as the benchmark or the user wrote them.

    The standard wording asks for an answer line only to help the standard extractor.
    """

    def read() -> str:
        settings, prompts = cell.spec.pipeline.prompt, cell.prompts("item_id", "prompt")
        if prompts.is_empty():
            return ""
        items = cell.items("item_id", "question", "given_prompt")
        _, question, given = items.row(items["item_id"].index_of(prompts["item_id"][0]) or 0)
        text = (None if settings.variant else prompts["prompt"][0]) or given or ""
        if question and question != text:
            text = text.replace(question, "")
        return f"{settings.system or ''}\n{text}".replace(TEXT_CLOSE.partition("{}")[0], "")

    return cell.memo("instructions", read)


def _scorers(cell: StoredCell) -> list[str]:
    found = []
    for name in dict.fromkeys([cell.format.scorer, fitting_scorer(cell)]):
        try:
            if cell.replay({"score.method": name}).metric().is_comparable_to(cell.metric()):
                found.append(name)
        except BadInputError:
            continue
    return found


def replay_key(cell: StoredCell, other_scorer: str | None = None) -> object:
    """Return, as JSON values, what the variants depend on beyond the cell's spec and artifacts.

    That is the installed format, extractors and scorers, and the files that those read.
    """
    spec, format = cell.spec, cell.format
    scorers = {spec.pipeline.score.method, format.scorer, other_scorer or format.scorer}
    scorers |= {name for name in _SCORERS_ASKED if SCORERS.get(name).suits(spec.benchmark.format)}
    specs = {name: spec.changed(spec.pipeline.changed({"score.method": name})) for name in scorers}
    traits = format.template, format.kind.name, format.is_set, format.has_options
    return {
        "format": [FORMATS.find(spec.benchmark.format) is not None, format.version, *traits],
        "extractors": extraction_key(spec),
        "scorers": {name: scoring_key(each, cell.store) for name, each in specs.items()},
    }


def credits_the_gold(cell: StoredCell, changes: Overrides, among: Overrides = AS_RUN) -> bool:
    """Return whether responses that give the very gold score as well under `changes` as `among`.

    A scorer whose table lacks these golds does not, nor one that wants what its extractor drops.
    """
    own, other = (cell.replay(each).scores().samples for each in (among, {**among, **changes}))
    if own["score"].equals(other["score"]):
        return True
    extractions = [among, *([read_by(STANDARD)] if has_standard_extractor(cell) else [])]
    gives_gold = pl.any_horizontal(
        cell.replay(each).answers()["answer"].eq_missing(own["gold"]) for each in extractions
    )
    is_worse = (other["score"] - own["score"]).fill_null(-1.0) * cell.metric().sign < 0
    return own.filter(gives_gold, "valid", is_worse).is_empty()
