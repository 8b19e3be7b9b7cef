"""The views that `export` can write as a table."""

from typing import Literal

ExportedView = Literal[
    "results",
    "samples",
    "requests",
    "settings",
    "findings",
    "breakdowns",
    "serving",
    "classes",
    "confusion",
]
