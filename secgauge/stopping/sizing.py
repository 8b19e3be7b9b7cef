"""How many items and dollars it takes to detect a difference, worked out without a request."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from itertools import combinations

import numpy as np
import polars as pl

from secgauge.analysis.gaps import MARGIN_POINTS, MARGIN_POINTS_OF_AN_ERROR
from secgauge.cells.item_values import item_ranges, why_no_mean
from secgauge.cells.planned import load_prompts
from secgauge.cells.selection import scored_cells
from secgauge.cells.stored import StoredCell
from secgauge.cells.unstored import UnstoredCell, sending_nothing
from secgauge.formatting import Row
from secgauge.gating.evaluation import in_effect
from secgauge.gating.rules import limits_of
from secgauge.runs.plan import Plan
from secgauge.schemas.errors import SecgaugeError
from secgauge.schemas.frames import frame_of, schema_of
from secgauge.schemas.gate import GateRules, Limits
from secgauge.schemas.metric import Metric
from secgauge.schemas.run import CellRecord
from secgauge.stats.power import Disagreement, detectable, items_to_detect, items_until_decided
from secgauge.store.runs import list_runs, load_run
from secgauge.tasks.aggregate.progress import order_key
from secgauge.tasks.context import Context
from secgauge.tasks.dataset.sampling import seeded_order
from secgauge.tasks.generate.obtain import without_asking
from secgauge.tasks.generate.stage import batch_for
from secgauge.tasks.scheduling.order import position

SIZING = schema_of(
    (int, "n_items"),
    (str, "metric"),
    (bool, "is_fraction"),
    (float, "difference", "disagreement"),
    (int, "n_items_compared", "n_items_to_detect"),
    (float, "detect_cost_usd", "detectable"),
    (int, "n_items_until_decided"),
    (float, "decided_cost_usd"),
    (str, "why_unsized"),
)
"""The columns that a run's forecast gains. Only the costs are the row's own."""

TWO_MODELS, TWO_RUNS = Disagreement(0.25), Disagreement(0.1)
TWO_ERRORS = Disagreement(0.5, 0.2)
"""What is assumed without stored responses: of two models, of one twice, and of an error metric."""
FEWEST_COMPARED = 30
_MOST_COMPARED = 1000
_MOST_RUNS_READ = 10

Values = dict[str, float]
"""The known value of each item, higher being better."""


def with_sizing(
    forecast: pl.DataFrame, plan: Plan, points: float | None, context: Context
) -> pl.DataFrame:
    """Return the forecast with the columns `SIZING`, for a difference of this many points."""
    groups: dict[tuple[str, str], list[CellRecord]] = {}
    for record in plan.cells:
        groups.setdefault(record.cell.names[1:], []).append(record)
    earlier = cache(partial(_earlier_cells, context))
    rules = plan.suite.gate and in_effect(plan.suite.gate)
    found: dict[int, Row] = {}
    for (benchmark, pipeline), records in groups.items():
        rows = forecast.with_row_index().filter(benchmark=benchmark, pipeline=pipeline).to_dicts()
        reusing = {row["model"] for row in rows if row["n_reused"]}
        with suppress(SecgaugeError):  # The run itself says what it lacks, such as a scorer's data.
            cells = [_Planned(r, r.cell.names[0] in reusing, context) for r in records]
            figures = _figures(cells, points, earlier, rules)
            found |= {row["index"]: figures | _costs(row, cells, figures) for row in rows}
    return forecast.hstack(frame_of((found.get(at, {}) for at in range(len(forecast))), SIZING))


class _Planned:
    """A planned cell, its items in both orders, and what is stored for them."""

    def __init__(self, record: CellRecord, has_stored: bool, context: Context) -> None:
        cell = load_prompts(record.cell, context).in_memory()
        self.cell, spec, prompts = cell, cell.spec, cell.prompts()
        self.ids: list[str] = prompts["item_id"].to_list()
        batch = batch_for(spec, prompts if has_stored else prompts.head(FEWEST_COMPARED), context)
        responses = without_asking(batch, context).table
        stored = responses.filter(pl.col("outcome").is_in(["ok", "refused"]).all().over("item_id"))
        self.stored = set(stored["item_id"])
        responses = stored if self.stored else responses
        some = responses["item_id"].unique().sort().sample(fraction=1, shuffle=True, seed=0)
        responses = responses.filter(pl.col("item_id").is_in(some[:_MOST_COMPARED].implode()))
        self.sample = UnstoredCell(cell, responses, sending_nothing(context))

    def in_turn(self) -> list[str]:
        return sorted(self.ids, key=partial(position, *order_key(self.cell.spec)))

    def by_limit(self) -> list[str]:
        return [self.ids[at] for at in seeded_order(self.ids, self.cell.spec.pipeline.dataset.seed)]

    def share_to_pay(self, order: Callable[["_Planned"], list[str]], count: int) -> float:
        """Return the part of what is missing that lies among the first items of an order."""
        if not 0 < len(self.stored) < len(self.ids):
            return count / len(self.ids)
        return len(set(order(self)[:count]) - self.stored) / (len(self.ids) - len(self.stored))


def _figures(
    cells: Sequence[_Planned],
    points: float | None,
    earlier: Callable[[], list[StoredCell]],
    rules: GateRules | None,
) -> Row:
    metric, n_items = cells[0].sample.metric(), min(len(each.ids) for each in cells)
    limits = limits_of(rules, cells[0].sample) if rules else Limits()
    regression = limits.max_regression if limits.metric in (None, metric.name) else None
    if points is None and regression and metric.scale:
        points = 100 * regression / metric.scale
    elif points is None:
        points = MARGIN_POINTS if metric.is_fraction else MARGIN_POINTS_OF_AN_ERROR
    row = {"n_items": n_items, "metric": metric.name, "is_fraction": metric.is_fraction}
    scores = cells[0].sample.scores()
    over_all = replace(scores, settings=scores.settings.model_copy(update={"denominator": "all"}))
    if why := why_no_mean(over_all, metric):
        return row | {"why_unsized": why}
    assert metric.width and metric.scale
    difference = points / 100 * metric.scale
    if not 0 < (part := difference / metric.width) <= 1:
        return row | {"why_unsized": f"no test detects a difference of {points:g} points"}
    gaps = _gaps([_values(each.sample, metric) for each in cells if each.stored], by_score=True)
    if not gaps:
        gaps = _gaps(list(_of_earlier_runs(cells, metric, earlier())), by_score=len(cells) > 1)
    assumed = TWO_MODELS if regression is None else TWO_RUNS
    disagreement = assumed if metric.is_fraction else TWO_ERRORS
    if gaps:
        disagreement = Disagreement.of(np.array(gaps) / metric.width)
    least = detectable(n_items, disagreement)
    rivals = int(regression is not None) if rules else len(cells) - 1
    until = n_items if rivals else None  # Without a rival, no difference stops the run.
    if rivals and not why_no_mean(scores, metric):  # Else it runs in full.
        until = items_until_decided(part, disagreement, n_items, rivals)
    return row | {
        "difference": difference,
        "disagreement": float(np.count_nonzero(gaps)) / len(gaps) if gaps else disagreement.share,
        "n_items_compared": len(gaps),
        "n_items_to_detect": items_to_detect(part, disagreement),
        "detectable": least and least * metric.width,
        "n_items_until_decided": until,
    }


def _costs(row: Row, cells: Sequence[_Planned], figures: Row) -> Row:
    """Return what a row of the forecast costs on the items that each test takes."""
    own = next((each for each in cells if each.cell.model == row["model"]), None)

    def cost(count: int | None, order: Callable[[_Planned], list[str]]) -> float | None:
        if count is None or count > figures["n_items"] or row["estimated_cost_usd"] is None:
            return None
        share = own.share_to_pay(order, count) if own else count / figures["n_items"]
        return float(share * row["estimated_cost_usd"])

    return {
        "detect_cost_usd": cost(figures.get("n_items_to_detect"), _Planned.by_limit),
        "decided_cost_usd": cost(figures.get("n_items_until_decided"), _Planned.in_turn),
    }


def _values(cell: StoredCell, metric: Metric) -> Values:
    if not cell.metric().is_comparable_to(metric):
        return {}
    ranges = item_ranges(cell.scores(), metric, cell.spec.pipeline.generate.repeats)
    return dict(ranges.filter(pl.col("least") == pl.col("most"))["item_id", "least"].iter_rows())


def _gaps(sides: Sequence[Values], by_score: bool) -> list[float]:
    """Return the gaps between the two best sides, or the two that share most; none if too few."""
    pairs = []
    for a, b in combinations(sides, 2):
        if len(shared := sorted(a.keys() & b.keys())) >= FEWEST_COMPARED:
            score = sum(a[item] + b[item] for item in shared) / len(shared)
            pairs.append((score if by_score else len(shared), [a[i] - b[i] for i in shared]))
    return max(pairs, default=(0, []))[1]


def _earlier_cells(context: Context) -> list[StoredCell]:
    """Return the scored cells of the store's newest runs, the newest first."""
    cells: list[StoredCell] = []
    for run_id in list_runs(context.store)["run_id"][:_MOST_RUNS_READ]:
        with suppress(SecgaugeError):
            cells += scored_cells(context.store, load_run(context.store, run_id))
    return cells


def _of_earlier_runs(
    cells: Sequence[_Planned], metric: Metric, earlier: Sequence[StoredCell]
) -> Iterator[Values]:
    """Yield each model's newest stored scores or, of a single model, those of each draw."""
    digests, seen = {each.cell.names: each.cell.items_digest for each in cells}, set()
    for cell in earlier:
        side = cell.model if cells[1:] else cell.spec.draw
        if side not in seen and digests.get(cell.names) == cell.items_digest:
            seen.add(side)
            yield _values(cell, metric)
