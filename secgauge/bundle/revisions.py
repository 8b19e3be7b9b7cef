"""Telling how today's code reads and scores a bundle that another version made."""

from collections.abc import Iterator, Sequence

from secgauge.bundle.comparing import READING, Revision
from secgauge.bundle.tables import PROGRESS
from secgauge.formatting import Row, counted, figure, listed, span
from secgauge.tasks.context import Reporter

_MOST_CELLS_TOLD = 12


def tell_revisions(revisions: Sequence[Revision], reporter: Reporter) -> None:
    """Warn of the parts of other versions, and say what changes, the largest change first."""
    if not revisions:
        return
    *others, last = dict.fromkeys(part for each in revisions for part in each.parts)
    parts = f"{', '.join(others)} and {last}" if others else last
    is_newer = any(any(each.parts.values()) for each in revisions)
    reporter.warn(
        f"The bundle says that {'a newer' if is_newer else 'an older'} {parts} made it. This "
        f"secgauge cannot repeat that work, and its own differs in "
        f"{counted(len(revisions), 'cell')}:"
    )
    largest = sorted(revisions, key=_change_in_value, reverse=True)
    for each in largest[:_MOST_CELLS_TOLD]:
        reporter.say(f"  {each.cell.title}: {'; '.join(_clauses(each))}.")
    if rest := largest[_MOST_CELLS_TOLD:]:
        how = "changes less" if _change_in_value(rest[0]) else "is the same"
        reporter.say(f"  In {counted(len(rest), 'more cell')} the score {how}.")


def _change_in_value(revision: Revision) -> float:
    """Return the change as a share of the larger value, so that metrics of any unit compare."""
    then, now = (row["value"] or 0.0 for row in (revision.bundled, revision.today))
    return round(abs(then - now) / max(abs(then), abs(now), 1.0), 9)


def _clauses(revision: Revision) -> Iterator[str]:
    samples = [each for each in revision.changes if each.item_id is not None]
    if unasked := sum(each.what in PROGRESS for each in samples):
        yield f"{counted(unasked, 'sample')} that the run never got to no longer count"
        samples = [each for each in samples if each.what not in PROGRESS]
    for how, are_read in (("read", True), ("scored", False)):
        if ids := [str(each.item_id) for each in samples if (each.what in READING) == are_read]:
            names = listed(list(dict.fromkeys(ids)))
            yield f"{counted(len(ids), 'response')} {how} differently ({names})"
    metric = revision.today["metric"]
    then, now = _figures(revision.bundled, metric), _figures(revision.today, metric)
    if then[metric] == now[metric]:
        yield f"{metric} is still {now[metric]}"
    changed = [name for name in now if then[name] != now[name]]
    yield from (f"{name} was {then[name]} and is now {now[name]}" for name in changed)
    if not (samples or changed):
        yield f"{counted(len(revision.changes), 'minor figure')} changed"


def _figures(row: Row, metric: str) -> dict[str, str]:
    is_fraction = bool(row["is_fraction"])
    return {
        metric: figure(row["value"], is_fraction),
        "its interval": span(row["ci_low"], row["ci_high"], is_fraction),
        "its pipeline range": span(row["range_low"], row["range_high"], is_fraction),
        "the best constant answer": figure(row["baseline"], is_fraction),
        "`pass_verdict`": str(row["pass_verdict"]),
        "`reliable`": str(row["reliable"]).lower(),
    }
