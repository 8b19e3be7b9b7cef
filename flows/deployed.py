"""The flows that deployments start. Their signatures and docstrings are the UI's forms."""

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

from prefect import flow
from prefect.client.orchestration import get_client
from prefect.client.schemas.objects import State
from prefect.states import Cancelled, Failed
from pydantic import Field

from secgauge.cells.selection import select_run
from secgauge.escaping import on_one_line
from secgauge.flows.blocks import load_blocks
from secgauge.flows.form import check_settable, suite_from_form
from secgauge.flows.nights import draw_of, due_at, is_superseded, this_flow_run
from secgauge.flows.progress import FlowReporter
from secgauge.flows.runs import final_state, run_in_flow, title_of
from secgauge.flows.signals import follow_parent
from secgauge.flows.suite_registry import last_readable, readable_suites, served_suite
from secgauge.monitoring.nightly import after_failure
from secgauge.runs.plan import Plan, check_plan, context_for, plan_evaluation
from secgauge.runs.rescoring import plan_rescore
from secgauge.runs.secret_blocks import blocks_named_in
from secgauge.runs.suites import Flags, build_suite, changed_settings
from secgauge.schemas.decision import Until
from secgauge.schemas.errors import BadInputError, SecgaugeError
from secgauge.schemas.keys import key_of
from secgauge.schemas.suite import Suite
from secgauge.store import Store
from secgauge.store.layout import HOME_VARIABLE
from secgauge.store.locks import holding
from secgauge.tasks.context import Context, Reporter
from secgauge.workflow import FollowUps

Count = Annotated[int, Field(ge=1)]
Amount = Annotated[float, Field(ge=0)]


@flow(name="evaluate", persist_result=False)
def evaluate(
    suite: str | None = None,
    models: list[str] | None = None,
    benchmarks: list[str] | None = None,
    pipelines: list[str] | None = None,
    limit: Count | None = None,
    repeats: Count | None = None,
    max_tokens: Count | None = None,
    max_cost: Amount | None = None,
    draw: str | None = None,
    name: str | None = None,
    settings: dict[str, Any] | None = None,
    batch: bool = False,
    until: Until | None = None,
    margin: Amount | None = None,
) -> State[Any]:
    """Evaluate models on benchmarks. Press **Run**, then **Custom run**, to choose them.

    Args:
        suite: The suite to start from; what you fill in below replaces its values. Without one,
            the starter suite's models or benchmarks stand in for those that you leave empty.
        models: Each is PROVIDER:NAME, such as openai:gpt-5.5, or the label of a served model.
        benchmarks: What to ask. A family, such as cti-bench, stands for all its members.
        pipelines: How to ask and score: standard is ours, and native the benchmark's own.
        limit: Take a seeded sample of this many items from each benchmark. Empty means all.
        repeats: Responses for each item. Empty means one.
        max_tokens: The most tokens that a response may have, reasoning included.
        max_cost: Stop at this many US dollars. A suite's own lower limit still holds.
        draw: Any new label asks the models again. Empty reuses whatever responses are stored.
        name: Names the run for commands and SQL, and takes the place of Run Name above.
        settings: More pipeline fields, as JSON, such as {"generate.temperature": 0.7}.
        batch: Use OpenAI's and Anthropic's batch APIs: half the price, within a day.
        until: With decided, stop once the best model is known or the suite's gate is decided.
            With cheapest, find the cheapest model that meets the gate. Empty is as in the suite.
        margin: Models within this many points of each other are level. Empty means 3.
    """
    budget = {} if max_tokens is None else {"generate.max_tokens": max_tokens}
    flags = Flags(
        models=models or (),
        benchmarks=benchmarks or (),
        pipelines=pipelines or (),
        set=(settings or {}) | budget,
        limit=limit,
        repeats=repeats,
        draw=draw or None,
        max_cost=max_cost,
        batch=batch,
        until=until,
        margin=margin,
    )

    def work(context: Context) -> State[Any]:
        chosen = served_suite(suite, context.store) if suite else None
        built = suite_from_form(chosen, flags, list(readable_suites()))
        plan = plan_evaluation(built, name or None, context)
        if chosen:
            own = build_suite(chosen.model_dump(mode="json"), Flags())
            plan = replace(plan, trial=changed_settings(own, built))
        _name_flow_run(title_of(plan))
        return _run(plan, context_for(built, context))

    return _deployed(work)


