"""The probabilities of classes whose names take several tokens."""

from math import exp, log

import pytest

from secgauge.providers.apis.chat import ChatApi
from secgauge.providers.base import Query
from secgauge.providers.class_tokens import exclusive
from secgauge.schemas.settings import GenerateSettings

LOGPROB = GenerateSettings(mode="logprob")
FOUR = ("true_positive", "true_negative", "false_positive", "false_negative")


def shares(labels, *positions, legacy=False):
    """Each position is its tokens' probabilities, and the first token is the one written."""
    tops = [{token: log(share) for token, share in each.items()} for each in positions]
    written = [next(iter(each)) for each in tops]
    content = [
        {"token": token, "top_logprobs": [{"token": t, "logprob": p} for t, p in top.items()]}
        for token, top in zip(written, tops, strict=True)
    ]
    logprobs = {"tokens": written, "top_logprobs": tops} if legacy else {"content": content}
    body = ChatApi().body(Query([{"role": "user", "content": "?"}], labels), LOGPROB, ())
    assert body["max_tokens"] >= len(positions)
    choice = {"message": {"content": "".join(written)}, "logprobs": logprobs}
    found = ChatApi().read({"choices": [choice]}, body).option_logprobs
    return [each and pytest.approx(exp(each)) for each in found]


def test_a_first_token_counts_for_the_one_name_that_it_begins():
    first = {"Ph": 0.5, " phishing": 0.2, "The": 0.1, "leg": 0.15, "**": 0.05}
    assert shares(("legitimate", "phishing", "theft"), first) == [0.15, 0.7, None]


@pytest.mark.parametrize("legacy", [False, True])
def test_a_shared_first_token_is_followed_or_else_shared(legacy):
    positions = {"true": 0.8, "false": 0.2}, {"_": 1.0}, {"negative": 0.75, "pos": 0.25}
    assert shares(FOUR, *positions, legacy=legacy) == [0.2, 0.6, 0.1, 0.1]


def test_a_name_that_begins_another_gets_only_the_replies_that_end_there():
    labels = ("benign", "benign true positive", "malicious")
    first = {"**": 0.5}, {"Benign": 0.8, "Mal": 0.2}
    assert shares(labels, *first, {" true": 0.6, "**": 0.3, ".": 0.1}) == [0.16, 0.24, 0.1]
    assert shares(labels, *first) == [0.4, None, 0.1]
    whole = exclusive(labels, [log(0.5), log(0.4), log(0.1)])
    assert [exp(each) for each in whole] == pytest.approx([0.1, 0.4, 0.1])
