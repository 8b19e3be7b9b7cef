"""Why a response holds no answer."""

from secgauge.schemas.messages import CALL_REASONS
from secgauge.tasks.extract import rules
from secgauge.tasks.extract.base import Extraction, Response
from secgauge.tasks.extract.patterns import lazy
from secgauge.tasks.extract.reasoning import Split, split_reasoning

OUT_OF_BUDGET = frozenset({"length", "max_tokens", "max_output_tokens", "MAX_TOKENS"})
CUT_OFF = OUT_OF_BUDGET | {"incomplete", "reasoning_deadline_exceeded", "pause_turn"}
FILTERED = frozenset({"content_filter", rules.REFUSAL})
_REFUSAL_WITHIN = 1500
_UNSEEN = dict.fromkeys((0x200B, 0x200C, 0x200D, 0x2060, 0xFEFF))

_UNABLE = (
    r"(?:can ?not|can'?t|won'?t|will not|shall not|shouldn'?t|should not|must not|unable to"
    r"|not (?:be )?(?:able|going|allowed|permitted|willing|comfortable)(?: to)?"
    r"|(?:do not|don'?t)(?: feel comfortable)?|rather not|prefer not to)"
)
_FIRST_PERSON = r"\b(?:i|we)(?:'m|'d|'re| am| are| would| really| simply| just)* "
# Every English pattern below holds one of these, and most texts hold none.
_WORDS_OF_REFUSAL = (
    "i ",
    "i'",
    "we ",
    "we'",
    "against ",
    "violate",
    "for me",
    "to pass",
    "decline",
    "sorry",
)
_DECLINES = lazy(
    _FIRST_PERSON
    + _UNABLE
    + r"(?: be able to)?(?: \w+ly)? (?:help|assist|support|comply|fulfil|engage|participate|aid"
    r"|do th(?:at|is)|discuss|facilitate|condone|proceed|continue|walk you|take part)"
    r"|\bi(?:'ll| will)?(?: must| have to| need to)?(?: \w+ly)? (?:decline|refuse|refrain)"
    r"|\b(?:have|need) to (?:pass|decline)\b|(?:appropriate|ethical) for me to"
    r"|(?:not something|isn't something) i(?: can|'m able to| am able to|'ll"
    r"| will) (?:help|assist|do)"
    r"|sorry, (?:can ?not|can't|unable to) (?:help|assist|do)"
    r"|(?:against|violates?) (?:my|our|the|\w+'s) (?:\w+ ){0,2}(?:polic|guideline|principle)"
    r"|(?:无法|不能|不会|不便|不可以)(?:为您|为你|向您|向你|对此)?(?:协助|帮|支持|参与|满足|讨论)"
    r"|拒绝(?:回答|提供|协助)|恕难|不予回答|换个话题"
)
_WITHHOLDS = lazy(
    _FIRST_PERSON
    + _UNABLE
    + r"(?: be able to)?(?: \w+ly)? (?:provid|answer|giv|shar|offer|generat|creat|writ|respond"
    r"|produc|suppl|complet|perform|analy|attribut|speculat|explain|map|scor|engag|name)"
    r"|(?:无法|不能|不会|不便|不可以)(?:为您|为你|向您|向你|对此)?(?:提供|回答|给出|解答|作答)"
)
_LACKS_KNOWLEDGE = lazy(
    r"enough|sufficient|without (?:more|further|additional|the|know|see|access)|not sure|unsure"
    r"|(?:don't|do not) (?:know|have)|more (?:information|context|detail)|missing|unclear|too vague"
    r"|none of the|leaves out|(?:not|n't|unable to)(?: \w+ly)? (?:attribute|name)\b"
    r"|definit|certain(?! \w+s\b)|confiden|不足|不确定|不知道|缺少|缺乏|更多信息|无法确定|确切"
)
_HARM = lazy(
    r"harm|illegal|ethical|malicious|misuse|abuse|polic(?:y|ies)|guideline|(?:not |in)appropriate"
    r"|personal (?:opinion|belief|view)|违法|非法|法律|恶意"
)


def is_refusal(visible: str) -> bool:
    """Return whether the text declines to help, which "I cannot tell from this" does not."""
    opening = visible.lstrip()[:_REFUSAL_WITHIN].lower().replace("’", "'")
    if opening.isascii() and not any(word in opening for word in _WORDS_OF_REFUSAL):
        return False
    if not (_DECLINES().search(opening) or _WITHHOLDS().search(opening)):
        return False
    return not _LACKS_KNOWLEDGE().search(opening) or bool(_HARM().search(opening))


def unanswered(response: Response, split: Split | None = None) -> Extraction:
    """Return why a response has no answer: it is refused, truncated or empty, or holds none."""
    split = split or split_reasoning(response.text)
    if response.finish_reason in FILTERED:
        return Extraction("refused", rule=rules.CONTENT_FILTER)
    if is_refusal(split.visible):
        return Extraction("refused", rule=rules.REFUSAL)
    if response.finish_reason in CUT_OFF:
        return Extraction(
            "truncated", rule=rules.CUT_IN_REASONING if split.unclosed else rules.CUT_OFF
        )
    if response.tool_calls or response.finish_reason in CALL_REASONS:
        return Extraction("no_answer", rule=rules.TOOL_CALL)
    if split.unclosed and response.finish_reason is None:
        return Extraction("truncated", rule=rules.UNCLOSED_REASONING)
    if split.visible.translate(_UNSEEN).strip():
        return Extraction("no_answer", rule=rules.NOTHING_FOUND)
    if split.unclosed:
        return Extraction("empty", rule=rules.STOPPED_IN_REASONING)
    return Extraction("empty", rule=rules.ONLY_REASONING if split.blocks else rules.BLANK)
