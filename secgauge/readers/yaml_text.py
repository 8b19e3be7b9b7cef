"""YAML from users, read within limits and with errors that name the line."""

import json
import math
from pathlib import Path
from typing import Any

import yaml
from pydantic import JsonValue

from secgauge.readers.files import file_text, naming_errors
from secgauge.readers.values import json_value
from secgauge.schemas.errors import BadInputError

MOST_BYTES = 4 << 20
MOST_DEPTH = 40
MOST_VALUES = 500_000

_BaseLoader: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_MERGE_TAG = "tag:yaml.org,2002:merge"


class _Loader(_BaseLoader):  # type: ignore[misc]
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.tag != _MERGE_TAG:
                if key.value in seen:
                    raise yaml.MarkedYAMLError(
                        problem=f"{key.value!r} is given twice", problem_mark=key.start_mark
                    )
                seen.add(key.value)
        return super().construct_mapping(node, deep)


# A date stays the text that was written: it is a label here, and must survive as JSON.
_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)


class _AsWrittenLoader(_Loader):
    """A loader for items. YAML would turn the options `No`, `1.10` and `0755` into False, 1.1 and
    493, so here a scalar becomes a value only where JSON would spell that value the same."""


def _as_written(loader: _Loader, node: yaml.ScalarNode) -> object:
    try:
        value = json.loads(node.value)
    except ValueError:
        return node.value
    return value if json.dumps(value) == node.value and abs(value) < math.inf else node.value


for _tag in ("bool", "int", "float"):
    _AsWrittenLoader.add_constructor(f"tag:yaml.org,2002:{_tag}", _as_written)


def read_yaml(path: Path, loader: type[_Loader] = _Loader) -> Any:
    with naming_errors(path), path.open("rb") as file:
        raw = file.read(MOST_BYTES + 1)
    if len(raw) > MOST_BYTES:
        raise BadInputError(f"{path}: a YAML file may have {MOST_BYTES >> 20} MB at most.")
    return parse_yaml(file_text(raw, path), str(path), loader)


def read_yaml_as_written(path: Path) -> JsonValue:
    return json_value(read_yaml(path, _AsWrittenLoader), path)


def parse_yaml_as_written(text: str, place: str) -> Any:
    return parse_yaml(text, place, _AsWrittenLoader)


def parse_yaml(text: str, place: str, loader: type[_Loader] = _Loader) -> Any:
    try:
        _check_size(text, place)
        return yaml.load(text, loader)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        line = f", line {mark.line + 1}, column {mark.column + 1}" if mark else ""
        if mark and text[max(mark.index - 1, 0) :].startswith("{{"):
            raise BadInputError(
                f'{place}{line}: not valid YAML. Quote a placeholder, as in "{{{{ prompt }}}}".'
            ) from None
        raise BadInputError(
            f"{place}{line}: not valid YAML: {error.problem}. "
            "Indent with spaces, and quote text that holds a colon or a bracket."
        ) from None
    except (yaml.YAMLError, ValueError) as error:
        raise BadInputError(f"{place}: not valid YAML: {' '.join(str(error).split())}") from None


def _check_size(text: str, place: str) -> None:
    """Count values as they would be with every alias written out, before building any."""
    open_collections: list[tuple[str | None, int]] = []
    anchored: dict[str | None, int] = {}
    count = 0
    for event in yaml.parse(text, _BaseLoader):
        if isinstance(event, yaml.CollectionStartEvent):
            open_collections.append((event.anchor, count))
            anchored[event.anchor] = MOST_VALUES  # An alias inside its own anchor has no end.
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, count_before = open_collections.pop()
            anchored[anchor] = count - count_before
        count += anchored.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if len(open_collections) > MOST_DEPTH:
            raise BadInputError(f"{place}: YAML may be nested {MOST_DEPTH} deep at most.")
        if count > MOST_VALUES:
            raise BadInputError(
                f"{place}: YAML may hold {MOST_VALUES:,} values at most, aliases written out."
            )
