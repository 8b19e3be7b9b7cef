"""The opening: what may be concluded, on which conditions, and what undermines it."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import polars as pl

from secgauge.experiments.sensitivity import EXPERIMENT
from secgauge.figures import counted
from secgauge.gate.judge import SOUND
from secgauge.report.document import (
    Block,
    Bullets,
    Facts,
    Group,
    Paragraph,
    Styled,
    Text,
    names,
    note,
    series,
    with_code,
)
from secgauge.report.material import Material
from secgauge.report.numbers import cite, cite_span
from secgauge.report.sections.findings import SEVERITY_BADGES, check_title
from secgauge.report.sections.rules import OUTCOME_BADGES, Configuration, outcomes

_MOST_LISTED = 8
_MOST_CHECKS = 3
_UNLIKE = re.compile("pipelines differ in|items do not match|different versions of the data")
_LETTER = re.compile(r"[a-z]\d*")


@dataclass(frozen=True)
class Lead:
    """One benchmark's reliable models, and those of them that are level with the best."""

    leaders: list[str]
    reliable: list[str]
    is_outscored: bool
    """By a model whose score is unreliable."""

    @property
    def is_contested(self) -> bool:
        return len(self.reliable) > 1


def leads(material: Material, pipeline: str, among: Collection[str]) -> dict[str, Lead]:
    ranks = material.ranks.filter(pl.col("model").is_in(list(among)), pipeline=pipeline)
    found = {}
    for (benchmark,), rows in ranks.group_by("benchmark", maintain_order=True):
        sound = rows.filter("reliable").sort("rank", maintain_order=True)
        groups = {
            model: {*_LETTER.findall(group)} for model, group in sound["model", "group"].rows()
        }
        best = next(iter(groups.values()), set())
        leaders = [model for model in groups if groups[model] & best]
        is_outscored = bool(groups) and sound["rank"][0] > rows["rank"].min()
        found[benchmark] = Lead(leaders, list(groups), is_outscored)
    return found


def conclusion(material: Material) -> tuple[Text, list[Block]]:
    """The headline, and the blocks under it."""
    judged = outcomes(material)
    headline, lede = _with_rules(material, judged) if judged else _without_rules(material)
    cards = [
        Group("card", "Acceptance rules", _rules(material, judged)),
        Group("card", "Best, or level with the best", _leaders(material)),
        Group("card", "What undermines the numbers", _doubts(material)),
    ]
    return headline, [
        Paragraph([lede, _conditions(material)]),
        Group("grid", "", [card for card in cards if card.blocks]),
    ]


def _with_rules(material: Material, judged: dict[Configuration, str]) -> tuple[Text, Text]:
    passed = [each for each, outcome in judged.items() if outcome == "pass"]
    if not passed:
        if set(judged.values()) == {"broken"}:
            return "The run is too broken to judge by the acceptance rules.", ""
        return "No configuration meets the acceptance rules.", ""
    if len(passed) == 1:
        return [_configuration(material, passed[0]), " meets the acceptance rules."], ""
    headline = f"{len(passed)} of {len(judged)} configurations meet the acceptance rules."
    among = [model for model, pipeline in passed if pipeline == material.pipelines[0]]
    standing = _standing(material, among)
    return headline, ["Of the models that do, ", standing, " "] if standing else ""


def _without_rules(material: Material) -> tuple[Text, Text]:
    rows = material.primary.filter(pipeline=material.pipelines[0])
    if material.primary.is_empty():
        return "There are no results to conclude anything from.", ""
    if not material.primary["reliable"].any():
        return "No score here is reliable enough to decide on.", ""
    if standing := _standing(material, material.models):
        return standing, ""
    if len(material.models) > 1:
        return "No two models have reliable scores on the same test.", ""
    row = rows.row(0, named=True)
    if len(rows) > 1 or not row["reliable"]:
        sound = f"{rows['reliable'].sum()} of {counted(len(rows), 'benchmark')}"
        return [names(material.models), f" has a reliable score on {sound}."], ""
    score = [" scores ", cite("results", row, "value"), f" on {row['benchmark']}."]
    bounds = ["The 95% interval of its ", row["metric"], " is ", cite_span("results", row, "ci")]
    return [names(material.models), score], [] if row["ci_low"] is None else [bounds, ". "]


