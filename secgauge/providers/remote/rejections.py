"""Finding the adjustment that fixes a parameter which an endpoint has rejected."""

import re

from secgauge.providers.apis.base import BUDGETS, LABELS, Api, Json
from secgauge.providers.base import Adjustment

_BUDGET = "generate.max_tokens"
_FIELDS = {
    **dict.fromkeys(BUDGETS, _BUDGET),
    **{name: f"generate.{name}" for name in ("temperature", "top_p", "top_k", "seed")},
    "stream_options": "generate.stream_options",
    **dict.fromkeys(("stop", "stop_sequences"), "generate.stop"),
    **dict.fromkeys(
        ("reasoning_effort", "reasoning", "thinking", "output_config"), "generate.reasoning_effort"
    ),
}
_OF_THE_PROMPT = ("messages", "prompt", "input", "system", "instructions")
_NOT_PARAMETERS = ("model", *_OF_THE_PROMPT, LABELS)
_ORDINARY_WORDS = ("stop", "store", "stream", "echo", "reasoning", "n", "user", "text")
_OTHER_SPELLINGS = {
    **dict.fromkeys(BUDGETS, r"max_?(?:new_|output_?|completion_)?tokens"),
    "top_p": r"top[_ -]?p",
    "top_k": r"top[_ -]?k",
}
_LONGEST_TEXT_READ = 4000

_NUMBER = r"[\s`'\"(:=]*(\d{1,9}(?:\.\d+)?)"
_UNSUPPORTED = re.compile(
    r"unsupported|not (\w+ )?support|n't support|no longer|unknown|unrecogni[sz]ed|unexpected"
    r"|not (permitted|allowed|available|enabled|accepted)|deprecated|removed|extra_forbidden"
    r"|instead"
)
_OF_THE_SCHEMA = re.compile(
    r"response_?format|(?:text|output_config)\.format|output.format|structured.output|schema"
)
_OBJECTION = re.compile(r"invalid|must|should|cannot|can't|only|expected|range|too (large|high)")
_CONTEXT = re.compile(
    r"(?:context (?:length|size|window|limit)(?: of| is(?: only)?)?(?! *:? *\d+ \+)|max_model_len"
    r"(?:=max_total_tokens)?|\+ *`?max_new_tokens`? must be <=|\d+ \+ \d+ >)" + _NUMBER
)
_PROMPT_SIZE = re.compile(
    r"(\d{1,9}) (?:tokens )?(?:in the messages|in your prompt|of text input|input tokens"
    r"|`inputs` tokens|from the input|\+ \d)"
)
_RANGE = re.compile(
    rf"(?:range[^\d\[]{{0,40}}\[?|between |from (?=\d)){_NUMBER}[^\d.]{{1,25}}?{_NUMBER}(.{{0,12}})"
)
_LOWEST = re.compile(
    r"(?:>=|at least|greater than or equal to|no less than|minimum(?: value)?(?: of| is)?)"
    + _NUMBER
)
_HIGHEST = re.compile(
    r"(?:<=|at most|less than or equal to|no (?:more|greater) than|up to|\d >|not exceed"
    r"|(?:maximum|limit)(?: allowed)?(?: value)?(?: of| is)?)" + _NUMBER
)


def rejects_schema(message: str, parameter: str | None) -> bool:
    """Return whether the endpoint objects to structured output, or to its schema."""
    return bool(_OF_THE_SCHEMA.search(f"{parameter or ''} {message[:_LONGEST_TEXT_READ]}".lower()))


def rejected_name(message: str, parameter: str | None, body: Json) -> str | None:
    """Return the field of `body` that the endpoint objects to, if it is a parameter."""
    names = [name for name in body if name not in _NOT_PARAMETERS]
    if parameter and (head := parameter.partition(".")[0]) in names:
        return head
    words = message[:_LONGEST_TEXT_READ].lower()
    if _CONTEXT.search(words):
        return next((name for name in names if name in BUDGETS), None)
    if parameter and parameter.startswith(_OF_THE_PROMPT):
        return None
    if not any(cue.search(words) for cue in (_UNSUPPORTED, _OBJECTION, _LOWEST, _HIGHEST)):
        return None
    mentions = [(found.start(), name) for name in names if (found := _mention(name, words))]
    return min(mentions)[1] if mentions else None


def _mention(name: str, words: str) -> re.Match[str] | None:
    spelled = _OTHER_SPELLINGS.get(name) or re.escape(name.lower())
    if name in _ORDINARY_WORDS:
        before = r"^|['\"`]|(?:parameters?|arguments?|field|supplied|support):? "
        return re.search(rf"(?:{before}){spelled}\b", words)
    return re.search(rf"\b{spelled}\b", words)


def adjustment_for(name: str, message: str, body: Json, api: Api) -> Adjustment | None:
    """Return the adjustment that fixes a rejection, or None if no pipeline field would."""
    if name not in _FIELDS:
        return None
    words, value = message[:_LONGEST_TEXT_READ].lower(), body[name]
    lowest, highest = _bounds(words)
    if name not in BUDGETS:
        if lowest is not None and isinstance(value, float) and value < lowest:
            return Adjustment(_FIELDS[name], "raise", lowest)
        return Adjustment(_FIELDS[name], "drop")
    if context := _CONTEXT.search(words):
        size = int(float(context[1]))
        if not _budget_is_to_blame(value, size, words):
            return None
        if api.needs_budget(body):
            return Adjustment(_BUDGET, "lower", size // 2)
        return Adjustment(_BUDGET, "drop")
    if lowest is not None and value < lowest:
        return Adjustment(_BUDGET, "raise", int(lowest))
    if highest is not None and 1 <= highest < value:
        return Adjustment(_BUDGET, "lower", int(highest))
    if api.needs_budget(body):
        return None
    if "messages" in body and _UNSUPPORTED.search(words):
        other = "max_completion_tokens" if name == "max_tokens" else "max_tokens"
        return Adjustment(_BUDGET, "rename", other)
    if re.search(r"too (large|high|big)", words) or _UNSUPPORTED.search(words):
        return Adjustment(_BUDGET, "drop")
    return None


def budget_that_fits(message: str, body: Json, api: Api) -> str | None:
    """Return a value of `generate.max_tokens` that would leave room for a rejected prompt."""
    words = message[:_LONGEST_TEXT_READ].lower()
    context, prompt = _CONTEXT.search(words), _PROMPT_SIZE.search(words)
    if not (context and prompt and any(name in body for name in BUDGETS)):
        return None
    room = int(float(context[1])) - int(prompt[1])
    if room <= 0:
        return None
    # Some servers stop counting a prompt once it is too long, so the room may be less.
    return str(room // 2 or 1) if api.needs_budget(body) else "null"


def _bounds(words: str) -> tuple[float | None, float | None]:
    if found := _RANGE.search(words):
        return float(found[1]), float(found[2]) - ("exclusive" in found[3])
    lowest, highest = _LOWEST.search(words), _HIGHEST.search(words)
    return float(lowest[1]) if lowest else None, float(highest[1]) if highest else None


def _budget_is_to_blame(budget: int, context: int, words: str) -> bool:
    """Return whether the budget, more than the prompt, makes a request too long.

    One long prompt must not change a whole cell.
    """
    prompt = _PROMPT_SIZE.search(words)
    if budget <= context // 2 or (prompt and int(prompt[1]) >= context):
        return False
    return bool(re.search(rf"\b{budget}\b|max_\w*tokens", words))
