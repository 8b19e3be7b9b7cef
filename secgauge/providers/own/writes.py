"""Which values a function's code changes, as in `calls.append(x)` or `self.count += 1`."""

import dis
import inspect
from collections import deque
from collections.abc import Hashable, Iterator, Mapping, Sequence
from itertools import takewhile
from types import CodeType, FunctionType

from secgauge.providers.own.contents import ABSENT, CELL, contents_of

CONTAINERS = (dict, list, set, deque)

Slot = tuple[object, Hashable]
"""A holder, and the name of one of its values."""

_MUTATORS = {
    *("add", "append", "appendleft", "clear", "discard", "extend", "extendleft", "insert"),
    *("pop", "popitem", "popleft", "remove", "setdefault", "subtract", "update"),
}
_ATTRIBUTE_LOADS = ("LOAD_ATTR", "LOAD_METHOD")
_STORES = ("STORE_ATTR", "STORE_SUBSCR", "STORE_SLICE", "DELETE_SUBSCR")
_ENDS_OF_A_STATEMENT = ("POP_TOP", "STORE", "RETURN")
_SKIPPED = ("COPY", "EXTENDED_ARG", "NOP")


def code_within(code: CodeType) -> Iterator[CodeType]:
    """Yield the code, and that of the functions and comprehensions inside it."""
    yield code
    for each in code.co_consts:
        if isinstance(each, CodeType):
            yield from code_within(each)


def written_slots(function: FunctionType, arguments: Mapping[str, object]) -> Iterator[Slot]:
    """Yield the slots that the function writes to, or whose container it changes.

    `arguments` are the values that it is known to get, such as `self` and its defaults.
    """
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
    for code in code_within(function.__code__):
        steps = [each for each in dis.get_instructions(code) if each.opname not in _SKIPPED]
        # The target of an assignment begins where the name at its root does.
        stored = {_start(each) for each in steps if each.opname in _STORES}
        mutated = {_start(each) for each in steps if _is_mutator(each)}
        for at, step in enumerate(steps):
            action, _, scope = step.opname.partition("_")
            root: Slot
            if scope == "GLOBAL":
                root = function.__globals__, step.argval
            elif scope == "DEREF" and step.argval in cells:
                root = cells[step.argval], CELL
            elif scope.startswith(("FAST", "DEREF")) and step.argval in arguments:
                root = arguments, step.argval
            else:
                continue
            if action == "STORE" and root[0] is not arguments:
                yield root
            elif action == "LOAD" and (start := _start(step)) and start in stored | mutated:
                slot = _followed(root, steps[at + 1 :])
                value = slot and value_in(slot)
                is_assigned = start in stored and not callable(value)
                if type(value) is dict and not is_assigned:
                    yield from _changed_entries(value, code, steps[at + 1 :])
                elif slot and (is_assigned or isinstance(value, CONTAINERS)):
                    yield slot


def _changed_entries(
    holder: dict[Hashable, object], code: CodeType, steps: Sequence[dis.Instruction]
) -> Iterator[Slot]:
    """Yield the entries that a call such as `body.update(messages=m)` may have written.

    Those are the ones that it names, and those whose keys are data. The rest are settings.
    """
    call = takewhile(lambda step: not step.opname.startswith(_ENDS_OF_A_STATEMENT), steps)
    constants = [code.co_consts[step.arg or 0] for step in call if step.opcode in dis.hasconst]
    named = {name for each in constants for name in (each if type(each) is tuple else [each])}
    for key in list(holder):
        if key in named or not (isinstance(key, str) and key.isidentifier()):
            yield holder, key


def value_in(slot: Slot) -> object:
    holder, name = slot
    found = (holder if type(holder) is dict else contents_of(holder)).get(name, ABSENT)
    if found is ABSENT and isinstance(name, str) and not isinstance(holder, CONTAINERS):
        return inspect.getattr_static(holder, name, ABSENT)
    return found


def _followed(slot: Slot, steps: Sequence[dis.Instruction]) -> Slot | None:
    """Return the slot that the steps lead to, by attributes and constant subscripts."""
    remaining = iter(steps)
    for step in remaining:
        if _is_mutator(step):
            break
        if step.opname in (*_ATTRIBUTE_LOADS, "STORE_ATTR"):
            last = step
        elif step.opname != "LOAD_CONST" or "SUBSCR" not in (last := next(remaining)).opname:
            break
        if (holder := value_in(slot)) is ABSENT:
            return None
        slot = holder, step.argval
        if last.opname in _STORES:
            break
    return slot


def _is_mutator(step: dis.Instruction) -> bool:
    return step.opname in _ATTRIBUTE_LOADS and step.argval in _MUTATORS


def _start(step: dis.Instruction) -> tuple[int | None, int] | None:
    place = step.positions
    return None if place is None or place.col_offset is None else (place.lineno, place.col_offset)
