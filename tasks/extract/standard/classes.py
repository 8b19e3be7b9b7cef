"""Mentions of classes: the general ranks, corrected for names that are ordinary words."""

from itertools import pairwise

from secgauge.tasks.extract import rules
from secgauge.tasks.extract.candidates.base import Shape, Vocabulary, lower
from secgauge.tasks.extract.candidates.classes import DENIAL
from secgauge.tasks.extract.refusal.detector import is_refusal
from secgauge.tasks.extract.standard import class_cues, cues
from secgauge.tasks.extract.standard.decision import Pick
from secgauge.tasks.extract.standard.lists import read_lists
from secgauge.tasks.extract.standard.mentions import REACH, Mention, Rank, is_one_sentence
from secgauge.tasks.extract.standard.ranking import RankAndRule, ends_with, rank

_LONGEST_KEY = 64
_NEGATED: RankAndRule = Rank.REJECTED, rules.NEGATED
_IN_PASSING: RankAndRule = Rank.REJECTED, rules.DOUBTFUL
_ECHO: RankAndRule = Rank.REJECTED, rules.ECHO
_UNSURE: RankAndRule = Rank.ASIDE, rules.UNDECIDED
_CONSIDERED: RankAndRule = Rank.ASIDE, rules.CONSIDERED
_ASIDE: RankAndRule = Rank.ASIDE, rules.ASIDE


def rank_classes(mentions: list[Mention], vocabulary: Vocabulary) -> list[Mention]:
    """Return the mentions, regrouped where classes are offered as alternatives, and ranked."""
    mentions = _regrouped(mentions)
    for mention in mentions:
        mention.rank, mention.rule = _rank(mention, vocabulary)
    _read_shares(mentions)
    _read_possibilities(mentions)
    items = [each for each in mentions if each.is_set_off and not _reply(each) and not _share(each)]
    wholes = [each for each in read_lists(items, vocabulary, ()) if each not in items]
    listed = [each for each in items if each.rule == rules.LIST]
    if len({each.values for each in listed}) > 1:
        for mention in listed:
            mention.rank, mention.rule = _ECHO
    _prefer_surest_label(mentions)
    _let_first_verdict_stand(mentions)
    denied = _denied(mentions)
    for mention in mentions:
        if mention.rank is Rank.WORDED and mention.values <= denied:
            mention.rank, mention.rule = _IN_PASSING
    return sorted([*mentions, *wholes], key=lambda each: each.end)


def settled(
    decision: Pick | None, mentions: list[Mention], vocabulary: Vocabulary, is_cut: bool
) -> Pick | None:
    """Return the decision if it is a verdict, or else the one class that is not ruled out."""
    if not mentions:
        return None
    if decision and decision.rank >= Rank.FAVOURED:
        last = decision.mentions[-1]
        is_midway = decision.rule == rules.FAVOURED and not (_is_first(last) or _concludes(last))
        is_item = last.opening and last.opening["bullet"]
        return None if is_cut and (is_midway or is_item or decision.is_ambiguous) else decision
    text = mentions[0].text
    if is_cut or _answers_otherwise(text, mentions):
        return None
    if decision and decision.rank > Rank.ASIDE:
        return decision
    left = set(vocabulary.classes) - _denied(mentions)
    is_unsure = any(each.rule == rules.UNDECIDED for each in mentions)
    if is_unsure or len(left) != 1:
        return None if is_unsure and not (decision and decision.is_ambiguous) else decision
    if is_refusal(text) or cues.CANNOT_TELL().search(lower(text)):
        return None
    denial = next(each for each in reversed(mentions) if each.rule == rules.NEGATED)
    remaining = Mention(text, [denial.candidates[-1]._replace(value=left.pop(), shape=Shape.PLAIN)])
    return Pick(Rank.FAVOURED, rules.ELIMINATION, [remaining])


def _denied(mentions: list[Mention]) -> set[str]:
    return {value for each in mentions if each.rule == rules.NEGATED for value in each.values}


def _answers_otherwise(text: str, mentions: list[Mention]) -> bool:
    """Return whether an answer line names something that is no class."""
    line = class_cues.ANSWER_LINE().search(text)
    return line is not None and not any(each.start in range(*line.span()) for each in mentions)


