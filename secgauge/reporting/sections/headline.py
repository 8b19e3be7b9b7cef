"""The headline, and the caveats that the same runs hold against it."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from secgauge.analysis.conclusions import could_lead
from secgauge.analysis.decisions import RunVerdict
from secgauge.analysis.leaders import Lead, leads_beyond_chance
from secgauge.analysis.pooled import Overall
from secgauge.formatting import counted, how_partial, weighted_name
from secgauge.reporting.caveats import Caveats
from secgauge.reporting.data import CellLabel, ReportData, cell_labels
from secgauge.reporting.document import Text, names, series, with_code
from secgauge.reporting.fragile_leads import FragileLead, fragile_leads
from secgauge.reporting.numbers import cite, cite_span
from secgauge.reporting.sections.rules import Configuration, configuration_title

_MOST_CLAUSES = 2
_MOST_NAMED = 3


@dataclass(frozen=True)
class Claim:
    """What the headline says, and of which cells."""

    headline: Text
    cells: Sequence[CellLabel] = ()
    is_ranking: bool = False
    """Whether the claim sets its cells against others."""
    detail: Text = ""


def claim_of(data: ReportData, judged: dict[Configuration, str]) -> Claim:
    claim = _with_rules(data, judged) if judged else _without_rules(data)
    if verdict := data.leading_verdict:
        return _decided(data, verdict, claim if judged else None)
    return claim


def _decided(data: ReportData, verdict: RunVerdict, of_rules: Claim | None) -> Claim:
    """Return a run's own verdict. A gate's comes first, since it may have other checks too."""
    grounds = [with_code(verdict.grounds), " "]
    if of_rules and verdict.decisions and not verdict.cheapest:
        return replace(of_rules, detail=[verdict.headline, " ", grounds, of_rules.detail])
    named = {
        (model, each.benchmark, each.pipeline)
        for each in verdict.decisions
        for model in (each.leaders if each.is_decided else ())
    }
    winner = verdict.cheapest and verdict.cheapest.winner
    cells = [each for each in cell_labels(data.primary) if each in named or each.name == winner]
    return Claim(verdict.headline, cells, detail=grounds)


def _with_rules(data: ReportData, judged: dict[Configuration, str]) -> Claim:
    passed = [each for each, outcome in judged.items() if outcome == "pass"]
    if not passed:
        if _only_cut_short(data):
            return Claim("Not every item was asked, so the acceptance rules cannot be applied.")
        if set(judged.values()) == {"broken"}:
            if data.primary["is_stopped"].any() and not data.primary["is_unreliable"].any():
                return Claim("The run stopped by rule before these acceptance rules were decided.")
            return Claim("The run is too broken to judge by the acceptance rules.")
        if "undecided" in judged.values():
            return Claim("Undecided: too few items to tell whether the acceptance rules are met.")
        return Claim("No configuration meets the acceptance rules.")
    cells = [each for each in cell_labels(data.primary) if (each.name, each.pipeline) in passed]
    if len(passed) == 1:
        title = configuration_title(data, passed[0])
        return Claim([title, " meets the acceptance rules."], cells)
    claim = Claim(
        f"{len(passed)} of {len(judged)} configurations meet the acceptance rules.", cells
    )
    among = [model for model, pipeline in passed if pipeline == data.pipelines[0]]
    if standing := _standing(data, among):
        doubt = _depends_on_pipeline(data, standing, fragile_leads(data, among))
        but: Text = ["But ", doubt, ". "] if doubt else ""
        detail = ["Among those: ", standing.headline, " ", but, standing.detail]
        return replace(claim, detail=detail)
    return claim


def _without_rules(data: ReportData) -> Claim:
    rows = data.primary.filter(pipeline=data.pipelines[0])
    if data.primary.is_empty():
        return Claim("There are no results to conclude anything from.")
    if _only_cut_short(data):
        return _all_partial(data)
    if data.primary["is_stopped"].any() and not data.primary["reliable"].any():
        return Claim("The scores stopped by rule, so they are not ranked.")
    if not data.primary["reliable"].any():
        return Claim("No score here is reliable enough to decide on.")
    if standing := _standing(data, data.models):
        return standing
    if len(data.models) > 1:
        whole = "whole, " * any(cell.is_partial for cell in data.scored)
        return Claim(f"No two models have {whole}reliable scores on the same test.")
    row, model, cells = rows.row(0, named=True), names(data.models), rows.filter("reliable")
    if len(rows) > 1 or not row["reliable"]:
        sound = f"{len(cells)} of {counted(len(rows), 'benchmark')}"
        return Claim([model, f" has a reliable score on {sound}."], cell_labels(cells))
    score = [" scores ", cite("results", row, "value"), f" on {row['benchmark']}."]
    metric = weighted_name(row["metric"], row["weighted_by"])
    bounds = ["The 95% interval of its ", metric, " is ", cite_span("results", row, "ci")]
    detail: Text = "" if row["ci_low"] is None else [bounds, ". "]
    return Claim([model, score], cell_labels(cells), detail=detail)


def _only_cut_short(data: ReportData) -> bool:
    """Return whether every score is partial, other than by rule or because every request failed."""
    if data.primary["is_stopped"].all():
        return False
    has_failed = data.primary["n_errors"].sum() and not data.primary["n_answered"].sum()
    return bool(data.scored) and all(cell.is_partial for cell in data.scored) and not has_failed


def _all_partial(data: ReportData) -> Claim:
    row = data.primary.row(0, named=True)
    if len(data.primary) == 1 and row["value"] is not None and (asked := how_partial(row)):
        score = [" scores ", cite("results", row, "value"), f" on a part of {row['benchmark']}"]
        return Claim([names(data.models), score, f" ({asked})."])
    unranked = ", and no model is ranked" * (len(data.models) > 1)
    return Claim(f"Not every item was asked, so no score is whole{unranked}.")


def _standing(data: ReportData, among: Collection[str]) -> Claim | None:
    """Return the claim about who leads. Benchmarks are counted, and their scores never averaged."""
    pipeline = data.pipelines[0]
    every = data.ranking.leads(pipeline, among)
    contested = {name: lead for name, lead in every.items() if lead.is_contested}
    if not contested:
        return None
    if len(contested) == 1:
        headline, front, detail = _on_one(*next(iter(contested.items())))
    else:
        overall = data.ranking.overall(pipeline, among)
        headline, front = _on_several(data, contested, overall)
        detail = [overall.told, " ", _why_tests_differ(overall)] if overall else ""
    cells = [
        CellLabel(model, name, pipeline)
        for name, lead in contested.items()
        for model in lead.leaders
        if model in front
    ]
    return Claim(headline, cells, is_ranking=True, detail=detail)


def _on_one(benchmark: str, lead: Lead) -> tuple[Text, Collection[str], Text]:
    """Return the headline, the models that it speaks for, and the sentence under it."""
    who, where = names(lead.leaders, _MOST_NAMED), _where([lead], benchmark)
    if lead.gap.standing == "better":
        return [who, f" is best {where}."], lead.leaders, ""
    if lead.gap.standing == "level":
        return _level([lead], where), lead.leaders, ""
    headline = ["Too few items to tell which of ", who, f" is best {where}."]
    return headline, lead.leaders, [undecided_lead(lead), " "]


def undecided_lead(lead: Lead) -> Text:
    """Return a sentence on who has the best score, and how far from it its rival may be."""
    top = [names(lead.tied, _MOST_NAMED), " share" if lead.tied[1:] else " has"]
    return [top, " the best score; ", names([lead.rival]), f" {lead.gaps[lead.rival].doubt}."]


def _on_several(
    data: ReportData, contested: Mapping[str, Lead], overall: Overall | None
) -> tuple[Text, Collection[str]]:
    """Return the headline, and the models that it speaks for."""
    leads, total = list(contested.values()), len(contested)
    kind = "benchmarks" if total == len(data.benchmarks) else "comparable benchmarks"
    every, front = f"{'both' if total == 2 else f'all {total}'} {kind}", leads[0].leaders
    if all({*lead.leaders} == {*front} and lead.gap.standing != "undecided" for lead in leads):
        where = _where(leads, every)
        return _level(leads, where) if front[1:] else [names(front), f" is best {where}."], front

    won: dict[str, list[str]] = {}
    for benchmark in leads_beyond_chance(contested):
        won.setdefault(contested[benchmark].best, []).append(benchmark)
    winner = overall.model if overall and overall.is_shown else None
    wins: list[Text] = [
        [names([model]), " is best on ", series(data.short(own), _MOST_NAMED)]
        for model, own in won.items()
        if model != winner
    ]
    if overall and winner:
        own = [lead for lead in leads if winner in lead.reliable]
        alone = sum(lead.leaders == [winner] for lead in own)
        together = _where(own, _tested(data, overall.tested_on), "over")
        of_whom, of = ("", "them") if overall.has_same_benchmarks else ("of each rival ", len(own))
        ahead = [names([winner]), f" is ahead {of_whom}{together} taken together"]
        rest = [f", and best on {alone} of {of}" * bool(alone), *(["; ", each] for each in wins)]
        return [ahead, rest[:_MOST_NAMED], "."], {winner, *won}
    if wins:
        return [series(wins, _MOST_NAMED), "."], won
    if overall is None:
        return f"No model is shown to be the best over the {total} {kind}.", ()
    pair = overall.model, overall.rival
    told = f" is ahead over {_tested(data, [overall.test.benchmarks])} taken together."
    return ["Too few items to tell which of ", names(pair), told], pair


def _why_tests_differ(overall: Overall) -> str:
    told = "Each rival is tested on the benchmarks where both have a reliable score. "
    is_unexplained = not (overall.has_same_benchmarks or overall.test.left_out)
    return told * (overall.is_shown and is_unexplained)


def _tested(data: ReportData, tests: Sequence[Collection[str]]) -> str:
    """Return how many benchmarks these pooled tests cover, as in `3 to 6 benchmarks`."""
    fewest, most = min(map(len, tests)), max(map(len, tests))
    noun = "benchmark" if most == len(data.benchmarks) else "comparable benchmark"
    return f"{fewest} to " * (fewest < most) + counted(most, noun)


def _depends_on_pipeline(data: ReportData, claim: Claim, fragile: Iterable[FragileLead]) -> Text:
    """Return a clause on the claim's leads that another pipeline undoes; empty if none."""
    own = data.short(each.best.benchmark for each in fragile if each.best in claim.cells)
    if not own or not claim.is_ranking:
        return ""
    where: Text = [" on ", names(own, _MOST_NAMED)] if len(data.benchmarks) > 1 else ""
    return ["the verdict", where, " depends on the pipeline"]


