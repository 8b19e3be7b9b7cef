"""What the gate made of each configuration: a model under a pipeline."""

import polars as pl

from secgauge.formatting import counted
from secgauge.gating.result import ALL_PIPELINES, on_slice
from secgauge.reporting.data import ReportData
from secgauge.reporting.document import Block, Group, Paragraph, Styled, TableBlock, Text, with_code

Configuration = tuple[str, str]

OUTCOME_BADGES = {
    "pass": Styled("pass", "good"),
    "fail": Styled("fail", "bad"),
    "broken": Styled("broken", "warn"),
    "undecided": Styled("undecided", "warn"),
    "skipped": Styled("skipped", "neutral"),
}
_MOST_UNFOLDED = 12
_LABEL = pl.when(~pl.col("decided")).then(pl.lit("undecided")).otherwise("outcome").alias("outcome")


def checks_of(data: ReportData, configuration: Configuration) -> pl.DataFrame:
    """Return a configuration's checks, with `undecided` as an outcome."""
    name, pipeline = configuration
    own = data.checks.filter(pl.col("pipeline").is_in([pipeline, ALL_PIPELINES]), name=name)
    return own.with_columns(_LABEL)


def outcomes(data: ReportData) -> dict[Configuration, str]:
    """Return each configuration's worst outcome over all its benchmarks and rules.

    It is `skipped` if another model was found to be the cheapest that meets them.
    """

    def worst(configuration: Configuration) -> str:
        checks = checks_of(data, configuration)
        found = checks["outcome"]
        otherwise = "skipped" if "cheapest" in checks["rule"] else "pass"
        return next((each for each in ("broken", "fail", "undecided") if each in found), otherwise)

    own = data.checks.filter(pl.col("pipeline") != ALL_PIPELINES)["name", "pipeline"]
    return {each: worst(each) for each in own.unique(maintain_order=True).rows()}


def configuration_title(data: ReportData, configuration: Configuration) -> Text:
    model, pipeline = configuration
    return [Styled(model, "name"), f" under {pipeline}" if data.pipelines[1:] else ""]


def rules(data: ReportData) -> list[Block]:
    checks = data.checks.with_columns(_LABEL)
    if checks.is_empty():
        return []
    told = (
        "A configuration is a model under a pipeline. It passes if it meets every rule on "
        "every benchmark. It is undecided if the items are too few to tell, and broken if errors "
        "or an unreliable or partial score leave that unknown."
    )
    unmet = checks.filter(pl.col("outcome") != "pass")
    if not 0 < len(unmet) <= _MOST_UNFOLDED:
        every = Group("fold", f"All {counted(len(checks), 'check')}", [_table(checks)])
        return [Paragraph(told), every]
    blocks: list[Block] = [Paragraph(told), _table(unmet)]
    if len(met := checks.filter(outcome="pass")):
        blocks.append(Group("fold", f"{counted(len(met), 'check')} passed", [_table(met)]))
    return blocks


def _table(checks: pl.DataFrame) -> TableBlock:
    return TableBlock.of(
        {
            "Outcome": OUTCOME_BADGES[row["outcome"]],
            "Model": Styled(row["name"], "name"),
            "Benchmark": row["benchmark"],
            "Pipeline": row["pipeline"],
            "Rule": [Styled(row["rule"], "code"), on_slice("", row["slice"])],
            "Detail": with_code(row["detail"]),
        }
        for row in checks.to_dicts()
    )
