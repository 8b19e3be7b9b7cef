"""The standard reading of a response: the rules, in their order."""

from secgauge.tasks.extract import rules
from secgauge.tasks.extract.base import Extraction, Response
from secgauge.tasks.extract.candidates.base import Candidate, Shape, Vocabulary, lower, narrow
from secgauge.tasks.extract.candidates.options import ASSUMED_OPTIONS
from secgauge.tasks.extract.reasoning import split_reasoning
from secgauge.tasks.extract.refusal.detector import is_refusal
from secgauge.tasks.extract.standard import cues
from secgauge.tasks.extract.standard.classes import rank_classes, settled
from secgauge.tasks.extract.standard.cut_off import is_unfinished, survives_cut
from secgauge.tasks.extract.standard.decision import Pick, decide
from secgauge.tasks.extract.standard.final_line import answer_on_line
from secgauge.tasks.extract.standard.lists import read_lists, reject_echoes
from secgauge.tasks.extract.standard.mentions import REACH, Mention, Rank, group, lead_in
from secgauge.tasks.extract.standard.ranking import demote_comments, ends_with, is_in_passing, rank
from secgauge.tasks.extract.unanswered import CUT_OFF, unanswered

_MOST_TURNS_TRIED = 3
_DOUBTS = (cues.NEGATED, cues.ECHOED, cues.ASIDE, cues.RUNNER_UP, cues.WITHDRAWN)


def read(vocabulary: Vocabulary, response: Response) -> Extraction:
    vocabulary = vocabulary.of(response.classes)
    split = split_reasoning(response.text)
    text = narrow(split.visible)
    is_cut = response.finish_reason in CUT_OFF and not split.unclosed
    if "<" in text and (end := cues.END_OF_TURN().search(text)):
        text, is_cut = text[: end.start()], False

    text = text.replace(" Question:", "\nQuestion:")
    next_turn = cues.NEXT_TURN().search(text)
    if not next_turn and not is_cut and (final := _final_line(text, vocabulary, response)):
        return answered(final[0], final[1], vocabulary, split.offset + final[2])

    decision = None
    for _ in range(_MOST_TURNS_TRIED):
        if next_turn is None:
            break
        decision = _decide(text[: next_turn.start()], vocabulary, response, is_cut=False)
        if decision and decision.rank >= Rank.FAVOURED:
            break
        decision, next_turn = None, cues.NEXT_TURN().search(text, next_turn.end())
    decision = decision or _decide(text, vocabulary, response, is_cut)

    is_firm = decision is not None and decision.rank > Rank.ASIDE
    if not is_firm and vocabulary.assemble and (whole := vocabulary.assemble(text)):
        is_copy = any(whole.start < each.end <= whole.end for each in vocabulary.find(text, None))
        if not is_copy:
            return answered([whole], rules.METRIC_LIST, vocabulary, split.offset)
    if decision is None:
        return unanswered(response, split)
    if decision.is_ambiguous:
        return Extraction("ambiguous", rule=decision.rule)
    candidates = [each for mention in decision.mentions for each in mention.candidates]
    given = candidates if vocabulary.is_set else candidates[-1:]
    return answered(given, decision.rule, vocabulary, split.offset)


def answered(
    candidates: list[Candidate], rule: str, vocabulary: Vocabulary, offset: int
) -> Extraction:
    """Return the extraction of candidates that were found in a text which begins at `offset`."""
    first, last = candidates[0], candidates[-1]
    answer = sorted({each.value for each in candidates}) if vocabulary.is_set else first.value
    return Extraction("answered", answer, rule, (offset + first.start, offset + last.end))


