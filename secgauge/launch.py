"""Private. Executes a plan as a Prefect flow or directly, for the API and the commands."""

from secgauge.runs.execute import execute
from secgauge.runs.plan import Plan
from secgauge.runs.prefect_server import server_may_be_configured, server_of_store
from secgauge.schemas.run import Run
from secgauge.tasks.context import Context


def launch(plan: Plan, context: Context, direct: bool) -> Run:
    """A plan that calls no model is not worth the start of a temporary server."""
    calls_a_model = plan.kind == "evaluate"
    store = context.store
    if direct or not (calls_a_model or server_may_be_configured() or server_of_store(store)):
        return execute(plan, context)

    from secgauge.flows.local import run_as_flow
    from secgauge.flows.server import standing_server

    api_url = standing_server(store)
    if api_url is None and not calls_a_model:
        return execute(plan, context)
    return run_as_flow(plan, context, api_url)
