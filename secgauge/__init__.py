"""Evaluate language models on cybersecurity work, with every pipeline choice explicit.

The names in `__all__` and those in `secgauge.plugins` are public. Every other module is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from secgauge.version import VERSION

if TYPE_CHECKING:
    from secgauge.api import connect, evaluate, import_outputs, rescore
    from secgauge.schemas.errors import SecgaugeError
    from secgauge.tasks.extract.public import extract

__version__ = VERSION
__all__ = [
    "SecgaugeError",
    "__version__",
    "connect",
    "evaluate",
    "extract",
    "import_outputs",
    "rescore",
]

# Imported on first use, which keeps `secgauge --help` quick.
_HOMES = {
    "SecgaugeError": "secgauge.schemas.errors",
    "connect": "secgauge.api",
    "evaluate": "secgauge.api",
    "extract": "secgauge.tasks.extract.public",
    "import_outputs": "secgauge.api",
    "rescore": "secgauge.api",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'secgauge' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return list(__all__)
