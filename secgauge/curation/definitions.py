"""Writing a subset as a benchmark definition."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl
import yaml

from secgauge.curation.benchmarks import LoadedBenchmark, fingerprint_of
from secgauge.readers.yaml_text import MOST_BYTES
from secgauge.schemas.errors import BadInputError
from secgauge.schemas.subset import Subset
from secgauge.store.files import StoreWriteError, write_whole
from secgauge.version import VERSION

_SUFFIXES = (".yaml", ".yml")


@dataclass(frozen=True)
class SubsetDraft:
    """A subset of a benchmark, and the file in which its definition is to be saved."""

    parent: LoadedBenchmark
    items: pl.DataFrame
    path: Path
    provenance: Mapping[str, Any] = field(default_factory=dict)
    """Fields of `Subset`."""

    @property
    def is_private(self) -> bool:
        return self.parent.benchmark.private or self.provenance.get("rule") == "holdout"


def output_path(output: Path | None, name: str, alone: bool = True) -> Path:
    """Return `output` if it names a YAML file, else a file called after `name` in that folder."""
    folder = (output or Path()).expanduser()
    if folder.suffix.lower() in _SUFFIXES and not folder.is_dir():
        if not alone:
            raise BadInputError(
                f"--output {output}: there are several files to write. Give a folder."
            )
        return folder
    if folder.is_file() or (folder.suffix[1:].isalpha() and not folder.is_dir()):
        raise BadInputError(f"--output {output}: name a file that ends in .yaml, or a folder.")
    return folder / (re.sub(r"[^\w.-]+", "-", name).strip("-.") + ".yaml")


def save(drafts: Sequence[SubsetDraft]) -> None:
    """Write all the definitions or none, and never over another, which runs may have used."""
    texts = {draft.path: _text(draft).encode() for draft in drafts}
    if len(texts) < len(drafts):
        raise BadInputError("Two subsets would have the same file name. Make them one by one.")
    for path, text in texts.items():
        if len(text) > MOST_BYTES:
            raise BadInputError(f"{path}: the ids take over {MOST_BYTES >> 20} MB. Choose fewer.")
        if path.exists() and not (path.is_file() and path.read_bytes() == text):
            raise BadInputError(f"{path} exists, and differs. Delete it, or give another --output.")
    for path, text in texts.items():
        try:
            write_whole(path, text)
        except StoreWriteError as error:
            message = f"Cannot write {path}: {error.cause}. Give another --output."
            raise BadInputError(message) from None


def relative(path: Path, definition: Path) -> str:
    """Return the path as seen from a definition, so that the two can move together.

    It begins with a dot, or it could be taken for a built-in benchmark's name.
    """
    text = Path(os.path.relpath(path.resolve(), definition.resolve().parent)).as_posix()
    return text if text.startswith("../") else f"./{text}"


def _text(draft: SubsetDraft) -> str:
    benchmark, reference = draft.parent.benchmark, draft.parent.reference
    subset = Subset.model_validate(
        {
            "parent": relative(reference, draft.path) if isinstance(reference, Path) else reference,
            "version": benchmark.subset.version if benchmark.subset else 1,
            "made_with": VERSION,
            "fingerprint": fingerprint_of(draft.items),
            "items": draft.items["item_id"].to_list(),
            **draft.provenance,
        }
    )
    chosen = {
        name: each for name, each in subset.model_dump().items() if each not in (None, [], {})
    }
    fields: dict[str, object] = {
        "description": f"{len(draft.items):,} items of {benchmark.name} ({subset.rule}).",
        "private": draft.is_private or None,
        "holdout": benchmark.holdout or (draft.path.stem if subset.rule == "holdout" else None),
    }
    if isinstance(reference, Path):
        fields |= benchmark.model_dump(include={"format", "where", "sheet", "key_base"})
        given = set(draft.parent.from_settings)
        fields |= benchmark.model_dump(mode="json", include=given, exclude_defaults=True)
    fields = {name: each for name, each in fields.items() if each not in (None, {})}
    return yaml.safe_dump(
        fields | {"subset": chosen},
        sort_keys=False,
        default_flow_style=None,
        allow_unicode=True,
        width=98,
    )
