"""The graph's steps as Prefect tasks: one for each stage and cell."""

from typing import Any

from prefect import task
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State
from prefect.states import Completed, Failed

from secgauge.schemas.errors import SecgaugeError
from secgauge.schemas.run import Artifact
from secgauge.tasks.context import Context
from secgauge.tasks.graph import Step, run_step


def literal(name: str) -> str:
    """Prefect formats a run's name, so braces in it are doubled."""
    return name.replace("{", "{{").replace("}", "}}")


def run_step_as_task(step: Step, context: Context) -> Artifact:
    """The store's files are the cache, so Prefect's own is off and `Cached` is only shown.

    The step is not passed as an argument, which Prefect would walk through and might record.
    """
    outcome: list[Artifact | Exception] = []

    def stage() -> State[Any]:
        try:
            artifact = run_step(step, context)
        except Exception as error:
            outcome.append(error)
            if not isinstance(error, SecgaugeError):
                raise
            return Failed(message=str(error))
        outcome.append(artifact)
        if not artifact.complete:
            return Failed(name="Incomplete", message=artifact.problem)
        return Completed(name="Cached") if artifact.cached else Completed()

    task(
        name=step.stage,
        task_run_name=literal(f"{step.stage} · {step.cell.title}"),
        cache_policy=NO_CACHE,
        persist_result=False,
        retries=0,
    )(stage)(return_state=True)
    if isinstance(outcome[0], Exception):
        raise outcome[0]
    return outcome[0]
