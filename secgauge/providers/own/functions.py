"""The users' functions that this process has, each as it was when a run was planned."""

import inspect
import re
import threading
from collections.abc import Callable, Sequence
from functools import partial
from weakref import WeakValueDictionary

from secgauge.providers.own.digest import read_function
from secgauge.schemas.errors import BadInputError, suggestion
from secgauge.schemas.model import FUNCTION, Fingerprint, ModelSpec
from secgauge.schemas.user_code import import_module_from

KEYWORDS = ("tools", "json_schema")
_MOST_KEPT = 16


class UserFunction:
    def __init__(self, call: Callable[..., object], name: str) -> None:
        self.call, self.name = call, name
        keywords, self.required = _keywords_of(call, name)
        self._reading = read_function(call)
        self.texts = self._reading.texts
        self.fingerprint = Fingerprint(digest=self._reading.digest[:32], keywords=keywords)

    def note_use(self) -> None:
        """Keep what the calls so far have changed from counting as a change of the function."""
        self._reading.snapshot.record_changes()


_lock = threading.RLock()
_known: WeakValueDictionary[tuple[str, str], UserFunction] = WeakValueDictionary()
"""By the model's name and the digest."""
_kept: dict[str, list[UserFunction]] = {}
"""The last of each name. Earlier ones go with their callers, since one may hold a large model."""


def name_of(function: object) -> str:
    while isinstance(function, partial):
        function = function.func
    name = getattr(function, "__name__", None)
    if not isinstance(name, str):
        return type(function).__name__
    if inspect.ismethod(function):
        owner = function.__self__
        return f"{(owner if isinstance(owner, type) else type(owner)).__name__}.{name}"
    return name.strip("<>")


def register(functions: Sequence[tuple[Callable[..., object], str]]) -> list[UserFunction]:
    """Make these functions known by these names, for as long as the result is held at least.

    Functions of one name that differ in nothing that can be seen get a number, and so share no
    responses.
    """
    registered: dict[tuple[str, str], UserFunction] = {}
    found = []
    for call, name in functions:
        function = UserFunction(call, plain := re.sub(r"[:\s]+", "-", name))
        digest, number = function.fingerprint.digest, 1
        while registered.setdefault((function.name, digest), function).call is not call:
            function.name = f"{plain}-{(number := number + 1)}"
        found.append(registered[function.name, digest])
    with _lock:
        _known.update(registered)
        _kept.update({name: found for name, _ in registered})
    return found


def entry_for(function: UserFunction) -> dict[str, object]:
    """Return the fields by which a suite names a registered function."""
    return {
        "model": f"{FUNCTION}:{function.name}",
        "fingerprint": function.fingerprint.model_dump(),
    }


def is_importable(model: ModelSpec) -> bool:
    """Return whether any process can load the function, and not just the one it was given to."""
    return ":" in model.name


def current(model: ModelSpec) -> UserFunction:
    """Return the model's function as it is now, whatever its spec's fingerprint."""
    with _lock:
        call = _imported(model) if is_importable(model) else _given(model).call
        function = UserFunction(call, model.name)
        key = model.name, function.fingerprint.digest
        if (earlier := _known.get(key)) is not None:  # A run may hold it, so it stays the one.
            vars(earlier).update(vars(function))
            function = earlier
        _known[key] = function
        others = [each for each in _kept.get(model.name, ()) if each is not function]
        _kept[model.name] = [*others[-_MOST_KEPT:], function]
        return function


def unchanged(model: ModelSpec) -> UserFunction:
    """Return the model's function, or raise if it is no longer the one in its spec."""
    function = current(model)
    if model.fingerprint and model.fingerprint.digest != function.fingerprint.digest:
        raise BadInputError(
            f"The function {model.shown_as} is not the same here as when its run was planned. "
            "Its code, a value that it uses, or the version of Python differs."
        )
    return function


def function_of(model: ModelSpec) -> UserFunction:
    known = model.fingerprint and _known.get((model.name, model.fingerprint.digest))
    return known or unchanged(model)


def _given(model: ModelSpec) -> UserFunction:
    if model.fingerprint is None:
        raise BadInputError(
            f"The model {model.model!r} does not name both a module and a function. "
            "Write python:MODULE:FUNCTION, such as python:triage:classify."
        )
    if (function := _known.get((model.name, model.fingerprint.digest))) is None:
        raise BadInputError(
            f"{model.shown_as} is a function that was given to `evaluate`, and this process does "
            "not have it as it was then. To ask it from anywhere, put it in a file and name it "
            "python:MODULE:FUNCTION."
        )
    return function


def _imported(model: ModelSpec) -> Callable[..., object]:
    module, _, path = model.name.rpartition(":")
    found: object = import_module_from(module, model.folder, model.model)
    for name in path.split("."):
        if not hasattr(found, name):
            members = getattr(found, "__dict__", {}).items()
            known = [each for each, value in members if callable(value) and each[0] != "_"]
            raise BadInputError(
                f"{model.model}: {module} has no {path!r}. {suggestion(name, known)}"
            )
        found = getattr(found, name)
    if not callable(found):
        raise BadInputError(f"{model.model}: {path} is a {type(found).__name__}, not a function.")
    return found


def _keywords_of(call: Callable[..., object], name: str) -> tuple[list[str], list[str]]:
    """Return the `KEYWORDS` that the function takes, and those that it cannot do without."""
    if isinstance(call, type):
        raise BadInputError(f"{name} is a class. Give an object of it, or one of its methods.")
    try:
        signature = inspect.signature(call)
    except (TypeError, ValueError):  # Some functions that are written in C have none.
        return [], []

    def fits(bind: Callable[..., object], *keywords: str) -> bool:
        try:
            bind([], **dict.fromkeys(keywords))
        except TypeError:
            return False
        return True

    taken = [each for each in KEYWORDS if fits(signature.bind_partial, each)]
    if not fits(signature.bind, *taken):
        raise BadInputError(
            f"The function {name} cannot be called with just the list of messages. Let that be its "
            "first parameter, and give the others defaults or bind them with functools.partial."
        )
    return taken, [each for each in taken if not fits(signature.bind, *{*taken} - {each})]
