"""Scores by format, and how ranks shift between pipelines."""

from itertools import permutations

import polars as pl

from secgauge.analysis.common_ground import CommonGround, common_grounds, how_to_compare
from secgauge.analysis.conclusions import is_part_of_score, signed
from secgauge.analysis.gaps import legend_of
from secgauge.analysis.rank_inputs import StoppedByRule
from secgauge.cells.results import IS_PARTIAL, meanings_of
from secgauge.formatting import Row, how_partial, metric_title, range_ends
from secgauge.reporting import charts
from secgauge.reporting.data import ReportData
from secgauge.reporting.document import (
    Block,
    Bullets,
    Chart,
    Group,
    Legend,
    Paragraph,
    Styled,
    TableBlock,
    Text,
    grid,
    names,
    note,
    series,
    with_code,
)
from secgauge.reporting.numbers import cite, cite_counted, cite_score, cite_span, score_columns
from secgauge.reporting.plot import colour, swatch
from secgauge.schemas.run_tables import CELL_COLUMNS
from secgauge.tasks.formats import format_or_default

_MOST_UNFOLDED = 8
_MOST_SLICES = 1000
_MOST_SHIFT_CHARTS = 6
ONE_SCALE = ("benchmark", "metric", "is_fraction", "higher_is_better")


def format_title(format: str) -> str:
    return format_or_default(format).title or format.replace("_", " ").capitalize()


def scores(data: ReportData) -> list[Block]:
    if data.primary.is_empty():
        return []
    ranks = data.ranking.table.rows_by_key(CELL_COLUMNS, named=True, include_key=True, unique=True)
    drawn: list[Block] = []
    tables: list[Block] = []
    for (format,), rows in data.primary.group_by("format", maintain_order=True):
        panels: list[list[Row]] = [
            [
                row | {"ranked": ranks.get((row["name"], row["benchmark"], row["pipeline"]))}
                for row in _best_first(data, panel)
            ]
            for panel in rows.partition_by(ONE_SCALE, maintain_order=True)
        ]
        panels.sort(key=lambda panel: data.pipelines.index(panel[0]["pipeline"]))
        drawn += [_chart(data, panel) for panel in panels]
        lines = TableBlock.of(_line(row) for panel in panels for row in panel)
        tables.append(Group("plain", format_title(format), [lines]))
    method = "Formats measure different things, so there is no overall score. " * (len(tables) > 1)
    method += (
        "The interval is the noise from the choice of items. The range is what the same responses "
        "score under the other extractors, scorers and denominators that a careful evaluator "
        "could choose."
    )
    letters = (
        " Under one pipeline, models that share a letter are not shown to differ, which does not "
        "make them level. A gap is to the best reliable model, and the best's is to its closest "
        f"rival. {legend_of(data.ranking.table, 'gap')}"
    )
    is_few = len(data.primary) <= _MOST_UNFOLDED
    blocks = [
        _legend(data),
        *grid(drawn),
        *_common_grounds(data),
        *_fitness(data),
        note(method + letters.rstrip() * bool(ranks)),
        *_error_and_coverage(data),
        *_notes(data),
        Group("fold", "The numbers, by format", tables, is_open=is_few),
        *_other_metrics(data),
        *_breakdowns(data),
    ]
    if notes := [each for each in data.ranking.notes if not isinstance(each, StoppedByRule)]:
        limits = Bullets([with_code(str(each)) for each in notes])
        blocks.append(Group("fold", "Limits of the ranking", [limits]))
    return blocks


def fitness_badge(data: ReportData, benchmark: str) -> Text:
    """Return why a benchmark shows no model to be the best; empty if it does, or if unknown."""
    fitness = data.fitness.get(benchmark)
    if fitness is None or fitness.verdict in ("separates", "level"):
        return ""
    return Styled(fitness.title, "neutral" if fitness.verdict == "too_few_items" else "warn")


def _common_grounds(data: ReportData) -> list[Block]:
    found = list(common_grounds([cell.labelled(data.name_of(cell)) for cell in data.scored]))
    tables: list[Block] = [_common_table(each) for each in found if not each.is_as_scored]
    told: list[Block] = [Paragraph(with_code(how_to_compare(found)))] if found else []
    return [Group("fold", "On the same items", tables + told, is_open=True)] if tables else told


def _common_table(ground: CommonGround) -> Group:
    table = TableBlock.of(map(_capitalized, ground.lines))
    omitted = [note(ground.omission)] if ground.omission else []
    return Group("plain", ground.title, [table, *omitted])


def _capitalized(line: dict[str, str]) -> dict[str, Text]:
    return {title.capitalize(): text for title, text in line.items()}


def _fitness(data: ReportData) -> list[Block]:
    told: list[Text] = [
        [badge, " On ", names(data.short([benchmark])), f", {fitness.reason}."]
        for benchmark, fitness in data.fitness.items()
        if (badge := fitness_badge(data, benchmark))
    ]
    title = "Benchmarks that show no model to be the best"
    return [Group("fold", title, [Bullets(told)], is_open=len(told) <= _MOST_UNFOLDED)] * bool(told)


