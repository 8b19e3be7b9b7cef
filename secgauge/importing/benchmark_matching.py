"""Which of the given benchmarks a recording is of."""

import re
from collections.abc import Sequence
from dataclasses import replace

from secgauge.importing.files import FoundRecording
from secgauge.importing.item_index import ItemIndex
from secgauge.importing.item_matching import (
    UNKNOWN_ID,
    UNKNOWN_PROMPT,
    MatchedRows,
    MismatchError,
    match_items,
)
from secgauge.schemas.errors import BadInputError
from secgauge.tasks.dataset.catalog import built_in_benchmarks
from secgauge.tasks.extract.base import EXTRACTORS, Response
from secgauge.tasks.formats.choice import folded

_ROWS_TRIED = 20


class NoBenchmarkError(BadInputError):
    """The recording is of none of the benchmarks."""


def match_benchmarks(found: FoundRecording, benchmarks: Sequence[ItemIndex]) -> list[MatchedRows]:
    """Return the file's rows for each benchmark that it has rows of. No row goes to two."""
    best = _best_match(found, benchmarks)
    others = [items for items in benchmarks if items is not best.items]
    spare = [row for row, why in best.left_out if why in (UNKNOWN_ID, UNKNOWN_PROMPT)]
    if not (spare and others):
        return [best]
    remainder = replace(found, recording=replace(found.recording, rows=spare))
    try:
        rest = match_benchmarks(remainder, others)
    except BadInputError:
        return [best]
    if best.checked and not rest[0].checked:
        return [best]
    moved = set(spare)
    best.left_out = [(row, why) for row, why in best.left_out if row not in moved]
    own = [row for row in found.recording.rows if row not in moved]
    best.recording = replace(found.recording, rows=own)
    return [best, *rest]


def _best_match(found: FoundRecording, benchmarks: Sequence[ItemIndex]) -> MatchedRows:
    """Return the match with most evidence. The file's name counts only where content cannot."""
    path = found.recording.path
    matches, mismatches = [], []
    for items in _worth_trying(found, benchmarks):
        try:
            matches.append(match_items(found.recording, items))
        except MismatchError as error:
            mismatches.append(f"{items.benchmark.name}: {error}")
    if not matches:
        among = "" if len(mismatches) == 1 else "any of the benchmarks, such as "
        raise NoBenchmarkError(f"{path} does not fit {among}{mismatches[0]}. Check --benchmark.")
    named = _named_in(path.stem, benchmarks)
    if named and not any(each.checked for each in matches):
        kept = [each for each in matches if each.items.benchmark.name == named]
        if not kept and (found.in_folder or len(benchmarks) > 1):
            raise NoBenchmarkError(
                f"{path} is named after {named}, and is not imported as another."
            )
        if not kept:
            matches[0].notes.append(
                f"its name is that of {named}, and nothing in it says otherwise"
            )
        matches = kept or matches
    if len(matches) == 1:
        return matches[0]
    fits = [_fit(each, named) for each in matches]
    best = [each for each, fit in zip(matches, fits, strict=True) if fit == max(fits)]
    claimed = [row for each in best for row, _ in each.pairs]
    if len(set(claimed)) < len(claimed):
        names = " and ".join(each.items.benchmark.name for each in best)
        raise BadInputError(f"{path} fits {names} equally. Import it alone, with one --benchmark.")
    return best[0]


def _worth_trying(found: FoundRecording, benchmarks: Sequence[ItemIndex]) -> Sequence[ItemIndex]:
    """Return the benchmarks that have the file's exact prompts or, if none has, all of them."""
    prompts = {folded(row.prompt or "") for row in found.recording.rows[:_ROWS_TRIED]}
    return [items for items in benchmarks if prompts <= items.by_prompt.keys()] or benchmarks


def _named_in(stem: str, benchmarks: Sequence[ItemIndex]) -> str | None:
    """Return the member of the benchmarks' families whose name is in a file's name."""
    families = {items.benchmark.family for items in benchmarks}
    names = [items.benchmark.name for items in benchmarks]
    names += [name for name, each in built_in_benchmarks().items() if each.family in families]

    def words(text: str) -> str:
        return f"-{re.sub(r'[^a-z0-9]+', '-', text.lower())}-"

    held = [name for name in names if words(name.rpartition("/")[2]) in words(stem)]
    return max(held, key=len, default=None)


def _fit(matched: MatchedRows, named: str | None) -> tuple[object, ...]:
    benchmark, pairs = matched.items.benchmark, matched.pairs
    covered = len({item for _, item in pairs}) / len(matched.items.all)
    reads = EXTRACTORS.find(f"standard:{benchmark.format}")
    responses = [
        Response(row.response or "", classes=benchmark.classes) for row, _ in pairs[:_ROWS_TRIED]
    ]
    answers = [reads.read(each).answer for each in responses] if reads else []
    in_format = sum(answer is not None for answer in answers) * 2 > len(responses)
    if matched.recording.joined_by == "place":
        return matched.checked, covered, benchmark.name == named, in_format
    return matched.checked, len(pairs), benchmark.name == named, in_format, covered