def _regrouped(mentions: list[Mention]) -> list[Mention]:
    """Join "a true positive or a false positive", and part "not benign, malicious"."""
    runs: list[list[Mention]] = []
    for mention in mentions:
        text, (first, *rest) = mention.text, mention.candidates
        is_pair = len(rest) == 1 and text[first.end : rest[0].start].strip("* ") in (",", ";")
        if is_pair and DENIAL().search(lower(mention.line_before)):
            runs += [[Mention(text, [first])], [Mention(text, rest)]]
        elif runs and _are_alternatives(runs[-1][-1], mention):
            runs[-1].append(mention)
        else:
            runs.append([mention])
    return [
        Mention(run[0].text, [c for each in run for c in each.candidates], True)
        if run[1:]
        else run[0]
        for run in runs
    ]


def _are_alternatives(first: Mention, second: Mention) -> bool:
    gap = class_cues.ALTERNATIVE().fullmatch(first.text, first.end, second.start)
    return gap is not None and Shape.DOUBTFUL not in (first.shape, second.shape)


def _cue(mention: Mention) -> str:
    """Return the mention's sentence up to it, less the words that only qualify a class."""
    sentence = mention.before
    filler = class_cues.FILLER().search(sentence, max(0, len(sentence) - _LONGEST_KEY))
    return sentence[: filler.start()] if filler else sentence


def _rank(mention: Mention, vocabulary: Vocabulary) -> RankAndRule:
    general, cue = rank(mention, vocabulary), _cue(mention)
    if general == _ECHO and class_cues.OF_THE_ITEM().search(cue):
        general = Rank.NAMED, rules.ONLY_MENTION  # "The sample is" gives no sample answer.
    found = _by_json(mention) or _by_denial(mention, cue, general)
    if found is None and len(mention.values) > 1:
        return _of_several(mention, cue, general, vocabulary)
    found = found or _by_label(mention, cue, general) or _by_statement(mention, cue, general)
    is_due = found[0] is Rank.DECLARED or (found[0] is Rank.FAVOURED and mention.is_set_off)
    if mention.shape is Shape.DOUBTFUL and not (is_due and found[1] != rules.OWN_LINE):
        return general if general[0] >= Rank.FAVOURED else _IN_PASSING
    return found


def _by_json(mention: Mention) -> RankAndRule | None:
    """Return the rank of a class that is the whole value of a field."""
    field = class_cues.JSON_KEY().search(_raw_before(mention))
    if field is None or not class_cues.ENDS_A_VALUE().match(mention.line_after):
        return None
    return _ECHO if class_cues.OTHER_KEY().search(field["key"]) else (Rank.DECLARED, rules.JSON)


def _raw_before(mention: Mention) -> str:
    return lower(mention.text[max(0, mention.start - _LONGEST_KEY) : mention.start])


def _reply(mention: Mention) -> RankAndRule | None:
    """Return the rank of a class that a yes or a no follows, as in `"phishing": false`."""
    reply = class_cues.REPLY().match(mention.line_after)
    if reply is None or len(mention.values) > 1:
        return None
    return (Rank.FAVOURED, rules.APPROVED) if reply["yes"] else _NEGATED


def _by_denial(mention: Mention, cue: str, general: RankAndRule) -> RankAndRule | None:
    """Return the rank of a class that the text denies, is unsure of, or does not speak of."""
    if reply := _reply(mention):
        return reply
    own_line = "" if mention.opening else cue
    if class_cues.OF_CONFIDENCE().match(mention.after) or ends_with(class_cues.OTHER_FIELD, cue):
        return _IN_PASSING
    if ends_with(class_cues.LISTED, cue) and "whether" not in cue:
        return _ECHO
    is_unsure = ends_with(class_cues.UNSURE, own_line and mention.before)
    if is_unsure or class_cues.STILL_POSSIBLE().match(mention.after):
        return _UNSURE
    if ends_with(class_cues.DISGUISED, own_line):
        return _IN_PASSING
    is_denied = (
        general == _NEGATED
        or (ends_with(class_cues.DENIED, own_line) and not _follows_a_no(mention))
        or DENIAL().search(lower(mention.line_before[-_LONGEST_KEY:]))
        or class_cues.RULED_OUT().match(mention.after)
        or (ends_with(class_cues.CHANCE, cue) and class_cues.IS_SLIGHT().match(mention.after))
    )
    if not is_denied:
        is_negated = own_line and ends_with(class_cues.UNDER_A_NEGATION, mention.before)
        return _IN_PASSING if is_negated else None
    return _CONSIDERED if cues.CONDITIONAL().search(mention.before) else _NEGATED


