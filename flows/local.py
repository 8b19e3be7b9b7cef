"""The flows `evaluate`, `rescore` and `import`, for a plan that was made in this process."""

from typing import Any

from prefect import flow
from prefect.states import Completed, Failed, State

from secgauge.flows.server import using_server
from secgauge.flows.steps import literal, run_step_as_task
from secgauge.runs.execute import execute
from secgauge.runs.plan import Plan
from secgauge.schemas.errors import IncompleteError
from secgauge.schemas.run import Run
from secgauge.tasks.context import Context


def run_as_flow(plan: Plan, context: Context, api_url: str | None) -> Run:
    finished: list[Run] = []

    def body(models: list[str], benchmarks: list[str], pipelines: list[str]) -> State[Any]:
        finished.append(execute(plan, context, run_step_as_task))
        return final_state(finished[0])

    cells = [record.cell for record in plan.cells]
    named = flow(body, name=plan.kind, flow_run_name=literal(_title(plan)), persist_result=False)
    with using_server(api_url, context.reporter):
        try:
            state = named(
                models=list(dict.fromkeys(cell.model.shown_as for cell in cells)),
                benchmarks=list(dict.fromkeys(cell.benchmark.name for cell in cells)),
                pipelines=list(dict.fromkeys(cell.pipeline.name for cell in cells)),
                return_state=True,
            )
        except Exception as error:
            if not finished:
                raise IncompleteError(
                    f"Prefect could not run the flow ({type(error).__name__}). "
                    "Check its server, or add --direct."
                ) from error
            context.reporter.warn("The run is stored, but Prefect's server missed its end.")
        else:
            if not finished:
                state.result()
    return finished[0]


def final_state(run: Run) -> State[Any]:
    if run.state == "complete":
        return Completed(message=f"Run {run.run_id} is complete.")
    return Failed(message=f"Run {run.run_id} is incomplete. {' '.join(run.problems[:3])}")


def _title(plan: Plan) -> str:
    if plan.parent_run_id:
        return plan.name or f"rescore of {plan.parent_run_id}"
    first, others = plan.cells[0].cell.title, len(plan.cells) - 1
    return plan.name or (f"{first} and {others} more" if others else first)
