import polars as pl
import pytest

from secgauge.store.files import allow_many_open_files, parquet_bytes, read_parquet, writing_slowly

SCHEMA = pl.Schema({"score": pl.Float64})


def test_a_small_file_that_was_read_before_is_still_read_as_it_is_now(tmp_path):
    path = tmp_path / "small.parquet"
    path.write_bytes(parquet_bytes(pl.DataFrame({"score": [1.0]})))
    read_parquet(path, SCHEMA).replace_column(0, pl.Series("score", [9.0]))
    assert read_parquet(path, SCHEMA).rows() == [(1.0,)]
    assert read_parquet(path, pl.Schema({**SCHEMA, "note": pl.String})).rows() == [(1.0, None)]

    path.write_bytes(parquet_bytes(pl.DataFrame({"score": [2.0]})))
    assert read_parquet(path, SCHEMA, ["score"]).rows() == [(2.0,)]
    path.write_bytes(path.read_bytes()[:-10])
    with pytest.raises(pl.exceptions.PolarsError):
        read_parquet(path, SCHEMA)


def test_an_export_has_no_name_until_it_is_whole(tmp_path):
    path = tmp_path / "out" / "run.zip"
    with writing_slowly(path) as file:
        file.write(b"whole")
        assert list(path.parent.iterdir()) == []
    assert [each.read_bytes() for each in path.parent.iterdir()] == [b"whole"]


def test_a_low_limit_on_open_files_is_raised():
    resource = pytest.importorskip("resource")
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    try:
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, hard))
        allow_many_open_files()
        assert resource.getrlimit(resource.RLIMIT_NOFILE)[0] >= 1024
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