def _standing(material: Material, among: Collection[str]) -> Text:
    """Benchmarks are counted, and their scores never averaged."""
    every = leads(material, material.pipelines[0], among)
    contested = {name: lead for name, lead in every.items() if lead.is_contested}
    if not contested:
        return ""
    only, total = next(iter(contested)), len(contested)
    kind = "benchmarks" if total == len(material.benchmarks) else "comparable benchmarks"
    if all(lead.leaders == lead.reliable for lead in contested.values()):
        level = dict.fromkeys(model for lead in contested.values() for model in lead.leaders)
        where = only if total == 1 else f"any of the {total} {kind}"
        return [names(level, 3), f" cannot be told apart on {where}."]
    tops = Counter(model for lead in contested.values() for model in lead.leaders)
    most = max(tops.values())
    front = [model for model in tops if tops[model] == most]
    where = only if total == 1 else f"all {total} {kind}"
    if most < total:
        where = f"{most} of {total} {kind}"
    where = (
        "among reliable scores " * any(e.is_outscored for e in contested.values()) + f"on {where}"
    )
    if len(front) > 1 and most == total:
        return [names(front, 3), f" are level at the top {where}."]
    if len(front) > 1:
        return [names(front, 3), f" are each best, or level with the best, {where}."]
    is_alone = all(lead.leaders == front for lead in contested.values() if front[0] in lead.leaders)
    return [names(front), f" is best{'' if is_alone else ', or level with the best,'} {where}."]


def _conditions(material: Material) -> Text:
    if material.primary.is_empty():
        return "No cell of the run was scored."
    first, *others = material.pipelines
    main = leads(material, first, material.models)
    held = "The comparison holds" if main else "The scores hold"
    parts: list[Text] = [f"{held} for these items, under the ", Styled(first, "code"), " pipeline."]
    for other in others:
        shared = {k: v for k, v in leads(material, other, material.models).items() if k in main}
        changed = sum({*lead.leaders} != {*main[name].leaders} for name, lead in shared.items())
        if shared:
            where = f"differ on {counted(changed, 'benchmark')}" if changed else "are the same"
            parts += [" Under ", Styled(other, "code"), f", the leaders {where}."]
    if unreliable := int((~material.primary["reliable"]).sum()):
        share = f"{unreliable:,} of {len(material.primary):,}"
        parts.append(f" Unreliable scores ({share}) are marked, and never count as a lead.")
    return parts


def _configuration(material: Material, configuration: Configuration) -> Text:
    model, pipeline = configuration
    return [Styled(model, "name"), f" under {pipeline}" if material.pipelines[1:] else ""]


def _rules(material: Material, judged: dict[Configuration, str]) -> list[Block]:
    faults: list[Block] = [Paragraph(with_code(fault)) for fault in material.gate_faults]
    if not judged:
        advice = "Add `gate` to the suite, or give `--rules FILE`."
        none = "None were given, so this report does not say that any model is good enough."
        return faults or [Paragraph(none), note(with_code(advice))]
    lines: list[Text] = []
    for (model, pipeline), outcome in sorted(judged.items(), key=lambda each: each[1] != "pass"):
        own = material.checks.filter(name=model, pipeline=pipeline, outcome=outcome)
        unmet = own["rule"].unique(maintain_order=True).replace(SOUND, "no sound score")
        rules = f"({', '.join(unmet)})" if outcome != "pass" else ""
        title = _configuration(material, (model, pipeline))
        lines.append([OUTCOME_BADGES[outcome], " ", title, " ", Styled(rules, "quiet")])
    blocks = [Bullets(lines[:_MOST_LISTED]), *_more(len(lines), "the acceptance rules"), *faults]
    if unjudged := [model for model in material.models if all(model != m for m, _ in judged)]:
        blocks.append(note(["Not judged: ", names(unjudged), "."]))
    return blocks


