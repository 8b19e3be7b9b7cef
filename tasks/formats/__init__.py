"""Private. Answer formats: what each one's gold looks like, and how the standard treats it.

A new format is one module here that adds a `Format` to `FORMATS`.
"""

from secgauge.tasks.formats.base import FORMATS, Format

__all__ = ["FORMATS", "Format"]
