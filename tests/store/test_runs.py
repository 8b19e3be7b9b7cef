from datetime import UTC, datetime, timedelta

import pytest

from secgauge.schemas.errors import BadInputError
from secgauge.schemas.run import Run
from secgauge.schemas.suite import Suite
from secgauge.store.runs import find_run, find_runs, write_manifest


@pytest.fixture(autouse=True)
def _runs(store):
    listed = [("aa11", "nightly"), ("aa22", "nightly"), ("bb33", "a+b"), ("cc44", "nightly")]
    for day, (run_id, name) in enumerate(listed):
        start = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(days=day)
        end = None if run_id == "cc44" else start
        run = Run(
            run_id=run_id, name=name, started_at=start, finished_at=end, version="1", suite=Suite()
        )
        write_manifest(store, run)


@pytest.mark.parametrize(
    ("reference", "run_id"),
    [("aa11", "aa11"), ("b", "bb33"), ("nightly", "aa22"), ("latest", "bb33"), ("cc", "cc44")],
)
def test_a_name_means_its_newest_run_that_has_ended(store, reference, run_id):
    assert find_run(store, reference).run_id == run_id


def test_runs_are_joined_by_plus_unless_a_name_holds_one(store):
    assert [run.run_id for run in find_runs(store, "aa1+nightly+aa22")] == ["aa11", "aa22"]
    assert [run.run_id for run in find_runs(store, "a+b")] == ["bb33"]


@pytest.mark.parametrize(
    ("reference", "message"),
    [("aa", "begins 2 run ids"), ("nigthly", "Did you mean 'nightly'"), ("../..", "Unknown run")],
)
def test_an_unclear_reference_is_refused(store, reference, message):
    with pytest.raises(BadInputError, match=message):
        find_run(store, reference)
