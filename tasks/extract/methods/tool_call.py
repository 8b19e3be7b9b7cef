"""The one tool call in a reply, or none. Only a finished reply with text can rightly have none."""

from dataclasses import replace

from secgauge.providers.written_calls import shows_a_call, written_calls
from secgauge.readers.json_text import strict_json
from secgauge.schemas.messages import CALL_REASONS, ToolCall
from secgauge.tasks.extract import rules
from secgauge.tasks.extract.base import EXTRACTORS, Extraction, Extractor, Response
from secgauge.tasks.extract.reasoning import split_reasoning
from secgauge.tasks.extract.unanswered import CUT_OFF, FILTERED, unanswered
from secgauge.tasks.formats.tool_call import NO_CALL, TOOL_CALL, call_text, plain_value

WRITTEN = "written"
"""The extractor that also reads a call which the model wrote as text."""

_FAILED_CALL = ("malformed_function_call", "unexpected_tool_call")
"""Gemini's finish reasons for a call that it does not pass on."""


def _standard(response: Response) -> Extraction:
    reason = response.finish_reason
    if reason in FILTERED:
        return Extraction("refused", rule=rules.CONTENT_FILTER)
    if response.tool_calls:
        # Some APIs give a call that was cut off as one with fewer arguments.
        if reason in CUT_OFF:
            return Extraction("truncated", rule=rules.CUT_OFF)
        if len(response.tool_calls) > 1:
            return Extraction("ambiguous", rule=rules.SEVERAL_CALLS)
        return _called(response.tool_calls[0], response.tools)
    if reason in CALL_REASONS:
        return Extraction("no_answer", rule=rules.CALL_NOT_RECORDED)
    if (reason or "").lower().endswith(_FAILED_CALL):
        return Extraction("no_answer", rule=rules.MALFORMED_ARGUMENTS)
    return _without_calls(response)


def _called(call: ToolCall, tools: tuple[str, ...]) -> Extraction:
    try:
        arguments = strict_json(call["arguments"].strip() or "{}")
    except ValueError:
        return Extraction("no_answer", rule=rules.MALFORMED_ARGUMENTS)
    if not (call["name"] and isinstance(arguments, dict | None)):
        return Extraction("no_answer", rule=rules.MALFORMED_ARGUMENTS)
    answer = call_text({"name": call["name"], "arguments": plain_value(arguments or {})})
    is_unknown = bool(tools) and call["name"] not in tools
    return Extraction("answered", answer, rules.UNKNOWN_TOOL if is_unknown else rules.TOOL_CALL)


def _without_calls(response: Response) -> Extraction:
    split = split_reasoning(response.text)
    if response.finish_reason in CUT_OFF:
        rule = rules.CUT_IN_REASONING if split.unclosed else rules.CUT_OFF
        return Extraction("truncated", rule=rule)
    if shows_a_call(split.visible, response.tools):
        return Extraction("no_answer", rule=rules.CALL_AS_TEXT)
    otherwise = unanswered(response, split)
    if otherwise.status not in ("no_answer", "refused"):
        return otherwise
    # "I cannot do that with these tools" is just what an item without a call expects.
    rule = rules.DECLINED if otherwise.status == "refused" else rules.NO_CALL
    return Extraction("answered", NO_CALL, rule)


def _written(response: Response) -> Extraction:
    found = _standard(response)
    if found.rule != rules.CALL_AS_TEXT:
        return found
    calls = written_calls(split_reasoning(response.text).visible, response.tools).calls
    if not calls:
        return found
    read = _standard(replace(response, tool_calls=calls))
    return replace(read, rule=rules.CALL_AS_TEXT) if read.rule == rules.TOOL_CALL else read


EXTRACTORS.add(f"standard:{TOOL_CALL}", Extractor(_standard, 2, "standard"), yields=True)
EXTRACTORS.add(f"{WRITTEN}:{TOOL_CALL}", Extractor(_written, 2), yields=True)
