"""What all the benchmarks show together, by one stratified test. It yields no overall score."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import polars as pl

from secgauge.analysis.gaps import Standing
from secgauge.analysis.pair import Pair
from secgauge.cells.stored import StoredCell
from secgauge.formatting import counted, listed, p_value
from secgauge.stats.sign_test import ALPHA
from secgauge.stats.stratified import Stratum, stratified
from secgauge.tasks.aggregate.sample_scores import value_of


@dataclass(frozen=True)
class Pooled:
    """The test of A against B on all the items of several benchmarks."""

    gain: float
    p_value: float
    benchmarks: tuple[str, ...]
    n_items: int
    """An item that several benchmarks share counts once."""
    n_asked: int
    left_out: tuple[str, ...]
    """The benchmarks that both have, but on which either score is not reliable."""
    stopped: tuple[str, ...] = ()
    """Those that are left out because a side stopped by rule."""

    @property
    def standing(self) -> Standing:
        if self.p_value > ALPHA or not self.gain:
            return "undecided"
        return "better" if self.gain > 0 else "worse"

    def told(self, a: str, b: str) -> str:
        """Return the result as a sentence about two sides with these names."""
        ahead, behind = (a, b) if self.gain > 0 else (b, a)
        shown = f"shows {ahead} ahead of {behind}"
        if self.standing == "undecided":
            shown = f"shows neither {a} nor {b} ahead"
        items = counted(self.n_items, "distinct item" if self.n_items < self.n_asked else "item")
        where = f"the {items} of {counted(len(self.benchmarks), 'benchmark')}"
        p = f"p = {p_value(self.p_value)}".replace("= <", "< ")
        rest = f" It leaves out {listed(self.left_out)}, where a score is not reliable."
        rest *= bool(self.left_out)
        rest += f" It leaves out {listed(self.stopped)}, stopped by rule." * bool(self.stopped)
        return f"One paired test on {where} {shown} ({p}).{rest}"


def stratum_of(pair: Pair, items: pl.Series | None = None) -> Stratum | None:
    """Return a pair's part in the test; None if it has no metric, or a side has no score."""
    if pair.metric is None:
        return None
    a, b = pair.item_scores(items)
    if a.is_empty() or b.is_empty():
        return None
    if pair.metric.statistic and None in (value_of(side, pair.metric) for side in (a, b)):
        return None
    options = pl.col("choices").list.sort().list.join("\n")
    text = pl.concat_str("question", options, separator="\n", ignore_nulls=True)
    words = text.str.to_lowercase().str.replace_all(r"\s+", " ").str.strip_chars()
    units = (
        pair.a.items("item_id", "question", "choices")
        .filter(words != "")
        .select("item_id", unit=words.hash().cast(pl.String))
        # Within a benchmark, the cell's clusters say which items are one.
        .unique("unit", keep="first")
    )
    return Stratum(pair.a.benchmark, a, b, pair.metric, units=units)


def pooled(parts: Iterable[tuple[Pair, Stratum | None]]) -> Pooled | None:
    """Test two sides on the benchmarks where both scores are reliable; None if there is none."""
    strata, left_out, stopped = [], [], []
    for pair, stratum in parts:
        if pair.is_stopped:
            stopped.append(pair.a.benchmark)
        elif not all(result["reliable"] for result in pair.results.values()):
            left_out.append(pair.a.benchmark)
        elif stratum:
            strata.append(stratum)
    if (found := stratified(strata)) is None:
        return None
    p = min(1.0, 2 * min(found.p_better, found.p_worse))
    benchmarks, n_asked = tuple(each.benchmark for each in strata), sum(len(e.a) for e in strata)
    return Pooled(
        found.gain, p, benchmarks, found.n_items, n_asked, tuple(left_out), tuple(stopped)
    )


@dataclass(frozen=True)
class Overall:
    """The model that does best over all benchmarks, and its test against its closest rival."""

    model: str
    rival: str
    test: Pooled
    tested_on: Sequence[tuple[str, ...]]
    """The benchmarks of its test against each other model."""

    @property
    def is_shown(self) -> bool:
        """Whether it is shown to be ahead of every other model."""
        return self.test.standing == "better"

    @property
    def has_same_benchmarks(self) -> bool:
        """Whether every rival was tested on the same benchmarks."""
        return len({frozenset(each) for each in self.tested_on}) == 1

    @property
    def told(self) -> str:
        closest = ", its closest rival" * (self.is_shown and len(self.tested_on) > 1)
        return self.test.told(self.model, self.rival + closest)


def overall(cells: Mapping[str, Mapping[str, StoredCell]], metric: str | None) -> Overall | None:
    """Compare models, given by name with their cells by benchmark; None if two share no item.

    To be ahead of all the others, a model must pass every test, so none needs an adjustment.
    """

    @cache
    def test(one: str, other: str) -> Pooled | None:
        shared = (name for name in cells[one] if name in cells[other])
        pairs = (Pair.of(cells[one][name], cells[other][name], metric) for name in shared)
        return pooled((pair, stratum_of(pair.in_memory())) for pair in pairs)

    best, *others = cells
    for model in others:
        if (found := test(best, model)) and found.gain < 0:
            best = model
    tests = {m: found for m in cells if m != best and (found := test(best, m))}
    if len(tests) < len(others):
        return None
    tested_on = [each.benchmarks for each in tests.values()]
    return max(
        (Overall(best, rival, each, tested_on) for rival, each in tests.items()),
        key=lambda each: (not each.is_shown, each.test.p_value, -each.test.gain),
    )
