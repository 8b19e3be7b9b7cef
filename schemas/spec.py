"""The base of every spec, and validation that speaks to the person who wrote the file."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    JsonValue,
    ValidationError,
    model_validator,
)

from secgauge.schemas.errors import BadInputError, suggestion

_MOST_PROBLEMS_SHOWN = 5


def _listed(value: object) -> object:
    if value is None:
        return []
    return [value] if isinstance(value, str | dict) else value


ONE_OR_MANY = BeforeValidator(_listed)
"""For a list, where one value alone stands for a list of one."""
Texts = Annotated[list[str], ONE_OR_MANY]


def _fraction(value: object) -> object:
    if isinstance(value, str) and value.strip().endswith("%"):
        return float(value.strip().removesuffix("%")) / 100
    return value


OR_PERCENT = BeforeValidator(_fraction)
"""For a fraction, which may be written as `2%`."""


def _split(value: object) -> object:
    return [part.strip() for part in value.split(",")] if isinstance(value, str) else _listed(value)


Names = Annotated[list[str], BeforeValidator(_split)]
"""A list, which may be written as one text with commas."""


def _with_text_keys(value: object, depth: int = 2) -> object:
    if not (depth and isinstance(value, dict)):
        return value
    texts = [str(key).lower() if isinstance(key, int | float) else key for key in value]
    if len(set(texts)) < len(texts):
        return value
    return {k: _with_text_keys(v, depth - 1) for k, v in zip(texts, value.values(), strict=True)}


FieldValue = Annotated[JsonValue, BeforeValidator(_with_text_keys)]
"""The value of a pipeline field. Within it, a key such as `1` or `true` may name a class."""


IS_PATH: dict[str, JsonValue] = {"format": "path"}
"""As a field's `json_schema_extra`: the value names a file, relative to where it was written."""


class Spec(BaseModel):
    """Frozen, and strict about field names, so that a typing slip is never ignored."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        defer_build=True,
    )
    short_form: ClassVar[str | None] = None
    """The field that a text given in place of the whole spec stands for."""

    @model_validator(mode="before")
    @classmethod
    def _known_fields(cls, data: Any) -> Any:
        if isinstance(data, str) and cls.short_form:
            return {cls.short_form: data}
        if isinstance(data, Mapping):
            known = {field.alias or name for name, field in cls.model_fields.items()}
            for name in data:
                if name not in known:
                    raise ValueError(f"unknown field {name!r}. {suggestion(str(name), known)}")
        return data


S = TypeVar("S", bound=BaseModel)


def validate(spec: type[S], data: object, place: str) -> S:
    """Return `data` as a `spec`. An error begins with `place`, and names each wrong field."""
    try:
        return spec.model_validate(data)
    except ValidationError as error:
        problems = [_describe(problem) for problem in error.errors()[:_MOST_PROBLEMS_SHOWN]]
        raise BadInputError(f"{place}: {'; '.join(problems)}") from None


def _describe(problem: Mapping[str, Any]) -> str:
    path = "".join(
        f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in problem["loc"]
    ).lstrip(".")
    cause = str(problem["msg"]).removeprefix("Value error, ")
    given = problem["input"]
    if problem["type"] not in ("value_error", "missing") and not isinstance(given, dict | list):
        cause += f", not {repr(given)[:80]}"
    return f"{path}: {cause}" if path else cause