def _where(leads: Iterable[Lead], benchmarks: str, preposition: str = "on") -> str:
    among = "among reliable scores " * any(lead.is_outscored for lead in leads)
    return f"{among}{preposition} {benchmarks}"


def _level(leads: Sequence[Lead], where: str) -> Text:
    top = "at the top " * any(lead.leaders != lead.reliable for lead in leads)
    return [names(leads[0].leaders, _MOST_NAMED), f" are level {top}{where}."]


def headline_caveat(data: ReportData, claim: Claim, caveats: Caveats) -> Text:
    """Return the gravest caveats on the claim, as the headline's second sentence."""
    clauses = list(_clauses(data, claim, caveats))[:_MOST_CLAUSES]
    return (
        ["But ", clauses[0], [[". Also, ", each] for each in clauses[1:]], "."] if clauses else ""
    )


def _clauses(data: ReportData, claim: Claim, caveats: Caveats) -> Iterator[Text]:
    own, rivals = set(claim.cells), _rivals(data, claim, caveats)

    def who(cells: Iterable[CellLabel], one: str = "", several: str = "") -> Text:
        models = dict.fromkeys(each.name for each in cells)
        return [names(models, _MOST_NAMED), several if len(models) > 1 else one]

    def where(cells: Iterable[CellLabel], one: str = "", several: str = "") -> Text:
        benchmarks = data.short(dict.fromkeys(each.benchmark for each in cells))
        return [names(benchmarks, _MOST_NAMED), several if len(benchmarks) > 1 else one]

    def on(cells: Iterable[CellLabel]) -> Text:
        return [" on ", where(cells)] if len(data.benchmarks) > 1 else ""

    if cells := [each.cell for each in caveats.sweep_sensitive if each.cell in own]:
        yield ["a sweep casts doubt on ", who(cells)]
    unsound = [*caveats.missing, *caveats.unreliable]
    if cells := [each for each in unsound if each in rivals]:
        yield [who(cells, " has", " have"), " no reliable score", on(cells)]
    tests = {(each.benchmark, each.pipeline) for each in claim.cells if claim.is_ranking}
    stopped = [each for each in caveats.partial if each not in unsound]
    if cells := [each for each in stopped if (each.benchmark, each.pipeline) in tests]:
        yield [who(cells, " was", " were"), " not asked every item", on(cells)]
    if doubt := _depends_on_pipeline(data, claim, caveats.fragile):
        yield doubt
    high = cell_labels(caveats.serious.filter(severity="high"))
    if cells := [each for each in high if each in own | rivals and each not in unsound]:
        yield [who(cells, " has", " have"), " a finding of high severity", on(cells)]
    if hidden := [each for each in caveats.hidden if {each.best, each.rival} & own]:
        largest = max(hidden, key=lambda each: abs(each.classes[0].test.difference))
        subject = largest.classes[0].subject
        yield [f"the total hides a difference in the {subject}", on([largest.best])]
    unlike = [each for cells in caveats.unlike.values() for each in cells if each in own]
    if unlike and len({each.name for each in own}) + claim.is_ranking > 1:
        yield ["the models had unlike settings or items", on(unlike)]
    if cells := [each for each in caveats.drifted.get("score", ()) if each in own]:
        yield [who(cells, " has", " have"), " drifted from earlier runs", on(cells)]
    if cells := [each for each in caveats.below_constant if each in own]:
        yield [who(cells, " is", " are"), " worse than a constant answer", on(cells)]
    if cells := [each for each in caveats.weak if each in own]:
        yield [who(cells, " is", " are"), " not shown to beat a constant answer", on(cells)]
    saturated = [name for name, each in data.fitness.items() if each.verdict == "saturated"]
    if claim.is_ranking and (cells := [c for c in claim.cells if c.benchmark in saturated]):
        yield [where(cells, " is", " are"), " saturated, so unfit for ranking"]


def _rivals(data: ReportData, claim: Claim, caveats: Caveats) -> set[CellLabel]:
    """Return the cells that might have led: they have no score, or a range that reaches the top."""
    tests = {(each.benchmark, each.pipeline) for each in claim.cells if claim.is_ranking}
    close = cell_labels(data.primary.filter(could_lead()))
    return {each for each in (*close, *caveats.missing) if (each.benchmark, each.pipeline) in tests}
