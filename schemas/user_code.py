"""Importing the Python files that a user names, and saying where they went wrong."""

import os
import site
import sys
import sysconfig
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib import import_module, invalidate_caches
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType

from secgauge.schemas.errors import BadInputError, SecgaugeError
from secgauge.schemas.keys import file_digest, key_of

_lock = threading.RLock()
_imported: dict[str, tuple[Path, str]] = {}
"""By name, the folder and the digest of each of the users' modules that was imported here."""


def is_users_file(path: str) -> bool:
    """Return whether code from this file is the user's own, and not Python's or a library's."""
    return bool(path) and not path.startswith(("<frozen", *_library_folders()))


@cache
def _library_folders() -> tuple[str, ...]:
    folders = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")]
    folders += [*site.getsitepackages(), site.getusersitepackages()]
    here, package = Path(__file__).parent, Path(str(sys.modules["secgauge"].__file__)).parent
    ours = [package, here, here.with_name("tasks"), here.with_name("flows")]
    return tuple(f"{each}{os.sep}" for each in (*folders, *ours))


def described(error: BaseException) -> str:
    """Return an exception as one sentence, with the last place in the user's code."""
    walked = traceback.walk_tb(error.__traceback__)
    frames = [(f.f_code.co_filename, f.f_code.co_name, line) for f, line in walked]
    text = "".join(traceback.format_exception_only(error)).strip()
    if isinstance(error, SyntaxError) and error.filename:
        frames.append((error.filename, "<module>", error.lineno or 1))
        text = f"{type(error).__name__}: {error.msg}"
    elif isinstance(error, SecgaugeError):
        text = str(error)
    own = [f"{_place(*frame)}: " for frame in frames if is_users_file(frame[0])]
    return "".join(own[-1:]) + text


def _place(file: str, function: str, line: int) -> str:
    """Return the file and line. A notebook's cell has a file whose name means nothing to anyone."""
    if Path(file).parent.name.startswith("ipykernel_") or file.startswith("<ipython-input"):
        return f"{function}, line {line} of its cell"
    return f"{Path(file).name}, line {line}"


def comes_from_imported_file(error: BaseException) -> bool:
    """Return whether an exception passed through one of the files that were imported here."""
    frames = traceback.walk_tb(error.__traceback__)
    return any(frame.f_globals.get("__name__") in _imported for frame, _ in frames)


def is_in(folder: Path, module: str) -> bool:
    """Return whether the folder has this module, package or `.py` file."""
    if module.endswith(".py") and (folder / Path(module).expanduser()).is_file():
        return True
    if not all(module.split(".")):
        return False
    path = folder.joinpath(*module.split("."))
    return Path(f"{path}.py").is_file() or (path / "__init__.py").is_file()


def import_module_from(module: str, folder: str | None, place: str) -> ModuleType:
    """Return a module by its name or its `.py` file: from `folder`, the working one, or any path.

    One that was imported here is imported again if its file, or one beside it, has changed.
    """
    folders = [Path(each).absolute() for each in (folder, ".") if each]
    root = next((each for each in folders if is_in(each, module)), None)
    if module.endswith(".py"):
        if root is None:
            raise BadInputError(f"{place}: there is no file {module}.")
        root, module = _root_and_name((root / Path(module).expanduser()).resolve())
    try:
        with _lock:
            return import_module(module) if root is None else _import(root, module)
    except (Exception, SystemExit) as error:
        missing = error.name if isinstance(error, ModuleNotFoundError) and root is None else None
        if not module or f"{module}.".startswith(f"{missing}."):
            raise BadInputError(
                f"{place}: there is no module {module!r} in {folders[0]}, nor is one installed."
            ) from None
        raise BadInputError(f"{place}: {described(error)}") from None


def _root_and_name(file: Path) -> tuple[Path, str]:
    """Return the folder to import a file from, and its name there. It may be part of a package."""
    root, parts = file.parent, [file.stem.replace(".", "/")]
    while (root / "__init__.py").is_file() and root.name.isidentifier():
        root, parts = root.parent, [root.name, *parts]
    return root, ".".join(parts)


def _import(root: Path, name: str) -> ModuleType:
    _forget_outdated(root)
    with _searching(root):
        top = name.partition(".")[0]
        is_taken = top in sys.modules and not _is_under(sys.modules[top], root)
        file = root / f"{name.replace('/', '.')}.py"
        if not file.is_file() or not (is_taken or top in sys.stdlib_module_names or "/" in name):
            return import_module(name)
        # The file is called like another module, such as `email.py`, or as none can be.
        alias = f"_{key_of(str(file))[:16]}"
        if alias not in sys.modules:
            spec = spec_from_file_location(alias, file)
            assert spec is not None and spec.loader is not None
            module = sys.modules[alias] = module_from_spec(spec)
            try:
                spec.loader.exec_module(module)
            except BaseException:
                del sys.modules[alias]
                raise
        return sys.modules[alias]


@contextmanager
def _searching(root: Path) -> Iterator[None]:
    """Look in `root` first within the block, and last from then on, and note what it gave."""
    before, writes_none = set(sys.modules), sys.dont_write_bytecode
    sys.path.insert(0, str(root))
    # Cached bytecode would hide an edit that is made within the second and keeps the size.
    sys.dont_write_bytecode = True
    invalidate_caches()
    try:
        yield
    finally:
        sys.dont_write_bytecode = writes_none
        sys.path.remove(str(root))
        sys.path += [str(root)] * (str(root) not in sys.path)
        for name in set(sys.modules) - before:
            if _is_under(sys.modules[name], root):
                _imported[name] = root, _digest_of(name)


def _forget_outdated(root: Path) -> None:
    """Forget the folder's modules if one has changed, and other folders' of the same names."""
    own = [name for name, (folder, _) in _imported.items() if folder == root]
    outdated = own if any(_digest_of(name) != _imported[name][1] for name in own) else []
    namesakes = [name for name in _imported if name not in own and is_in(root, name)]
    for name in (*outdated, *namesakes):
        del _imported[name]
        sys.modules.pop(name, None)


def _is_under(module: ModuleType, root: Path) -> bool:
    file = getattr(module, "__file__", None) or ""
    return is_users_file(file) and Path(file).is_relative_to(root)


def _digest_of(name: str) -> str:
    with suppress(OSError, KeyError):
        return file_digest(Path(str(sys.modules[name].__file__)))
    return ""
