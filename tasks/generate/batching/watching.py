"""Waiting for one batch: when to look again, what to show, and when to give up on the network."""

import time
from collections.abc import Callable
from contextlib import ExitStack

from secgauge.formatting import counted
from secgauge.providers.base import EndpointError
from secgauge.providers.batch.client import CallError
from secgauge.tasks.context import Context
from secgauge.tasks.generate.batching.job import BatchJob

FIRST_POLL_S = 0.5
LONGEST_POLL_S = 60.0
_GROWTH = 1.5
_DENIALS_THAT_STOP = 3
"""A batch can be unknown for a moment after it was created."""


class Watch:
    def __init__(self, job: BatchJob, context: Context, is_new: bool) -> None:
        self.job, self._context = job, context
        self.has_looked = is_new
        """Whether this run has learned how the batch stands."""
        self._wait_s = FIRST_POLL_S
        self._due = time.monotonic() + (FIRST_POLL_S if is_new else 0.0)
        self._failing_since: float | None = None
        self._denials = self._shown = 0
        self._display = ExitStack()
        self._advance: Callable[[int], None] | None = None

    @property
    def has_ended(self) -> bool:
        return not self.job.record.is_open

    def poll(self, stopping: Callable[[], bool], is_last: bool = False) -> None:
        """Look at the batch if that is due. Raise `EndpointError` once looking is hopeless."""
        if self.has_ended or time.monotonic() < self._due:
            return
        wait_s = self._wait_s = min(self._wait_s * _GROWTH, LONGEST_POLL_S)
        try:
            self.job.advance(self._context.control.series.payer, stopping)
        except CallError as error:
            self._bear(error, is_last)
            wait_s = max(wait_s, error.fault.retry_after_s or 0.0)
        else:
            if not (self.has_looked or self.has_ended):
                record = self.job.record
                self._context.reporter.say(
                    f"{record.model.shown_as}: batch {record.name} of an earlier run is still "
                    f"open, so its {counted(record.n_requests, 'request')} will not be sent again."
                )
            self._failing_since, self._denials, self.has_looked = None, 0, True
            self._show()
        self._due = time.monotonic() + wait_s

    def close(self) -> None:
        self._display.close()

    def _bear(self, error: CallError, is_last: bool) -> None:
        job, now = self.job, time.monotonic()
        if self._failing_since is None:
            self._failing_since = now
        self._denials += not error.may_pass or (is_last and not self.has_looked)
        is_lasting = now - self._failing_since > job.endpoint.model.deadline_s
        if self._denials < _DENIALS_THAT_STOP and not is_lasting:
            return
        name = job.record.name
        told = job.endpoint.error(error, f"give batch {name}")
        if error.status == 404:
            raise EndpointError(
                f"{told} Use a key of the account that submitted it, or give the batch up with "
                f"`secgauge batches --cancel {name}`."
            )
        raise told

    def _show(self) -> None:
        record, status = self.job.record, self.job.status
        if not record.is_open:
            return
        if self._advance is None:
            title = f"{record.model.shown_as}, batch {record.name}"
            progress = self._context.reporter.progress(title, record.n_requests)
            self._advance = self._display.enter_context(progress)
        done = min(status.n_done, record.n_requests) if status else 0
        self._advance(done - self._shown)
        self._shown = done