def _follows_a_no(mention: Mention) -> bool:
    """Return whether a "no" before the class is a reply of its own, as in "No, phishing"."""
    return "no," in mention.before[len(_cue(mention)) - 2 :]


def _of_several(
    mention: Mention, cue: str, general: RankAndRule, vocabulary: Vocabulary
) -> RankAndRule:
    """Return the rank of classes named together: a hedge, or the prompt's list said again."""
    if labelled := _by_label(mention, cue, general):
        return labelled
    is_hedge = mention.either or "/" in mention.text[mention.start : mention.end]
    is_hedge |= ends_with(class_cues.TORN, cue)
    is_asked = general[1] == rules.CONSIDERED or "?" in mention.line_after[:_LONGEST_KEY]
    if is_asked or not is_hedge or cues.INSTRUCTION().search(cue):
        return _ECHO
    return min(max(general[0], Rank.NAMED), Rank.FAVOURED), rules.RIVALS


def _by_label(mention: Mention, cue: str, general: RankAndRule) -> RankAndRule | None:
    """Return the rank of a class that follows a label such as "Verdict:"."""
    if general[0] is Rank.ASIDE or general[1] == rules.ECHO or _is_subject(mention):
        return None
    if general[0] is Rank.DECLARED and general[1] != rules.LAST_LINE:
        return general
    if class_cues.TAG().search(_raw_before(mention)):
        return Rank.DECLARED, rules.ANSWER_TAG
    if any(ends_with(label, cue) for label in (cues.LABEL, class_cues.LABEL)):
        return Rank.DECLARED, rules.ANSWER_LABEL
    label, colon, statement = cue.partition(": ")
    is_labelled = any(each().search(f"{label}:") for each in (cues.LABEL, class_cues.LABEL))
    if colon and is_labelled and class_cues.OF_THE_ITEM().fullmatch(statement):
        return Rank.DECLARED, rules.ANSWER_LABEL
    return None


def _is_subject(mention: Mention) -> bool:
    """Return whether the class only qualifies the subject of a sentence: "benign files are"."""
    return mention.shape is Shape.WORDED and bool(class_cues.IS_SUBJECT().match(mention.after))


def _by_statement(mention: Mention, cue: str, general: RankAndRule) -> RankAndRule:
    level, rule = general
    if class_cues.OTHER_CASE().search(cue):
        return _CONSIDERED
    if rule == rules.CONDITIONAL and mention.after.lstrip(", ").startswith("unless"):
        level, rule = general = Rank.NAMED, rules.ONLY_MENTION  # The verdict stands until then.
    if level is Rank.ASIDE or rule == rules.ECHO:
        return general
    if mention.opening and level >= Rank.FAVOURED and not _is_subject(mention):
        return general
    if rule == rules.APPROVED:
        return general
    if ends_with(class_cues.BY_ANOTHER, cue):
        return _ASIDE
    found = _by_subject(mention, cue, general)
    if found[0] is Rank.REJECTED or found[1] == rules.STATED:
        return found
    turns = class_cues.TURNS().match(mention.after)
    if class_cues.CONCEDED().search(cue) or (turns and found[0] <= Rank.NAMED):
        return _CONSIDERED
    if turns and ends_with(class_cues.IMPRESSION, cue):
        return _ASIDE
    if class_cues.AS_A_REASON().search(cue):
        return min(found[0], Rank.NAMED), rules.ONLY_MENTION
    return found