def _final_line(
    text: str, vocabulary: Vocabulary, response: Response
) -> tuple[list[Candidate], str, int] | None:
    """Return the last line's candidates, rule and offset, if that line alone settles the answer."""
    earlier, line_break, line = text.rstrip().rpartition("\n")
    final, start = answer_on_line(line, vocabulary, response), len(earlier + line_break)
    if final and start and final[1] == rules.LAST_LINE:
        if vocabulary.classes:  # It may end a list of them, or be another field's value.
            return None
        above = earlier.rstrip().rpartition("\n")[2]
        is_item = vocabulary.has_options and cues.LIST_ITEM().match(above)
        if is_item or not above.endswith((".", ":")) or len(above) < 20:
            return None
        lead = lead_in(text, start) if above.endswith(":") else ""
        if any(ends_with(doubt, lead) for doubt in _DOUBTS) or cues.CONDITIONAL().search(lead):
            return None
    return final and (*final, start)


def _decide(text: str, vocabulary: Vocabulary, response: Response, is_cut: bool) -> Pick | None:
    mentions = group(text, vocabulary.find(text, response.choices), vocabulary.is_set)
    if is_cut and mentions and is_unfinished(mentions[-1].candidates[-1], text, vocabulary):
        unfinished = mentions.pop()
        if vocabulary.is_set and all(each.values != unfinished.values for each in mentions):
            mentions = [each for each in mentions if rank(each, vocabulary)[0] is Rank.DECLARED]
    labels = list(response.choices or ASSUMED_OPTIONS) if vocabulary.has_options else []
    if vocabulary.classes:
        mentions = rank_classes(mentions, vocabulary)
        decision = settled(decide(mentions, vocabulary), mentions, vocabulary, is_cut)
    else:
        decision = decide(_ranked(mentions, vocabulary, response, labels), vocabulary)
    if not decision or decision.rule == rules.CONSIDERED or _abstains(text, decision.end, mentions):
        return None
    if labels and decision.rank <= Rank.NAMED and all(map(is_in_passing, decision.mentions)):
        return None
    if decision.rank < Rank.FAVOURED:
        if _is_declined(text, decision):
            return None
        # With no finish reason on record, a long line that ends in mid-sentence was cut off.
        last_line = text.rpartition("\n")[2]
        is_cut |= response.finish_reason is None and len(last_line) > REACH and text[-1].islower()
    return None if is_cut and not survives_cut(decision, mentions, vocabulary) else decision


def _ranked(
    mentions: list[Mention], vocabulary: Vocabulary, response: Response, labels: list[str]
) -> list[Mention]:
    for mention in mentions:
        names_every_option = len(mention.values) >= min(len(labels), 4) > 2
        if names_every_option and (mention.either or not vocabulary.is_set):
            mention.rank, mention.rule = Rank.REJECTED, rules.ECHO
        else:
            mention.rank, mention.rule = rank(mention, vocabulary)
    demote_comments(mentions, vocabulary)
    ranked = read_lists(mentions, vocabulary, labels)
    if labels and ranked:
        reject_echoes(ranked, response.choices or ASSUMED_OPTIONS, vocabulary.is_set)
    return ranked


def _is_declined(text: str, decision: Pick) -> bool:
    """Return whether the text will not or cannot answer, and does not state an answer even so."""
    last, words = decision.mentions[-1], lower(text)
    if decision.is_ambiguous and last.shape is not Shape.WORDED:
        return False
    clause = cues.TURN().split(last.before)[-1]
    is_topic = last.shape is Shape.WORDED and " is" not in clause and is_refusal(text)
    since = 0 if is_topic or last.after or cues.OFFER().search(clause) else last.end
    doubt = cues.CANNOT_TELL().search(words, last.end) or cues.NONE_CHOSEN().search(words, since)
    return bool(doubt) or is_refusal(text[since:])


def _abstains(text: str, since: int, mentions: list[Mention]) -> bool:
    """Return whether a later answer line holds no candidate, such as "Answer: X" for unsure."""
    line = cues.ABSTAINS().search(text, since)
    return line is not None and not any(each.start in range(*line.span()) for each in mentions)
