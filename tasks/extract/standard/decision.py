"""From ranked mentions to the one answer that a text commits to."""

from typing import NamedTuple

from secgauge.tasks.extract import rules
from secgauge.tasks.extract.candidates.base import Shape, Vocabulary, lower
from secgauge.tasks.extract.standard import cues
from secgauge.tasks.extract.standard.members import amended, continuation
from secgauge.tasks.extract.standard.mentions import Mention, Rank

_OPENING = 8
_JUST_AFTER = 32
_YES_AND_NO = frozenset("TF")


class Pick(NamedTuple):
    rank: Rank
    rule: str
    mentions: list[Mention]
    """The mentions that make up the answer or, if it is ambiguous, the rivals."""
    is_ambiguous: bool = False

    @property
    def values(self) -> frozenset[str]:
        return _values(self.mentions)

    @property
    def end(self) -> int:
        return self.mentions[-1].end


def decide(mentions: list[Mention], vocabulary: Vocabulary) -> Pick | None:
    """Return the firmest mentions' answer, unless the text goes on to correct it."""
    decision = _firmest(mentions, vocabulary)
    if decision is None:
        return None
    if _is_contradicted(mentions, decision):
        return Pick(decision.rank, rules.CONTRADICTION, [mentions[0], *decision.mentions], True)
    if rivals := _rival_replies(mentions, decision, vocabulary):
        return Pick(decision.rank, rules.RIVALS, rivals, True)
    text = mentions[0].text
    # A weak decision rests on mentions all over the text, so a correction can stand among them.
    since = decision.end if decision.rank >= Rank.FAVOURED else mentions[0].end
    rest = lower(text[since:])
    corrections = [since + each.start() for each in cues.CORRECTION().finditer(rest)]
    retractions = [since + each.start() for each in cues.RETRACTION().finditer(rest)]
    last_start = max(each.start for each in mentions if each.rank > Rank.REJECTED)
    if vocabulary.is_set and decision.rank >= Rank.FAVOURED:
        afterthoughts = [since + each.start() for each in cues.AFTERTHOUGHT().finditer(rest)]
        first = min([*corrections, *afterthoughts], default=len(text))
        if members := amended(decision.mentions, [each for each in mentions if each.start > first]):
            return Pick(decision.rank, rules.CORRECTION, [Mention(text, members)])
    if corrections and not vocabulary.is_set:
        retractions += [
            each.start
            for each in mentions
            if 0 < each.start - corrections[-1] < _JUST_AFTER
            and each.values == decision.values
            and cues.DISOWNED().match(each.after)
        ]
    if places := [place for place in corrections if place < last_start]:
        later = _firmest([each for each in mentions if each.start > places[-1]], vocabulary)
        if later and _replaces(later, decision, places[-1], bool(retractions)):
            return later._replace(rank=max(later.rank, decision.rank), rule=rules.CORRECTION)
    if retractions and retractions[-1] > decision.end:
        return None
    if decision.rank < Rank.DECLARED and not vocabulary.is_set:
        rivals = [each for each in mentions if each.rank > Rank.REJECTED]
        sentence = max(0, decision.mentions[-1].start - len(decision.mentions[-1].before))
        if len(_values(rivals)) > 1 and cues.UNDECIDED().search(lower(text[sentence:])):
            return Pick(decision.rank, rules.UNDECIDED, rivals, True)
    return decision


def _is_contradicted(mentions: list[Mention], decision: Pick) -> bool:
    """Return whether an option is given in full, and the next line is just another's label."""
    last = decision.mentions[-1]
    if decision.rule != rules.LAST_LINE or len(mentions) != 2 or last is not mentions[1]:
        return False
    first = mentions[0]
    is_given = first.shape is Shape.MARKED and first.rank >= Rank.FAVOURED
    is_next = not first.text[first.end : last.start].strip("*. \r\n")
    return is_given and is_next and not first.values <= last.values


def _rival_replies(
    mentions: list[Mention], decision: Pick, vocabulary: Vocabulary
) -> list[Mention]:
    """Return a yes and a no that stand on a par, if the decision rests on one of them."""
    chosen = decision.mentions[-1]
    if vocabulary.has_options or not chosen.values <= _YES_AND_NO:
        return []
    for other in mentions:
        if other.values == _YES_AND_NO - chosen.values and other.is_set_off:
            pair = sorted((other, chosen), key=lambda each: each.start)
            # An answer given first stands against the questions that follow it.
            is_aside = other is pair[1] and other.question and not chosen.question
            if not is_aside and _are_on_a_par(*pair):
                return pair
    return []


def _are_on_a_par(first: Mention, second: Mention) -> bool:
    """Return whether two replies answer different questions or cases, or are all the text."""
    if question := second.question:
        is_final = cues.CONCLUDING().search(question) or cues.ASKS_VERDICT().search(question)
        return not is_final and bool(first.question or first.start < _OPENING)
    if all(cues.FOR_A_CASE().match(each.after) for each in (first, second)):
        return True
    text = first.text
    around = ((0, first.start), (first.end, second.start), (second.end, len(text)))
    return not any(cues.WORD().search(text, *span) for span in around)


