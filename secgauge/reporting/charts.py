"""The report's charts, each as a Vega-Lite spec."""

from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate

from secgauge.formatting import Row, how_partial, is_unreliable, partial_word, range_ends, span
from secgauge.reporting.numbers import shown
from secgauge.reporting.plot import INK, LINE, PAPER, QUIET, WIDTH, Axis, Plot, colour, label

_NAME_ROW, _MARK_ROW, _GAP = 19, 13, 4
_VALUES = 86
"""Room beside a scale for a gap, "100.0%" in the widest likely font, and a group's letters."""
_HEIGHT = 190
_LONGEST_NAME, _LONGEST_TIP = 44, 200
_HALO = {"stroke": PAPER, "strokeWidth": 5, "strokeJoin": "round"}
_WARN = "var(--warn)"

StatusCounts = Mapping[str, Mapping[str, int]]
"""Counts of samples, by name and then by status."""


def score_format(row: Row) -> str:
    return ".1~%" if row["is_fraction"] else ".3~r"


def score_axis(rows: Sequence[Row]) -> Axis:
    """Return one axis for the rows of all the charts that a reader will compare."""
    columns = ("value", "ci_low", "ci_high", "range_low", "range_high", "baseline")
    known = [row[name] for row in rows for name in columns if row.get(name) is not None]
    reach = [0, *known, 1 if rows[0]["is_fraction"] else 0]
    return Axis(min(reach), max(reach) or 1, score_format(rows[0]))


def intervals(
    groups: Sequence[tuple[str, Sequence[Row]]], x: Axis, baseline: float | None, lines: int = 1
) -> Row:
    """Return a chart with a line under each name for each row, which has `colour` and `group`.

    Each name gets room for `lines`, so that charts side by side are of one height.
    """
    titles, dividers, marks, top = [], [], [], 0.0
    for title, rows in groups:
        dividers.append({"y": top, "colour": LINE})
        asked = ", ".join(dict.fromkeys(filter(None, map(how_partial, rows))))
        suffix = f" · {label(asked, _LONGEST_NAME // 2)}" * bool(asked)
        text = label(title, _LONGEST_NAME - len(suffix)) + suffix
        titles.append({"y": top + 11, "text": text, "colour": INK})
        top += _NAME_ROW
        for row in rows:
            marks.append(row | {"y": top + _MARK_ROW / 2})
            top += _MARK_ROW
        top += _GAP + _MARK_ROW * max(0, lines - len(rows))
    plot = Plot(x, Axis.rows(top), top, left=6, right=_VALUES)

    def bars(stem: str) -> list[Row]:
        return [
            {"x": row.get(f"{stem}_low"), "x2": row.get(f"{stem}_high"), **_placed(row)}
            for row in marks
        ]

    def dots(reliable: bool) -> list[Row]:
        return [
            {"x": row["value"], "tip": _tip(row), **_placed(row)}
            for row in marks
            if row["reliable"] == reliable
        ]

    def beside(text: Callable[[Row], str], paint: str) -> list[Row]:
        return [
            {"y": row["y"], "text": text(row), "colour": _WARN if _is_doubted(row) else paint}
            for row in marks
        ]

    edge = WIDTH - 6 - _VALUES
    plot.add("rule", dividers, x=-4, x2=WIDTH - 8)
    plot.add("rule", [{"x": baseline, "colour": QUIET}], strokeDash=[2, 3], opacity=0.7)
    plot.add("rule", bars("range"), strokeWidth=10, opacity=0.25)
    plot.add("rule", bars("ci"), strokeWidth=2, strokeCap="round")
    plot.add("circle", dots(True), size=56)
    plot.add("point", dots(False), size=44, fill=PAPER, strokeWidth=1.6)
    plot.add("text", titles, x=-4, align="left", fontWeight=500, **_HALO)
    values = beside(lambda row: shown(row, "value"), INK)
    plot.add("text", values, x=edge + 56, align="right", fontSize=11)
    plot.add("text", beside(_group_or_mark, QUIET), x=edge + 61, align="left", fontSize=10)
    return plot.spec()


