"""Pipelines that take some fields from A and the rest from B, and the responses that they need."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import polars as pl

from secgauge.analysis.data_changes import GOLDS, DataChanges
from secgauge.analysis.pair import CLASSES, Pair, differing_fields
from secgauge.cells.stored import StoredCell
from secgauge.runs.own_models import require_unchanged
from secgauge.runs.plan import Plan
from secgauge.schemas.cell import Cell
from secgauge.schemas.errors import BadInputError, IncompleteError
from secgauge.schemas.pipeline import FIELDS, is_replayable
from secgauge.schemas.run import CellRecord
from secgauge.tasks.context import Context
from secgauge.tasks.extract.stage import extractor_for
from secgauge.tasks.graph import run_cell
from secgauge.tasks.score.base import scorer_of

RESPONSES, DRAW, ENDPOINT = "responses", "draw", "endpoint"
MOST_FIELDS_REGENERATED = 8
_INSEPARABLE = (
    # Log-probabilities have no text to read, and text has no log-probabilities.
    ("generate.mode", "extract.method"),
    ("score.positive", "score.false_positive_rate"),
    ("aggregate.weight", "aggregate.weight_values"),
)

Factor = tuple[str, ...]
"""Fields that change together, and get one share."""


def needs_responses(factor: Factor) -> bool:
    """Return whether changing the factor takes new responses, and not just a replay."""
    return any(f != GOLDS and (f not in FIELDS or not is_replayable(f)) for f in factor)


def changes_responses(factor: Factor, data: DataChanges) -> bool:
    """Return whether the factor can change the response to an item that both sides were asked."""
    return factor not in (data.item_fields, data.gold_fields) and needs_responses(factor)


def factors_of(pair: Pair, apart: bool, data: DataChanges | None = None) -> list[Factor]:
    """Return what differs. Fields that need new responses come first: as one, or `apart`."""
    a, b, data = pair.a, pair.b, data or DataChanges()
    of_data = [factor for factor in (data.item_fields, data.gold_fields) if factor]
    fields = [field for field in differing_fields(a.spec, b.spec) if field not in merged(of_data)]
    fields += [DRAW] * (a.spec.draw != b.spec.draw)
    fields += [ENDPOINT] * (a.spec.model.system[1:] != b.spec.model.system[1:])
    factors: list[Factor] = [(field,) for field in fields]
    for together in _INSEPARABLE:
        if set(together) <= set(fields):
            factors = [together, *(each for each in factors if each[0] not in together)]
    early = [factor for factor in factors if needs_responses(factor)]
    later = [factor for factor in factors if factor not in early]
    if data.has_no_common_item:
        return [merged([*of_data, *early]), *later]
    if early:
        return [*(early if apart else [merged(early)]), *of_data, *later]
    if of_data:
        differ = _responses_differ(pair, data, with_scores=not later)
    else:
        differ = len({c.responses_digest if later else c.scores_digest for c in (a, b)}) > 1
    return [(RESPONSES,)] * differ + of_data + later


def _responses_differ(pair: Pair, data: DataChanges, with_scores: bool) -> bool:
    """Return whether a common item has another response or, under the same gold, another score."""

    def samples(cell: StoredCell) -> pl.DataFrame:
        own = cell.samples("item_id", "repeat", "response", "score", with_excluded=True)
        item = pl.col("item_id")
        if data.common is not None:
            own = own.filter(item.is_in(data.common.implode()))
        if data.relabelled is not None:
            own = own.with_columns(pl.when(~item.is_in(data.relabelled.implode())).then("score"))
        return (own if with_scores else own.drop("score")).sort("item_id", "repeat")

    return not samples(pair.a).equals(samples(pair.b))


def merged(factors: Sequence[Factor]) -> Factor:
    return tuple(field for factor in factors for field in factor)


def fields_in(factors: Sequence[Factor], mask: int) -> list[str]:
    """Return the fields of the factors whose bits are set in `mask`."""
    return [field for bit, factor in enumerate(factors) if mask >> bit & 1 for field in factor]


def mixed_cell(a: Cell, b: Cell, from_a: Collection[str]) -> Cell:
    """Return B with these of A's fields."""
    pipeline, values = b.pipeline, a.pipeline.values()
    fields = [field for field in from_a if field in FIELDS]
    try:
        # A field's origin decides whether an endpoint may overrule it, so it comes along.
        origins = pipeline.origins | {field: a.pipeline.origin(field) for field in fields}
        # Named, so that the wording does not follow the mode: it has a share of its own.
        kept = {"prompt.template": pipeline.prompt.template}
        pipeline = pipeline.changed(kept | {field: values[field] for field in fields})
    except BadInputError as error:
        raise BadInputError(
            f"A's {', '.join(fields)} cannot go with the rest of B. {error}"
        ) from None
    name = f"{b.pipeline.name} with {a.pipeline.name}'s {', '.join(from_a)}"
    classes = (a if CLASSES in from_a else b).benchmark.classes
    return Cell(
        model=(a if ENDPOINT in from_a else b).model,
        benchmark=b.benchmark.model_copy(update={"classes": classes}),
        pipeline=pipeline.model_copy(update={"name": name, "origins": origins}),
        draw=(a if DRAW in from_a else b).draw,
    )


