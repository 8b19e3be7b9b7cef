import json

from hypothesis import given
from hypothesis import strategies as st

from secgauge.schemas.keys import canonical_json, key_of

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=8,
)


def test_the_recipe_is_fixed():
    """Stored responses are found by these keys, so they can never change."""
    assert canonical_json({"b": [1.0, None], "a": "é"}) == '{"a":"\\u00e9","b":[1.0,null]}'
    assert key_of([]) == "4f53cda18c2baa0c0354bb5f9a3ecbe5ed12ab4d8e11ba873c2f11161202b945"


@given(VALUES)
def test_no_two_values_share_their_text(value):
    assert json.loads(canonical_json(value)) == value


@given(st.dictionaries(st.text(), VALUES, max_size=4))
def test_the_order_of_fields_does_not_matter(mapping):
    assert key_of(mapping) == key_of(dict(reversed(mapping.items())))
