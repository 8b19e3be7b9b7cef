"""The errors that users see. A message names the place, the cause and the fix."""

from collections.abc import Iterable
from difflib import get_close_matches

_MOST_NAMES_LISTED = 12
_MOST_LISTED_WHOLE = 24


class SecgaugeError(Exception):
    """Base of every error that secgauge reports without a traceback."""

    exit_status = 2


class BadInputError(SecgaugeError):
    """A flag, suite, file or setting is wrong."""


class IncompleteError(SecgaugeError):
    """The work could not be finished; the same command, given again, resumes it."""

    exit_status = 3


def suggestion(name: str, known: Iterable[str]) -> str:
    """Return a sentence that offers the nearest known names, or else lists some."""
    names = sorted(set(known))
    by_lower_case = {each.lower(): each for each in names}
    close = get_close_matches(name.lower()[:200], by_lower_case, n=3, cutoff=0.6)
    if close:
        return f"Did you mean {' or '.join(repr(by_lower_case[each]) for each in close)}?"
    if not names:
        return "There are none yet."
    if len(names) <= _MOST_LISTED_WHOLE:
        return f"Known: {', '.join(names)}."
    return f"Known: {', '.join(names[:_MOST_NAMES_LISTED])}, ..."


def unknown(kind: str, name: str, known: Iterable[str]) -> BadInputError:
    return BadInputError(f"Unknown {kind} {name!r}. {suggestion(name, known)}")


def extra_version(library: str, purpose: str, extra: str) -> str:
    """Return the version of a library that an extra installs, or raise `missing_extra`."""
    from importlib.metadata import PackageNotFoundError, version

    try:
        return version(library)
    except PackageNotFoundError:
        raise missing_extra(purpose, extra) from None


def missing_extra(purpose: str, extra: str) -> BadInputError:
    return BadInputError(
        f"{purpose} needs the {extra!r} extra. "
        f"In a clone of secgauge, run: pip install '.[{extra}]'"
    )
