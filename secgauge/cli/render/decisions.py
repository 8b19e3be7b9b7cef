"""What a run with `until` decided, as it opens the run's results."""

from secgauge.analysis.decisions import RunVerdict
from secgauge.cli.output import print_lines, print_prose

MOST_DECISIONS_SHOWN = 8


def print_verdict(verdict: RunVerdict, in_full: bool, fails_gate: bool = False) -> None:
    """Print the verdict. Only `in_full` has every decision, and the benchmarks that had none."""
    has_failure = any(each.verdict in ("fail", "undecided") for each in verdict.decisions)
    but = " But the gate does not pass." * (fails_gate and not has_failure)
    if verdict.headline:
        print()
        print_prose(verdict.headline + but * bool(verdict.decisions))
        print_prose(f"{verdict.grounds} {verdict.other_checks}".strip())
    if shown := verdict.listed[: None if in_full else MOST_DECISIONS_SHOWN]:
        print()
        print_lines([verdict.line(each) for each in shown], ["items"])
        if left := len(verdict.listed) - len(shown):
            print_prose(f"And {left:,} more: `secgauge show {verdict.run.run_id}` has them all.")
        for note in verdict.notes(shown):
            print_prose(note)
    for text in filter(None, (verdict.in_full * in_full, verdict.caution)):
        print()
        print_prose(text)
