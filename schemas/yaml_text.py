"""YAML from users, read within limits and with errors that name the line."""

import codecs
from pathlib import Path
from typing import Any

import yaml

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


def read_yaml(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            raw = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise BadInputError(f"{path}: {error.strerror}. Check the path.") from None
    if len(raw) > MOST_BYTES:
        raise BadInputError(f"{path}: a YAML file may have {MOST_BYTES >> 20} MB at most.")
    return parse_yaml(_decode(raw), str(path))


def parse_yaml(text: str, place: str) -> Any:
    try:
        _check_size(text, place)
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        line = f", line {mark.line + 1}, column {mark.column + 1}" if mark else ""
        raise BadInputError(
            f"{place}{line}: not valid YAML: {error.problem}. "
            "Indent with spaces, and quote text that holds a colon or a bracket."
        ) from None
    except (yaml.YAMLError, ValueError) as error:
        raise BadInputError(f"{place}: not valid YAML: {' '.join(str(error).split())}") from None


def _decode(raw: bytes) -> str:
    if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return raw.decode("utf-16", errors="replace")
    try:
        return raw.decode("utf-8-sig")
    except UnicodeDecodeError:
        return raw.decode("cp1252", errors="replace")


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
