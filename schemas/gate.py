"""Acceptance rules, written before a run is judged by them."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, model_validator

from secgauge.schemas.spec import Spec

PREVIOUS = "previous"


def _fraction(value: object) -> object:
    if isinstance(value, str) and value.strip().endswith("%"):
        return float(value.strip().removesuffix("%")) / 100
    return value


def _ids(value: object) -> object:
    return [value] if isinstance(value, str | int) else value


_Percent = BeforeValidator(_fraction)


class Limits(Spec):
    min_score: Annotated[float | None, _Percent] = Field(
        None,
        description="The score's whole 95% interval must be at least this good. Where lower is "
        "better, it must lie at or below this.",
    )
    max_regression: Annotated[float | None, _Percent] = Field(
        None,
        ge=0,
        description="Fail when the score is shown to be worse than the baseline's by more than "
        "this margin, in the metric's units: 0.02 is 2 points. With a baseline it defaults to 0.",
    )
    metric: str | None = Field(
        None, description="The metric for those two rules; the primary one unless given."
    )
    max_error_rate: Annotated[float | None, _Percent] = Field(
        None,
        ge=0,
        le=1,
        description="With a larger share of failed requests, the run is broken; 0 unless given.",
    )
    max_refusal_rate: Annotated[float | None, _Percent] = Field(
        None, ge=0, le=1, description="The largest share of samples that may be refused."
    )
    max_latency_p95_s: float | None = Field(
        None, gt=0, description="Seconds within which 95% of the responses must arrive."
    )
    max_cost_per_correct_usd: float | None = Field(
        None, ge=0, description="US dollars that a correct answer may cost."
    )
    must_pass: Annotated[list[str] | None, BeforeValidator(_ids)] = Field(
        None,
        description="Ids of the items that must get full marks in every repeat. Lists add up.",
    )
    no_findings: Literal["high", "medium", "low"] | None = Field(
        None, description="Fail on an audit finding of this severity or a higher one."
    )

    @model_validator(mode="before")
    @classmethod
    def _true_means_high(cls, data: Any) -> Any:
        if isinstance(data, dict) and isinstance(data.get("no_findings"), bool):
            return data | {"no_findings": "high" if data["no_findings"] else None}
        return data


class ScopedLimits(Limits):
    """Limits for some cells alone. They replace the gate's own, and later ones earlier ones."""

    benchmark: str | None = Field(None, description="A benchmark or a family.")
    model: str | None = Field(None, description="A model, by its label if it has one.")
    pipeline: str | None = Field(None, description="A pipeline.")


class GateRules(Limits):
    baseline: str | None = Field(
        None,
        description="The run to compare with: an id, a name, or `previous` for the suite's last "
        "complete run before the one judged. With `max_regression` it defaults to `previous`.",
    )
    false_alarm_rate: Annotated[float, _Percent] = Field(
        0.025,
        gt=0,
        lt=0.5,
        description="The chance, at most, that an unchanged model fails on regression, over all "
        "cells together.",
    )
    rules: list[ScopedLimits] = Field(
        [], description="Limits for one benchmark, family, model or pipeline."
    )
