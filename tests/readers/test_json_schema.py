import json
from functools import reduce

import pytest

from secgauge.readers.json_schema import checked_schema, inlined, read_schema, violation_finder
from secgauge.schemas.errors import BadInputError

TEXT = {"type": "string"}


def of(part, **more):
    return {"type": "object", "properties": {"a": part}, **more}


def doubling(levels):
    parts = {str(n): {"allOf": [{"$ref": f"#/$defs/{n + 1}"}] * 2} for n in range(levels)}
    return of({"$ref": "#/$defs/0"}, **{"$defs": parts | {str(levels): TEXT}})


@pytest.mark.parametrize(
    ("schema", "said"),
    [
        (of({"type": "text"}), r"not a valid JSON Schema at \$\.properties\.a\.type"),
        ({"type": "array"}, "must describe an object"),
        ({"ips": ["string"]}, "must describe an object"),
        ([], "no JSON Schema"),
        (of({"$ref": "https://schemas.example/a.json"}), "nothing is fetched"),
        (of({"$ref": "other.json#/a"}), "nothing is fetched"),
        (of({"$ref": "#/$defs/absent"}), "names no part"),
        (of({"$ref": "#"}), "part of what it names"),
        (of({"$ref": "#/properties/a"}), "part of what it names"),
        (of({"$dynamicRef": "#a"}), "not supported"),
        (of({"pattern": "(?=a)"}), "without lookaround"),
        (doubling(12), "over 2,000 parts"),
        (reduce(lambda inner, _: of(inner), range(2000), TEXT), "nested over 32 deep"),
    ],
    ids=range(13),
)
def test_an_unusable_schema_is_refused(schema, said, offline):
    with pytest.raises(BadInputError, match=f"^s.json: .*{said}"):
        checked_schema(schema, "s.json")


def test_references_are_written_out_and_a_field_may_be_named_like_a_keyword():
    schema = {"properties": {"$ref": TEXT, "b": {"$ref": "#/$defs/t"}}, "$defs": {"t": TEXT}}
    assert inlined(schema) == {"properties": {"$ref": TEXT, "b": TEXT}}


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        (of({"pattern": r"^[\w.-]{1,253}$"}), {"a": "a.b"}, {"a": "é"}),
        (of({"pattern": "^(a+)+$"}), {"a": "aa"}, {"a": "a" * 5000 + "!"}),
        (of({"uniqueItems": True}), {"a": [{"b": 1}, {"b": 2}]}, {"a": [{"b": 1}, {"b": 1}]}),
        (of(TEXT, patternProperties={"^x": TEXT}), {"x1": ""}, {"x1": 1}),
        (of(TEXT, patternProperties={"^x": {}}, additionalProperties=False), {"x": 1}, {"y": 1}),
        (of({"format": "ipv4"}, required=["a"]), {"a": "192.0.2[.]7"}, {}),
        (
            of({"items": [TEXT]}, **{"$schema": "http://json-schema.org/draft-07/schema#"}),
            {"a": ["", 1]},
            {"a": [1]},
        ),
    ],
    ids=range(7),
)
def test_values_are_checked(schema, good, bad):
    find = violation_finder(checked_schema(schema, "s"), null_is_absent=False)
    assert find(good) is None and find(bad) is not None


def test_null_may_stand_only_for_a_field_that_is_not_required():
    assert violation_finder(of(TEXT), null_is_absent=True)({"a": None}) is None
    assert violation_finder(of(TEXT), null_is_absent=False)({"a": None})
    assert violation_finder(of(TEXT, required=["a"]), null_is_absent=True)({"a": None})


@pytest.mark.parametrize("name", ["s.json", "s.yaml"])
def test_a_file_as_windows_saves_it(tmp_path, name):
    (tmp_path / name).write_text(json.dumps(of(TEXT), indent=1), "utf-16", newline="\r\n")
    assert read_schema(tmp_path / name) == of(TEXT)