def _is_doubted(row: Row) -> bool:
    return is_unreliable(row) if row.get("is_stopped") else not row["reliable"]


def _group_or_mark(row: Row) -> str:
    return "!" * is_unreliable(row) + "*" * bool(how_partial(row)) or label(row["group"], 4)


def _placed(row: Row) -> Row:
    return {"y": row["y"], "colour": row["colour"]}


def _tip(row: Row) -> str:
    bounds = span(row["ci_low"], row["ci_high"], row["is_fraction"])
    tip = f"{label(row['pipeline'], _LONGEST_TIP)}: {shown(row, 'value')} ({bounds})"
    tip += f", {partial_word(row)}: {asked}" if (asked := how_partial(row)) else ""
    return f"{tip}. Range ends: {ends}" if (ends := range_ends(row)) else tip


def slopes(rows: Sequence[Row]) -> Row:
    """Return a chart that joins each model's rank under one pipeline to that under the other."""
    step = 24
    height = step * len(rows) + 20
    plot = Plot(Axis(0, 1, kind="hidden"), Axis.rows(height), height, left=24, right=186)

    def at(row: Row, side: str) -> Row:
        paint = "var(--good)" if row["shift"] > 0 else "var(--bad)" if row["shift"] else QUIET
        return {"x": int(side == "b"), "y": step * row[f"rank_{side}"] + 8, "colour": paint}

    ends = [at(row, side) for row in rows for side in "ab"]
    joins = [at(row, "a") | {"x2": 1, "y2": at(row, "b")["y"]} for row in rows]
    plot.add("rule", joins, strokeWidth=2, opacity=0.75)
    plot.add("circle", ends, size=56)
    before = [at(row, "a") | {"text": str(row["rank_a"]), "colour": QUIET} for row in rows]
    plot.add("text", before, align="right", dx=-10)
    after = [at(row, "b") | {"text": str(row["rank_b"]), "colour": QUIET} for row in rows]
    plot.add("text", after, align="center", dx=16)
    models = [at(row, "b") | {"text": label(row["model"], 22), "colour": INK} for row in rows]
    plot.add("text", models, align="left", dx=30, fontWeight=500)
    for side in "ab":
        head = {"x": int(side == "b"), "y": 4, "text": label(rows[0][f"pipeline_{side}"], 20)}
        plot.add("text", [head | {"colour": QUIET}], align="left", dx=-18, fontSize=11)
    return plot.spec()


def shares(panels: Sequence[StatusCounts]) -> list[Row]:
    """Return charts of each name's share of samples with each status but `answered`.

    The panels stand side by side, so they have one axis.
    """
    every = (counts for panel in panels for counts in panel.values())
    lost = (1 - counts["answered"] / total for counts in every if (total := sum(counts.values())))
    x = Axis(0, max([0.05, *lost]), ".1~%")
    return [_shares(panel, x) for panel in panels]


def _shares(rows: StatusCounts, x: Axis) -> Row:
    step, titles, totals = 36, [], []
    bars: list[Row] = []
    for index, (name, counts) in enumerate(rows.items()):
        top, total = step * index, sum(counts.values()) or 1
        lost = {status: n for status, n in counts.items() if n and status != "answered"}
        for (status, count), end in zip(lost.items(), accumulate(lost.values()), strict=True):
            sides = {"x": (end - count) / total, "x2": end / total, "y": top + 17, "y2": top + 28}
            bars.append(sides | {"colour": f"var(--{status})", "tip": f"{status}: {count:,}"})
        titles.append({"y": top + 7, "text": label(name, _LONGEST_NAME), "colour": INK})
        share = f"{sum(lost.values()) / total:.1%}"
        totals.append({"y": top + 22, "text": share, "colour": INK if lost else QUIET})
    height = step * len(rows)
    plot = Plot(x, Axis.rows(height), height, left=6, right=58)
    plot.add("rule", [{"x": 0, "colour": LINE}])  # Without a mark on it, no axis is drawn.
    plot.add("rect", bars)
    plot.add("text", titles, x=-4, align="left", fontWeight=500, **_HALO)
    plot.add("text", totals, x=WIDTH - 10, align="right", fontSize=11)
    return plot.spec()


