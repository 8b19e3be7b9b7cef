"""What a release stored opens, whole, in every later one."""

import json
import shutil

import pytest

import secgauge
from secgauge.store import Store
from secgauge.store.layout import FORMAT_VERSION
from secgauge.store.runs import find_run
from tests.fixtures.write_store import HERE, digests


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def version(request, tmp_path):
    shutil.copytree(HERE / f"store-{request.param}", tmp_path / "store")
    return request.param


def test_every_view_gives_the_rows_that_it_gave(version, tmp_path):
    recorded = json.loads((HERE / f"store-{version}.json").read_text())
    assert all(view["rows"] for view in recorded.values())
    columns = {name: view["columns"].split() for name, view in recorded.items()}
    assert digests(tmp_path / "store", columns) == recorded


def test_its_responses_are_still_found_and_its_runs_can_be_rescored(version, cli):
    suite = find_run(Store.at(), "fixture").suite.model_dump(mode="json")
    planned = secgauge.evaluate(suite, dry_run=True).drop_nulls("n_samples")
    assert (planned["n_requests"].sum(), planned["n_reused"].sum()) == (0, 7)
    values = [row["value"] for row in cli.rows("show", "fixture")]
    assert [row["value"] for row in cli.rows("rescore", "fixture", "--direct")] == values


def test_a_bundle_can_be_imported(cli):
    rows = cli.rows("import", HERE / "bundle-1.zip")
    assert {row["benchmark"] for row in rows} == {"starter/choice", "starter/report"}
