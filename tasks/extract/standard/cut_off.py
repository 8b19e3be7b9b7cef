"""Whether a response that ran out of tokens had answered by then."""

from secgauge.tasks.extract import rules
from secgauge.tasks.extract.candidates.base import Candidate, Shape, Vocabulary
from secgauge.tasks.extract.patterns import lazy
from secgauge.tasks.extract.standard import cues
from secgauge.tasks.extract.standard.decision import Pick
from secgauge.tasks.extract.standard.mentions import REACH, Mention, Rank, plain

_BY_PLACE = (rules.OPENING, rules.OWN_LINE, rules.LAST_LINE)
_LIST_GOES_ON = lazy(
    r"[*`\"']{0,3}(?: ?\([^)\n]*\)?|[ :—-]{1,3}[A-Z][\w /-]{0,60}(?=,))?"
    r"(?:[ ,、]+(?:an?d?|和)? ?\"?[TM]?\d{0,4}|\.\d{1,2})"
)
_ANNOUNCES_REVIEW = lazy(
    r"\b(?:let(?:'s| us| me)|i(?:'ll| will)|we(?:'ll| will| need to| must| can)) (?:\w+ )?"
    r"(?:evaluat|analy[sz]|examin|consider|review|assess|check|look|go through|go over|walk|break"
    r"|weigh)|\b(?:several|a few|multiple) \w+ (?:could|might|may)\b|\bcandidates\b"
    r"|逐[一个项]|分析[各每]"
)
_DESCRIPTION = lazy(r"(?!,? ?(?:because|since|as)\b)[:,—-]? ?\w")
_GIVES_A_REASON = lazy(r"(?:because|since)\b")
_STILL_WEIGHING = lazy(r"\bbut (?:first|let|(?:i|we) (?:must|need|should|have to|want))")
_SENTENCE_BREAK = lazy(r"[.!?]\s|[。\n]")


def is_unfinished(last: Candidate, text: str, vocabulary: Vocabulary) -> bool:
    rest = text[last.end :]
    if vocabulary.classes and len(rest) < REACH and vocabulary.could_go_on(text[last.start :]):
        return True
    if not rest or (rest == "." and last.value.isdigit()):
        return vocabulary.could_go_on(last.value)
    if rest.strip("* ") in ("or", "/", "或"):
        return True
    return vocabulary.is_set and len(rest) < REACH and bool(_LIST_GOES_ON().fullmatch(rest))


def survives_cut(decision: Pick, mentions: list[Mention], vocabulary: Vocabulary) -> bool:
    """Return whether the text had committed itself, and was not still weighing candidates."""
    last = decision.mentions[-1]
    text = last.text
    is_item = last.in_list or bool(last.opening and last.opening["bullet"])
    if decision.rule in _BY_PLACE and _heads_a_review(last, mentions):
        return False
    if decision.rule == rules.APPROVED and _STILL_WEIGHING().search(last.after):
        return False
    if vocabulary.is_set and (is_item or decision.rule in (rules.GATHERED, rules.APPROVED)):
        below = text[last.end :].split("\n")[1:]
        has_prose = any(line[:2].isalpha() and len(line) > 8 for line in below)
        return decision.rank is Rank.DECLARED and has_prose
    if decision.rank >= Rank.FAVOURED:
        return True
    if decision.is_ambiguous or vocabulary.is_set or decision.rank is Rank.ASIDE or last.in_list:
        return False
    if last.opening and not text[: last.start].strip() and _GIVES_A_REASON().match(last.after):
        return True
    first_break = _SENTENCE_BREAK().search(text, len(text) - len(text.lstrip()))
    return (
        first_break is not None
        and decision.mentions[0].end <= first_break.start()
        and not cues.DELIBERATING().search(text[: first_break.start()].lower())
    )


def _heads_a_review(heading: Mention, mentions: list[Mention]) -> bool:
    """Return whether a candidate opens its line only because its turn has come to be discussed."""
    if heading.values == {"A"} and _is_described(heading):
        return True
    earlier = [each for each in mentions if each.end <= heading.start and each.opening]
    peers = [each.values for each in earlier if each.rank > Rank.REJECTED and each.is_set_off]
    if peers:
        return heading.values not in peers and heading.rule == rules.OWN_LINE
    above = heading.text[max(0, heading.start - REACH) : heading.start - len(heading.line_before)]
    return bool(_ANNOUNCES_REVIEW().search(plain(above.rstrip().rpartition("\n")[2])))


def _is_described(first_option: Mention) -> bool:
    if "option" in first_option.line_before.lower():
        return "#" in first_option.line_before or bool(_DESCRIPTION().match(first_option.after))
    return first_option.shape is Shape.MARKED and first_option.after.startswith((":", "- ", "—"))
