"""The opening: what may be concluded, on which conditions, and what undermines it."""

from collections.abc import Mapping

import polars as pl

from secgauge.analysis.gaps import amount, level_means, unsigned
from secgauge.analysis.leaders import Lead, leads_beyond_chance
from secgauge.formatting import counted, listed
from secgauge.gating.result import SOUND, on_slice
from secgauge.reporting.caveats import Caveats, find_caveats
from secgauge.reporting.data import ReportData
from secgauge.reporting.document import (
    Block,
    Bullets,
    Facts,
    Group,
    Paragraph,
    Styled,
    Text,
    grid,
    names,
    note,
    series,
    with_code,
)
from secgauge.reporting.holdouts import holdouts_of
from secgauge.reporting.sections.caveats import FRAGILE, caveat_blocks
from secgauge.reporting.sections.decisions import decisions_card
from secgauge.reporting.sections.headline import claim_of, headline_caveat, undecided_lead
from secgauge.reporting.sections.rules import (
    OUTCOME_BADGES,
    Configuration,
    checks_of,
    configuration_title,
    outcomes,
)
from secgauge.reporting.sections.scores import fitness_badge

_MOST_LISTED = 8
_MOST_NAMED = 3


def conclusion(data: ReportData) -> tuple[Text, Text, list[Block]]:
    """Return the headline, its caveat, and the blocks under them."""
    judged, caveats = outcomes(data), find_caveats(data)
    claim = claim_of(data, judged)
    cards = [
        Group("card", "Decisions", decisions_card(data)),
        Group("card", "Acceptance rules", _rules(data, judged)),
        Group("card", _leaders_title(data), _leaders(data, caveats)),
        Group("card", "Holdout use", _holdouts(data)),
    ]
    column = Group("column", "", [card for card in cards if card.blocks])
    undermining = Group("card", "What undermines the numbers", caveat_blocks(data, caveats))
    conditions = Paragraph([claim.detail, _conditions(data)])
    blocks: list[Block] = [conditions, *grid([column, undermining])]
    return claim.headline, headline_caveat(data, claim, caveats), blocks


def _conditions(data: ReportData) -> Text:
    if data.primary.is_empty():
        return "No cell of the run was scored."
    first, *others = data.pipelines
    main = data.ranking.leads(first, data.models)
    subject = "The comparison is" if main else "The scores are"
    is_told = data.leading_verdict and any(d.is_decided for d in data.leading_verdict.decisions)
    parts: list[Text] = [
        "The scores are under the " if is_told else f"{subject} only for these items, under the ",
        Styled(first, "code"),
        " pipeline.",
    ]
    if columns := data.primary["weighted_by"].drop_nulls().unique(maintain_order=True).to_list():
        some = "some scores" if data.primary["weighted_by"].has_nulls() else "the scores"
        parts.append(f" In {some}, items are weighted by {' or '.join(columns)}.")
    for other in others:
        leads = data.ranking.leads(other, data.models)
        shared = {k: (main[k], v) for k, v in leads.items() if k in main and main[k].is_contested}
        if shared:
            parts += [" Under ", Styled(other, "code"), ", ", _changes(data, shared), "."]
    return parts


def _changes(data: ReportData, leads: Mapping[str, tuple[Lead, Lead]]) -> Text:
    """Return what another pipeline changes, given each benchmark's lead without and with it."""
    overtaken: list[Text] = [
        [names([new.best]), " is ahead of ", names([old.best]), " on ", data.short([name])]
        for name, (old, new) in leads.items()
        if old.best in new.reliable and old.best not in new.leaders
    ]
    if overtaken:
        return series(overtaken, _MOST_NAMED)
    if unsound := [name for name, (old, new) in leads.items() if old.best not in new.reliable]:
        where = series(data.short(unsound), _MOST_NAMED)
        return ["the best model on ", where, " has no reliable score"]
    if lost := [n for n, (old, new) in leads.items() if len(old.leaders) == 1 < len(new.leaders)]:
        return ["no model is shown to be the best on ", series(data.short(lost), _MOST_NAMED)]
    if all({*old.leaders} == {*new.leaders} for old, new in leads.values()):
        return "the leaders are the same"
    return "no model is shown to overtake the best"


def _rules(data: ReportData, judged: dict[Configuration, str]) -> list[Block]:
    faults: list[Block] = [Paragraph(with_code(fault)) for fault in data.gate_faults]
    if not judged:
        advice = "Add `gate` to the suite, or give `--rules FILE`."
        none = "None were given, so no model is called good enough."
        return faults or [Paragraph(with_code(f"{none} {advice}"))]
    lines: list[Text] = []
    tried = (each for each in judged.items() if each[1] != "skipped")
    for (model, pipeline), outcome in sorted(tried, key=lambda each: each[1] != "pass"):
        own = checks_of(data, (model, pipeline)).filter(outcome=outcome)
        named = own.select(pl.col("rule").replace(SOUND, "no sound score"), "slice").rows()
        unmet = list(dict.fromkeys(on_slice(*each) for each in named))
        rules = f"({listed(unmet)})" if outcome != "pass" else ""
        title = configuration_title(data, (model, pipeline))
        lines.append([OUTCOME_BADGES[outcome], " ", title, " ", Styled(rules, "quiet")])
    blocks = [Bullets(lines[:_MOST_LISTED]), *_more(len(lines), "the acceptance rules"), *faults]
    if unjudged := [model for model in data.models if all(model != m for m, _ in judged)]:
        blocks.append(note(["Not judged: ", names(unjudged), "."]))
    return blocks


