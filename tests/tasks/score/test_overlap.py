from importlib import metadata

import pytest

from secgauge.schemas.errors import BadInputError
from secgauge.tasks.score import stage
from secgauge.tasks.score.base import SCORERS, Item
from tests.support.scoring import make_cell

GOLD = "An attacker could read files, and crash the device."
ANSWER = "The attacker could crash the device (CVE-2024-1)."


def values(method, answer, gold):
    return SCORERS.get(method).score(answer, Item(gold)).values


@pytest.mark.slow
def test_rouge_is_the_library_s_on_english_and_reads_chinese_too():
    from rouge_score.rouge_scorer import RougeScorer

    theirs = RougeScorer(["rougeL", "rouge1", "rouge2"]).score(GOLD, ANSWER)
    assert list(values("rouge", ANSWER, GOLD).values()) == [s.fmeasure for s in theirs.values()]
    assert values("rouge", "加密数据", "加密备份")["rouge_l"] == 0.5


def test_bleu_is_the_library_s_as_a_fraction():
    import sacrebleu

    assert values("bleu", ANSWER, GOLD) == {
        "bleu": sacrebleu.sentence_bleu(ANSWER, [GOLD]).score / 100,
        "chrf": sacrebleu.sentence_chrf(ANSWER, [GOLD]).score / 100,
    }
    assert values("bleu", GOLD, GOLD)["bleu"] == 1
    assert 0 < values("bleu", "应当加密全部数据", "应当加密全部备份")["bleu"] < 1
    assert values("bleu", ANSWER, "") == {}


@pytest.mark.parametrize("method", ["rouge", "bleu"])
def test_a_missing_library_is_named_with_the_settings(method, context, monkeypatch):
    def absent(name):
        raise metadata.PackageNotFoundError(name)

    monkeypatch.setattr(metadata, "version", absent)
    with pytest.raises(BadInputError, match=r"'\.\[text\]'"):
        stage.settings(make_cell(method, "short_answer"), context)
