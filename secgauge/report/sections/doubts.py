"""What undermines the numbers. Each doubt names the cells that it is about."""

from collections.abc import Iterator, Sequence

import polars as pl

from secgauge.figures import counted
from secgauge.report.document import (
    Block,
    Caveat,
    Caveats,
    Paragraph,
    Styled,
    Text,
    names,
    note,
    series,
)
from secgauge.report.material import Material, Place, places
from secgauge.report.numbers import UNRELIABLE, cite
from secgauge.report.sections.findings import SEVERITY_BADGES, check_title
from secgauge.report.sections.scores import SATURATED
from secgauge.report.weaknesses import Shaken, Weaknesses

_MOST_CHECKS = 2
_MOST_SHAKEN = 3
_MOST_NAMED = 3
_SENSITIVE = Styled("sensitive", "warn")
_TRAITS = {
    "position-bias": "depends on where the right option stands",
    "recall": "comes from a model that can recite the questions",
    "options-alone": "beats a constant answer even without the questions",
}


def doubts(found: Weaknesses) -> list[Block]:
    lines = [*_gaps(found), *_instabilities(found), *_findings(found), *_limits(found)]
    if lines:
        return [Caveats(lines), *_unlisted(found)]
    unassessed = found.material.findings.filter(verdict="not_assessed")["check_id"].n_unique()
    rest = f"{counted(unassessed, 'check')} lacked the evidence to assess some cells."
    return [
        Paragraph("Every score is reliable, and the audit found nothing serious."),
        *([note(rest)] if unassessed else []),
    ]


def _doubt(material: Material, badge: Styled, what: Text, cells: Sequence[Place]) -> Caveat:
    models, benchmarks, pipelines = (list(dict.fromkeys(each)) for each in zip(*cells, strict=True))
    benchmarks.sort(key=list(material.benchmarks).index)
    pipelines.sort(key=lambda name: name != material.pipelines[0])
    is_every_model = len(models) == len(material.models) > _MOST_NAMED
    is_everywhere = len(benchmarks) == len(material.benchmarks) > _MOST_NAMED
    whose: Text = [
        f"all {len(models)} models" if is_every_model else names(models, _MOST_NAMED),
        " on ",
        f"all {len(benchmarks)} benchmarks"
        if is_everywhere
        else series(material.short(benchmarks), _MOST_NAMED),
        [", under ", series(pipelines, _MOST_NAMED)] if material.pipelines[1:] else "",
    ]
    return Caveat(badge, what, [f"{counted(len(set(cells)), 'cell')}: ", whose, "."])


def _gaps(found: Weaknesses) -> Iterator[Caveat]:
    material = found.material
    if found.missing:
        yield _doubt(material, Styled("missing", "bad"), "No results.", found.missing)
    elif unfinished := [run.run_id for run in material.runs if run.state != "complete"]:
        badge, what = Styled("incomplete", "bad"), ["Run ", series(unfinished), " is not whole."]
        failed = places(material.primary.filter(pl.col("n_errors") > 0))
        told: Text = [what, " Requests failed."]
        yield _doubt(material, badge, told, failed) if failed else Caveat(badge, what)
    if found.unreliable:
        yield _doubt(material, UNRELIABLE, "Too many samples were lost.", found.unreliable)
    for reason, cells in found.unlike.items():
        yield _doubt(material, Styled("unlike", "warn"), f"T{reason[1:]}.", cells)


def _instabilities(found: Weaknesses) -> Iterator[Caveat]:
    material = found.material
    for each in found.shaken[:_MOST_SHAKEN]:
        yield _doubt(material, _SENSITIVE, _change(each), [each.place])
    if rest := [each.place for each in found.shaken[_MOST_SHAKEN:]]:
        yield _doubt(material, _SENSITIVE, "The sweep casts doubt on these too.", rest)
    if found.drifted:
        signals = series([signal.replace("_", " ") for signal in found.drifted])
        cells = [place for own in found.drifted.values() for place in own]
        yield _doubt(
            material,
            Styled("drift", "warn"),
            ["A change in ", signals, " from earlier runs."],
            cells,
        )


def _change(shaken: Shaken) -> Text:
    before, after = shaken.reference, shaken.furthest
    if after is None:
        told = (_TRAITS.get(trait, "moves under a variant") for trait in shaken.traits)
        return ["The score ", series(list(dict.fromkeys(told))), "."]
    return [
        f"The score {'falls' if after['value'] < before['value'] else 'rises'} from ",
        [cite("variants", before, "value"), " to ", cite("variants", after, "value")],
        [" under ", Styled(after["variant"], "code"), "."],
    ]


def _listed_checks(found: Weaknesses) -> tuple[list[pl.DataFrame], pl.DataFrame]:
    """Findings of one check and severity stay together, as the section on findings counts them.

    First, each check's worst that touch the pipeline of the conclusion: all that are high, and
    some that are not. Then those that are high under other pipelines alone.
    """
    alike = ("check_id", "severity")
    is_near = (pl.col("pipeline") == found.material.pipelines[0]).any().over(alike)
    worst = found.serious.filter(is_near).filter(
        pl.col("severity") == pl.first("severity").over("check_id")
    )
    near = [
        rows
        for place, rows in enumerate(worst.partition_by("check_id", maintain_order=True))
        if place < _MOST_CHECKS or rows["severity"][0] == "high"
    ]
    return near, found.serious.filter(~is_near, severity="high")


def _findings(found: Weaknesses) -> Iterator[Caveat]:
    near, elsewhere = _listed_checks(found)
    for rows in near:
        worst = rows.row(0, named=True)
        stake: Text = [", up to ", cite("findings", worst, "points"), " points"]
        what: Text = [check_title(worst["check_id"]), stake if worst["points"] else "", "."]
        yield _doubt(found.material, SEVERITY_BADGES[worst["severity"]], what, places(rows))
    if len(elsewhere):
        pipelines = [Styled(name, "code") for name in dict.fromkeys(elsewhere["pipeline"])]
        told: Text = ["Under ", series(pipelines), " only: ", _titles(elsewhere), "."]
        yield _doubt(found.material, SEVERITY_BADGES["high"], told, places(elsewhere))


def _unlisted(found: Weaknesses) -> list[Block]:
    near, elsewhere = _listed_checks(found)
    rest = found.serious.join(
        pl.concat([*near, elsewhere]), "check_id", "anti", maintain_order="left"
    )
    told: Text = ["Of medium severity, and in the findings below: ", _titles(rest), "."]
    return [note(told)] if len(rest) else []


def _titles(findings: pl.DataFrame) -> str:
    titles = map(check_title, dict.fromkeys(findings["check_id"]))
    return "; ".join(title[0].lower() + title[1:] for title in titles)


def _limits(found: Weaknesses) -> Iterator[Caveat]:
    material, by_reason = found.material, dict[str, list[str]]()
    for benchmark, reason in found.saturated.items():
        by_reason.setdefault(reason, []).append(benchmark)
    if by_reason:
        reasons = [
            ["On ", names(material.short(own)), f", {reason}. "]
            for reason, own in by_reason.items()
        ]
        yield Caveat(SATURATED, "Fit for catching regressions, not for ranking.", reasons)
    if found.weak:
        what = "Not shown to beat a constant answer."
        yield _doubt(material, Styled("weak", "neutral"), what, found.weak)
