"""Rubrics as people write them: a list in JSON or YAML, or one criterion a line in a cell."""

import json
import re
from functools import lru_cache
from pathlib import Path

from pydantic import JsonValue

from secgauge.schemas.cell import Cell
from secgauge.schemas.errors import BadInputError
from secgauge.schemas.judge import Criterion
from secgauge.schemas.spec import validate
from secgauge.schemas.yaml_text import parse_yaml
from secgauge.tasks.dataset.layout import find_column, text_of
from secgauge.tasks.dataset.sources import digest_of
from secgauge.tasks.dataset.tables import read_table

MOST_CRITERIA = 100

_OTHER_NAMES = {"text": "criterion", "description": "criterion", "points": "weight"}
_BULLET = re.compile(r"(?:[-*•]|\d{1,3}[.)])\s+")
_MARKS = re.compile(
    r"\[\s*(?P<weight>[-+−]?\d+(?:[.,]\d+)?)(?:[\s,;]+(?P<dimension>[A-Za-z][\w -]*))?\]\s*"
)
_STRUCTURED = re.compile(r"\[\s*[{\"']|-\s+(?:criterion|id|weight|dimension|text):|-\s+\{")


def parse_rubric(given: JsonValue) -> list[Criterion]:
    """Each criterion has an id. The errors quote no criterion, as it may be private."""
    listed = _listed(given.strip()) if isinstance(given, str) else given
    if not isinstance(listed, list) or not listed:
        raise BadInputError("a rubric is a list of criteria, or a text with one on each line")
    if len(listed) > MOST_CRITERIA:
        raise BadInputError(f"a rubric may have {MOST_CRITERIA} criteria at most")
    rubric = [
        validate(
            Criterion, {"id": str(number), **_fields(each)}, f"criterion {number} of the rubric"
        )
        for number, each in enumerate(listed, 1)
    ]
    for part in ("id", "criterion"):
        if len({getattr(each, part) for each in rubric}) < len(rubric):
            raise BadInputError(f"the rubric has the same {part} twice. Remove one")
    if not any(each.weight > 0 for each in rubric):
        raise BadInputError("no criterion of the rubric has a positive weight. Add one")
    return rubric


def _listed(text: str) -> object:
    if not _STRUCTURED.match(text):
        return [line for line in text.split("\n") if line.strip()]
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return parse_yaml(text, "the rubric")


def _fields(given: object) -> dict[str, object]:
    if isinstance(given, dict):
        named = {str(name).strip().lower(): value for name, value in given.items()}
        return {_OTHER_NAMES.get(k, k): v for k, v in named.items() if v not in (None, "")}
    if not isinstance(given, str):
        return {}
    line = given.strip()
    line = line[bullet.end() :] if (bullet := _BULLET.match(line)) else line
    marks = _MARKS.match(line)
    if marks is None:
        return {"criterion": line}
    weight = marks["weight"].replace("−", "-").replace(",", ".")
    return {"criterion": line[marks.end() :], "weight": weight, "dimension": marks["dimension"]}


def replaced_rubrics(cell: Cell) -> dict[str, list[Criterion]]:
    """Those in the file `score.rubric`, by item id."""
    given = cell.pipeline.score.rubric
    if not given:
        return {}
    path = Path(given).expanduser()
    if not path.is_file():
        raise BadInputError(f"score.rubric: there is no file {path}. Check the path.")
    return _read(path, digest_of(path))


@lru_cache(maxsize=4)
def _read(path: Path, digest: str) -> dict[str, list[Criterion]]:
    table = read_table(path, expect=("id", "rubric"))
    column = find_column(["rubric"], table.columns)
    if column is None:
        raise BadInputError(f"{path}: there is no column 'rubric'. Name it in the first row.")
    ids = find_column(["id", "item id", "question id"], table.columns)
    rubrics = {}
    for index, row in enumerate(table.rows):
        item_id = text_of(row[ids]).strip() if ids else str(index + 1)
        try:
            if item_id in rubrics or not item_id:
                raise BadInputError("the id is empty or a duplicate. Give each row its item's id")
            if text_of(row[column]).strip():
                rubrics[item_id] = parse_rubric(row[column])
        except BadInputError as error:
            raise BadInputError(f"{table.place(index)}: {str(error).rstrip('.')}.") from None
    return rubrics
