"""Python functions among a caller's arguments, turned into the models that a suite names."""

from collections.abc import Callable, Iterable, Mapping
from inspect import iscoroutine
from typing import Any

from secgauge.providers.own.functions import UserFunction, entry_for, name_of, register
from secgauge.schemas.errors import BadInputError
from secgauge.schemas.model import ModelSpec
from secgauge.schemas.pipeline import MODEL_FIELDS


class GivenFunctions:
    """The functions of one call. This process has them for as long as this is held, at least."""

    def __init__(self) -> None:
        self._held: list[UserFunction] = []

    def models(self, given: Any) -> list[Any]:
        """Return one model, a list or a mapping by name as a list of a suite's entries."""
        named = [pair for each in _listed(given) for pair in _named(each)]
        for _, entry in named:
            if iscoroutine(entry):
                entry.close()
                raise BadInputError(f"Give the function {entry.__name__} itself, with no call.")
            if not (isinstance(entry, str | Mapping) or callable(entry)):
                raise BadInputError(
                    "A model is a name, a function or a mapping of fields, not "
                    f"{'None' if entry is None else f'a {type(entry).__name__}'}."
                )
        entries = [
            entry if name is None else _fields(entry) | {"label": name} for name, entry in named
        ]
        calls = {at: call for at, each in enumerate(entries) if (call := _function_in(each))}
        names = {at: named[at][0] or name_of(call) for at, call in calls.items()}
        functions = register([(call, names[at]) for at, call in calls.items()])
        self._held += functions
        taken = {each.get("label") for each in entries if isinstance(each, Mapping)}
        for at, function in zip(calls, functions, strict=True):
            fields = _fields(entries[at])
            label = fields.get("label") or _free(names[at], taken)
            taken.add(label)
            entries[at] = fields | entry_for(function) | {"label": label}
        return entries

    def settings(self, overrides: Any) -> Any:
        """Return pipeline fields with their judges' and paraphraser's functions as entries."""
        if not isinstance(overrides, Mapping):
            return overrides
        changed = dict(overrides)
        for field in overrides.keys() & MODEL_FIELDS:
            if any(
                _function_in(entry) for each in _listed(changed[field]) for _, entry in _named(each)
            ):
                models = self.models(changed[field])
                changed[field] = models[0] if len(models) == 1 else models
        return changed

    def suite(self, suite: Any) -> Any:
        if not isinstance(suite, Mapping):
            return suite
        changed = dict(suite)
        if changed.get("models"):
            changed["models"] = self.models(changed["models"])
        if "set" in changed:
            changed["set"] = self.settings(changed["set"])
        return changed


def _listed(given: Any) -> list[Any]:
    is_one = isinstance(given, str | Mapping) or callable(given) or not isinstance(given, Iterable)
    return [given] if is_one else list(given)


def _named(given: Any) -> list[tuple[str | None, Any]]:
    """Return the entries that a mapping by name stands for, or else the one entry, unnamed."""
    if not isinstance(given, Mapping):
        return [(None, given)]
    functions = {name for name, each in given.items() if _function_in(each)}
    is_fields = "model" in given and functions <= {"model"}
    if is_fields or not (functions or given.keys().isdisjoint(ModelSpec.model_fields)):
        return [(None, given)]
    return [(str(name), each) for name, each in given.items()]


def _fields(entry: Any) -> dict[str, Any]:
    return dict(entry) if isinstance(entry, Mapping) else {"model": entry}


def _function_in(entry: Any) -> Callable[..., object] | None:
    model: object = _fields(entry).get("model")
    return model if callable(model) else None


def _free(name: str, taken: set[Any]) -> str:
    numbered = (f"{name}-{number}" for number in range(2, len(taken) + 3))
    return next(each for each in (name, *numbered) if each not in taken)
