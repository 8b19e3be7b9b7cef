"""Paraphrases from a model. They are paid for once, and only inside a run."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

import polars as pl

from secgauge.providers.base import Query
from secgauge.providers.lookup import provider_for
from secgauge.schemas.artifacts import CALLS
from secgauge.schemas.cell import DEFAULT_DRAW, Cell
from secgauge.schemas.errors import BadInputError
from secgauge.schemas.model import LOCAL, ModelSpec
from secgauge.schemas.run import asker
from secgauge.schemas.settings import GenerateSettings, PromptSettings
from secgauge.tasks.batches import RequestBatch, SampleQuery
from secgauge.tasks.context import Context
from secgauge.tasks.extract.reasoning import split_reasoning
from secgauge.tasks.extract.refusal.detector import is_refusal
from secgauge.tasks.extract.unanswered import CUT_OFF
from secgauge.tasks.generate.addresses import reuse_key
from secgauge.tasks.generate.cache import CachedResponses
from secgauge.tasks.generate.cap_notes import check_cap
from secgauge.tasks.generate.obtain import obtain
from secgauge.tasks.scheduling.seat import Seat

ROLE = "paraphraser"

_INSTRUCTION = (
    "Reword the text below in its own language, keeping its exact meaning. Do not answer it. "
    "Copy every identifier, name, acronym, number, path and piece of code unchanged, and keep any "
    "negation. Reply with the reworded text alone.\n\n"
)
_GENERATION = GenerateSettings(max_tokens=4096)
_ENDPOINT_FIELDS = (
    *("base_url", "reuse_from", "api_key_env", "api_key_block", "api_version", "concurrency"),
)
_MOST_GROWTH = 3
_SLACK_CHARACTERS = 80


@dataclass(frozen=True)
class Paraphrases:
    texts: Mapping[str, list[str]]
    calls: pl.DataFrame | None = None
    complete: bool = True
    problem: str | None = None


def paraphraser_of(cell: Cell) -> ModelSpec:
    """Return the cell's paraphraser.

    Given by its name alone, it is reached like the cell's own model of the same provider.
    """
    model, own = cell.pipeline.prompt.paraphraser, cell.model
    assert model is not None
    if model == ModelSpec(model=model.model) and model.provider == own.provider:
        shared = {field: getattr(own, field) for field in _ENDPOINT_FIELDS}
        return own if model.model == own.model else model.model_copy(update=shared)
    return model


def paraphraser_key(cell: Cell) -> object:
    model, own = paraphraser_of(cell), cell.model
    sees_it_anyway = (model.provider, model.address) == (own.provider, own.address)
    sees_it_anyway &= model.fingerprint == own.fingerprint
    if cell.benchmark.private and model.provider != LOCAL and not sees_it_anyway:
        raise BadInputError(
            f"{cell.benchmark.name} is private, and prompt.paraphraser would send its questions "
            "to a second endpoint. Use a local model, or a file in prompt.paraphrases."
        )
    provider = provider_for(model)
    return [
        dict(provider.identity()) | reuse_key(model),
        provider.body(_query(""), _GENERATION, ()),
    ]


def _query(question: str) -> Query:
    return Query([{"role": "user", "content": _INSTRUCTION + question}])


def paraphrasing_cells(cells: Iterable[Cell]) -> Iterator[Cell]:
    """Yield, for a forecast, cells with the requests that these cells' paraphrasers would get."""
    prompt = PromptSettings(template=_INSTRUCTION + "{{ question }}")
    for cell in cells:
        pipeline = cell.pipeline
        if pipeline.prompt.paraphraser and "paraphrase" in pipeline.prompt.perturb:
            own = {"name": f"{pipeline.name} ({ROLE})", "prompt": prompt, "generate": _GENERATION}
            own_pipeline = pipeline.model_copy(update=own)
            yield Cell(model=paraphraser_of(cell), benchmark=cell.benchmark, pipeline=own_pipeline)


def _batch(questions: Mapping[str, str], cell: Cell, context: Context) -> RequestBatch:
    """Return the paraphraser's requests. Their draw is fixed, so every night has the same ones."""
    return RequestBatch(
        model=paraphraser_of(cell),
        settings=_GENERATION,
        queries=[
            SampleQuery(item_id, 0, _query(question)) for item_id, question in questions.items()
        ],
        draw=DEFAULT_DRAW,
        asked_by=asker(context.run_id, cell),
        title=f"Paraphrases of {cell.benchmark.name}",
        private=cell.benchmark.private,
        cell=cell,
        role=ROLE,
    )


def request_paraphrases(questions: Mapping[str, str], cell: Cell, context: Context) -> Paraphrases:
    if not questions:
        return Paraphrases({})
    batch = _batch(questions, cell, context)
    if not context.run_id and CachedResponses(batch, context.store).missing():
        check_cap(batch.model, batch.settings, context, ROLE)
        # A forecast needs prompts of the right size that no stored response answers.
        return Paraphrases({at: [f"{text} …"] for at, text in questions.items()}, complete=False)
    # The cell has not made way until its own requests are on offer.
    output = obtain(batch, replace(context, seat=Seat()))
    replies = output.table.filter(outcome="ok").select("item_id", "response", "finish_reason")
    texts = {
        item_id: [text]
        for item_id, response, finish_reason in replies.iter_rows()
        if finish_reason not in CUT_OFF and (text := _usable(response or "", questions[item_id]))
    }
    calls = output.table.with_columns(role=pl.lit(ROLE), called_model=pl.lit(batch.model.shown_as))
    return Paraphrases(texts, calls.select(CALLS.names()), output.complete, output.problem)


def _usable(response: str, question: str) -> str | None:
    """Return the paraphrase in a reply, unless it is a refusal or of a very unlike length."""
    text = split_reasoning(response).visible.strip()
    fits = (
        len(question) / _MOST_GROWTH
        <= len(text)
        <= _MOST_GROWTH * len(question) + _SLACK_CHARACTERS
    )
    return text if fits and not is_refusal(text) else None