def _by_subject(mention: Mention, cue: str, general: RankAndRule) -> RankAndRule:
    """Return the rank by what the class is said of: the item, what it tells of, or a part."""
    is_concluded = cues.CONCLUDING().search(mention.before)
    starts = mention.opening or class_cues.OPENS().fullmatch(cue)
    is_general = _is_subject(mention) or class_cues.DEFINED().match(mention.after)
    if (starts and is_general) or cue.endswith((" any", " every")):
        return _IN_PASSING
    if ends_with(class_cues.STATED, cue) or ends_with(class_cues.FIELD, cue):
        return Rank.FAVOURED, rules.STATED
    if class_cues.OF_THE_ITEM().search(cue) or ends_with(class_cues.ADVISED, cue):
        return Rank.FAVOURED, rules.FAVOURED
    if ends_with(class_cues.OF_THE_EVENT, cue):
        return (Rank.FAVOURED, rules.CONCLUDED) if is_concluded else (Rank.STRESSED, rules.FAVOURED)
    if starts and class_cues.ENDS_A_CLAUSE().match(mention.after):
        return Rank.FAVOURED, rules.OPENING if _is_first(mention) else rules.OWN_LINE
    if starts and _is_first(mention):
        return Rank.STRESSED, rules.OPENING
    if general[1] == rules.CONCLUDED and cue.endswith(":") and cue.isascii() and not is_concluded:
        return Rank.STRESSED, rules.CONCLUDED
    if general[0] > Rank.NAMED or mention.shape is not Shape.WORDED:
        return _IN_PASSING if general[0] is Rank.DECLARED else general
    if ends_with(class_cues.OF_A_PART, cue):
        return Rank.NAMED, rules.ONLY_MENTION
    is_shown = ends_with(class_cues.CONTAINS, cue) or class_cues.OF_THIS().match(mention.after)
    return (Rank.WORDED, rules.ONLY_MENTION) if is_shown and not is_general else _IN_PASSING


def _is_first(mention: Mention) -> bool:
    return mention.start < REACH and is_one_sentence(mention.text[: mention.start].lstrip())


def _concludes(mention: Mention) -> bool:
    return bool(
        cues.CONCLUDING().search(mention.before) or class_cues.NEW_VIEW().search(mention.before)
    )


def _share(mention: Mention) -> float | None:
    share = class_cues.SHARE().match(mention.line_after)
    return float(share["share"]) if share and len(mention.values) == 1 else None


def _read_shares(mentions: list[Mention]) -> None:
    """Rank classes that each come with a probability. The likeliest is the text's choice."""
    shares = {each: share for each in mentions if (share := _share(each)) is not None}
    if len({each.values for each in shares}) < 2:
        return
    most = max(shares.values())
    for mention, share in shares.items():
        if mention.rank is not Rank.DECLARED:
            mention.rank, mention.rule = (
                (Rank.STRESSED, rules.LIKELIEST) if share == most else _ECHO
            )


def _read_possibilities(mentions: list[Mention]) -> None:
    """Put classes on a par that are each called possible, whichever comes first."""
    possible = [
        each
        for each in mentions
        if Rank.REJECTED < each.rank < Rank.DECLARED and ends_with(class_cues.POSSIBLE, each.before)
    ]
    if len({each.values for each in possible}) > 1:
        for mention in possible:
            mention.rank, mention.rule = Rank.NAMED, rules.RIVALS


def _sureness(mention: Mention) -> int:
    """Return how surely a declared class is the answer, and not some other field's value."""
    field = class_cues.JSON_KEY().search(_raw_before(mention))
    key = field["key"] if field else mention.before
    if "answer" in key or "final" in key:
        return 3
    if not field or class_cues.VERDICT_KEY().search(key):
        return 2
    return 1 if class_cues.FIELD_KEY().search(key) else 0


def _prefer_surest_label(mentions: list[Mention]) -> None:
    declared = {each: _sureness(each) for each in mentions if each.rank is Rank.DECLARED}
    surest = max(declared.values(), default=0)
    are_rivals = surest == 0 and len({each.values for each in declared}) > 1
    for mention, sureness in declared.items():
        if are_rivals or sureness < surest:
            mention.rank = Rank.STRESSED if are_rivals else Rank.FAVOURED


def _let_first_verdict_stand(mentions: list[Mention]) -> None:
    """Make reasons of the loose statements that follow a verdict given first, or in full."""
    firm = [each for each in mentions if each.rank is Rank.FAVOURED]
    for verdict, later in pairwise(firm):
        is_verdict = verdict.rank is Rank.STRESSED or verdict.rule == rules.STATED
        is_verdict |= _is_first(verdict) and not ends_with(class_cues.IMPRESSION, _cue(verdict))
        if is_verdict and later.rule == rules.FAVOURED and not _concludes(later):
            later.rank = Rank.STRESSED
