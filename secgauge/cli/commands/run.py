from secgauge.cli.options import NO_FLAGS, Direct, Format, SuiteFlags


def command(
    suite: str | None = None,
    /,
    *,
    flags: SuiteFlags = NO_FLAGS,
    name: str | None = None,
    dry_run: bool = False,
    direct: Direct = False,
    format: Format = "table",
) -> int:
    """Evaluate models on benchmarks. With no arguments, run the starter suite.

    Flags override the suite. Stored responses are reused, so the same command resumes.

    Args:
        suite: A suite's YAML file, or the name of a built-in suite.
        name: A name for the run, by which other commands can find it.
        dry_run: Show what would be reused and requested, and the likely cost; send nothing.
    """
    from secgauge.cli.forecast import print_forecast
    from secgauge.cli.options import terminal_context
    from secgauge.cli.results import report_new_run
    from secgauge.launch import launch
    from secgauge.runs.dry_run import forecast
    from secgauge.runs.plan import check_plan, context_for, plan_evaluation
    from secgauge.runs.suites import build_suite

    built = build_suite(suite, flags.flags())
    context = context_for(built, terminal_context())
    plan = plan_evaluation(built, name, context)
    if dry_run:
        print_forecast(forecast(plan, context), context, format)
        return 0
    check_plan(plan, context)
    return report_new_run(launch(plan, context, direct), context, format)
