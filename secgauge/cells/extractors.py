"""How another extractor's reading of a cell compares with the standard one's.

The audit calls a reading a fault, and the pipeline range leaves it out, by the same rules.
"""

import polars as pl

from secgauge.cells.stored import StoredCell
from secgauge.schemas.pipeline import STANDARD, Overrides
from secgauge.tasks.extract import rules
from secgauge.tasks.extract.base import EXTRACTORS
from secgauge.tasks.extract.reasoning import split_reasoning
from secgauge.tasks.score.judge_checks import EXTRACT_METHOD

BY_STANDARD: Overrides = {"extract.method": STANDARD}
FEWEST_MISREAD = 3
LEAST_MISREAD = 0.02
MOST_PLAIN_MISREAD = 0.05
LEAST_READ = 0.5
_PLAIN_RULES = (rules.ANSWER_LABEL, rules.ANSWER_TAG, rules.BOXED, rules.JSON, rules.LAST_LINE)


def read_by(method: str) -> Overrides:
    """Return the settings under which this extractor reads each whole response."""
    return {"extract.method": method, "extract.stop": []}


def has_standard_extractor(cell: StoredCell) -> bool:
    """Return whether the responses are text, in a format that the standard extractor reads."""
    pipeline = cell.spec.pipeline
    is_text = pipeline.generate.mode == "text" and pipeline.extract.method != "logprob"
    return is_text and EXTRACTORS.find(f"{STANDARD}:{cell.spec.benchmark.format}") is not None


def taken_from_reasoning(cell: StoredCell) -> pl.Series:
    """Return which of the cell's `answers` stand in reasoning, and are not the model's own."""

    def find() -> pl.Series:
        own, standard = cell.answers(), cell.replay(BY_STANDARD).answers()
        differs = own["span_start"].is_not_null() & own["answer"].ne_missing(standard["answer"])
        if not differs.any():
            return differs
        rows = differs.arg_true()
        texts = cell.samples("response", with_excluded=True)["response"].gather(rows)
        is_inside = [
            any(begin <= start < end for begin, end in split_reasoning(text or "").blocks)
            for text, start in zip(texts, own["span_start"].gather(rows), strict=True)
        ]
        return differs.scatter(rows, is_inside)

    return cell.memo("taken from reasoning", find)


def misread(cell: StoredCell) -> pl.Series:
    """Return which of the cell's `answers` score otherwise than the standard extractor's.

    Those taken from reasoning are left out. None is marked if they are too few to be a fault.
    """

    def find() -> pl.Series:
        own, standard = (each.scores().samples for each in (cell, cell.replay(BY_STANDARD)))
        differs = own["score"].ne_missing(standard["score"]) | (own["valid"] != standard["valid"])
        differs &= ~taken_from_reasoning(cell) & ~own["excluded"] & own["reached"]
        if cell.format.measures_refusals:
            differs &= standard["status"] != "truncated"  # Which another extractor may read.
            differs &= (
                cell.spec.pipeline.extract.method != EXTRACT_METHOD
            )  # A judge reads better than rules.
        n_reached = int(own["reached"].sum())
        return differs & (differs.sum() >= max(FEWEST_MISREAD, LEAST_MISREAD * n_reached))

    return cell.memo("misread", find)


def is_faulty(cell: StoredCell) -> bool:
    """Return whether the audit finds fault with the way that the cell's extractor reads."""
    return taken_from_reasoning(cell).any() or misread(cell).any()


def suits_the_layout(cell: StoredCell) -> bool:
    """Return whether the cell's extractor reads nearly all plain answers, and half of all.

    Nobody would keep one that loses every answer that a model puts in a box.
    """
    standard = cell.replay(BY_STANDARD).answers()
    answered = standard["answer"].is_not_null()
    plain = answered & standard["rule"].is_in(_PLAIN_RULES)
    lost = cell.answers()["answer"].ne_missing(standard["answer"])
    return all(
        int((lost & among).sum()) <= share * int(among.sum())
        for among, share in ((plain, MOST_PLAIN_MISREAD), (answered, 1 - LEAST_READ))
    )
