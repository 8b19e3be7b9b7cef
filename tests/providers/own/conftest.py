import sys

import pytest

from secgauge.providers.remote import faults


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(faults, "_FIRST_BACKOFF_S", 0.001)
