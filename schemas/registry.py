"""Named parts, such as extractors and providers, that other packages can add to."""

import pkgutil
import threading
from importlib import import_module
from typing import Generic, TypeVar

from secgauge.schemas.errors import BadInputError, unknown

T = TypeVar("T")

PLUGIN_GROUP = "secgauge.plugins"

_loading = threading.RLock()
_plugins_loaded = False


def _load_plugins() -> None:
    global _plugins_loaded
    from importlib.metadata import entry_points

    with _loading:
        if _plugins_loaded:
            return
        _plugins_loaded = True
        for entry in entry_points(group=PLUGIN_GROUP):
            try:
                entry.load()
            except Exception as error:
                raise BadInputError(
                    f"The plugin {entry.name!r} ({entry.value}) failed to load: {error!r}. "
                    "Repair or uninstall its package."
                ) from error


class Registry(Generic[T]):
    """Parts of one kind. Each module in `package` adds the built-in ones when it is imported.

    Plugins are looked for only when a name is not built in, which keeps start-up quick.
    """

    def __init__(self, kind: str, package: str) -> None:
        self._kind = kind
        self._package = package
        self._parts: dict[str, T] = {}
        self._built_in_loaded = False

    def add(self, name: str, part: T) -> T:
        if name in self._parts:
            raise BadInputError(f"Two {self._kind}s are called {name!r}. Rename one of them.")
        self._parts[name] = part
        return part

    def find(self, name: str) -> T | None:
        self._load_built_in()
        if name not in self._parts:
            _load_plugins()
        return self._parts.get(name)

    def get(self, name: str) -> T:
        part = self.find(name)
        if part is None:
            raise unknown(self._kind, name, self._parts)
        return part

    def built_in(self) -> dict[str, T]:
        """Every part added so far, without a search for plugins."""
        self._load_built_in()
        return dict(self._parts)

    def all(self) -> dict[str, T]:
        self._load_built_in()
        _load_plugins()
        return dict(self._parts)

    def _load_built_in(self) -> None:
        with _loading:
            if self._built_in_loaded:
                return
            self._built_in_loaded = True
            for module in pkgutil.iter_modules(import_module(self._package).__path__):
                import_module(f"{self._package}.{module.name}")
