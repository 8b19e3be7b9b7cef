import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from secgauge.schemas.frames import frame_of

SCHEMA = pl.Schema({"tries": pl.List(pl.Struct({"status": pl.Int32(), "error": pl.String()}))})
TRY = st.fixed_dictionaries(
    {"status": st.none() | st.integers(0, 599), "error": st.none() | st.just("No.")}
)


@given(st.lists(st.fixed_dictionaries({"tries": st.none() | st.lists(TRY, max_size=2)})))
def test_empty_null_and_filled_lists_keep_their_rows(rows):
    frame = frame_of(rows, SCHEMA)
    assert (frame.schema, frame.to_dicts()) == (SCHEMA, rows)
