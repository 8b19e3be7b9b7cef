import pytest

from tests.support.judging import Court


@pytest.fixture
def court(cli, tmp_path):
    with Court(cli, tmp_path / "incidents.jsonl") as opened:
        yield opened
