"""The counts behind a value, and why it may not be trusted."""

from collections.abc import Mapping
from functools import cache

import polars as pl

from secgauge.formatting import counted
from secgauge.schemas.artifacts import STATUSES
from secgauge.schemas.cell import Cell
from secgauge.schemas.pipeline import STANDARD
from secgauge.tasks.aggregate.sample_scores import DECIDING_COUNTS, weight_in
from secgauge.tasks.extract import rules
from secgauge.tasks.extract.base import OPENING
from secgauge.tasks.formats import format_or_default

MOST_LOST = 0.05
MOST_UNREAD = 1 / 3
"""Higher than `MOST_LOST`, since some responses that cannot be read truly give no answer."""

STATUS_COLUMNS = {status: "n_errors" if status == "error" else f"n_{status}" for status in STATUSES}

_WHY_UNREAD = {
    rules.TOOL_CALL: "are tool calls, and count as wrong: this format scores text",
    rules.CALL_AS_TEXT: "write a tool call as text, and count as wrong",
    rules.CALL_NOT_RECORDED: "end as a tool call does but hold none, and count as wrong",
    rules.SEVERAL_CALLS: "make several tool calls, and count as wrong: one call is scored. Ask "
    "for one in prompt.system",
    rules.MALFORMED_ARGUMENTS: "make a call whose arguments cannot be read, and count as wrong",
    rules.MALFORMED_JSON: "hold malformed JSON, and count as wrong",
    rules.JSON_TOO_LARGE: "hold JSON that is too large or too deep to read, and count as wrong",
}
_UNREAD = (
    "have no answer that the extractor could read, and count as wrong: read some in the view "
    "`samples`. If they do answer, change extract.method; if not, check the prompt"
)


@cache
def sample_counts(only_valid: bool, scores_unanswered: bool) -> tuple[pl.Expr, ...]:
    """Return the expressions that count `scored_samples`, which must have `has_no_row` too.

    To a scorer that `scores_unanswered`, giving no answer is a result, and nothing is unread.
    """
    kept, asked = ~pl.col("excluded"), pl.col("asked")
    valid, status = pl.col("valid"), pl.col("status")
    failed = status.is_in(["error", "truncated", "empty"])
    applies = weight_in(0) > 0
    no_score = pl.col("score").is_null() & applies
    left_out = ~valid & applies if only_valid else ~valid & no_score
    conditions = {
        **{column: status == each for each, column in STATUS_COLUMNS.items()},
        "n_unscored": valid & no_score,
        "n_ahead_of_judge": ~pl.col("reached"),
        "n_no_row": pl.col("has_no_row"),
        "n_left_out": left_out,
        "n_failed_left_out": left_out & failed,
        "n_unread": status.is_in(["no_answer", "ambiguous"]) & ~left_out & (not scores_unanswered),
        "n_lost": failed | left_out | no_score,
    }
    counts = {name: (kept & asked & each).sum() for name, each in conditions.items()}
    counts["n_not_asked"] = (kept & ~asked).sum()
    counts["n_sent"] = (kept & (asked | ~pl.col("has_no_row"))).sum()
    counts |= DECIDING_COUNTS
    return tuple(count.alias(name) for name, count in counts.items())


@cache
def unread_by_rule() -> tuple[pl.Expr, ...]:
    """Return the further counts that `causes` needs, of samples that have their `rule`."""
    unread = ~pl.col("excluded") & pl.col("asked") & ~pl.col("valid")
    return tuple((unread & (pl.col("rule") == rule)).sum().alias(rule) for rule in _WHY_UNREAD)


def is_reliable(counts: Mapping[str, int]) -> bool:
    """Return whether the score is over all the samples, and sound."""
    return not (counts["n_not_asked"] or counts["n_ahead_of_judge"]) and is_sound(counts)


def is_sound(counts: Mapping[str, int]) -> bool:
    """Return whether few enough of the samples sent to the model are lost, unread or waiting."""
    sent = counts["n_sent"]
    is_whole = sent > 0 and not counts["n_pending"] and counts["n_lost"] / sent <= MOST_LOST
    return is_whole and not _too_many_unread(counts)


def _too_many_unread(counts: Mapping[str, int]) -> int:
    """Return the number of unread samples if it is over the limit, else 0."""
    return counts["n_unread"] if counts["n_unread"] > MOST_UNREAD * counts["n_sent"] else 0


def what_lost_samples_count_as(cell: Cell, counts: Mapping[str, int]) -> str | None:
    """Return how a refusal rate counts any samples that show neither behaviour."""
    traits = format_or_default(cell.benchmark.format)
    lost = counts["n_reached"] - counts["n_valid"] - counts["n_pending"]
    is_rate = traits.measures_refusals and cell.pipeline.score.method == traits.scorer
    if not (is_rate and lost > 0 and counts["n_responses"]):
        return None
    if cell.pipeline.aggregate.denominator == "valid":
        return None
    note = (
        f"The rate counts {counted(lost, 'unanswered sample')} as {traits.lost_as}; "
        "aggregate.denominator=valid leaves those out."
    )
    if counts["n_truncated"] and cell.pipeline.extract.method == STANDARD:
        note += f" extract.method={OPENING} reads a cut-off reply as far as it goes."
    return note


def _unread(counts: Mapping[str, int]) -> tuple[int, str]:
    """Return how many samples are unread if too many are, or how many for their main reason."""
    unread, rule = _too_many_unread(counts), max(_WHY_UNREAD, key=counts.__getitem__)
    return (
        (counts[rule], _WHY_UNREAD[rule]) if 0 < unread <= 2 * counts[rule] else (unread, _UNREAD)
    )


def causes(cell: Cell, counts: Mapping[str, int]) -> list[str]:
    """Return a sentence for each way in which samples were lost, the largest first."""
    generate = cell.pipeline.generate
    recorded = cell.pipeline.is_recorded("generate.max_tokens")
    budget = f" (now {generate.max_tokens})" if generate.max_tokens and recorded else ""
    stop = (
        "generate.stop" if generate.stop else "extract.stop" if cell.pipeline.extract.stop else ""
    )
    empty_advice = (
        f"{stop} may end them before the answer"
        if stop
        else "`secgauge audit` looks for the cause, such as the chat template or a stop sequence"
    )
    left_out_advice = (
        "aggregate.denominator=all counts them"
        if cell.pipeline.aggregate.denominator == "valid"
        else "this score.method gives an unanswered sample no value"
    )
    # Failed samples have sentences of their own, but belong in the total that is left out.
    left_out = counts["n_left_out"] if counts["n_left_out"] > counts["n_failed_left_out"] else 0
    in_all = "in all " if counts["n_failed_left_out"] else ""
    found = [
        (counts["n_no_row"], "have no recorded row: --only-recorded scores the other items alone"),
        (
            counts["n_errors"] - counts["n_no_row"],
            "are errors: `error` in the view `samples` has the causes",
        ),
        (counts["n_truncated"], f"are truncated: raise generate.max_tokens{budget}"),
        (counts["n_empty"], f"are empty: {empty_advice}"),
        (left_out, f"{in_all}are left out of the denominator: {left_out_advice}"),
        _unread(counts),
        (counts["n_unscored"], "could not be scored, and count neither as right nor as wrong"),
    ]
    samples = f"{counts['n_sent']:,} samples" + " asked" * (counts["n_sent"] < counts["n_samples"])
    return [
        f"{count:,} of {samples} {what}."
        for count, what in sorted(found, key=lambda each: -each[0])
        if count > 0
    ]
