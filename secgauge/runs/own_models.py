"""Planning for a user's function or service: which code it is, and which settings reach it."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from secgauge.formatting import listed
from secgauge.providers.lookup import provider_for, unsent_fields
from secgauge.providers.own.base import is_own
from secgauge.schemas.cell import Cell
from secgauge.schemas.errors import BadInputError
from secgauge.schemas.model import FUNCTION, ModelSpec
from secgauge.schemas.pipeline import NOT_SENT
from secgauge.tasks.context import Context


def fitted(cells: Iterable[Cell], context: Context) -> list[Cell]:
    """Return the cells with each function's fingerprint, and without settings that go nowhere."""
    pins, done = _Pins(), []
    ignored: dict[str, dict[str, None]] = {}
    for cell in cells:
        if is_own(cell.model):
            cell = cell.model_copy(update={"model": pins.pinned(cell.model)})
            unsent, values = unsent_fields(cell.model), cell.pipeline.values()
            for field, unset in unsent.items():
                is_chosen = cell.pipeline.origin(field) == "user" and values[field] != unset
                if is_chosen and field != "generate.stream":  # It changes no answer.
                    ignored.setdefault(cell.model.shown_as, {})[field] = None
            cell = cell.changed(cell.pipeline.changed(unsent, NOT_SENT))
        done.append(pins.in_pipeline(cell))
    for model, fields in ignored.items():
        context.reporter.warn(f"{model} is not sent {listed(list(fields))}.")
    return done


def with_current_judges(cells: Iterable[Cell]) -> list[Cell]:
    """Return the cells with each judge's function as it is now or, if it is gone, as it was."""
    pins = _Pins(keeps_missing=True)
    return [pins.in_pipeline(cell, with_paraphraser=False) for cell in cells]


def require_unchanged(cell: Cell) -> None:
    """Refuse to add responses to those of a function that is gone, or has changed since."""
    if is_own(cell.model, FUNCTION):
        from secgauge.providers.own.functions import unchanged

        unchanged(cell.model)


def check_for_workers(cells: Iterable[Cell]) -> None:
    """Refuse a function that only this process has."""
    from secgauge.providers.own.functions import is_importable

    for model in (model for cell in cells for model in _functions_in(cell)):
        if not is_importable(model):
            raise BadInputError(
                f"Dask's workers cannot call {model.shown_as}, which only this process has. Put it "
                "in a file that they can read, and name it python:MODULE:FUNCTION."
            )


def _functions_in(cell: Cell) -> Iterator[ModelSpec]:
    models = cell.model, cell.pipeline.prompt.paraphraser, *cell.pipeline.score.judge
    return (model for model in models if model and is_own(model, FUNCTION))


class _Pins:
    """Reads each function once, so that all of a plan's cells agree on it."""

    def __init__(self, keeps_missing: bool = False) -> None:
        self._keeps_missing = keeps_missing
        self._pinned: dict[str, ModelSpec] = {}
        self._by_identity: dict[object, tuple[object, ModelSpec]] = {}

    def in_pipeline(self, cell: Cell, with_paraphraser: bool = True) -> Cell:
        pipeline, changes = cell.pipeline, dict[str, Any]()
        judges: Sequence[ModelSpec] = pipeline.score.judge
        if any(is_own(each, FUNCTION) for each in judges):
            changes["score.judge"] = [self.pinned(each).model_dump() for each in judges]
        paraphraser = pipeline.prompt.paraphraser
        if with_paraphraser and paraphraser and is_own(paraphraser, FUNCTION):
            changes["prompt.paraphraser"] = self.pinned(paraphraser).model_dump()
        return cell.changed(pipeline.changed(changes, origin=None)) if changes else cell

    def pinned(self, model: ModelSpec) -> ModelSpec:
        if not is_own(model, FUNCTION):
            return model
        if (key := model.model_dump_json()) not in self._pinned:
            try:
                self._pinned[key] = self._read(model)
            except BadInputError:
                if not (self._keeps_missing and model.fingerprint):
                    raise
                self._pinned[key] = model
        return self._pinned[key]

    def _read(self, model: ModelSpec) -> ModelSpec:
        from secgauge.providers.own.functions import current

        provider_for(model)
        function = current(model)
        model = model.model_copy(update={"fingerprint": function.fingerprint})
        identity = tuple(provider_for(model).identity().items())
        home = model.name, model.folder
        other_home, other = self._by_identity.setdefault(identity, (home, model))
        if other_home != home:
            raise BadInputError(
                f"{other.shown_as} and {model.shown_as} have the same name and code, and so would "
                "share their responses. Give each a `version`."
            )
        return model
