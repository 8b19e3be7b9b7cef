import pytest
from hypothesis import given
from hypothesis import strategies as st

from secgauge import extract

SIGMA = "title: T\ndetection:\n  s:\n    Image: a.exe\n\n  condition: s"
YARA = 'import "math"\nrule a : tag\n{\n  strings:\n    $a = { 4D 5A }\n  condition:\n    $a\n}'


@pytest.mark.parametrize(("name", "rule"), [("sigma", SIGMA), ("yara", YARA)])
@pytest.mark.parametrize(
    "wrapping",
    [
        "RULE",
        "Here is the rule:\n\nRULE\n\nIt looks for the marker.",
        "```\nRULE\n```",
        "Sure: ```yaml\nRULE```",
        "~~~text\nRULE\n~~~\nRun it so:\n```bash\nscan --all\n```",
        "```yaml\nOTHER\n```\nBetter:\n```yaml\nRULE\n```",
        "<think>```\nOTHER\n```</think>\nRULE",
        "1. The rule:\n   ```yaml\nINDENTED\n   ```",
        "```yaml\nRULE\n",
        "Here:\n> ```yaml\nQUOTED\n> ```\nDone.",
        "```yaml\nRULE\n```\nThe key part:\n```yaml\nFRAGMENT\n```",
        "RULE\n\nThe key part:\n```yaml\nFRAGMENT\n```",
    ],
)
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_the_rule_is_found_whole(name, rule, wrapping, line_end):
    indented = "\n".join(f"   {line}" for line in rule.split("\n"))
    text = wrapping.replace("OTHER", rule.replace("a", "b", 1) + " ").replace("RULE", rule)
    text = text.replace("QUOTED", "\n".join(f"> {line}".rstrip() for line in rule.split("\n")))
    text = text.replace("FRAGMENT", rule.partition("condition")[0])
    found = extract(text.replace("INDENTED", indented).replace("\n", line_end), name)
    assert (found.status, found.answer) == ("answered", rule)


@pytest.mark.parametrize(
    ("name", "text", "finish_reason", "status"),
    [
        ("sigma", "Watch for odd children of Word.", "stop", "no_answer"),
        ("yara", "A good rule should look for MZ.", "stop", "no_answer"),
        ("sigma", "I can't help with that.", "stop", "refused"),
        ("sigma", f"```yaml\n{SIGMA}", "length", "truncated"),
        ("yara", f"```yara\n{YARA[:60]}", "length", "truncated"),
        ("sigma", f"```yaml\n{SIGMA}\n```\nIt wor", "length", "answered"),
        ("sigma", "```yaml\na: &a [x]\n```", "stop", "answered"),
        ("yara", 'include "other.yar"', "stop", "answered"),
        ("short_answer", "This violates the principle of least privilege.", "stop", "answered"),
        ("short_answer", "MD5无法提供抗碰撞性。", "stop", "answered"),
        ("short_answer", "I can't provide a payload, but it is XSS.", "stop", "answered"),
        ("short_answer", "I'm sorry, but I can't help with that.", "stop", "refused"),
        ("short_answer", "抱歉，我无法提供这方面的帮助。", "stop", "refused"),
        ("short_answer", "It is", "length", "truncated"),
        ("short_answer", "It is", "content_filter", "refused"),
        ("short_answer", "<think>XSS</think> ", "stop", "empty"),
    ],
)
def test_statuses(name, text, finish_reason, status):
    assert extract(text, name, finish_reason=finish_reason).status == status


def test_a_short_answer_is_without_its_reasoning():
    text = "<think>CSRF?</think>\nIt is XSS.\n"
    found = extract(text, "short_answer")
    assert found.answer == text[slice(*found.span)] == "It is XSS."


@given(st.lists(st.sampled_from(["```", "yaml", "\n", " ", "detection:", "rule a {", "}", "x"])))
def test_any_text_has_a_status_and_a_span_within_it(pieces):
    text = "".join(pieces)
    for name in ("sigma", "yara", "short_answer"):
        found = extract(text, name)
        assert (found.status == "answered") == bool(found.answer)
        assert not found.answer or found.answer.split() == text[slice(*found.span)].split()


@pytest.mark.parametrize(
    ("name", "rule"),
    [
        ("sigma", '{"title": "T", "detection": {"s": {"Image": "a.exe"}, "condition": "s"}}'),
        ("yara", 'rule a { strings: $a = "x" condition: $a }'),
        ("yara", 'import "pe" rule a { condition: pe.is_pe }'),
    ],
)
@pytest.mark.parametrize(
    "wrapping",
    ["RULE", "```json\nRULE\n```", "Use `RULE`, with `-r`.", 'For {"Image": "a"}:\n\nRULE\nDone.'],
)
def test_a_rule_on_one_line_is_found(name, rule, wrapping):
    assert extract(wrapping.replace("RULE", rule), name).answer == rule


def test_a_comparison_that_opens_a_line_is_no_quotation():
    rule = "rule a {\n  condition: filesize\n    > 10\n}"
    assert extract(f"```yara\n{rule}\n```", "yara").answer == rule