def _legend(data: ReportData) -> Legend:
    rows = data.primary
    marks = {
        ("interval", "", "95% interval"): rows["ci_low"].count(),
        ("range", "", "range over pipelines"): rows["range_low"].count(),
        ("constant", "", "best constant answer"): rows["baseline"].count(),
        ("hollow", "", "unreliable (!)"): len(rows.filter("is_unreliable")),
        ("hollow", "", "partial (*)"): len(rows.filter(IS_PARTIAL, is_stopped=False)),
        ("hollow", "", "stopped by rule (*)"): rows["is_stopped"].sum(),
    }
    pipelines = [(f"dot {swatch(at)}", "", name) for at, name in enumerate(data.pipelines)]
    return Legend([*pipelines, *(entry for entry, is_used in marks.items() if is_used)])


def _best_first(data: ReportData, panel: pl.DataFrame) -> list[Row]:
    """Return the rows by pipeline and then best first: reliable, unreliable, then partial.

    Partial scores are over unlike items, so they keep the order of the run.
    """
    pipeline = pl.col("pipeline").cast(pl.Enum(data.pipelines))
    score = pl.when(~IS_PARTIAL).then(signed("value")).fill_null(0)
    keys = pipeline, IS_PARTIAL, ~pl.col("reliable"), -score
    return panel.sort(keys, maintain_order=True).to_dicts()


def _chart(data: ReportData, panel: list[Row]) -> Chart:
    groups: dict[str, list[Row]] = {}
    for row in panel:
        paint = colour(data.pipelines.index(row["pipeline"]))
        letters = row["ranked"]["group"] if row["ranked"] else ""
        groups.setdefault(row["name"], []).append(row | {"colour": paint, "group": letters})
    first, lines = panel[0], min(2, len(data.pipelines))
    fewest, most = (pick(row["n_samples"] for row in panel) for pick in (min, max))
    differ = len({row["baseline"] for row in panel} - {None}) > 1
    baseline = None if differ and how_partial(first) else first["baseline"]
    size = f"{most:,}" if fewest == most else f"{fewest:,} to {most:,}"
    return Chart(
        first["benchmark"],
        f"{metric_title(first)} · {size} sample{'s' * (most != 1)}",
        charts.intervals(list(groups.items()), charts.score_axis(panel), baseline, lines),
        format_title(first["format"]),
        fitness_badge(data, first["benchmark"]),
    )


def _line(row: Row) -> dict[str, Text]:
    ranked = row.get("ranked")
    return {
        "Model": Styled(row["name"], "name"),
        "Benchmark": row["benchmark"],
        "Pipeline": row["pipeline"],
        **score_columns("results", row),
        "Pipeline range": cite_span("results", row, "range"),
        "Best constant": cite("results", row, "baseline"),
        "Against it": row["baseline_verdict"] or "",
        "Counted": cite_counted(row),
        "Rank": cite("ranks", ranked, "rank") if ranked else "",
        "Group": ranked["group"] if ranked else "",
        "Standing and gap": _standing(ranked) if ranked and ranked["standing"] else "",
        "Pass mark": row["pass_verdict"] or "",
        "Range ends": range_ends(row),
    }


def _standing(ranked: Row) -> Text:
    gap = [cite("ranks", ranked, "gap"), " (", cite_span("ranks", ranked, "gap"), ")"]
    return [ranked["standing"], ": ", gap]


def _error_and_coverage(data: ReportData) -> list[Block]:
    parts = data.results.filter(is_part_of_score("benchmark", "pipeline"))
    by_cell = parts.rows_by_key(["run_id", *CELL_COLUMNS], named=True, include_key=True)
    lines = [
        {
            "Model": Styled(row["name"], "name"),
            "Benchmark": row["benchmark"],
            "Pipeline": row["pipeline"] if data.pipelines[1:] else "",
            "Score": cite_score("results", row),
            "Error when answered": cite("results", own[0], "value"),
            "Its 95% interval": cite_span("results", own[0], "ci"),
            "Coverage": cite("results", own[-1], "value"),
        }
        for panel in data.primary.partition_by("benchmark", maintain_order=True)
        for row in _best_first(data, panel)
        if (own := by_cell.get((row["run_id"], *(row[name] for name in CELL_COLUMNS))))
    ]
    why = (
        "Unless the denominator leaves it out, a sample without a usable answer is charged the "
        "largest error, which can outweigh the errors of the answers. Coverage is the share of "
        "samples that have one. The items that a model skips may be the harder ones."
    )
    blocks: list[Block] = [note(why), TableBlock.of(lines)] if lines else []
    is_open = len(lines) <= _MOST_UNFOLDED
    return [Group("fold", "Error and coverage", blocks, is_open=is_open)] if lines else []