def _more(count: int, where: str) -> list[Block]:
    left = count - _MOST_LISTED
    return [note(f"And {left} more, in {where} below.")] if left > 0 else []


def _leaders_title(data: ReportData) -> str:
    """Return a title that sets the ranks apart from a run's decisions on its own items."""
    is_decided = any(each.decisions for each in data.decided)
    return "Full scores, for other items like these" if is_decided else "Best on each benchmark"


def _leaders(data: ReportData, caveats: Caveats) -> list[Block]:
    leads = data.ranking.leads(data.pipelines[0], data.models)
    stopped = data.primary.filter("is_stopped", pipeline=data.pipelines[0])["benchmark"]
    leads = {name: lead for name, lead in leads.items() if lead.is_contested or name not in stopped}
    marks: dict[str, Text] = {each.best.benchmark: [" ", FRAGILE] for each in caveats.fragile}
    entries: list[tuple[str, Text]] = [
        (short, [_lead(lead, fitness_badge(data, benchmark)), marks.get(benchmark, "")])
        for short, (benchmark, lead) in zip(data.short(leads), leads.items(), strict=True)
    ]
    if not entries:
        return []
    ranks = data.ranking.table.filter(pipeline=data.pipelines[0])
    notes: list[Text] = [level_means(ranks)]
    sole = [
        name for name, lead in leads.items() if lead.is_contested and lead.leaders == [lead.best]
    ]
    beyond_chance = leads_beyond_chance(leads)
    if doubted := [name for name in sole if name not in beyond_chance]:
        among = f" Each benchmark is judged by itself: among {len(leads)}, the lead on "
        notes.append([among, series(data.short(doubted), _MOST_NAMED), " could be chance."])
    notes.append("" if ranks["reliable"].all() else " Unreliable scores never lead.")
    if partial := [each.name for each in caveats.partial if each.pipeline == data.pipelines[0]]:
        who = names(dict.fromkeys(partial), _MOST_NAMED)
        notes.append([" Partial scores are left out: those of ", who, "."])
    notes.append(" Stopped scores are left out." * bool(len(stopped)))
    return [Facts(entries[:_MOST_LISTED]), *_more(len(entries), "the scores"), note(notes)]


def _lead(lead: Lead, badge: Text) -> Text:
    if not lead.reliable:
        return Styled("No score is reliable.", "quiet")
    if not lead.is_contested:
        return Styled(f"Only {lead.best} has a reliable score.", "quiet")
    best, gap = names([lead.best]), lead.gap
    is_fraction = gap.metric.is_fraction
    if gap.standing == "better":
        ends = sorted(end * gap.metric.sign for end in (gap.low, gap.high) if end is not None)
        bounds = " to ".join(unsigned(end, is_fraction) for end in ends)
        by = f"{amount(gap.difference, is_fraction)}{f' ({bounds})' * bool(ends)}"
        return [best, Styled(f", {by} ahead of {lead.rival}", "quiet")]
    marked = [badge, " "] if badge else ""
    if gap.standing == "level":
        return [marked, names(lead.leaders, _MOST_NAMED), " are level."]
    others = [model for model in lead.leaders[1:] if model not in (lead.rival, *lead.tied)]
    rest = [" Also in contention: ", series(others, 1), "."] if others else ""
    return [marked, undecided_lead(lead), rest]


def _holdouts(data: ReportData) -> list[Block]:
    def told(uses: pl.DataFrame) -> Text:
        if uses.is_empty():
            return Styled("This store has no record of its use.", "quiet")
        here = uses["run_id"].is_in([run.run_id for run in data.runs]).sum()
        runs = "these runs" if data.runs[1:] else "this run"
        endpoints = [Styled(each, "code") for each in dict.fromkeys(uses["endpoint"].drop_nulls())]
        return [
            f"{counted(len(uses), 'use')} since {uses['used_at'][0]:%Y-%m-%d}, ",
            f"{here:,} in {runs}. ",
            ["Seen by ", series(endpoints), "."] if endpoints else "No endpoint is recorded.",
        ]

    entries = [
        (name, told(data.holdout_uses.filter(holdout=name))) for name in holdouts_of(data.cells)
    ]
    wear = "The more a holdout is used, the less it proves. The disclosure cards list its uses."
    return [Facts(entries), note(wear)] if entries else []