@flow(name="rescore", persist_result=False)
def rescore(
    run: str = "latest",
    pipelines: list[str] | None = None,
    name: str | None = None,
    settings: dict[str, Any] | None = None,
) -> State[Any]:
    """Score a run's stored responses in another way. The models are not asked again.

    Args:
        run: A run's id or name, or latest.
        pipelines: Whose extraction and scoring to apply. Empty keeps the run's own.
        name: Names the new run, and takes the place of Run Name above.
        settings: Fields to change, as JSON, such as {"aggregate.denominator": "valid"}.
    """

    def work(context: Context) -> State[Any]:
        check_settable(settings or {})
        source = select_run(context.store, run.strip())
        plan = plan_rescore(source, pipelines or (), settings or {}, name or None, context)
        _name_flow_run(title_of(plan))
        return _run(plan, context_for(source.suite, context))

    return _deployed(work)


@flow(name="nightly", persist_result=False)
def nightly(suite: str) -> State[Any]:
    """Run a served suite as its file reads now, asking the models afresh. A retry resumes.

    Args:
        suite: The name of a served suite.
    """

    def work(context: Context) -> State[Any]:
        flow_run = this_flow_run()
        _name_flow_run(f"{suite} · {due_at(flow_run):%Y-%m-%d %H:%M:%S} UTC")
        if is_superseded(flow_run):
            return Cancelled(name="Skipped", message="It was missed, and a later run is due.")
        # The system frees this lock when its holder dies; one of Prefect's slots would stay taken.
        with holding(context.store, f"night-{key_of(suite)[:16]}", give_up=lambda: True) as free:
            if not free:
                return Cancelled(name="Skipped", message="The suite's last run is still going.")
            return _night(suite, draw_of(flow_run), context)

    return _deployed(work)


def _night(name: str, draw: str, context: Context) -> State[Any]:
    try:
        suite = served_suite(name, context.store).model_copy(update={"draw": draw})
        return _run(plan_evaluation(suite, None, context), context_for(suite, context))
    except Exception as error:
        reason = str(error) if isinstance(error, SecgaugeError) else f"{type(error).__name__}."
        after_failure(last_readable(name, context.store) or Suite(name=name), reason, context)
        raise


def _deployed(work: Callable[[Context], State[Any]]) -> State[Any]:
    console = _Console()
    try:
        state = work(Context(_operators_store(), reporter=FlowReporter(console)))
    except SecgaugeError as error:
        state = Failed(message=on_one_line(str(error)))
    console.say(f"{state.name}: {state.message}")
    return state


class _Console(Reporter):
    """The terminal or journal of `serve`, which several runs share."""

    def warn(self, message: str) -> None:
        self.say(f"Warning: {message}")

    def say(self, message: str) -> None:
        with suppress(OSError):
            when = f"{datetime.now().astimezone():%Y-%m-%d %H:%M:%S}"
            print(when, on_one_line(message), file=sys.stderr, flush=True)


def _operators_store() -> Store:
    if not Path(os.environ.get(HOME_VARIABLE, "")).expanduser().is_absolute():
        raise BadInputError(
            f"Set {HOME_VARIABLE} to an absolute path for the worker, which runs flows in a "
            "temporary folder."
        )
    return Store.at().create()


def _name_flow_run(name: str) -> None:
    with get_client(sync_client=True) as client:
        client.set_flow_run_name(this_flow_run().id, on_one_line(name))


def _run(plan: Plan, context: Context) -> State[Any]:
    follow_parent(context.control)
    load_blocks(blocks_named_in(plan.cells))
    check_plan(plan, context, unattended=True)
    is_new = plan.kind == "evaluate"
    is_own = is_new and bool(plan.suite.name) and not plan.trial  # The others only ask "what if".
    follow_ups = FollowUps(gate=True, alerts=is_own, report=is_new, is_trial=not is_own)
    finished = run_in_flow(plan, follow_ups, context)
    run, verdict = finished.run, finished.verdict
    if context.control.interrupted and run.state != "complete":
        return Cancelled(message=f"Run {run.run_id} keeps what had arrived. Retry resumes it.")
    for problem in run.problems:
        context.reporter.warn(problem)
    unchecked = f"The gate could not check run {run.run_id}; see the log." if run.suite.gate else ""
    told = " ".join(filter(None, (verdict.summary if verdict else unchecked, finished.aside)))
    has_failed = verdict.outcome != "pass" if verdict else bool(run.suite.gate)
    if run.state == "complete" and is_own and has_failed:
        return Failed(name="GateFailed", message=on_one_line(told))
    return final_state(run, told)
