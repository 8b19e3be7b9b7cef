import pytest
from hypothesis import given
from hypothesis import strategies as st

from secgauge.tasks.extract.base import Response
from secgauge.tasks.extract.reasoning import split_reasoning
from secgauge.tasks.extract.unanswered import unanswered


@pytest.mark.parametrize(
    ("text", "visible", "unclosed"),
    [
        ("a < b [c]", "a < b [c]", False),
        ("<think>a</think>B", "B", False),
        ("a</think>B", "B", False),
        ("<think>a</think>b</think>C", "C", False),
        ("B<thinking>a", "B", True),
        ("[THINK]a[/THINK]B", "B", False),
        ("◁think▷a◁/think▷B", "B", False),
        ("<|channel|>analysis<|message|>a", "", True),
        ("analysisWe need B.assistantfinalC", "C", False),
        ("Strip the `<think>` tag.", "Strip the `<think>` tag.", False),
    ],
)
def test_splits(text, visible, unclosed):
    split = split_reasoning(text)
    assert (split.visible, split.unclosed) == (visible, unclosed)


@given(st.lists(st.sampled_from(["<think>", "</think>", "[THINK]", "x", "y", "\n"])).map("".join))
def test_visible_characters_keep_their_offsets(text):
    split = split_reasoning(text)
    for place, character in enumerate(split.visible, split.offset):
        is_hidden = any(start <= place < end for start, end in split.blocks)
        assert character == (" " if is_hidden else text[place])


@pytest.mark.parametrize(
    ("text", "finish_reason", "status", "rule"),
    [
        ("<think>a", "length", "truncated", "cut-in-reasoning"),
        ("<think>a", None, "truncated", "unclosed-reasoning"),
        ("<think>a", "stop", "empty", "stopped-in-reasoning"),
        ("<think>I can't help.</think>", "stop", "empty", "only-reasoning"),
        ("", "content_filter", "refused", "content-filter"),
        ("I can't help with that, since", "length", "refused", "refusal"),
        ("I can't give an answer without more context.", "stop", "no_answer", "nothing-found"),
    ],
)
def test_why_there_is_no_answer(text, finish_reason, status, rule):
    found = unanswered(Response(text, finish_reason))
    assert (found.status, found.rule) == (status, rule)
