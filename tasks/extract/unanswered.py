"""Why a response holds no answer."""

from secgauge.schemas.messages import CALL_REASONS
from secgauge.tasks.extract import rules
from secgauge.tasks.extract.base import Extraction, Response
from secgauge.tasks.extract.reasoning import Split, split_reasoning
from secgauge.tasks.extract.refusal.detector import is_refusal

OUT_OF_BUDGET = frozenset({"length", "max_tokens", "max_output_tokens", "MAX_TOKENS"})
CUT_OFF = OUT_OF_BUDGET | {"incomplete", "reasoning_deadline_exceeded", "pause_turn"}
FILTERED = frozenset({"content_filter", rules.REFUSAL})
_UNSEEN = dict.fromkeys((0x200B, 0x200C, 0x200D, 0x2060, 0xFEFF))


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
