"""A bundle's cells as a run in a store, scored again from their raw responses."""

import hashlib
import re
from collections import defaultdict, deque
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import polars as pl

from secgauge.auditing.run import audit_run
from secgauge.bundle.difference import Difference
from secgauge.bundle.questions import is_named_as_published, with_questions
from secgauge.bundle.reading import Bundle
from secgauge.bundle.requests import key_differences, prompt_differences
from secgauge.bundle.scrubbing import as_received
from secgauge.bundle.tables import CHECKSUM, BundleTable, checksums
from secgauge.cells.privacy import contents_for
from secgauge.cells.recorded import store_recorded
from secgauge.cells.stored import StoredCell
from secgauge.providers.base import Adjustment
from secgauge.readers.json_schema import checked_schema
from secgauge.runs.execute import execute
from secgauge.runs.plan import Plan
from secgauge.runs.runner import Runner
from secgauge.schemas.artifacts import RESPONSES
from secgauge.schemas.bundle import INDEX, BundledCell
from secgauge.schemas.cell import Cell
from secgauge.schemas.errors import BadInputError
from secgauge.schemas.pipeline import PATH_FIELDS
from secgauge.schemas.run import Artifact, CellRecord, Run
from secgauge.schemas.spec import Spec, validate
from secgauge.schemas.suite import Suite
from secgauge.store.files import write_whole
from secgauge.tasks.batches import RequestBatch
from secgauge.tasks.context import Context
from secgauge.tasks.extract.base import EXTRACTORS
from secgauge.tasks.formats import FORMATS
from secgauge.tasks.formats.base import LABELS
from secgauge.tasks.formats.choice import shown_gold
from secgauge.tasks.graph import Step, compute_step
from secgauge.tasks.score.base import SCORERS

_SAMPLE = ["item_id", "repeat"]


class _Origin(Spec):
    identity: dict[str, str]
    adjustments: list[Adjustment]
    count: int


class _Facts(Spec):
    reused_from: list[_Origin] | None = None
    identity: dict[str, str] | None = None
    adjustments: list[Adjustment] | None = None
    from_before: int | None = None
    stopped_by: str | None = None


@dataclass(frozen=True)
class RestoredCell:
    """A bundle's cell in a store, with its items, prompts and responses, but no scores yet."""

    cell: StoredCell
    sent: CellRecord
    """The record in the bundle's index."""
    bundled: BundledCell
    calls: pl.DataFrame
    differences: list[Difference]
    """What the checksums, requests and pinned source show, before anything is scored."""
    has_unchecked_requests: bool
    """Whether the cell claims settings of its requests that their keys could not confirm."""


def restore_cells(bundle: Bundle, context: Context) -> list[RestoredCell]:
    """Store the items, prompts and responses of each cell that has them."""
    pairs = list(zip(bundle.index.run.cells, bundle.index.cells, strict=True))
    restored = []
    with context.reporter.progress("Reading the bundle", len(pairs)) as advance:
        for sent, bundled in pairs:
            if bundled.contents != "scores-only":
                restored.append(_restore(bundle, sent, bundled, context))
            advance(1)
    return restored


def withheld_differences(bundle: Bundle) -> list[Difference]:
    """Return where the bundle claims to hold only scores, of a cell whose responses it may hold."""
    index = bundle.index
    used = {name for cell in index.cells for names in cell.tables.values() for name in names}
    used |= {name for cell in index.cells for name in cell.attachments.values()}
    found = [
        Difference(f"file {name} belongs to no cell") for name in index.sha256 if name not in used
    ]
    for record, bundled in zip(index.run.cells, index.cells, strict=True):
        due = contents_for(
            record.cell.benchmark, include_private=BundleTable.RESPONSES in bundled.tables
        )
        if bundled.contents == "scores-only" != due:
            found.append(Difference("contents", bundled.contents, due, record.cell))
    return found


