"""The scores of a run that stopped early, on the items that all its models were asked."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from secgauge.cells.matrix import score_matrix
from secgauge.cells.metrics import common_metric
from secgauge.cells.stored import StoredCell
from secgauge.formatting import counted, figure, listed, metric_title, span
from secgauge.schemas.metric import Metric
from secgauge.stats.intervals import Interval

FEWEST_ITEMS = 10


@dataclass(frozen=True)
class CommonGround:
    """Several models' scores on the same part of one benchmark, in the order of the run."""

    benchmark: str
    pipeline: str
    metric: Metric
    n_items: int
    scores: dict[str, tuple[float, Interval]]
    is_as_scored: bool
    """Whether no model was asked any other item, so that these are their own scores."""

    @property
    def title(self) -> str:
        who = "both models" if len(self.scores) == 2 else f"these {len(self.scores)} models"
        items = counted(self.n_items, "item")
        return f"{self.benchmark} · {self.pipeline}, on the {items} that {who} were asked"

    @property
    def lines(self) -> list[dict[str, str]]:
        metric, is_fraction = metric_title(self.metric.columns), self.metric.is_fraction
        return [
            {
                "model": model,
                "metric": metric,
                "value": figure(value, is_fraction),
                "95% interval": span(bounds.low, bounds.high, is_fraction),
            }
            for model, (value, bounds) in self.scores.items()
        ]


def common_grounds(cells: Sequence[StoredCell]) -> Iterator[CommonGround]:
    """Yield the scores on each benchmark of a run on which some score is partial."""
    tests: dict[tuple[str | None, str, str], list[StoredCell]] = {}
    for cell in cells:
        tests.setdefault((cell.run_id, cell.benchmark, cell.pipeline), []).append(cell)
    for rivals in tests.values():
        if any(cell.is_partial for cell in rivals) and (found := _common_ground(rivals)):
            yield found


def how_to_compare(found: Sequence[CommonGround]) -> str:
    """Return where the scores as they stand are on the same items, and how to test a difference."""
    alike = dict.fromkeys(each.benchmark for each in found)
    for each in (each for each in found if not each.is_as_scored):
        alike.pop(each.benchmark, None)
    same = f"On {listed(list(alike))}, the scores can be compared: they are on the same items. "
    return f"{same * bool(alike)}`secgauge compare` tests the difference between two models."


def _common_ground(rivals: Sequence[StoredCell]) -> CommonGround | None:
    cells = [cell for cell in map(StoredCell.in_memory, rivals) if _takes_part(cell)]
    if len(cells) < 2 or not any(cell.is_partial for cell in cells):
        return None
    if (metric := common_metric([cell.metrics for cell in cells])) is None:
        return None
    items = cells[0].item_ids()
    for cell in cells:
        is_own = items.is_in(cell.item_ids().implode())
        items = items.filter(is_own & ~items.is_in(cell.unasked_ids().implode()))
    if len(items) < FEWEST_ITEMS:
        return None
    matrix = score_matrix({cell.model: cell for cell in cells}, items, metric, errors="as_scored")
    if matrix is None or len(matrix.models) < 2:
        return None
    values = zip(matrix.models, matrix.values.tolist(), strict=True)
    scores = {model: (value, matrix.interval(at)) for at, (model, value) in enumerate(values)}
    is_alike = len(cells) == len(rivals) and all(_n_asked(cell) == len(items) for cell in cells)
    return CommonGround(cells[0].benchmark, cells[0].pipeline, metric, len(items), scores, is_alike)


def _n_asked(cell: StoredCell) -> int:
    return len(cell.item_ids()) - len(cell.unasked_ids())


def _takes_part(cell: StoredCell) -> bool:
    """Return whether the cell has a score on enough items, that only stopping casts doubt on."""
    result = cell.result()
    if result["is_mixed"] or not (result["reliable"] or cell.is_partial):
        return False
    is_usable = cell.generation_facts.get("stopped_by") != "early_failures"
    return is_usable and _n_asked(cell) >= FEWEST_ITEMS and cell.value() is not None
