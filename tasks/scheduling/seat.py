"""A cell's place in the schedule."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from secgauge.tasks.scheduling.costs import Judging


@dataclass(eq=False)
class Seat:
    on_making_way: Callable[[], None] = lambda: None
    judging: Judging = field(default_factory=Judging)
    made_way: threading.Event = field(default_factory=threading.Event)
    company: Sequence["Seat"] = ()
    """The seats of its model's cells that start with it. A batch waits until all have made way."""
    last_words: list[str] = field(default_factory=list)
    """What to say when the run ends, unless the cell has had another pass."""

    def make_way(self) -> None:
        """Let the next cell start: this one has few requests left to send, or has to wait."""
        if not self.made_way.is_set():
            self.made_way.set()
            self.on_making_way()
