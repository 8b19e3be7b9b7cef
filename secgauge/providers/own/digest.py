"""A digest of what a function does, from its compiled code and the values that it uses.

It needs no source file, and leaves out names of files and numbers of lines. The values themselves
are never kept.
"""

import dis
import hashlib
import inspect
import re
import string
import sys
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from functools import cached_property, partial
from pathlib import PurePath
from types import CodeType, FunctionType, MappingProxyType, MethodType, ModuleType, SimpleNamespace
from typing import Any

from secgauge.providers.own.contents import ABSENT, CELL, Contents, Snapshot
from secgauge.providers.own.writes import CONTAINERS, code_within, value_in, written_slots
from secgauge.schemas.user_code import is_users_file

_SCALARS = (
    *(type(None), bool, int, float, complex, str, bytes, range),
    *(Decimal, Fraction, PurePath, date, time, timedelta),
)
_CREDENTIAL = re.compile(r"(?:^|_)(?:api_?key|token|secret|passw(?:or)?d)$", re.IGNORECASE)
_SHORTEST_CREDENTIAL = 12
_SETS_UP = ("__init__", "__post_init__", "__new__")


@dataclass(frozen=True)
class Reading:
    digest: str
    snapshot: Snapshot
    texts: list[tuple[str, str]] = field(repr=False)
    """The named texts within the function's reach, some of which may be secrets."""


def read_function(function: Callable[..., object]) -> Reading:
    survey = _Walk(function)
    walk = _Walk(function, survey.state())
    return Reading(walk.digest, walk.snapshot, survey.texts)


@dataclass
class _State:
    """What the code itself changes, which therefore says nothing of what it does."""

    slots: set[tuple[int, Hashable]] = field(default_factory=set)
    containers: set[int] = field(default_factory=set)


