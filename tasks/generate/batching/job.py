"""One batch, from its record to its stored results. Any process can take it up after any step."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from secgauge.providers.batch.base import BatchStatus
from secgauge.providers.batch.client import CallError
from secgauge.providers.batch.endpoint import BatchEndpoint
from secgauge.providers.batch.support import at_batch_price
from secgauge.providers.lookup import provider_for
from secgauge.schemas.batch import BatchRecord
from secgauge.schemas.errors import BadInputError
from secgauge.schemas.model import ModelSpec
from secgauge.store.batches import BatchFolder, recorded_batches
from secgauge.tasks.generate.batching.collecting import Collector

GRACE_S = 15.0
"""How long after a call without a clear reply its batch may still turn up at the provider."""
RETENTION_S = 29 * 86_400


def endpoint_for(record: BatchRecord | None, model: ModelSpec | None = None) -> BatchEndpoint:
    """Return the batch API of `model`, whose key is at hand, or else of the record's model."""
    for each in filter(None, (model, record.model if record else None)):
        if provider := at_batch_price(provider_for(each)):
            return BatchEndpoint(provider.address)
    raise BadInputError("A batch's record names a model that has no batch API.")


class BatchJob:
    """Its methods raise `CallError` if a call fails, and can then be called again."""

    def __init__(self, folder: BatchFolder, record: BatchRecord, endpoint: BatchEndpoint) -> None:
        self.folder, self.record, self.endpoint = folder, record, endpoint
        self.status: BatchStatus | None = None
        """What the provider said last."""
        self.was_running = False
        """Whether this process saw it under way, so that a cancellation is news."""

    def submit(self, lines: Sequence[bytes], stopping: Callable[[], bool]) -> None:
        """Create the recorded batch. The caller holds its lock."""
        api = self.endpoint.api
        try:
            prepared = api.prepare(self.record, lines)
            if stopping():
                self._update(prepared=prepared, state="unsent")
                return
            self._update(prepared=prepared, sent_at=time.time())
            self.status, self.was_running = api.create(self.record, lines), True
            self._update(batch_id=self.status.batch_id)
        except CallError as error:
            if self.record.sent_at is None or error.had_no_effect:
                is_clean = error.had_no_effect and not self.record.prepared
                state = "too_large" if error.status == 413 and len(lines) > 1 else "unsent"
                self._update(state=state, is_cleared=is_clean)
            else:
                self.was_running = True
            raise
        finally:
            with suppress(CallError):
                self._clear()

    def advance(self, payer: Callable[[str], str], stopping: Callable[[], bool]) -> None:
        """Look at the batch once and, if it has ended, store its results.

        `payer` returns who is charged for a response, given who submitted its request.
        """
        with self.folder.locked() as is_mine:
            self._read()
            if not is_mine:
                self.was_running |= self.record.is_open and self.status is None
            elif self.record.is_open:
                self._advance(payer, stopping)
                with suppress(CallError):
                    self._clear()

    def cancel(self) -> bool:
        """Ask the provider to stop. Return False if it is not yet known which batch is ours."""
        with self.folder.locked(give_up=lambda: False):
            self._read()
            try:
                status = self._look() if self.record.is_open else None
            except CallError as error:
                if error.status != 404:
                    raise
                self._update(state="lost")
                return True
            if status and status.state == "open" and not status.is_cancelling:
                self.endpoint.api.cancel(status.batch_id)
            return bool(self.record.batch_id) or not self.record.is_open

    def clear(self) -> None:
        """Delete the provider's copies, once the results are stored."""
        with self.folder.locked() as is_mine:
            self._read()
            if is_mine:
                try:
                    self._clear()
                except CallError as error:
                    self._update(is_cleared=not error.may_pass)
                    raise

    def _advance(self, payer: Callable[[str], str], stopping: Callable[[], bool]) -> None:
        try:
            status = self._look()
            if status and status.state != "open":
                collector = Collector(self.folder, self.record, self.endpoint, status, payer)
                self._update(**collector.collect(stopping))
            elif status:
                self.was_running |= not status.is_cancelling
        except CallError as error:
            # Before then, the likelier cause is the key of another account.
            if error.status != 404 or time.time() - self.record.recorded_at < RETENTION_S:
                raise
            self._update(state="lost")

    def _look(self) -> BatchStatus | None:
        """Return the batch's status, or None if it does not exist or has yet to be found."""
        record, api = self.record, self.endpoint.api
        if record.batch_id:
            self.status = api.status(record.batch_id)
            return self.status
        if record.sent_at is None:
            self._update(state="unsent")
            return None
        others = {each.batch_id for _, each in recorded_batches(self.folder.store) if each.batch_id}
        search, now = api.find(record, others), time.time()
        if search.found:
            self.status = search.found
            self._update(batch_id=search.found.batch_id)
        elif not search.is_undecided:
            call_ended = min(record.missed_at or now, record.sent_at + record.model.timeout_s)
            if now - call_ended >= GRACE_S:
                self._update(state="unsent")
            elif record.missed_at is None:
                self._update(missed_at=now)
        return search.found

    def _clear(self) -> None:
        if not (self.record.is_open or self.record.is_cleared):
            self.endpoint.api.clear(self.record)
            self._update(is_cleared=True)

    def _read(self) -> None:
        # A record is removed only once another process has finished with its batch.
        finished = {"state": "completed", "is_cleared": True}
        self.record = self.folder.record() or self.record.model_copy(update=finished)

    def _update(self, **changes: Any) -> None:
        self.record = self.record.model_copy(update=changes)
        self.folder.save(self.record)
