"""Where a provider's replies go: to the journal, the run's budget and the progress bar."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any

from secgauge.providers.base import Attempt, Reply, Request
from secgauge.providers.token_bounds import token_bounds
from secgauge.schemas.artifacts import ABANDONED
from secgauge.schemas.keys import canonical_json
from secgauge.schemas.settings import GenerateSettings
from secgauge.store.journal import Journal
from secgauge.tasks.context import Control
from secgauge.tasks.generate.cache import CachedResponses
from secgauge.tasks.generate.early_stop import EarlyStop
from secgauge.tasks.scheduling.purse import TOKENS_WITHOUT_BUDGET, Purse

_REPLY_FIELDS = [field.name for field in fields(Reply)]
_ATTEMPT_FIELDS = [field.name for field in fields(Attempt)]
_BYTES_PER_TOKEN_IN_A_LINE = 12
"""A line has each token twice, as text and in the raw reply, with JSON's escapes."""


@dataclass
class StoringReceiver:
    """It is also the permits of its requests, each of which needs money and room on the disk."""

    cache: CachedResponses
    journal: Journal
    purse: Purse
    control: Control
    advance: Callable[[int], None]
    early_stop: EarlyStop | None

    def permit(self, request: Request, wake: Callable[[], object]) -> bool | None:
        if not (has_money := self.purse.permit(request, wake)):
            self.journal.release(request.key)  # The money may be held by one that waits for room.
        return has_money and admit(self.journal, request, self.cache.batch.settings)

    def charge(self, request: Request, attempt: Attempt, is_cost_unknown: bool) -> None:
        self.purse.charge(request, attempt, is_cost_unknown)

    def receive(self, request: Request, reply: Reply) -> None:
        self.journal.add(
            journal_row(request, reply, self.cache.batch.asked_by, self.cache.batch.model.name)
        )
        self.purse.release(request)
        if reply.outcome == "error" and reply.finish_reason == ABANDONED:
            return
        self.settle(request.key, reply, reply.attempts[-1].http_status if reply.attempts else None)
        self.advance(1)

    def settle(self, key: str, reply: Reply, http_status: int | None) -> None:
        """Take note of a reply that has been journalled, here or by a worker."""
        self.cache.settled.add(key)
        if reply.outcome != "error":
            self.control.working_models.add(self.cache.batch.model.shown_as)
        if self.early_stop and not self.early_stop.passed:
            is_text = reply.outcome == "ok" and not reply.tool_calls
            if is_text and self.cache.is_error(key, reply.response or ""):
                reply = Reply("error", error=reply.response)
            self.early_stop.see(reply, http_status)

    @property
    def stopping(self) -> bool:
        return bool(
            self.control.reason_to_stop(self.cache.batch.model.shown_as)
            or self.journal.failure
            or (self.early_stop and self.early_stop.tripped)
        )

    @property
    def interrupted(self) -> bool:
        return self.control.interrupted


def admit(journal: Journal, request: Request, settings: GenerateSettings) -> bool | None:
    """Hold room for the longest line that a request can have, as `Journal.admit` does."""
    return journal.admit(request.key, _longest_line(request, settings))


def admit_all(
    journal: Journal, request: Request, settings: GenerateSettings, concurrency: int
) -> None:
    """Keep room for so many like `request`, for a provider that asks for no permits."""
    journal.admit("in flight", concurrency * _longest_line(request, settings))


def _longest_line(request: Request, settings: GenerateSettings) -> int:
    bounds = token_bounds(request.body, settings.max_tokens)
    tokens = TOKENS_WITHOUT_BUDGET if bounds.output is None else bounds.output
    return 4096 + 3 * bounds.input + _BYTES_PER_TOKEN_IN_A_LINE * tokens


def journal_row(request: Request, reply: Reply, asked_by: str, model: str) -> dict[str, Any]:
    """Return what is stored of a reply. The request names its model, for the view `spending`."""
    return {
        **{name: getattr(reply, name) for name in _REPLY_FIELDS},
        "response_key": request.key,
        "asked_by": asked_by,
        "request": canonical_json({"model": model} | request.body),
        "attempts": [_attempt_row(attempt) for attempt in reply.attempts],
    }


def _attempt_row(attempt: Attempt) -> dict[str, Any]:
    row = {name: getattr(attempt, name) for name in _ATTEMPT_FIELDS}
    row["started_at"] = int(attempt.started_at * 1_000_000)
    return row
