from types import SimpleNamespace

import polars as pl
import pytest

from secgauge.schemas.artifacts import ANSWERS, PROMPTS, RESPONSES
from secgauge.schemas.benchmark import Benchmark
from secgauge.schemas.errors import BadInputError
from secgauge.schemas.settings import ExtractSettings, GenerateSettings
from secgauge.tasks.extract.stage import STAGE

OPTIONS = ["Honeypot", "Proxy", "Firewall", "Sandbox"]


def cell(format="choice", **settings):
    return SimpleNamespace(
        benchmark=Benchmark(name="quiz", format=format, source="quiz.csv"),
        pipeline=SimpleNamespace(extract=ExtractSettings(**settings), generate=GenerateSettings()),
    )


@pytest.fixture
def answers(context):
    def compute(replies, labels="ABCD", **settings):
        choices = (OPTIONS + [f"Decoy {n}" for n in range(22)])[: len(labels)]
        prompt = {"item_id": "1", "labels": list(labels), "choices": choices}
        rows = [
            {"item_id": "1", "repeat": repeat, "outcome": "ok", "finish_reason": "stop"}
            | (reply if isinstance(reply, dict) else {"response": reply})
            for repeat, reply in enumerate(replies)
        ]
        tables = {
            "prompt": pl.DataFrame([prompt], schema=PROMPTS),
            "generate": pl.DataFrame(rows, schema=RESPONSES),
        }
        table = STAGE.compute(cell(**settings), tables, context).table
        assert table.schema == ANSWERS
        assert table["repeat"].to_list() == list(range(len(replies)))
        return [answer or status for answer, status in table.select("answer", "status").rows()]

    return compute


def test_an_error_is_never_an_answer(answers):
    replies = [
        {"outcome": each, "response": "B"} for each in ("error", "not_asked", "refused", "ok")
    ]
    assert answers(replies) == ["error", "error", "refused", "B"]


def test_null_content_is_truncated_or_empty(answers):
    assert answers([{"finish_reason": "length"}, {}]) == ["truncated", "empty"]


def test_no_responses_give_no_rows(answers):
    assert answers([]) == []


@pytest.mark.parametrize("labels", ["abcd", "1234", ["I", "II", "III", "IV"], "WXYZ"])
@pytest.mark.parametrize("wording", ["{}", "Answer: {}", "I think the answer is {}, given that."])
def test_labels_become_letters_by_position(answers, labels, wording):
    assert answers([wording.format(label) for label in labels], labels) == list("ABCD")


def test_a_letter_that_was_not_shown_is_no_answer(answers):
    assert answers(["Answer: A"], "WXYZ") == ["no_answer"]


def test_twenty_six_options(answers):
    replies = ["Answer: X", "I would pick Z.", "The answer is I."]
    assert answers(replies, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") == ["X", "Z", "I"]


def test_a_set_is_sorted_and_joined(answers):
    assert answers(["Answer: 4, 1"], "1234", format="multi_choice") == ["A,D"]


def test_stops_apply_after_the_reasoning(answers):
    reply = "<think>Hm.\n\nOK.</think>\n\nB\n\nAnswer: C"
    assert answers([reply], stop="\n\n") == ["B"]
    assert answers([reply]) == ["C"]


def test_logprob_takes_the_likeliest_and_the_earlier_of_a_tie(answers):
    lists = ([-3, -1, None, -1], [None, -200, -101, -150], [None] * 4, None)
    replies = [{"option_logprobs": each} for each in lists]
    assert answers(replies, "WXYZ", method="logprob") == ["B", "A", "no_answer", "no_answer"]


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        ("standard", ["D", "truncated", "B"]),
        ("strict", ["no_answer", "truncated", "B"]),
        ("first", ["C", "truncated", "B"]),
        ("last", ["A", "truncated", "C"]),
        ("last-line", ["D", "truncated", "C"]),
        ("raw-last", ["A", "B", "C"]),
    ],
)
def test_the_panel_disagrees_as_harnesses_do(answers, method, expected):
    cut = {"response": "<think>Maybe B, or", "finish_reason": "length"}
    replies = ["Not C.\nThe answer is D, not A.", cut, "Answer: B\nC is too slow."]
    assert answers(replies, method=method) == expected


def test_settings_hold_the_format_and_the_extractors_version(context):
    expected = {"format": "cwe", "extractor_version": 3, "method": "last", "stop": []}
    assert STAGE.settings(cell("cwe", method="last"), context) == expected


def test_an_unknown_method_gets_a_suggestion(context):
    with pytest.raises(BadInputError, match="Did you mean 'standard'"):
        STAGE.settings(cell(method="standrad"), context)
