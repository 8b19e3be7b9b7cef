"""Reviewers' filled sheets, joined to their key."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from secgauge.readers import DataTable, read_table
from secgauge.review.key import GOLD, ROW_ID, KeyRow, load_key
from secgauge.review.sheets import EXCLUDE
from secgauge.schemas.errors import BadInputError
from secgauge.tasks.context import Context
from secgauge.tasks.dataset.layout import find_column, text_of
from secgauge.tasks.formats import FORMATS
from secgauge.tasks.formats.base import MalformedGoldError, RawGold, UnreadableGoldError
from secgauge.tasks.judge.questions import SCALES

_COLUMNS = ("id", "verdict", "comment", "reviewer")
_CANNOT_TELL = ("", "?", "-", "n/a", "unsure", "skip")


@dataclass
class RatedRow:
    """One row of a sheet, with every reviewer's verdict and comment on it."""

    row_id: str
    line: KeyRow
    verdicts: dict[str, str] = field(default_factory=dict)
    """Each verdict, by its reviewer's name."""
    comments: dict[str, str] = field(default_factory=dict)

    @property
    def majority(self) -> str | None:
        """The verdict of more than half of those who gave one."""
        for verdict, count in Counter(self.verdicts.values()).most_common(1):
            if 2 * count > len(self.verdicts):
                return verdict
        return None


def read_sheets(paths: Sequence[Path], context: Context) -> list[RatedRow]:
    """Return every row of the reviews that the sheets belong to, rated or not."""
    if not paths:
        raise BadInputError("Name the reviewers' sheets: secgauge review import ana.xlsx bo.csv")
    rows: dict[str, list[RatedRow]] = {}
    for path, name in zip(paths, _reviewers(paths), strict=True):
        if not _read_sheet(path, name, rows, context):
            context.reporter.warn(f"{path} has no verdict.")
    rated = [each for review in rows.values() for each in review]
    if not any(each.verdicts for each in rated):
        raise BadInputError("No sheet has a verdict yet. Fill in the column `verdict`, and save.")
    return rated


def _reviewers(paths: Sequence[Path]) -> list[str]:
    """Return a reviewer's name for each file: as much of its path as tells it from the others."""
    if len({path.resolve() for path in paths}) < len(paths):
        raise BadInputError("A sheet is given twice, which would agree with itself. Drop one.")
    with_folders = [f"{path.parent.name}/{path.name}".lstrip("/") for path in paths]
    for names in ([path.stem for path in paths], with_folders):
        if len(set(names)) == len(paths):
            return names
    return [str(path) for path in paths]


def _read_sheet(path: Path, name: str, rows: dict[str, list[RatedRow]], context: Context) -> int:
    table = read_table(path, expect=_COLUMNS)
    columns = {role: find_column([role], table.columns) for role in _COLUMNS}
    columns["id"] = columns["id"] or _column_of_ids(table)
    for role in ("id", "verdict"):
        if columns[role] is None:
            raise BadInputError(
                f"{path}: there is no column `{role}`. Keep the header as `review export` wrote it."
            )
    count = 0
    for index, row in enumerate(table.rows):
        place = table.place(index)
        cells = {role: text_of(row.get(column or "")).strip() for role, column in columns.items()}
        if not (cells["id"] or cells["verdict"]):
            continue
        rated, reviewer = _rated(cells["id"], rows, place, context), cells["reviewer"] or name
        if cells["comment"]:
            rated.comments[reviewer] = cells["comment"]
        verdict = _verdict(cells["verdict"], rated.line, place)
        if verdict is None:
            continue
        if rated.verdicts.setdefault(reviewer, verdict) != verdict:
            raise BadInputError(f"{place}: {reviewer} gave this id another verdict too. Keep one.")
        count += 1
    return count


def _column_of_ids(table: DataTable) -> str | None:
    """Find the ids by their form, as opening a CSV in the wrong encoding garbles their title."""
    first = table.rows[0] if table.rows else {}
    return next((name for name, cell in first.items() if ROW_ID.fullmatch(text_of(cell))), None)


def _rated(row_id: str, rows: dict[str, list[RatedRow]], place: str, context: Context) -> RatedRow:
    found = ROW_ID.fullmatch(row_id.lower())
    if found and found[1] not in rows:
        review = load_key(context.store, found[1], place)
        rows[found[1]] = list(map(RatedRow, review.row_ids(), review.lines))
    if not found or not 1 <= int(found[2]) <= len(rows[found[1]]):
        raise BadInputError(
            f"{place}: the id {row_id[:40]!r} is not one that was exported. "
            "Put it back as it was, or delete the row."
        )
    return rows[found[1]][int(found[2]) - 1]


def _verdict(text: str, line: KeyRow, place: str) -> str | None:
    offered = (*line.options, *(each.name for each in line.classes))
    is_option = text.lower() in (option.lower() for option in offered if option)
    if text.lower() in _CANNOT_TELL and not is_option:
        return None
    if line.scale == GOLD:
        return _answer(text, line, place)
    scale = SCALES[line.scale]
    verdict = scale.verdict_named(text)
    if verdict is None:
        raise BadInputError(
            f"{place}: {text[:40]!r} is not a verdict. Write one of {', '.join(scale.values)}, "
            "or leave the cell empty."
        )
    return verdict


def _answer(text: str, line: KeyRow, place: str) -> str:
    if text.lower() == EXCLUDE:
        return EXCLUDE
    raw = RawGold(text, line.options, classes=line.classes)
    try:
        answer = FORMATS.get(line.format or "").parse_gold(raw)
    except UnreadableGoldError as error:
        raise BadInputError(f"{place}: the verdict should be {error}; or {EXCLUDE}.") from None
    except MalformedGoldError as error:
        raise BadInputError(f"{place}: {error}. Correct the verdict.") from None
    known = {each.casefold(): each for each in reversed(line.machines.values())}
    return known.get(answer.casefold(), answer)