def _more(count: int, where: str) -> list[Block]:
    left = count - _MOST_LISTED
    return [note(f"And {left} more, in {where} below.")] if left > 0 else []


def _leaders(material: Material) -> list[Block]:
    def told(lead: Lead) -> Text:
        if not lead.reliable:
            return Styled("No score is reliable.", "quiet")
        if not lead.is_contested:
            return Styled(f"Only {lead.reliable[0]} has a reliable score.", "quiet")
        if lead.leaders == lead.reliable and len(lead.leaders) > 2:
            return f"{len(lead.leaders)} models, all level"
        return names(lead.leaders, 3)

    found = leads(material, material.pipelines[0], material.models)
    entries = [(benchmark, told(lead)) for benchmark, lead in found.items()]
    if not entries:
        return []
    return [
        Facts(entries[:_MOST_LISTED]),
        *_more(len(entries), "the scores"),
        note("Level means that a paired test cannot tell them apart."),
    ]


def _doubts(material: Material) -> list[Block]:
    if doubts := list(_each_doubt(material)):
        return [Bullets(doubts)]
    unassessed = material.findings.filter(verdict="not_assessed")["check_id"].n_unique()
    rest = f"{counted(unassessed, 'check')} lacked the evidence to assess some cells."
    return [
        Paragraph("Every score is reliable, and the audit found nothing serious."),
        *([note(rest)] if unassessed else []),
    ]


def _each_doubt(material: Material) -> Iterator[Text]:
    rows = material.primary
    if unscored := len(material.cells) - len(material.scored):
        yield [Styled("missing", "bad"), f" No results in {counted(unscored, 'cell')}."]
    elif unfinished := [run.run_id for run in material.runs if run.state != "complete"]:
        yield [Styled("incomplete", "bad"), " Run ", series(unfinished), " did not finish whole."]
    if len(unreliable := rows.filter(~pl.col("reliable"))):
        where = names(unreliable["name"].unique(maintain_order=True), 2)
        lost = f" lost too many samples in {counted(len(unreliable), 'cell')}."
        yield [Styled("unreliable", "warn"), " ", where, lost]
    serious = material.findings.filter(pl.col("severity") != "low", verdict="found")
    checks = serious.partition_by("check_id", maintain_order=True)
    for found in checks[:_MOST_CHECKS]:
        worst = found.row(0, named=True)
        most = found.sort("points", descending=True, nulls_last=True).row(0, named=True)
        stake: Text = (
            [", up to ", cite("findings", most, "points"), " points"] if most["points"] else ""
        )
        title: Text = [SEVERITY_BADGES[worst["severity"]], " ", check_title(worst["check_id"])]
        yield [title, " ", f"in {counted(len(found), 'cell')}", stake, "."]
    beats = pl.when("higher_is_better").then(pl.col("ci_low") > pl.col("baseline"))
    weak = rows.filter("reliable", ~beats.otherwise(pl.col("ci_high") < pl.col("baseline")))
    if len(weak):
        count = counted(len(weak), "score")
        yield [Styled("weak", "neutral"), f" {count} not shown to beat a constant answer."]
    if any(map(_UNLIKE.search, material.ranking.notes)):
        yield [Styled("unlike", "neutral"), " Models had different settings or items: see Scores."]
    yield from _instabilities(material)
    if rest := checks[_MOST_CHECKS:]:
        yield Styled(f"The findings below have {len(rest)} more.", "quiet")


def _instabilities(material: Material) -> Iterator[Text]:
    moved = [
        key
        for found, chosen in material.sensitivities
        for key in found.evidence.filter(verdict="found").select(EXPERIMENT).unique().rows()
        if key in chosen
    ]
    if moved:
        yield [
            Styled("sensitive", "warn"),
            f" A sweep casts doubt on {counted(len(moved), 'score')}.",
        ]
    for _, run, rows in material.nights:
        drifted = rows.filter("drifted", run_id=run.run_id)["name"].unique(maintain_order=True)
        if len(drifted):
            yield [Styled("drift", "warn"), " ", names(drifted, 2), " changed from earlier runs."]
