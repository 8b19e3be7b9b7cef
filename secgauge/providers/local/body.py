"""A request to a local model: all that decides its response, and nothing about batching."""

from collections.abc import Sequence
from typing import Any

from pydantic import Field, JsonValue, ValidationError

from secgauge.providers.apis.base import plain_prompt
from secgauge.providers.base import Adjustment, Query
from secgauge.schemas.errors import BadInputError, suggestion
from secgauge.schemas.settings import GenerateSettings
from secgauge.schemas.spec import Spec

_TEXT_FIELDS = ("max_tokens", "temperature", "top_p", "top_k", "seed", "stop")


class _Extra(Spec):
    """The fields that `generate.extra` may hold, under vLLM's names for them."""

    chat_template_kwargs: dict[str, JsonValue] | None = None
    min_p: float | None = Field(None, ge=0, le=1)
    repetition_penalty: float | None = Field(None, gt=0)


def request_body(
    query: Query, settings: GenerateSettings, adjustments: Sequence[Adjustment]
) -> dict[str, Any]:
    body: dict[str, Any] = {"reasoning_effort": settings.reasoning_effort, **_extra(settings)}
    if settings.chat_template:
        body["messages"] = list(query.messages)
    else:
        body["prompt"] = plain_prompt(query, settings)
    body["tools"] = list(query.tools)
    if settings.mode == "text":
        body |= {name: getattr(settings, name) for name in _TEXT_FIELDS}
    elif query.labels:
        body["labels"] = list(query.labels)
    else:
        raise BadInputError(
            "generate.mode 'logprob' needs items with options. Set generate.mode to 'text'."
        )
    dropped = {each.field for each in adjustments if each.action == "drop"}
    return {
        name: value
        for name, value in body.items()
        if value not in (None, []) and f"generate.{name}" not in dropped
    }


def _extra(settings: GenerateSettings) -> dict[str, Any]:
    if not settings.extra:
        return {}
    for name in settings.extra.keys() - _Extra.model_fields.keys():
        raise BadInputError(
            f"generate.extra: a local model takes no {name!r}. "
            f"{suggestion(name, _Extra.model_fields)}"
        )
    try:
        return _Extra.model_validate(settings.extra).model_dump()
    except ValidationError as error:
        first = error.errors()[0]
        raise BadInputError(f"generate.extra.{first['loc'][0]}: {first['msg']}.") from None
