"""The named values that an object holds, as they were before any run changed them.

A counter or a list of calls changes while a function is evaluated. Read this way, it is the same
for the next run in this process as it was for the first.
"""

import threading
from collections import deque
from collections.abc import Collection, Hashable
from contextlib import suppress
from dataclasses import dataclass
from types import CellType, MemberDescriptorType

Contents = dict[Hashable, object]

ABSENT = object()
CELL = "cell"
"""The name of the one value in a closure's cell."""


@dataclass(frozen=True)
class _Change:
    before: object
    after: object


_lock = threading.Lock()
_changes: dict[int, tuple[object, dict[Hashable, _Change]]] = {}
"""By the id of their holder, which is kept so that the id stays its own."""


def contents_of(holder: object) -> Contents:
    """Return a container's entries, a cell's value or an object's attributes. No code is run."""
    if isinstance(holder, dict):
        return dict(dict.copy(holder))
    if isinstance(holder, list | deque):
        return dict(enumerate(tuple(holder)))
    if isinstance(holder, set):
        return dict.fromkeys(tuple(holder), True)
    found: Contents = {}
    if isinstance(holder, CellType):
        with suppress(ValueError):
            found[CELL] = holder.cell_contents
        return found
    if isinstance(holder, type):
        return dict(vars(holder).items())
    with suppress(AttributeError):
        found.update(object.__getattribute__(holder, "__dict__"))
    for owner in type(holder).__mro__:
        for name, slot in vars(owner).items() if "__slots__" in vars(owner) else ():
            if isinstance(slot, MemberDescriptorType):
                with suppress(AttributeError):
                    found[name] = slot.__get__(holder)
    return found


class Snapshot:
    """What some objects held when they were read."""

    def __init__(self) -> None:
        self._read: dict[int, tuple[object, Contents, set[Hashable] | None]] = {}

    def read(self, holder: object, names: Collection[Hashable] | None = None) -> Contents:
        """Return the holder's contents, or those with these names, less what runs did to them."""
        contents = contents_of(holder)
        with _lock:
            for name, change in _changes.get(id(holder), (None, {}))[1].items():
                if contents.get(name, ABSENT) is change.after:
                    contents[name] = change.before
        wanted = contents if names is None else (name for name in names if name in contents)
        contents = {name: contents[name] for name in wanted if contents[name] is not ABSENT}
        _, earlier, known = self._read.get(id(holder), (holder, {}, set()))
        watched = None if names is None or known is None else {*known, *names}
        self._read[id(holder)] = holder, earlier | contents, watched
        return contents

    def record_changes(self) -> None:
        """Put all that has changed since it was read down to the run that has just been sent."""
        with _lock:
            for holder, before, watched in self._read.values():
                now = contents_of(holder)
                changes = {
                    name: _Change(before.get(name, ABSENT), now.get(name, ABSENT))
                    for name in ((before | now) if watched is None else watched)
                    if before.get(name, ABSENT) is not now.get(name, ABSENT)
                }
                if changes:
                    _changes.setdefault(id(holder), (holder, {}))[1].update(changes)
