"""How a provider's attempts are held to a run's limits: each is permitted first, then charged."""

from collections.abc import Callable
from typing import Protocol

from secgauge.providers.base import Attempt, Reply, Request
from secgauge.schemas.artifacts import ABANDONED

_GATEWAY_GAVE_UP = (502, 504, 524)


class Permits(Protocol):
    def permit(self, request: Request, wake: Callable[[], object]) -> bool | None:
        """Return whether an attempt may be made, or None to be asked again soon.

        `wake` may be called, from any thread, once the answer is known.
        """

    def charge(self, request: Request, attempt: Attempt, is_cost_unknown: bool) -> None:
        """Take an attempt that has ended. One of unknown cost may have been billed."""


def may_be_billed(attempt: Attempt) -> bool:
    """Return whether a model may have worked on an attempt that reached its endpoint."""
    status = attempt.http_status
    return status is None or status < 300 or status in _GATEWAY_GAVE_UP or attempt.outcome == "ok"


def abandoned(attempts: list[Attempt]) -> Reply:
    """Return what is stored of a request that the run gave up, so that its cost is on record."""
    return Reply("error", attempts, finish_reason=ABANDONED, error=attempts[-1].error)
