"""Private. The one reader of users' tables, in the forms in which people save them."""

from secgauge.tasks.dataset.tables.reader import read_table, stream_rows
from secgauge.tasks.dataset.tables.table import Row, Table, column_key

__all__ = ["Row", "Table", "column_key", "read_table", "stream_rows"]
