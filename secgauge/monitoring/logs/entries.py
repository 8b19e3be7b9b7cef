"""One logged request, whatever its columns are called and however they are nested."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar
from zoneinfo import ZoneInfo

from secgauge.monitoring.logs import values
from secgauge.monitoring.logs.settings import USUAL_COLUMNS, LogSettings
from secgauge.readers import column_key
from secgauge.readers.values import safe_text
from secgauge.tasks.extract.reasoning import split_reasoning
from secgauge.tasks.extract.refusal.detector import is_refusal, refusal_in

T = TypeVar("T")

_MOST_DEPTH = 4
_MOST_LABEL_LENGTH = 200
_FILTERED = ("content_filter", "refusal")
# Under a column of one of these roles, an object holds the value in a field such as these.
_INNER_FIELDS = frozenset({"text", "content", "value", "score", "total", "name"})


class LogRow(NamedTuple):
    """The columns of `LOG_ROWS`."""

    key: bytes
    time: datetime
    user_group: str | None
    served_model: str | None
    fingerprint: str | None
    latency_s: float | None
    tokens: float | None
    cost_usd: float | None
    response_chars: int | None
    refused: bool | None
    rating: float | None
    disliked: bool | None


class Entry(NamedTuple):
    row: LogRow
    prompt: str | None
    response: str | None


class EntryReader:
    def __init__(self, settings: LogSettings) -> None:
        self._settings = settings
        self._zone = ZoneInfo(settings.timezone)
        self._layout = lru_cache(1024)(self._find_layout)
        self.unreadable: Counter[str] = Counter()
        """By role, the number of values that could not be read."""
        self.roles_seen: set[str] = set()

    def read(self, record: Mapping[str, Any]) -> Entry:
        """Return the record's entry, or raise ValueError if it has no readable time."""
        flat = dict(_flattened(record))
        found = {
            role: next((flat[name] for name in names if flat[name] is not None), None)
            for role, names in self._layout(tuple(flat)).items()
        }
        if values.is_blank(found.get("time")):
            raise ValueError("it has no time; name the column with --column time=NAME")
        time = values.moment(found["time"], self._zone, self._settings.time_format)

        def tolerated(role: str, parse: Callable[..., T], *more: float) -> T | None:
            if (value := found.get(role)) is None:
                return None
            try:
                return parse(value, *more)
            except ValueError:
                self.unreadable[role] += 1
                return None

        latency = tolerated("latency_ms", values.amount, 1e-3)
        latency = tolerated("latency_s", values.amount) if latency is None else latency
        parts = [tolerated(role, values.amount) for role in ("input_tokens", "output_tokens")]
        tokens = tolerated("tokens", values.amount)
        if tokens is None and parts != [None, None]:
            tokens = sum(part or 0.0 for part in parts)
        prompt, response = _text(found.get("prompt")), _text(found.get("response"))
        group, model, fingerprint, user, request_id = (
            _label(found.get(role))
            for role in ("user_group", "served_model", "fingerprint", "user", "id")
        )
        # Feedback is no part of a row's identity, because it may be added to the row later.
        rest = request_id or (response or None, latency, tokens, group, model, user)
        key = hashlib.blake2b(ascii((time, prompt or None, rest)).encode(), digest_size=16).digest()
        row = LogRow(
            *(key, time, group, model, fingerprint, latency, tokens),
            tolerated("cost_usd", values.amount),
            None if response is None else len(response),
            _refused(response, found.get("finish_reason")),
            *(tolerated("feedback", values.feedback) or (None, None)),
        )
        return Entry(row, prompt, response)

    def _find_layout(self, columns: tuple[str, ...]) -> dict[str, list[str]]:
        """Return each role's columns: those named in full first, then nested fields."""
        spellings = [(column, _spellings(column)) for column in columns]
        chosen = {column_key(name) for name in self._settings.columns.values()}
        layout = {}
        for role, usual in USUAL_COLUMNS.items():
            given = self._settings.columns.get(role)
            names = [column_key(given)] if given else map(column_key, usual)
            wanted = [name for name in names if given or name not in chosen]
            ranked = sorted(
                (keys.index(name), place, column)
                for place, name in enumerate(wanted)
                for column, keys in spellings
                if name in keys
            )
            if ranked:
                layout[role] = [column for _, _, column in ranked]
        self.roles_seen.update(layout)
        return layout


def _spellings(column: str) -> list[str]:
    outer, _, last = column.rpartition(".")
    return [column_key(each) for each in (column, outer if last in _INNER_FIELDS else last)]


def _flattened(
    record: Mapping[str, Any], prefix: str = "", depth: int = 1
) -> Iterator[tuple[str, Any]]:
    for name, value in record.items():
        if not isinstance(value, dict):
            yield prefix + name, value
        elif depth < _MOST_DEPTH:
            yield from _flattened(value, f"{prefix}{name}.", depth + 1)


def _text(value: object, depth: int = 0) -> str | None:
    """Return the text of the user's last chat message, or of a reply's choices or parts."""
    if value is None or depth > 2 * _MOST_DEPTH:
        return None
    if isinstance(value, dict):
        inner = value.get("message") or value.get("content") or value.get("text") or None
        return _text(inner, depth + 1)
    if isinstance(value, list):
        asked = [each for each in value if isinstance(each, dict) and each.get("role") == "user"]
        texts = (_text(each, depth + 1) for each in asked[-1:] or value)
        return "\n".join(filter(None, texts)) or None
    return safe_text(str(value))


def _label(value: object) -> str | None:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    text = "" if value is None else safe_text(str(value)).strip()
    return text[:_MOST_LABEL_LENGTH] or None


def _refused(response: str | None, finish_reason: object) -> bool | None:
    if finish_reason in _FILTERED:
        return True
    if response is None:
        return None
    visible = split_reasoning(response).visible
    return is_refusal(visible) and refusal_in(visible) is not None