def missing_plugins(cells: list[RestoredCell]) -> list[str]:
    """Return a clause for each format, extractor or scorer of the cells that is not installed."""
    missing = {}
    for spec in (each.cell.spec for each in cells):
        answer_format, pipeline = spec.benchmark.format, spec.pipeline
        if FORMATS.find(answer_format) is None:
            missing[f"format {answer_format!r}"] = spec
        elif EXTRACTORS.find(f"{pipeline.extract.method}:{answer_format}") is None:
            missing[f"extractor {pipeline.extract.method!r}"] = spec
        if SCORERS.find(pipeline.score.method) is None:
            missing[f"scorer {pipeline.score.method!r}"] = spec
    return [
        f"needs the {part} for {spec.benchmark.name}. Install the plugin that adds it, or give "
        "--plugin FILE.py"
        for part, spec in missing.items()
    ]


def score_again(
    bundle: Bundle, cells: list[RestoredCell], name: str | None, context: Context
) -> Run:
    """Return a run of the restored cells. No request is sent: the bundle has a judge's replies."""
    sent = bundle.index.run
    models = {each.cell.spec.model.shown_as: each.cell.spec.model for each in cells}
    suite = Suite.model_validate({"models": list(models.values()), "draw": sent.suite.draw})
    plan = Plan(suite, [each.cell.record for each in cells], name, "import", sent.run_id)
    return execute(plan, context, _RecordedRunner(cells), audit_run)


class _RecordedRunner(Runner):
    """Computes every stage afresh, with the bundle's replies in place of any judge."""

    def __init__(self, cells: list[RestoredCell]) -> None:
        self._replies = {each.cell.spec.names: _RecordedReplies(each.calls) for each in cells}

    def stage(self, step: Step, context: Context) -> Artifact:
        recorded = self._replies[step.cell.names]
        try:
            return compute_step(step, replace(context, recorded=recorded.take))
        except (LookupError, TypeError, ValueError, AttributeError, pl.exceptions.PolarsError):
            raise BadInputError(f"{step.cell.title}: the bundle's rows cannot be scored.") from None


class _RecordedReplies:
    """A bundle's replies of judges, given out in the fixed order in which they are requested."""

    def __init__(self, calls: pl.DataFrame) -> None:
        self._waiting: defaultdict[tuple[str, str], deque[dict[str, Any]]] = defaultdict(deque)
        for row in calls.iter_rows(named=True):
            self._waiting[f"{row['role']} {row['called_model']}", row["item_id"]].append(row)

    def take(self, batch: RequestBatch) -> pl.DataFrame:
        rows = []
        for query in batch.queries:
            waiting = self._waiting[batch.model.shown_as, query.item_id]
            reply = waiting.popleft() if waiting else {"outcome": "not_asked"}
            rows.append(reply | {"item_id": query.item_id, "repeat": query.repeat})
        return pl.DataFrame(rows, schema=RESPONSES)


def _restore(
    bundle: Bundle, sent: CellRecord, bundled: BundledCell, context: Context
) -> RestoredCell:
    cell = as_received(sent.cell, _attach(bundle, bundled, context))
    if cell.benchmark.json_schema is not None:
        checked_schema(cell.benchmark.json_schema, f"{bundle.path}, {cell.benchmark.name}")
    prompts = bundle.table(bundled, BundleTable.PROMPTS)
    responses = bundle.table(bundled, BundleTable.RESPONSES)
    calls = bundle.table(bundled, BundleTable.CALLS)
    differences = _edited(cell, "response", responses) + _edited(cell, "judge's reply", calls)
    if bundled.contents == "whole":
        items = bundle.table(bundled, BundleTable.ITEMS)
        differences += _edited(cell, "prompt", prompts) + _other_golds(cell, items, prompts)
        if is_named_as_published(cell.benchmark):
            context.reporter.warn(
                f"The items of {cell.benchmark.name} are the bundle's own copy, which is not "
                "compared with the published benchmark of that name."
            )
    else:
        items, prompts = with_questions(cell, prompts, context)
    differences += _miscounted(cell, items, prompts, responses)
    senders = StoredCell(context.store, sent)
    facts = {"bundle": bundle.digest, **_facts(bundle, senders.generation_facts)}
    of_keys = key_differences(sent.cell, facts, prompts, responses)
    differences += prompt_differences(cell, items, prompts) + (of_keys or [])
    is_unchecked = of_keys is None and cell.pipeline.is_recorded("prompt.template")
    known = items.filter(~pl.col("is_shot")).unique("item_id", maintain_order=True)
    prompts = prompts.unique("item_id", maintain_order=True).join(
        known, "item_id", "semi", maintain_order="left"
    )
    items = items.unique(["item_id", "is_shot"], maintain_order=True).filter(
        pl.col("is_shot") | pl.col("item_id").is_in(prompts["item_id"].implode())
    )
    responses = responses.unique(_SAMPLE, maintain_order=True).join(
        prompts, "item_id", "semi", maintain_order="left"
    )
    lacking = f"{cell.title}: the bundle's run did not get every response."
    problem = lacking if senders.lacks_responses else None
    stored = store_recorded(context.store, cell, items, prompts, responses, facts, problem)
    return RestoredCell(stored, sent, bundled, calls, differences, is_unchecked)


