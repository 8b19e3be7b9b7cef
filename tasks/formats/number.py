"""A number, written in decimal with no needless zeros."""

import re
from decimal import Decimal

from secgauge.tasks.formats.base import FORMATS, Format, Key, UnreadableKeyError, ask

_NUMBER = re.compile(
    r"[-+]?(?:[0-9]{1,40}(?:[.,][0-9]{0,40})?|\.[0-9]{1,40})(?:[eE][-+]?[0-9]{1,2})?"
)
_GROUPED = re.compile(r"[-+]?[0-9]{1,3}(?:(?:,[0-9]{3}){2,12}|(?:,[0-9]{3}){1,12}\.[0-9]{1,40})")
_THOUSANDS_OR_DECIMALS = re.compile(r"[-+]?[1-9][0-9]{0,2},[0-9]{3}")


def _plain(text: str) -> str | None:
    text = text.replace("−", "-")
    if _GROUPED.fullmatch(text):
        return text.replace(",", "")
    return text.replace(",", ".") if _NUMBER.fullmatch(text) else None


def _gold(key: Key) -> str:
    if _THOUSANDS_OR_DECIMALS.fullmatch(key.text):
        raise UnreadableKeyError("a number without a comma, which may mark thousands or decimals")
    plain = _plain(key.text)
    if plain is None:
        raise UnreadableKeyError("a number, such as 7.5")
    return f"{Decimal(plain).normalize() + 0:f}"


FORMATS.add("number", Format(ask("{{ question }}", "one number"), "number", _gold, _plain))
