"""Parquet files, read within limits on what they unpack to."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pydantic import JsonValue

from secgauge.readers.limits import check_bytes, check_shape
from secgauge.readers.table import (
    DataTable,
    Record,
    check_distinct,
    column_name,
    table_of_records,
    tidy_record,
)
from secgauge.readers.values import json_value
from secgauge.schemas.errors import BadInputError

_BATCH_ROWS = 2048
_STREAMED_ROWS = 64
_STREAMED_BYTES = 1 << 19


def read_parquet(path: Path) -> DataTable:
    with _opened(path) as file:
        groups = [file.metadata.row_group(i) for i in range(file.num_row_groups)]
        check_shape(file.metadata.num_rows, len(file.schema_arrow), path)
        _check_unpacked(sum(map(_stored_bytes, groups)), path)
        _check_unpacked(sum(_batch_bytes(batch) for batch in _batches(file, path)), path)
        columns = [column_name(name) for name in file.schema_arrow.names]
    table = table_of_records(parquet_records(path), f"{path}, row")
    return DataTable(columns, table.rows, table.unit, table.numbers, pads_objects=True)


def parquet_records(path: Path) -> Iterator[tuple[int, Record]]:
    with _opened(path) as file:
        check_distinct(map(column_name, file.schema_arrow.names), str(path))
        number = 0
        for batch in _batches(file, path):
            _check_unpacked(_batch_bytes(batch), path)
            names = batch.schema.names
            for cells in zip(*(_values(each, path) for each in batch.columns), strict=True):
                number += 1
                record = tidy_record(dict(zip(names, cells, strict=True)), str(path))
                if record is not None:
                    yield number, record


def parquet_batches(path: Path) -> Iterator[list[dict[str, Any]]]:
    """Yield a few unchecked rows at a time, in little memory however large a row group is."""
    with _naming_errors(path), path.open("rb") as source:
        file = pq.ParquetFile(source, buffer_size=_STREAMED_BYTES, pre_buffer=False)
        for batch in file.iter_batches(_STREAMED_ROWS, use_threads=False):
            yield batch.to_pylist()


@contextmanager
def _opened(path: Path) -> Iterator[pq.ParquetFile]:
    """Open the file with its text dictionary-encoded, so that its unpacked size can be checked."""
    with _naming_errors(path), path.open("rb") as source:
        metadata = pq.read_metadata(source)
        leaves = [metadata.schema.column(i) for i in range(metadata.num_columns)]
        texts = [leaf.path for leaf in leaves if leaf.physical_type == "BYTE_ARRAY"]
        plain = {
            group.column(i).path_in_schema
            for group in map(metadata.row_group, range(metadata.num_row_groups))
            for i in range(metadata.num_columns)
            if not group.column(i).has_dictionary_page
        }
        encoded = [name for name in texts if name not in plain]
        yield pq.ParquetFile(source, metadata=metadata, read_dictionary=encoded)


@contextmanager
def _naming_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        cause = " ".join(str(error).split())[:200]
        raise BadInputError(
            f"{path}: not a readable Parquet file ({cause}). Download or write it again."
        ) from None


def _batches(file: pq.ParquetFile, path: Path) -> Iterator[pa.RecordBatch]:
    for index in range(file.num_row_groups):
        group = file.metadata.row_group(index)
        _check_unpacked(_stored_bytes(group), path)
        check_shape(sum(group.column(i).num_values for i in range(group.num_columns)), 1, path)
        yield from file.iter_batches(_BATCH_ROWS, row_groups=[index], use_threads=False)


def _check_unpacked(size: int, path: Path) -> None:
    check_bytes(size, path, "a Parquet file, once unpacked,")


def _stored_bytes(group: pq.RowGroupMetaData) -> int:
    return sum(group.column(i).total_uncompressed_size for i in range(group.num_columns))


def _batch_bytes(batch: pa.RecordBatch) -> int:
    return sum(map(_array_bytes, batch.columns))


def _array_bytes(array: pa.Array) -> int:
    if pa.types.is_dictionary(array.type) and not pa.types.is_primitive(array.type.value_type):
        return int(pc.sum(pc.binary_length(array.dictionary).take(array.indices)).as_py() or 0)
    if pa.types.is_struct(array.type):
        return sum(map(_array_bytes, array.flatten()))
    if pa.types.is_nested(array.type):
        return _array_bytes(array.values)
    return int(array.nbytes)


def _values(array: pa.Array, path: Path) -> list[JsonValue]:
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if pa.types.is_timestamp(array.type) and array.type.unit == "ns":
        array = array.cast(pa.timestamp("us", array.type.tz), safe=False)
    return [json_value(value, path) for value in array.to_pylist(maps_as_pydicts="lossy")]
