"""Carrying a plan out, as a Prefect flow or directly."""

from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace
from importlib.util import find_spec

from secgauge.runs.plan import Plan, check_plan
from secgauge.runs.prefect_server import server_may_be_configured, server_of_store
from secgauge.runs.runner import Runner
from secgauge.runs.secret_blocks import blocks_named_in
from secgauge.schemas.cell import Cell
from secgauge.schemas.errors import missing_extra
from secgauge.schemas.run import CellRecord
from secgauge.store.runs import starting
from secgauge.tasks.context import Context
from secgauge.workflow import FinishedRun, FollowUps, carry_out

NO_FOLLOW_UPS = FollowUps()


def launch(
    plan: Plan,
    context: Context,
    direct: bool,
    dask: str | None = None,
    follow_ups: FollowUps = NO_FOLLOW_UPS,
) -> FinishedRun:
    """Check the plan and execute it. With `dask`, that scheduler's workers send the requests."""
    with starting(context.store, plan.name), ExitStack() as stack:
        if dask is not None:
            if not find_spec("prefect_dask"):
                raise missing_extra("--dask", "dask")
            from secgauge.flows.dask import dask_workers

            context = replace(context, workers=stack.enter_context(dask_workers(dask, context)))
        elif not direct:
            load_keys(plan.cells, context)
        check_plan(plan, context)
        return _carry_out(plan, follow_ups, context, direct)


def _carry_out(plan: Plan, follow_ups: FollowUps, context: Context, direct: bool) -> FinishedRun:
    # A plan that calls no model is not worth the start of a temporary server.
    calls_a_model = plan.kind == "evaluate"
    store = context.store
    if direct or not (calls_a_model or server_may_be_configured() or server_of_store(store)):
        return carry_out(plan, follow_ups, context, Runner())

    from secgauge.flows.connection import running_server
    from secgauge.flows.local import run_as_flow

    server = running_server(store)
    if server is None and not calls_a_model:
        return carry_out(plan, follow_ups, context, Runner())
    return run_as_flow(plan, follow_ups, context, server)


def load_keys(cells: Iterable[CellRecord | Cell], context: Context) -> None:
    """Fetch the keys that these cells keep in Prefect's Secret blocks, if any do."""
    records = (CellRecord(cell=each) if isinstance(each, Cell) else each for each in cells)
    load_key_blocks(blocks_named_in(records), context)


def load_key_blocks(names: set[str], context: Context) -> None:
    if names:
        from secgauge.flows.blocks import load_blocks
        from secgauge.flows.connection import running_server, using_server

        with using_server(running_server(context.store), context.reporter):
            load_blocks(names)