def _replaces(later: Pick, earlier: Pick, place: int, is_retracted: bool) -> bool:
    if later.rank >= Rank.FAVOURED:
        return True
    if later.is_ambiguous or later.rank is Rank.ASIDE:
        return False
    first = later.mentions[0]
    is_next = first.start - place < _JUST_AFTER and first.is_set_off
    is_next |= first.after.startswith("instead")
    is_next |= first.text[place].isupper() and not first.before and first.ends_line
    return is_retracted or is_next or later.rule == rules.CONCLUDED or earlier.is_ambiguous


def _firmest(mentions: list[Mention], vocabulary: Vocabulary) -> Pick | None:
    unrejected = _unrejected(mentions)
    if not unrejected:
        return None
    rank = max(each.rank for each in unrejected)
    firmest = [each for each in unrejected if each.rank is rank]
    if vocabulary.is_set and rank < Rank.DECLARED:
        return _gathered(unrejected, firmest, vocabulary)
    if rank in (Rank.NAMED, Rank.FAVOURED) and vocabulary.has_names:
        firmest = [each for each in firmest if each.shape is Shape.PLAIN] or firmest
    if rank is Rank.FAVOURED and _opening_stands(firmest):
        firmest = firmest[:1]
    last = firmest[-1]
    if vocabulary.is_set and last.rule in (rules.JSON, rules.BOXED):
        firmest = _side_by_side(firmest)
    elif rank >= Rank.FAVOURED and not (last.in_list and last.rule == rules.APPROVED):
        firmest = [last, *continuation(last, unrejected)] if vocabulary.is_set else [last]
    elif concluded := [each for each in firmest if each.rule == rules.CONCLUDED]:
        firmest = concluded[-1:]
    is_ambiguous = len(_values(firmest)) > 1 and (last.either or not vocabulary.is_set)
    rule = next(each.rule for each in reversed(firmest) if each.rank is rank)
    return Pick(rank, rules.RIVALS if is_ambiguous else rule, firmest, is_ambiguous)


def _unrejected(mentions: list[Mention]) -> list[Mention]:
    """Return the mentions that are not rejected, where they stand or by a later sentence."""
    rejected: set[str] = set()
    unrejected = []
    for mention in reversed(mentions):
        if mention.rule == rules.NEGATED:
            rejected |= mention.values
        elif mention.rank >= Rank.FAVOURED or (
            mention.rank > Rank.REJECTED and not mention.values <= rejected
        ):
            unrejected.append(mention)
    return unrejected[::-1]


def _gathered(unrejected: list[Mention], firmest: list[Mention], vocabulary: Vocabulary) -> Pick:
    """Return a set that is not declared in one place: its own line, or all that is affirmed."""
    rank = firmest[0].rank
    wholes = [
        each
        for each in firmest
        if rank is Rank.FAVOURED
        and each.rule != rules.APPROVED
        and (len(each.values) > 1 or (len(firmest) == 1 and _excludes_others(each)))
    ]
    if len(unrejected) == 2 and _is_replacement(unrejected[1]):
        chosen = unrejected[1:]
    elif wholes and (
        vocabulary.has_options or len(firmest) == 1 or wholes[-1].rule == rules.OWN_LINE
    ):
        chosen = [wholes[-1], *continuation(wholes[-1], unrejected)]
    elif vocabulary.has_options and any(each.rule == rules.APPROVED for each in firmest):
        chosen = firmest
    else:
        least = min(rank, Rank.NAMED)
        chosen = [each for each in unrejected if each.rank >= least]
        if vocabulary.has_options and sum(each.in_list for each in chosen) > 1:
            chosen = [each for each in chosen if each.in_list]
    if all(each.either for each in chosen):
        return Pick(rank, rules.RIVALS, chosen, True)
    return Pick(rank, chosen[0].rule if len(chosen) == 1 else rules.GATHERED, chosen)


def _is_replacement(mention: Mention) -> bool:
    return bool(cues.REPLACES().search(mention.before) and cues.CORRECTION().search(mention.before))


def _opening_stands(favoured: list[Mention]) -> bool:
    """Return whether an answer given first outranks each loose "it is ..." that follows it."""
    return (
        favoured[0].rule in (rules.OWN_LINE, rules.OPENING)
        and favoured[0].start < _OPENING
        and all(
            each.rule == rules.FAVOURED and not cues.CONCLUDING().search(each.before)
            for each in favoured[1:]
        )
    )


def _side_by_side(declared: list[Mention]) -> list[Mention]:
    """Return the last members of a set that has a box or a JSON object for each."""
    members = [declared[-1]]
    for mention in reversed(declared[:-1]):
        gap = mention.text[mention.end : members[-1].start]
        if "]" in gap or "\n\n" in gap or (mention.rule != rules.JSON and len(gap) > 24):
            break
        members.append(mention)
    return members[::-1]


def _excludes_others(mention: Mention) -> bool:
    return mention.rule == rules.OWN_LINE or "best " in mention.before


def _values(mentions: list[Mention]) -> frozenset[str]:
    return frozenset(value for each in mentions for value in each.values)
