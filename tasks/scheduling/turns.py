"""Taking turns, within this process, at what serves one party at a time."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

_POLL_S = 0.1


@dataclass(eq=False)
class _Visit:
    party: object
    is_inside: bool = False


_changed = threading.Condition()
_visits: dict[str, list[_Visit]] = {}


@contextmanager
def turn_at(place: str, party: object, give_up: Callable[[], bool]) -> Iterator[bool]:
    """Wait in line until `give_up` says so, and yield whether the turn came.

    Equal parties share a turn, and a party of None shares it with nobody.
    """
    visit = _Visit(object() if party is None else party)
    try:
        with _changed:
            line = _visits.setdefault(place, [])
            line.append(visit)
            while not _enter(visit, line) and not give_up():
                _changed.wait(_POLL_S)
        yield visit.is_inside
    finally:
        with _changed:
            _visits[place].remove(visit)
            if not _visits[place]:
                del _visits[place]
            _changed.notify_all()


def _enter(visit: _Visit, line: list[_Visit]) -> bool:
    first = next((each for each in line if each.is_inside), line[0])
    visit.is_inside = first.party == visit.party
    return visit.is_inside
