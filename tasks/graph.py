"""The stage graph, written once. Flows and direct runs differ only in who executes a step."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from secgauge.schemas.cell import Cell
from secgauge.schemas.errors import SecgaugeError
from secgauge.schemas.keys import key_of
from secgauge.schemas.pipeline import STAGE_NAMES, StageName
from secgauge.schemas.run import Artifact, CellRecord
from secgauge.store.artifacts import CALLS, StoredTables, put_table, recall, remember
from secgauge.store.files import StoreWriteError
from secgauge.tasks.aggregate.stage import STAGE as AGGREGATE
from secgauge.tasks.context import Context
from secgauge.tasks.dataset.stage import STAGE as DATASET
from secgauge.tasks.extract.stage import STAGE as EXTRACT
from secgauge.tasks.generate.stage import STAGE as GENERATE
from secgauge.tasks.prompt.stage import STAGE as PROMPT
from secgauge.tasks.scheduling.turns import turn_at
from secgauge.tasks.score.stage import STAGE as SCORE

STAGES = {stage.name: stage for stage in (DATASET, PROMPT, GENERATE, EXTRACT, SCORE, AGGREGATE)}


@dataclass(frozen=True)
class Step:
    """One stage of one cell."""

    stage: StageName
    cell: Cell
    earlier: Mapping[StageName, Artifact]

    @property
    def inputs(self) -> dict[StageName, Artifact]:
        return {name: self.earlier[name] for name in STAGES[self.stage].inputs}

    def key(self, context: Context) -> str:
        stage = STAGES[self.stage]
        digests: dict[str, object] = {name: each.digest for name, each in self.inputs.items()}
        if self.stage == "aggregate":  # It also reads which served models the judges were.
            digests[CALLS] = [each.calls for each in self.inputs.values()]
        return key_of(
            {
                "stage": stage.name,
                "version": stage.version,
                "settings": stage.settings(self.cell, context),
                "inputs": digests,
            }
        )


Executor = Callable[[Step, Context], Artifact]


def run_step(step: Step, context: Context) -> Artifact:
    """Return the step's artifact: the stored one if its key is known, else a new one."""
    key = step.key(context)

    def give_up() -> bool:
        if step.stage == "generate":
            context.seat.make_way()
        return context.control.interrupted

    # Of cells that need the same artifact at once, one makes it and the others reuse it.
    with turn_at(key, None, give_up):
        stored = recall(context.store, step.stage, key)
        if stored is None:
            return _compute(step, key, context)
    if key in context.prepared:
        context.prepared.discard(key)
        return stored
    return stored.model_copy(update={"cached": True})


def _compute(step: Step, key: str, context: Context) -> Artifact:
    artifact = compute_step(step, context)
    if artifact.complete:
        remember(context.store, key, artifact)
    return artifact


def compute_step(step: Step, context: Context) -> Artifact:
    """Return the step's artifact, made afresh and under no key."""
    store = context.store.create()
    output = STAGES[step.stage].compute(step.cell, StoredTables(store, step.inputs), context)
    return Artifact(
        digest=put_table(store, step.stage, output.table),
        calls=None if output.calls is None else put_table(store, CALLS, output.calls),
        facts=output.facts,
        problem=output.problem,
        complete=output.complete,
    )


def run_cell(record: CellRecord, context: Context, execute: Executor = run_step) -> CellRecord:
    """Execute the stages that `record` has no artifact for. A failure ends this cell alone."""
    artifacts = dict(record.artifacts)
    try:
        for stage in STAGE_NAMES:
            if stage not in artifacts:
                artifacts[stage] = execute(Step(stage, record.cell, dict(artifacts)), context)
    except StoreWriteError:
        raise
    except SecgaugeError as error:
        return CellRecord(cell=record.cell, artifacts=artifacts, failure=str(error))
    return CellRecord(cell=record.cell, artifacts=artifacts)


def prepare_prompts(cell: Cell, context: Context) -> dict[StageName, Artifact]:
    """Run the two stages before `generate` ahead of their turn, and raise what is wrong."""
    artifacts: dict[StageName, Artifact] = {}
    stages: Iterable[StageName] = ("dataset", "prompt")
    for stage in stages:
        step = Step(stage, cell, dict(artifacts))
        key = step.key(context)
        stored = recall(context.store, stage, key)
        if stored is None:
            stored = _compute(step, key, context)
            context.prepared.add(key)
        artifacts[stage] = stored
    return artifacts
