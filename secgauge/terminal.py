"""Private. Progress and warnings on stderr: bars on a terminal, and occasional lines in a log."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import TYPE_CHECKING

from secgauge.escaping import for_terminal, on_one_line
from secgauge.tasks.context import MOST_SHOWN, Reporter

if TYPE_CHECKING:
    from rich.progress import Progress

LOG_LINE_EVERY_S = 15


def is_in_notebook() -> bool:
    return "ipykernel" in sys.modules


class TerminalReporter(Reporter):
    def __init__(self) -> None:
        self._said: set[str] = set()
        self._lock = threading.RLock()
        self._bars: Progress | None = None
        self._open: list[object] = []

    def warn(self, message: str) -> None:
        self.say(f"Warning: {message}")

    def say(self, message: str) -> None:
        """Print the message once, however many cells have the same thing to say."""
        with self._lock:
            if message not in self._said:
                self._said.add(message)
                sys.stdout.flush()  # In a log of both streams, it follows what was printed.
                print(for_terminal(message), file=sys.stderr, flush=True)

    @contextmanager
    def progress(self, title: str, total: int) -> Iterator[Callable[[int], None]]:
        # Without widgets, rich leaves a warning in a notebook in place of each bar.
        has_bars = find_spec("ipywidgets") if is_in_notebook() else sys.stderr.isatty()
        show = self._bar if has_bars else self._lines
        with show(on_one_line(title), total) as advance:
            yield advance

    @contextmanager
    def _lines(self, title: str, total: int) -> Iterator[Callable[[int], None]]:
        done, last_line_at = 0, time.monotonic()

        def advance(steps: int) -> None:
            nonlocal done, last_line_at
            done += steps
            if time.monotonic() - last_line_at >= LOG_LINE_EVERY_S:
                last_line_at = time.monotonic()
                if advance in self._open[:MOST_SHOWN]:
                    self.say(f"{title}: {done:,} of {total:,}")

        self._open.append(advance)
        try:
            yield advance
        finally:
            self._open.remove(advance)

    @contextmanager
    def _bar(self, title: str, total: int) -> Iterator[Callable[[int], None]]:
        with self._lock:
            if self._bars is None:
                self._bars = _new_bars()
                self._bars.start()
            bars = self._bars
            task = bars.add_task(title, total=total, visible=len(bars.tasks) < MOST_SHOWN)
        try:
            yield lambda steps: bars.advance(task, steps)
        finally:
            with self._lock:
                bars.remove_task(task)
                for shown in bars.task_ids[:MOST_SHOWN]:
                    bars.update(shown, visible=True)
                if not bars.tasks:
                    bars.stop()
                    self._bars = None


def _new_bars() -> "Progress":
    from rich import progress
    from rich.console import Console

    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        refresh_per_second=4,
    )
