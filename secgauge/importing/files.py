"""Finding the recordings under some paths, and naming their models."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from secgauge.formatting import counted
from secgauge.importing.parsers import NotOutputsError, batch, read_recordings
from secgauge.importing.parsers.output_file import OutputFile, OutputFrame
from secgauge.importing.recording import Recording
from secgauge.readers.files import visible_files
from secgauge.schemas.errors import BadInputError
from secgauge.schemas.keys import key_of
from secgauge.tasks.context import Reporter

MOST_FILES = 10_000
_RUN_FOLDERS = ("runs", "runs-mini")


@dataclass(frozen=True)
class Wanted:
    """How a response is recognised in a table. See `OutputFile`."""

    column: str | None
    fields: frozenset[str]


@dataclass
class FoundRecording:
    recording: Recording
    model: str
    in_folder: bool
    """The user named a folder above it, and so did not say that it is of the benchmark."""


def find_recordings(
    paths: Sequence[Path | OutputFrame], model: str | None, wanted: Wanted, reporter: Reporter
) -> list[FoundRecording]:
    found: dict[Path, list[FoundRecording]] = {}
    for path in paths:
        if isinstance(path, OutputFrame):
            found[Path(str(path.table.title))] = _in_frame(path, wanted)
        elif path.is_dir():
            found |= _in_folder(path, wanted, reporter)
        elif path.is_file():
            found[path.resolve()] = _read(path, None, wanted)
        else:
            raise BadInputError(f"{path}: there is no such file or folder. Check the path.")
    every = [each for in_file in found.values() for each in in_file]
    # A batch's error file names no model.
    batches = [each for each in every if each.recording.kind == batch.KIND]
    if len(named := {each.model for each in batches if each.recording.model}) == 1:
        for each in batches:
            [each.model] = named
    return every if model is None else _of_model(every, model)


def _read(path: Path, folder: Path | None, wanted: Wanted) -> list[FoundRecording]:
    try:
        recordings = read_recordings(OutputFile(path, wanted.column, fields=wanted.fields))
    except OSError as error:
        raise BadInputError(f"{path}: {error.strerror}. Check its permissions.") from None
    return [
        FoundRecording(each, each.model or _name_by_path(each, folder), folder is not None)
        for each in recordings
    ]


def _in_frame(frame: OutputFrame, wanted: Wanted) -> list[FoundRecording]:
    table = frame.table
    recordings = read_recordings(
        OutputFile(Path(str(table.title).replace("/", "-")), wanted.column, table, wanted.fields)
    )
    if frame.model and len(recordings) > 1:
        raise BadInputError(
            f"{table.title}: its rows are of {len(recordings)} models. Give it without a name."
        )
    digest = key_of(table.rows)
    for each in recordings:
        each.rows_digest, each.model = digest, frame.model or each.model
    return [FoundRecording(each, each.model or frame.name, False) for each in recordings]


def _in_folder(
    folder: Path, wanted: Wanted, reporter: Reporter
) -> dict[Path, list[FoundRecording]]:
    files = list(islice(visible_files(folder), MOST_FILES + 1))
    if len(files) > MOST_FILES:
        raise BadInputError(f"{folder} has over {MOST_FILES:,} files. Name a folder within it.")
    found, others = {}, []
    for path in files:
        try:
            found[path.resolve()] = _read(path, folder, wanted)
        except BadInputError as error:
            if isinstance(error, NotOutputsError) or not _may_be_outputs(path):
                others.append(path.relative_to(folder).as_posix())
            else:
                reporter.warn(f"Not imported: {error}")
    if not found:
        raise BadInputError(
            f"{folder}: no file in it can be imported. Name a file, to be told what it lacks."
        )
    if others:
        more = ", ..." if len(others) > 3 else ""
        reporter.say(
            f"Passed over {counted(len(others), 'file')} without recorded outputs: "
            f"{', '.join(others[:3])}{more}"
        )
    return found


def _may_be_outputs(path: Path) -> bool:
    """Return whether an unreadable file is worth a warning, unlike a README or a summary."""
    try:
        start = OutputFile(path).start.lower()
    except OSError:
        return True
    marks = ("pk\x03\x04", "#####", "gt\t")
    names = ('"response"', '"resps"', '"model_response"', '"eval"')
    is_grid = path.suffix.lower() in (".csv", ".tsv", ".parquet")
    return is_grid or start.startswith(marks) or any(name in start for name in names)


def _name_by_path(recording: Recording, folder: Path | None) -> str:
    """Return the model's name from the file's path. A name with a slash takes two folders."""
    path = recording.path.parent.resolve() / recording.path.name
    below = recording.path.parent.relative_to(folder).parts if folder else ()
    if not (below or recording.named_by_folder):
        return path.stem
    parts = path.parent.parts
    if len(parts) > 2 and parts[-3] in _RUN_FOLDERS and parts[-2] not in _RUN_FOLDERS:
        return "/".join(parts[-2:])
    if len(parts) > 1 and parts[-2] in _RUN_FOLDERS:
        return parts[-1]
    return "/".join(below) or path.parent.name or path.stem


def _of_model(found: list[FoundRecording], model: str) -> list[FoundRecording]:
    """Return the recordings of `model`, or give that name to the only model that there is."""
    if not model.strip():
        raise BadInputError("--model is blank. Give the name to show in the results.")
    named = [each for each in found if each.recording.model or each.in_folder]
    recorded = {each.recording.model for each in found} - {None}
    if any(each.model == model for each in named):
        others = [each for each in named if each.model != model]
        found = [each for each in found if not any(each is other for other in others)]
    elif len(recorded) > 1:
        names = ", ".join(sorted(map(str, recorded))[:12])
        raise BadInputError(
            f"--model {model}: the files hold several models: {names}. Give one of these, pick a "
            "sheet's column with --column, or leave --model out to import them all."
        )
    return [FoundRecording(each.recording, model, each.in_folder) for each in found]
