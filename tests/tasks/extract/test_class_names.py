"""Reading a class from a response."""

from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from secgauge.schemas.artifacts import STATUSES
from secgauge.schemas.classes import class_key
from secgauge.schemas.errors import BadInputError
from secgauge.tasks.extract.public import extract
from secgauge.tasks.extract.standard import classes, mentions
from tests.support.class_cases import class_cases

PIECES = (
    *(
        "benign",
        "not benign",
        "True",
        "_",
        "positive",
        "TP",
        "1",
        "no",
        "恶意",
        "İ",
        "not ",
        "n't ",
    ),
    *(" ", "\n", "- ", ", ", " or ", ".", ":", '"', "**", "{", "?", "0.5", "Answer: ", "it is a "),
)
CLASS_SETS = (
    ["benign", "true_positive"],
    ["benign", "not benign", "true positive", "benign true positive", "恶意"],
    {"1": "positive", "0": "benign"},
    ["yes", "no", "1"],
)


@pytest.mark.parametrize(
    "change", [str, lambda text: f"<think>benign</think>\n {text}".replace("\n", "\r\n")]
)
def test_reads_the_model_labelled_cases(change):
    misread = []
    for text, finish_reason, names, expected in class_cases():
        found = extract(change(text), "label", names, finish_reason)
        if (found.answer or f"({found.status})") != expected:
            misread.append((text, found))
    assert misread == []


@given(
    text=st.lists(st.sampled_from(PIECES), max_size=20).map("".join),
    names=st.sampled_from(CLASS_SETS),
    finish_reason=st.sampled_from(["stop", "length", None]),
)
def test_any_text_gets_one_sound_result(text, names, finish_reason):
    found = extract(text, "label", names, finish_reason)
    assert found.status in STATUSES
    assert (found.answer is not None) == (found.status == "answered")
    if found.answer is not None:
        assert found.answer in (names.values() if isinstance(names, dict) else names)
        assert 0 <= found.span[0] < found.span[1] <= len(text)


def test_any_name_is_read_from_an_answer_line():
    random = Random(0)

    def word(letters, longest):
        return "".join(random.choices(letters, k=random.randint(1, longest)))

    def any_name():
        more = (random.choice(" _/,-") + word("abc1é", 3) for _ in range(random.randint(0, 2)))
        return word("abcABCé1+(恶", 4) + "".join(more)

    for _ in range(12):
        names = list({class_key(name): name for name in (any_name() for _ in range(8))}.values())
        for name in names:
            assert extract(f"Let me see.\nAnswer: {name}", "label", names).answer == name


@pytest.mark.parametrize("unit", ["It is benign. ", "benign or malicious or ", "not benign, "])
def test_a_loop_is_read_at_its_ends_only(monkeypatch, unit):
    made = []
    original = mentions.Mention
    for module in (mentions, classes):
        monkeypatch.setattr(module, "Mention", lambda *parts: made.append(1) or original(*parts))
    text = unit * 5_000 + "well.\nSo my verdict is malicious, I think."
    assert extract(text, "label", ["benign", "malicious", "other"]).answer == "malicious"
    assert len(made) <= 600


def test_the_classes_must_be_given():
    with pytest.raises(BadInputError, match="must list the classes"):
        extract("benign", "label")
