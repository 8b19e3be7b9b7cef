"""The fields of a benchmark whose golds are JSON objects."""

from secgauge.schemas.spec import Spec

MOST_FIELDS = 200
OTHER = "(other)"
"""The one field that counts the values of all fields which the benchmark does not have."""


class JsonField(Spec):
    types: tuple[str, ...] = ()
    """Those of its values or members, by JSON Schema's names. Empty if none was seen."""
    is_list: bool = False
    fields: dict[str, "JsonField"] = {}
    """Those of its objects."""
    entries: "JsonField | None" = None
    """What its objects hold, if their keys are data, as in `{FILE_NAME: HASH}`."""

    @property
    def is_numeric(self) -> bool:
        return "number" in self.types or "integer" in self.types


JsonFields = dict[str, JsonField]
