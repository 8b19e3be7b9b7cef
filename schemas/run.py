"""A run's manifest: what was executed, and the artifacts that it made or reused."""

from datetime import datetime
from typing import Literal

from pydantic import Field, JsonValue

from secgauge.schemas.cell import Cell
from secgauge.schemas.decision import DECIDED, Decision
from secgauge.schemas.keys import key_of
from secgauge.schemas.pipeline import StageName
from secgauge.schemas.spec import Spec
from secgauge.schemas.suite import Suite

RunKind = Literal["evaluate", "rescore", "import"]
RunState = Literal["running", "complete", "incomplete"]

WAITING = "batch"
"""The generate fact `stopped_by` of a cell whose run left while a batch was open."""


class Artifact(Spec):
    digest: str
    calls: str | None = None
    """The digest of the requests that were made on the way, such as a judge's."""
    facts: dict[str, JsonValue] = {}
    problem: str | None = None
    complete: bool = True
    cached: bool = False


class Spending(Spec):
    """What a run paid for one cell, in US dollars."""

    n_requests: int = 0
    known_usd: float = 0.0
    n_unknown_cost: int = 0
    """Attempts, such as time-outs, that may have been billed a sum that only has a worst case."""
    most_unknown_cost_usd: float = 0.0
    has_unpriced: bool = False
    """Whether some requests have neither a cost nor a worst case."""
    is_whole: bool = True
    """Whether `known_usd` covers every response."""


class CellRecord(Spec):
    cell: Cell
    artifacts: dict[StageName, Artifact] = {}
    failure: str | None = None
    """Why the later stages have no artifact."""
    spending: Spending | None = Field(None, exclude_if=lambda spending: spending is None)
    """None until the run has ended."""
    n_unused: int = Field(0, exclude_if=lambda count: not count)
    """Requests that were on their way when the cell stopped by rule. Their replies are stored."""

    @property
    def problems(self) -> list[str]:
        found = [artifact.problem for artifact in self.artifacts.values()] + [self.failure]
        return [problem for problem in found if problem]

    @property
    def has_responses(self) -> bool:
        """Whether generation has been done, though its requests may all have failed."""
        return "generate" in self.artifacts

    @property
    def generation_facts(self) -> dict[str, JsonValue]:
        return self.artifacts["generate"].facts if self.has_responses else {}

    @property
    def is_stopped_by_rule(self) -> bool:
        """Whether items were left unasked on purpose, under `until`."""
        return self.generation_facts.get("stopped_by") == DECIDED

    @property
    def is_waiting(self) -> bool:
        return self.generation_facts.get("stopped_by") == WAITING

    @property
    def scored(self) -> bool:
        return "aggregate" in self.artifacts

    @property
    def complete(self) -> bool:
        return self.scored and all(artifact.complete for artifact in self.artifacts.values())


class Run(Spec):
    run_id: str
    name: str | None = None
    kind: RunKind = "evaluate"
    parent_run_id: str | None = None
    trial: list[str] = []
    """The suite's settings that flags or a form changed for this run."""
    state: RunState = "running"
    started_at: datetime
    finished_at: datetime | None = None
    version: str
    suite: Suite
    cells: list[CellRecord] = []
    decisions: list[Decision] = Field([], exclude_if=lambda decisions: not decisions)
    """Empty unless the run had `until`. A rescore has none."""

    @property
    def is_stopped_by_rule(self) -> bool:
        return any(cell.is_stopped_by_rule for cell in self.cells)

    @property
    def is_waiting(self) -> bool:
        return any(cell.is_waiting for cell in self.cells)

    @property
    def problems(self) -> list[str]:
        return list(dict.fromkeys(problem for cell in self.cells for problem in cell.problems))

    @property
    def faults(self) -> list[str]:
        """The problems of the cells that are not just waiting for a batch."""
        cells = (cell for cell in self.cells if not cell.is_waiting)
        return list(dict.fromkeys(problem for cell in cells for problem in cell.problems))


def asker(run_id: str, cell: Cell) -> str:
    """Return what a response records of the run and cell that paid for it."""
    return f"{run_id}/{cell_mark(cell)}"


def cell_mark(cell: Cell) -> str:
    """Return the part of `asker` that is the same in every run."""
    return key_of(cell.names)[:12]
