"""A run's checks: first whether each cell is sound, then its limits, then regression."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import polars as pl

from secgauge.analysis.pair import Pair
from secgauge.cells.stored import StoredCell
from secgauge.formatting import listed
from secgauge.gating.baseline import Pairing
from secgauge.gating.limits import (
    LIMIT_CHECKS,
    GatedCell,
    disguised_errors,
    items_left_out,
    soundness,
    why_unscored,
)
from secgauge.gating.regression import RegressionTest, against_baseline, decide, overall_tests
from secgauge.gating.result import REGRESSION, SOUND, GateCheck, GateOutcome, GateResult, Ruling
from secgauge.gating.rules import limits_of, metric_for
from secgauge.schemas.errors import BadInputError
from secgauge.schemas.gate import GateRules
from secgauge.schemas.metric import Metric
from secgauge.store import Store
from secgauge.store.runs import read_run_table
from secgauge.tasks.aggregate.reliability import MOST_LOST

_GONE = Ruling("broken", "The baseline has this cell, and the run does not.")


def judge(
    cells: Sequence[StoredCell], rules: GateRules, baseline: Pairing, lenient: bool
) -> GateResult:
    """Return the cells' checks.

    With `lenient`, the rules were not written for this run: one that cannot be applied to a sound
    cell is skipped, and regression is judged on whatever items the baseline shares.
    """
    gate = _Gate(cells[0].store, rules, lenient)
    left_out = items_left_out(rules, cells, lenient)
    checks = [check for cell in cells for check in gate.limits(cell, left_out.get(cell, []))]
    # A broken run cannot be accepted.
    advice = "" if any(check.is_unsound for check in checks) else baseline.advice
    for check in gate.regressions(baseline):
        checks.append(_ruled(check, advice=advice) if check.ruling.is_unmet else check)
    if lenient:
        checks = [
            _ruled(each, outcome="skipped")
            if each.ruling.outcome == "broken" and not each.is_unsound
            else each
            for each in checks
        ]
    if rules.undecided:
        checks = [_ruled(c, outcome="fail") if c.ruling.is_undecided else c for c in checks]
    partners = [each for each in baseline.partners.values() if isinstance(each, StoredCell)]
    return GateResult(
        _run_ids(cells),
        _run_ids([*partners, *baseline.missing]) or None,
        checks,
        fails_undecided=bool(rules.undecided),
        is_advisory=lenient,
    )


def _ruled(check: GateCheck, outcome: GateOutcome | None = None, advice: str = "") -> GateCheck:
    old = check.ruling
    new = replace(old, outcome=outcome or old.outcome, detail=f"{old.detail} {advice}".strip())
    return replace(check, ruling=new)


def _run_ids(cells: Sequence[StoredCell]) -> str:
    return "+".join(dict.fromkeys(cell.run.run_id for cell in cells))


@dataclass
class _Gate:
    store: Store
    rules: GateRules
    lenient: bool

    def __post_init__(self) -> None:
        self._table = cache(partial(read_run_table, self.store))

    def limits(self, cell: StoredCell, left_out: list[str]) -> Iterator[GateCheck]:
        limits, name, sound = limits_of(self.rules, cell), cell.names, self._soundness(cell)
        yield GateCheck(name, SOUND, sound)
        metric = self._metric(cell) if cell.run.finished_at else None
        if sound.outcome != "pass" or metric is None:
            return
        result = self._results(cell).filter(metric=metric.name).row(0, named=True)
        gated = GatedCell(cell, metric, result, self._rows(cell, "findings"))
        for rule, check in LIMIT_CHECKS.items():
            if rule == "must_pass" and left_out:
                detail = f"The limit on items left out {listed(left_out)}, or there is no such id."
                yield GateCheck(name, rule, Ruling("broken", detail))
            elif (limit := getattr(limits, rule)) is not None:
                yield GateCheck(name, rule, check(gated, limit))

    def regressions(self, baseline: Pairing) -> Iterator[GateCheck]:
        tried = [
            (cell, self._test(cell, partner) if isinstance(partner, StoredCell) else partner)
            for cell, partner in baseline.partners.items()
            if self._soundness(cell).outcome == "pass"
        ]
        tests = [each for _, each in tried if isinstance(each, RegressionTest)]
        decided = iter(decide(tests, overall_tests(tests), self.rules.false_alarm_rate))
        for cell, each in tried:
            if isinstance(each, Ruling):
                yield GateCheck(cell.names, REGRESSION, each)
            else:
                yield next(decided)
        for cell in [] if self.lenient else baseline.missing:
            if limits_of(self.rules, cell).max_regression is not None:
                yield GateCheck(cell.names, REGRESSION, _GONE)
        yield from decided

    def _test(self, cell: StoredCell, partner: StoredCell) -> RegressionTest | Ruling:
        limits, metric = limits_of(self.rules, cell), self._metric(cell)
        if metric is None:
            return Ruling("broken", "The rules do not fit this cell's metrics.")
        # The baseline's errors are left out of the pairs, so it need only be reliable.
        most_errors = max(MOST_LOST, limits.max_error_rate or 0.0)
        if (sound := self._soundness(partner, most_errors)).outcome != "pass":
            return Ruling("broken", f"The baseline is broken. {sound.detail}")
        pair = Pair.of(cell, partner, metric.name).in_memory()
        shared = self.lenient or limits.items == "shared"
        return against_baseline(pair, limits.max_regression or 0.0, shared)

    def _metric(self, cell: StoredCell) -> Metric | None:
        try:
            return metric_for(limits_of(self.rules, cell), cell)
        except BadInputError:
            if not self.lenient:
                raise
            return None

    def _soundness(self, cell: StoredCell, most_errors: float | None = None) -> Ruling:
        rows = self._results(cell).filter("is_primary")
        if rows.is_empty() or not cell.is_scored:
            return Ruling("broken", why_unscored(cell))
        allowed = most_errors or limits_of(self.rules, cell).max_error_rate
        result = rows.row(0, named=True)
        if cell.is_partial:
            return Ruling("broken", result["note"])
        result["n_errors"] += disguised_errors(cell) if result["n_no_answer"] else 0
        return soundness(result, allowed)

    def _results(self, cell: StoredCell) -> pl.DataFrame:
        return self._rows(cell, "results").filter(pl.col("slice_by").is_null())

    def _rows(self, cell: StoredCell, table: str) -> pl.DataFrame:
        rows = self._table(cell.run.run_id, table)
        return rows.filter(model=cell.model, benchmark=cell.benchmark, pipeline=cell.pipeline)
