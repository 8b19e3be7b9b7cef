"""Costly folders that are made once for all the tests and all of pytest's workers."""

import os
import shutil

from filelock import FileLock


def made_once(tmp_path_factory, name, make):
    """Return a folder that `make(folder)` has filled. A test that would change it takes a copy."""
    base = tmp_path_factory.getbasetemp()
    base = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    folder, done = base / name, base / f"{name}.done"
    with FileLock(base / f"{name}.lock"):
        if not done.exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            make(folder)
            done.touch()
    return folder