class _Walk:
    """One pass over all that is within a function's reach, in an order that any process repeats."""

    def __init__(self, root: Callable[..., object], state: _State | None = None) -> None:
        self.snapshot = Snapshot()
        self.texts: list[tuple[str, str]] = []
        self._state = state or _State()
        self._hash = hashlib.sha256()
        self._seen: dict[int, tuple[int, object]] = {}
        self._functions: list[FunctionType] = []
        self._instances: list[object] = []
        self._modules: list[ModuleType] = []
        self._arguments: dict[FunctionType, list[dict[str, object]]] = {}
        self._method_names: dict[FunctionType, str] = {}
        self._names: set[str] = set()
        """Every global and attribute that the code names."""
        self._root = _innermost(root)
        self._visit(root)
        self._visit_modules()
        self.digest = self._hash.hexdigest()

    def state(self) -> _State:
        state = _State()
        for function in self._called():
            for arguments in self._known_arguments(function):
                for slot in written_slots(function, arguments):
                    if slot[0] is not arguments:
                        state.slots.add((id(slot[0]), slot[1]))
                    if isinstance(value := value_in(slot), CONTAINERS):
                        state.containers.add(id(value))
        return state

    def _called(self) -> Iterator[FunctionType]:
        """Yield the functions that a call can run. A setter that nothing names is not one."""
        waiting, names = list(self._functions), set[str]()
        is_root = {self._root.__func__} if isinstance(self._root, MethodType) else set()

        def may_run(function: FunctionType) -> bool:
            name = self._method_names.get(function)
            is_special = name is not None and name.startswith("__") and name not in _SETS_UP
            return name is None or is_special or function in is_root or name in names - {*_SETS_UP}

        while running := list(filter(may_run, waiting)):
            waiting = [each for each in waiting if each not in running]
            names.update(name for each in running for name in _names_in(each))
            yield from running

    def _known_arguments(self, function: FunctionType) -> Iterator[dict[str, object]]:
        names = function.__code__.co_varnames[: function.__code__.co_argcount]
        defaults = dict(zip(reversed(names), reversed(function.__defaults__ or ()), strict=False))
        defaults |= function.__kwdefaults__ or {}
        yield from (defaults | given for given in self._arguments.get(function, [{}]))
        if name := self._method_names.get(function):
            for each in self._instances if names else ():
                if inspect.getattr_static(each, name, ABSENT) is not ABSENT:
                    yield defaults | {names[0]: each}

    def _visit(self, value: object) -> None:
        stack = [iter([value])]
        while stack:
            if (value := next(stack[-1], ABSENT)) is ABSENT:
                stack.pop()
            elif (text := _plain(value)) is not None:
                self._hash.update(f"{len(text)}:{text}".encode(errors="surrogatepass"))
            elif id(value) in self._seen:
                self._hash.update(b"@%d;" % self._seen[id(value)][0])
            else:
                if not isinstance(value, tuple | frozenset):  # Whether these are shared is chance.
                    self._seen[id(value)] = len(self._seen), value
                try:
                    parts = list(self._parts(value))
                except Exception:  # A proxy or a mock need not be what it claims to be.
                    parts = []
                self._hash.update(f"{type(value).__name__}({len(parts)}".encode())
                stack.append(iter(parts))

    def _visit_modules(self) -> None:
        """Visit the user's modules that were imported whole, for the names that the code uses."""
        done: set[tuple[int, str]] = set()
        while pending := [
            (module, name)
            for module in self._modules
            for name in sorted(self._names & vars(module).keys())
            if (id(module), name) not in done and not name.startswith("__")
        ]:
            for module, name in pending:
                done.add((id(module), name))
                if (id(module), name) not in self._state.slots:
                    self._visit(tuple(self._entries(vars(module), [name])))

    def _parts(self, value: object) -> Iterable[object]:
        if isinstance(value, CONTAINERS) and id(value) in self._state.containers:
            return ()
        match value:
            case tuple():
                return value
            case set() | frozenset():
                members = self.snapshot.read(value) if isinstance(value, set) else value
                return sorted(members, key=_order)
            case _ if isinstance(value, CONTAINERS):
                return self._entries(value)
            case MappingProxyType():
                return value.items()
            case CodeType():
                return _code_parts(value)
            case FunctionType():
                return self._function_parts(value)
            case MethodType():
                return value.__func__, value.__self__
            case partial():
                self._note_arguments(value)
                return value.func, value.args, value.keywords
            case staticmethod() | classmethod():
                return [value.__func__]
            case property():
                return [value.fget]
            case cached_property():
                return [value.func]
            case ModuleType():
                self._modules += [value] * is_users_file(getattr(value, "__file__", None) or "")
                return [value.__name__]
            case type():
                return self._class_parts(value)
            case Enum():
                return value.name, value.value
            case re.Pattern():
                return value.pattern, value.flags
        return self._object_parts(value)

    def _entries(self, holder: object, names: list[str] | None = None) -> Iterator[object]:
        return self._pairs(holder, self.snapshot.read(holder, names))

    def _pairs(self, holder: object, contents: Contents) -> Iterator[object]:
        is_named = not isinstance(holder, CONTAINERS) or isinstance(holder, dict)
        for name, value in contents.items():
            if is_named and isinstance(name, str) and isinstance(value, str):
                self.texts.append((name, value))
                if _is_credential(name, value):  # A new key is the same model.
                    continue
            if (id(holder), name) not in self._state.slots:
                yield from (name, value)

    def _function_parts(self, function: FunctionType) -> Iterator[object]:
        code = function.__code__
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            value = self.snapshot.read(cell).get(CELL, ABSENT)
            if value is not ABSENT and (id(cell), CELL) not in self._state.slots:
                yield from self._pairs(cell, {name: value})
        if not (is_users_file(code.co_filename) or self._is_of_root(function.__module__)):
            yield from (function.__module__, function.__qualname__)
            return
        self._functions.append(function)
        self._names.update(_names_in(function))
        yield from (code, function.__defaults__, function.__kwdefaults__)
        yield from self._entries(function)
        yield from self._entries(function.__globals__, sorted(_globals_in(function)))

    def _class_parts(self, cls: type) -> Iterator[object]:
        yield cls.__name__
        if not self._is_own(cls):
            return
        yield cls.__bases__
        members = self.snapshot.read(cls)
        for name, member in members.items():
            function = member.fget if isinstance(member, property) else member
            if isinstance(function := _unwrapped(function), FunctionType):
                self._method_names[function] = str(name)
        # Python and libraries add special members of their own, which differ between versions.
        written = {k: v for k, v in members.items() if _is_authored(str(k), v)}
        yield from self._pairs(cls, written)

    def _object_parts(self, value: Any) -> Iterator[object]:
        cls = type(value)
        if _is_array(value):
            yield from (str(value.dtype), value.shape, value.tobytes())
            return
        library = cls.__module__.partition(".")[0]
        if library in ("polars", "pandas") and cls.__name__ in ("DataFrame", "Series"):
            yield from _frame_parts(value, library)
            return
        yield cls
        contents = self.snapshot.read(value)
        if self._is_own(cls) or isinstance(value, SimpleNamespace | string.Template):
            self._instances.append(value)
        else:  # Of a library's object, such as a client, only what looks like its settings.
            self.texts += [(str(k), v) for k, v in contents.items() if isinstance(v, str)]
            contents = {
                name: each
                for name, each in contents.items()
                if name == "__wrapped__" or (str(name)[0] != "_" and _is_setting(each))
            }
            if inspect.isbuiltin(value):
                yield from (value.__name__, value.__self__)
        yield from self._pairs(value, dict(sorted(contents.items(), key=lambda x: str(x[0]))))

    def _note_arguments(self, call: partial[object]) -> None:
        if isinstance(call.func, FunctionType):
            given = dict(zip(call.func.__code__.co_varnames, call.args, strict=False))
            self._arguments.setdefault(call.func, [{}]).append(given | call.keywords)

    def _is_own(self, cls: type) -> bool:
        module = sys.modules.get(cls.__module__)
        path = getattr(module, "__file__", None)
        if path is None:  # A notebook has no file, and nor has a module that is built in.
            return cls.__module__.partition(".")[0] not in sys.stdlib_module_names
        return is_users_file(path) or self._is_of_root(cls.__module__)

    def _is_of_root(self, module: str | None) -> bool:
        """Return whether the function comes from this module, which may be an installed one."""
        root = self._root
        return module == (root if inspect.isroutine(root) else type(root)).__module__