def _notes(data: ReportData) -> list[Block]:
    """Return the notes on scores that are not unreliable, each once for a benchmark."""
    noted = data.primary.filter(~pl.col("is_unreliable")).drop_nulls("remark")
    lines: list[Text] = [
        [
            names(rows["name"].unique(maintain_order=True).to_list(), _MOST_UNFOLDED),
            f" on {benchmark}: {text}",
        ]
        for (benchmark, text), rows in noted.group_by("benchmark", "remark", maintain_order=True)
    ]
    return [Group("fold", "Notes on the scores", [Bullets(lines)], is_open=True)] if lines else []


def _other_metrics(data: ReportData) -> list[Block]:
    rows = data.results.filter(~pl.col("is_primary"), pl.col("slice_by").is_null())
    lines = map(_line, rows.sort("benchmark", "metric", maintain_order=True).to_dicts())
    blocks: list[Block] = [TableBlock.of(lines), *(note(each) for each in meanings_of(data.scored))]
    return [Group("fold", "Other metrics", blocks)] if len(rows) else []


def _breakdowns(data: ReportData) -> list[Block]:
    sliced = data.results.filter("is_primary", pl.col("slice_by").is_not_null())
    if sliced.is_empty():
        return []
    rows = sliced.filter(~pl.col("benchmark").is_in(list(data.withheld)))
    lines = [
        {
            "Benchmark": row["benchmark"],
            "Slice": f"{row['slice_by']} = {row['slice']}",
            "Model": Styled(row["name"], "name"),
            "Pipeline": row["pipeline"],
            "Score": cite_score("breakdowns", row),
            "95% interval": cite_span("breakdowns", row, "ci"),
            "Counted": cite("breakdowns", row, "n_counted"),
        }
        for row in rows.drop_nulls("slice")
        .sort("benchmark", "slice_by", "slice", maintain_order=True)
        .head(_MOST_SLICES)
        .to_dicts()
    ]
    blocks: list[Block] = [TableBlock.of(lines)] if lines else []
    if left := len(sliced) - len(lines):
        blocks.append(
            note(f"{left:,} rows are private or do not fit. The view breakdowns has them all.")
        )
    return [Group("fold", "Breakdowns", blocks)]


def shifts(data: ReportData) -> list[Block]:
    table = data.shifts
    if table.is_empty():
        return []
    unreliable = data.ranking.table.filter(~pl.col("reliable")).select(CELL_COLUMNS).rows()

    def marked(row: Row) -> str:
        cells = ((row["model"], row["benchmark"], row[f"pipeline_{side}"]) for side in "ab")
        return str(row["model"]) + " (!)" * any(cell in unreliable for cell in cells)

    boards = table.partition_by("benchmark", "pipeline_a", maintain_order=True)
    moved = [rows.to_dicts() for rows in boards if (rows["shift"] != 0).any()]
    drawn = [
        Chart(
            rows[0]["benchmark"],
            f"Spearman {rows[0]['spearman']:.2f}",
            charts.slopes([row | {"model": marked(row)} for row in rows]),
        )
        for rows in sorted(moved, key=lambda rows: rows[0]["spearman"])
    ]
    lines = [
        {
            "Benchmark": row["benchmark"],
            "Model": Styled(marked(row), "name"),
            "From": row["pipeline_a"],
            "Rank there": cite("shifts", row, "rank_a"),
            "To": row["pipeline_b"],
            "Rank here": cite("shifts", row, "rank_b"),
            "Keeps direction": cite("shifts", row, "keeps_direction"),
        }
        for row in table.to_dicts()
    ]
    still = dict.fromkeys(table["benchmark"]).keys() - {rows[0]["benchmark"] for rows in moved}
    told: list[Text] = [
        f"The pipeline changes the order of the models in {len(moved)} of {len(boards)} "
        "comparisons."
        if moved
        else "The models stand in the same order under each pipeline.",
        [" It stays the same on ", series(sorted(still)), "."] if moved and still else "",
    ]
    shown = {rows[0]["benchmark"] for rows in moved if _swaps_unlike_models(data, rows)}
    if close := sorted({rows[0]["benchmark"] for rows in moved} - shown):
        told += [" On ", series(close), ", it only reorders models that are not shown to differ."]
    explained = (
        "Keeps direction is the share of resamples in which a model moves the same way. "
        "(!) marks a model with an unreliable score on either side."
    )
    return [
        Paragraph(told),
        *grid(drawn, _MOST_SHIFT_CHARTS),
        Group("fold", "The ranks", [TableBlock.of(lines), note(explained)]),
    ]


def _swaps_unlike_models(data: ReportData, rows: list[Row]) -> bool:
    """Return whether two models that change places are shown to differ under either pipeline."""
    keys = ((rows[0]["benchmark"], rows[0][f"pipeline_{side}"]) for side in "ab")
    boards = [board for key in keys if (board := data.ranking.leaderboards.get(key))]
    return any(
        board.separates(one["model"], other["model"])
        for one, other in permutations(rows, 2)
        if one["rank_a"] < other["rank_a"] and one["rank_b"] > other["rank_b"]
        for board in boards
    )
