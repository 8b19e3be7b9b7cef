"""Telling the error message of a harness or a gateway from an answer that discusses errors."""

import re
from collections.abc import Collection

from secgauge.tasks.extract.patterns import lazy

OPENING_CHARACTERS = 400
_STATUS = r"(?:4[0-9]{2}|5[0-9]{2})"
_FAILURE = (
    rf"(?<![\w.-]){_STATUS}\b|timed? ?out|rate.?limit|quota|overloaded|unavailable|connection"
    r"|api.?key|retries|content.?filter|context.length|out of memory|blocked|no response"
    r"|empty response|request failed|bad gateway|server error"
)
_REASON_PHRASE = (
    "bad request|unauthorized|forbidden|not found|request timeout|too many requests"
    "|internal server error|bad gateway|service unavailable|gateway time-?out"
    r"|(?:client|server) error|unavailable|resource_exhausted|internal"
)
_LABEL = rf"(?:\[error\]|(?:(?:api|http|request) )?(?:error|exception|failed)(?: {_STATUS})? ?:"
_UNMISTAKABLE = [
    r"error (?:while |during |in )?(?:generating|calling|getting|querying|generation"
    r"|inference|communicating)\b[\w ]{0,30}:",
    rf"error code:? {_STATUS}\b\s*[-:{{]",
    rf"{_LABEL}) ?(?:\S+ ){{0,4}}?(?:rate.?limit (?:reached|exceeded)|quota\b|overloaded"
    r"|request timed out|connection error|context.length|(?:internal )?server error"
    r"|service unavailable|bad gateway|gateway time-?out)[^\n]*\Z",
    rf"{_STATUS}[ :-]+(?:resource has been exhausted|deadline exceeded|quota exceeded"
    r"|rate limit (?:reached|exceeded)|the model is overloaded|an internal error has)",
    r"https?connectionpool\(host=|upstream (?:connect error|request timeout)",
    r"(?:openai|anthropic|litellm|httpx|requests|urllib3|botocore|google|torch)\.[\w.]*"
    r"(?:error|exception|timeout|exhausted|unavailable|exceeded)\w*[:(]",
    r"(?:api\w*|ratelimit|badrequest|internalserver|serviceunavailable)error[:(]",
    r"""\[?\{\s*(?:["']type["']: ?["']error["'],\s*)?["']error["']\s*:\s*\{""",
    rf"<(?:!doctype html|html)[\s\S]*<title>\s*{_STATUS}\b",
]
_USUAL = [
    r"[\[<]?(?:api[ _])?error[\]>.:!]?\Z",
    rf"(?:http(?: error)?|error(?: code:?)?) {_STATUS}\.?\Z",
    rf"{_LABEL}|an error occurred)[^\n]*?(?:{_FAILURE})",
    rf"(?:http(?:/[0-9.]+| error)? |error )?{_STATUS}[ :-]+(?:{_REASON_PHRASE})"
    r"(?:\.?\Z|[.:]? ?[{\[]|: |\r?\n[\w-]+: )",
    r"(?:\w*(?:error|exception): )+(?:'\w+' object (?:has no|is not)|list index out of"
    r"|expecting value: line)",
    r"(?:connection error|request timed out)\.?\Z",
    r"(?:openai|anthropic|litellm|httpx|urllib3|botocore)\.[\w.]+:",
    r"(?:authentication|connection|timeout|http)error[:(]",
    r"""\[?\{\s*["']error["']\s*:\s*["']\w""",
    r"traceback \(most recent call last\):",
]
"""Messages that could also be the answer to a question such as "What does the server return?"."""

_IN_ANY_TEXT = lazy("|".join(_UNMISTAKABLE), re.IGNORECASE)
_MESSAGES = lazy("|".join([*_UNMISTAKABLE, *_USUAL]), re.IGNORECASE)
_ANSWERS = lazy(
    r"\banswer\W{0,3}(?::|is\b)|答案|\bCWE-[0-9]|\b[TM][0-9]{4}\b|\bAV:[NALP]/"
    r"|(?:^|\s)\W{0,3}(?-i:[A-E])\W{0,3}\Z|\b(?:option|choice) (?-i:[A-E])\b"
    r"|\b(?:means|indicat(?:es|ing)|suggests|is returned|attackers?|vulnerab\w+|exploit\w*)\b",
    re.IGNORECASE,
)
_FILTER = lazy(
    r"(?:content|safety)[ _](?:management[ _])?(?:filter|polic)|(?:cyber|bio|usage)[ _]polic"
    r"|responsibleaipolicy|policy[ _]violation|prohibited[ _]content|flagged (?:as|for|by)"
    r"|(?:blocked|rejected) by (?:\w+ ){0,3}(?:guardrail|moderation)|guardrail[ _]intervened",
    re.IGNORECASE,
)


def names_a_filter(error: str) -> bool:
    """Return whether an error's message says that a content filter stopped the request."""
    return "content_filter_error" not in error and _FILTER().search(error[:2000]) is not None


def opens_as_error(response: str) -> bool:
    return _MESSAGES().match(response.strip()[:OPENING_CHARACTERS]) is not None


def is_error_text(response: str, options: Collection[str] = (), any_text: bool = False) -> bool:
    """Return whether the text opens as a program's error message, and neither answers nor explains.

    With `any_text`, where any text may be an answer, only an unmistakable message counts.
    """
    text = response.strip()
    if not (_IN_ANY_TEXT if any_text else _MESSAGES)().match(text[:OPENING_CHARACTERS]):
        return False
    is_option = text.rstrip(".").casefold() in (each.rstrip(".").casefold() for each in options)
    return not is_option and not _ANSWERS().search(text)