def _innermost(function: object) -> object:
    while isinstance(function, partial):
        function = function.func
    return function if isinstance(function, MethodType) else _unwrapped(function)


def _unwrapped(function: object) -> object:
    for _ in range(100):
        if isinstance(function, staticmethod | classmethod):
            function = function.__func__
        elif (inner := inspect.getattr_static(function, "__wrapped__", ABSENT)) is ABSENT:
            break
        else:
            function = inner
    return function


def _plain(value: object) -> str | None:
    """Return the text of a value that has no parts, or None."""
    if isinstance(value, Enum) or not isinstance(value, _SCALARS):
        return None
    if isinstance(value, bytes):
        return f"bytes {hashlib.sha256(value).hexdigest()}"
    return hex(value) if type(value) is int else repr(value)


def _order(member: object) -> str:
    if isinstance(member, tuple):
        return ",".join(map(_order, member))
    return _plain(member) or (repr(member) if isinstance(member, Enum) else type(member).__name__)


def _is_setting(value: object) -> bool:
    return isinstance(value, _SCALARS) or _is_array(value) or _is_written(value)


def _is_array(value: Any) -> bool:
    numpy = sys.modules.get("numpy")
    is_array = numpy is not None and isinstance(value, numpy.ndarray | numpy.generic)
    return is_array and not value.dtype.hasobject


def _frame_parts(frame: Any, library: str) -> tuple[object, ...]:
    frame = frame.to_frame() if hasattr(type(frame), "to_frame") else frame
    hashed = (
        frame.hash_rows()
        if library == "polars"
        else sys.modules[library].util.hash_pandas_object(frame)
    )
    return tuple(map(str, frame.columns)), hashed.to_numpy().tobytes()


def _is_credential(name: str, value: str) -> bool:
    is_long = len(value) >= _SHORTEST_CREDENTIAL and len(value.split()) == 1
    return is_long and _CREDENTIAL.search(name) is not None


def _code_parts(code: CodeType) -> tuple[object, ...]:
    arguments = code.co_argcount, code.co_kwonlyargcount, code.co_varnames
    return code.co_code, code.co_consts, code.co_names, code.co_exceptiontable, arguments


def _names_in(function: FunctionType) -> set[str]:
    return {name for code in code_within(function.__code__) for name in code.co_names}


def _globals_in(function: FunctionType) -> set[str]:
    return {
        step.argval
        for code in code_within(function.__code__)
        for step in dis.get_instructions(code)
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME") and not step.argval.startswith("__")
    }


def _is_authored(name: str, member: object) -> bool:
    return not name.startswith("__") or name == "__call__" or _is_written(member)


def _is_written(function: object) -> bool:
    """Return whether this is a function that the user wrote, and no library or decorator made."""
    function = _unwrapped(function)
    file = function.__code__.co_filename if isinstance(function, FunctionType) else ""
    return file != "<string>" and is_users_file(file)