def scatter(rows: Sequence[Row], peers: Sequence[Row], column: str, format: str, title: str) -> Row:
    """Return a chart of scores against a serving figure. A row's `series` numbers its model.

    The axes fit `peers`: these rows, and those of the charts that are compared with this one.
    """
    x = Axis.around([0, *(row[column] for row in peers)], format, title)
    ends = (row[name] for row in peers for name in ("value", "ci_low", "ci_high"))
    y = Axis.around(ends, score_format(rows[0]), None)
    plot = Plot(x, y, _HEIGHT)
    marks = [{"x": row[column], "y": row["value"], "colour": colour(row["series"])} for row in rows]
    pairs = list(zip(marks, rows, strict=True))
    bars = [mark | {"y": row["ci_low"], "y2": row["ci_high"]} for mark, row in pairs]
    plot.add("rule", bars, strokeWidth=2, opacity=0.6)
    for mark, row in pairs:
        figures = f"{shown(row, 'value')}, {shown(row, column)}"
        mark |= {"tip": f"{label(row['name'], _LONGEST_TIP)}: {figures}"}
    _numbered(plot, [(mark, row["series"], row["reliable"]) for mark, row in pairs])
    return plot.spec()


def _numbered(plot: Plot, marks: Sequence[tuple[Row, int, bool]]) -> None:
    """Draw discs that hold their model's number, for readers who cannot tell the colours apart."""
    plot.add("circle", [mark for mark, _, is_solid in marks if is_solid], size=270)
    plot.add("point", [mark for mark, _, is_solid in marks if not is_solid], size=240, fill=PAPER)
    digits = [
        mark | {"text": str(index + 1), "colour": PAPER if is_solid else INK}
        for mark, index, is_solid in marks
    ]
    plot.add("text", digits, fontSize=10, fontWeight=700, dy=0.5)


def load_curve(rows: Sequence[Row], columns: Sequence[str], limit: float | None) -> Row:
    """Return a chart of figures by concurrency. A level that misses the target is hollow."""
    levels = [row["concurrency"] for row in rows]
    x = Axis(min(levels) / 1.2, max(levels) * 1.2, "d", "requests in flight", "log", levels)
    y = Axis.around([0, limit, *(row[name] for row in rows for name in columns)], ".3~r", None)
    plot = Plot(x, y, _HEIGHT)
    marks = [
        {"x": row["concurrency"], "y": row[name], "colour": colour(index), "line": index}
        | {"tip": shown(row, name), "met": row["meets_target"]}
        for index, name in enumerate(columns)
        for row in rows
    ]
    plot.add("rule", [{"y": limit, "colour": QUIET}], strokeDash=[2, 3])
    plot.add("line", marks, strokeWidth=2)
    plot.add("circle", [mark for mark in marks if mark["met"]], size=56)
    plot.add("point", [mark for mark in marks if not mark["met"]], size=44, fill=PAPER)
    return plot.spec()


def trend(rows: Sequence[Row], format: str) -> Row:
    """Return a chart with a line for each row's `series`, and a ring where it drifted."""
    marks: list[Row] = [
        {"x": 1000 * row["started_at"].timestamp(), "y": row["value"], "line": row["series"]}
        | {"colour": colour(row["series"])}
        for row in rows
    ]
    times = [mark["x"] for mark in marks]
    y = Axis.around((row["value"] for row in rows), format, None)
    plot = Plot(Axis(min(times), max(times), kind="utc"), y, _HEIGHT, left=52, right=16)
    plot.add("line", marks, strokeWidth=1.75, strokeJoin="round")
    drifted = [mark for mark, row in zip(marks, rows, strict=True) if row["drifted"]]
    last = {mark["line"]: mark for mark in marks}
    for is_last, size in ((False, 80), (True, 520)):
        rings = [mark for mark in drifted if (mark is last[mark["line"]]) == is_last]
        red = [mark | {"colour": "var(--bad)"} for mark in rings]
        plot.add("point", red, size=size, fill="none", strokeWidth=1.6)
    _numbered(plot, [(mark, index, True) for index, mark in last.items()])
    return plot.spec()
