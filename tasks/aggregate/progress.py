"""How far a cell got: which samples were asked, and which of them its score is over."""

from functools import partial

import polars as pl

from secgauge.schemas.cell import Cell
from secgauge.schemas.decision import DECIDED
from secgauge.tasks.extract.base import JUDGE_NOT_ASKED, JUDGE_RULES
from secgauge.tasks.scheduling.order import position
from secgauge.tasks.score.base import NOT_ASKED, has_in_detail
from secgauge.tasks.stage import Tables


def finished(n_samples: int) -> pl.DataFrame:
    """Return the `progress` of a cell in which everything was asked."""
    every = pl.repeat(True, n_samples, eager=True)
    return pl.DataFrame({"asked": every, "reached": every})


def progress(cell: Cell, tables: Tables) -> pl.DataFrame:
    """Return `asked` and `reached` for each sample. Only those that were reached can count.

    A row that imported files lack has no request, and is not excused: nothing says that the
    other tool left it out by chance, and not because the model failed on it.
    """
    responses, answers, scores = tables["generate"], tables["extract"], tables["score"]
    sent = responses["outcome"].ne_missing("not_asked") | responses["response_key"].is_null()
    unread = answers["rule"].eq_missing(JUDGE_NOT_ASKED)
    ungraded = scores.select(has_in_detail(NOT_ASKED)).to_series()
    reached = sent & _in_turn(cell, responses, scores["excluded"])
    for needs_judge, unjudged in (
        (answers["rule"].is_in(JUDGE_RULES).fill_null(False), unread),
        (answers["status"] == "answered", ungraded),
    ):
        if unjudged.any():
            among = reached & ~scores["excluded"]
            waiting, due = (int((among & each).sum()) for each in (unjudged, needs_judge))
            share = 1 - waiting / max(1, due)
            in_time = _first(cell, scores["item_id"], among, share)
            reached = reached & ~unjudged & (needs_judge | in_time)
    return pl.DataFrame({"asked": sent & ~unread & ~ungraded, "reached": reached})


def _in_turn(cell: Cell, responses: pl.DataFrame, excluded: pl.Series) -> pl.Series | bool:
    """Return which samples come before the first item that a stop by rule left unasked.

    Later ones were asked for a slice or for `must_pass`, and are no random sample.
    """
    left = responses["finish_reason"].eq_missing(DECIDED) & (responses["outcome"] == "not_asked")
    if not (left := left & ~excluded).any():
        return True
    places = pl.Series(
        [position(*order_key(cell), each) for each in responses["item_id"]], dtype=pl.UInt64
    )
    return places < places.filter(left).min()


def order_key(cell: Cell) -> tuple[str, str]:
    """Return what fixes the order in which the cell's items are asked."""
    return cell.draw, cell.benchmark.name


def _first(cell: Cell, item_ids: pl.Series, among: pl.Series, share: float) -> pl.Series:
    """Return which samples belong to the first `share` of these items, in the order of asking.

    A refusal or an error is scored without a judge. If all of those counted beside a part of the
    answers, a judge that stopped early would make any model look bad.
    """
    ids = sorted(set(item_ids.filter(among)), key=partial(position, *order_key(cell)))
    return item_ids.is_in(pl.Series(ids[: round(share * len(ids))], dtype=pl.String).implode())
