"""Regular expressions that cost nothing until they are used."""

import re
from collections.abc import Callable
from functools import cache


def lazy(pattern: str, flags: int = 0) -> Callable[[], re.Pattern[str]]:
    """A function that gives the compiled pattern. A run needs few of them, and start-up counts."""
    return cache(lambda: re.compile(pattern, flags))
