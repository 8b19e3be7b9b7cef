"""The schema of the aggregate artifact: one row for each metric, and for each slice of it."""

import polars as pl

AGGREGATES = pl.Schema(
    {
        "slice_by": pl.String(),  # Null for the whole cell.
        "slice": pl.String(),
        "metric": pl.String(),
        "is_primary": pl.Boolean(),
        "higher_is_better": pl.Boolean(),
        "is_fraction": pl.Boolean(),  # Shown as a percentage.
        "value": pl.Float64(),
        "ci_low": pl.Float64(),
        "ci_high": pl.Float64(),
        "ci_method": pl.String(),
        "baseline": pl.Float64(),  # The best constant answer's score.
        "baseline_answer": pl.String(),
        "n_samples": pl.Int64(),
        "n_counted": pl.Int64(),
        "n_answered": pl.Int64(),
        "n_refused": pl.Int64(),
        "n_truncated": pl.Int64(),
        "n_empty": pl.Int64(),
        "n_ambiguous": pl.Int64(),
        "n_no_answer": pl.Int64(),
        "n_errors": pl.Int64(),
        "n_unscored": pl.Int64(),  # The scorer itself failed, as when a judge gives no verdict.
        "n_excluded": pl.Int64(),  # By errata; these are not among n_samples.
        "reliable": pl.Boolean(),
        "pass_verdict": pl.String(),  # pass, fail or undecided, where there is a pass mark.
        "note": pl.String(),  # Why a value is null or unreliable.
    }
)