def _facts(bundle: Bundle, facts: Mapping[str, Any]) -> dict[str, Any]:
    """Return what the sender's run recorded of the model and its endpoint, validated."""
    known = {name: facts[name] for name in _Facts.model_fields if name in facts}
    return validate(_Facts, known, f"{bundle.path}, {INDEX}").model_dump(exclude_unset=True)


def _attach(bundle: Bundle, bundled: BundledCell, context: Context) -> dict[str, str]:
    """Store each attachment under a name that the bundle has no say in, and return the paths."""
    files = {}
    for field, member in bundled.attachments.items():
        suffix = re.search(r"\.[a-z]{1,7}\Z", member)
        if field not in PATH_FIELDS or not suffix:
            raise bundle.malformed(f"{field!r} cannot have the attachment {member!r}")
        content = bundle.member(member)
        path = context.store.sources / "bundled" / (hashlib.sha256(content).hexdigest() + suffix[0])
        write_whole(path, content)
        files[field] = str(path)
    return files


def _edited(cell: Cell, what: str, table: pl.DataFrame) -> list[Difference]:
    named = partial(Difference, f"{what}'s checksum", cell=cell)
    is_edited = pl.col("found").ne_missing(pl.col(CHECKSUM))
    edited = table.with_columns(found=checksums(table)).filter(is_edited)
    return [
        named(row[CHECKSUM], row["found"], item_id=row["item_id"], repeat=row.get("repeat"))
        for row in edited.iter_rows(named=True)
    ]


def _other_golds(cell: Cell, items: pl.DataFrame, prompts: pl.DataFrame) -> list[Difference]:
    """Return where a prompt's gold, against which answers are scored, is not its item's."""
    if cell.pipeline.prompt.probe == "completion":
        return []
    asked = items.filter(~pl.col("is_shot")).select("item_id", own="gold")
    both = prompts.select("item_id", "gold", "option_order").join(asked, "item_id")
    found = []
    for item_id, scored, order, own in both.sort("item_id").iter_rows():
        is_order = order and own and set(order) == set(range(min(len(order), len(LABELS))))
        if scored != (due := shown_gold(own, order) if is_order else own):
            found.append(Difference("gold", scored, due, cell, item_id))
    return found


def _miscounted(
    cell: Cell, items: pl.DataFrame, prompts: pl.DataFrame, responses: pl.DataFrame
) -> list[Difference]:
    """Return where an item does not have exactly one prompt, and one response for each repeat."""
    pipeline, named = cell.pipeline, partial(Difference, cell=cell)
    asked = items.filter(~pl.col("is_shot")).select("item_id")
    # An import of some rows, and a probe that skips the items it does not suit, ask only a part.
    if not pipeline.is_recorded("dataset.limit") or pipeline.prompt.probe:
        asked = asked.join(prompts, "item_id", "semi")
    repeats = pipeline.generate.repeats
    if not pipeline.is_recorded("generate.repeats"):
        repeats = responses["repeat"].n_unique()
    found = []
    for what, table, wanted in (("prompts", prompts, 1), ("responses", responses, repeats)):
        counts = (
            asked.with_columns(wanted=wanted)
            .join(table.group_by("item_id").len("has"), "item_id", "full", coalesce=True)
            .fill_null(0)
            .filter(pl.col("has") != pl.col("wanted"))
            .sort("item_id")
        )
        found += [
            named(f"number of {what}", has, wanted, item_id=item_id)
            for item_id, wanted, has in counts.iter_rows()
        ]
    return found
