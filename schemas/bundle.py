"""The index of a bundle, which is a ZIP file of this and of tables in JSON Lines."""

from typing import Literal

from secgauge.schemas.run import Run
from secgauge.schemas.spec import Spec

FORMAT_VERSION = 1
INDEX = "bundle.json"

Contents = Literal["whole", "without-questions", "scores-only"]
"""What a cell may carry: all; all but what the pinned source has; or, if private, no text."""


class BundledCell(Spec):
    contents: Contents
    tables: dict[str, list[str]]
    """The members that hold each table's rows. Cells with the same table share its members."""
    attachments: dict[str, str] = {}
    """For each pipeline field that names a file, the member that holds it."""


class BundleIndex(Spec):
    format: int
    run: Run
    cells: list[BundledCell]
    """One for each of the run's cells, in their order."""
    sha256: dict[str, str]
    """Of every other member."""