def cells_to_regenerate(pair: Pair) -> list[Cell]:
    """Return every mix of the fields that need responses, by mask, except A and B themselves."""
    a, b = pair.a.spec, pair.b.spec
    if not (pair.a.has_recorded_requests and pair.b.has_recorded_requests):
        raise BadInputError(
            f"{b.benchmark.name}: imported responses do not record how they were asked for, so "
            "they cannot be regenerated. Leave out --regenerate."
        )
    if pair.a.is_imported or pair.b.is_imported:
        raise BadInputError(
            f"{b.benchmark.name}: imported responses have no endpoint to send new requests to, so "
            "they cannot be regenerated. Leave out --regenerate."
        )
    data = DataChanges.of(pair, regenerating=True)
    early = [each for each in factors_of(pair, True, data) if changes_responses(each, data)]
    if len(early) > MOST_FIELDS_REGENERATED:
        raise BadInputError(
            f"{b.benchmark.name}: {len(early)} fields need new responses, and --regenerate takes "
            f"at most {MOST_FIELDS_REGENERATED}. Run a pipeline between the two, and explain each "
            "half."
        )
    if len(early) > 1 and (_is_costly(a) or _is_costly(b)):
        raise BadInputError(
            f"{b.benchmark.name}: --regenerate cannot forecast what a judge or another costly "
            "scorer would spend. Rescore both with a cheap one, or leave out --regenerate."
        )
    return [mixed_cell(a, b, fields_in(early, mask)) for mask in range(1, 2 ** len(early) - 1)]


def _is_costly(cell: Cell) -> bool:
    extractor = extractor_for(cell.pipeline.extract.method, cell.benchmark.format)
    return scorer_of(cell).costly or bool(getattr(extractor, "costly", False))


def plan_regeneration(pairs: Sequence[Pair]) -> Plan:
    """Return the plan of the requests that `--regenerate` would send, to forecast and check."""
    cells = [cell for pair in pairs for cell in cells_to_regenerate(pair)]
    for cell in cells:
        require_unchanged(cell)
    models = list({cell.model.shown_as: cell.model for cell in cells}.values())
    suite = pairs[0].b.run.suite.model_copy(update={"models": models})
    return Plan(suite, [CellRecord(cell=cell) for cell in cells])


def regenerated(cell: Cell, context: Context) -> StoredCell:
    """Run a mix through the cached stages, but not as a run: `latest` must keep its meaning."""
    # A mix may well give nothing but empty responses, which is the very thing to be measured.
    record = run_cell(CellRecord(cell=cell), replace(context, keep_going=True))
    if (mix := StoredCell(context.store, record)).is_scored:
        outcomes = mix.samples("outcome", with_excluded=True)["outcome"]
        if "not_asked" not in outcomes and (outcomes != "error").any():
            return mix
    raise IncompleteError(f"{cell.title} could not be measured. {' '.join(record.problems)}")
