"""Batching a local model's requests, and turning its outputs into replies."""

import time
from collections import deque
from collections.abc import Sequence

from secgauge.providers.base import Attempt, Receiver, Reply, Request
from secgauge.providers.local.forward import allows_padding
from secgauge.providers.local.logprob_mode import score_labels
from secgauge.providers.local.model import LoadedModel, free_memory, is_out_of_memory
from secgauge.providers.local.prompts import ModelOutput, TokenizedPrompt, prepare
from secgauge.providers.local.text_mode import generate
from secgauge.providers.local.tool_use import split_calls
from secgauge.schemas.messages import names_of

# Prompts of like length waste least on padding, but requests should end in about their order.
_BATCHES_SORTED_TOGETHER = 32
_SECONDS_PER_HOUR = 3600


class Batcher:
    def __init__(
        self, model: LoadedModel, batch_size: int, per_hour: float | None, receiver: Receiver
    ) -> None:
        self._model = model
        self._per_hour = per_hour
        self._receiver = receiver
        self._window = batch_size * _BATCHES_SORTED_TOGETHER
        self._size = batch_size if allows_padding(model) else 1
        self._started_at = time.time()
        self._in_flight = 1

    @property
    def _stopping(self) -> bool:
        return self._receiver.stopping or self._receiver.interrupted

    def answer(self, requests: Sequence[Request]) -> None:
        for start in range(0, len(requests), self._window):
            if self._stopping:
                return
            prompts = [prepare(self._model, r) for r in requests[start : start + self._window]]
            prompts.sort(key=lambda prompt: -len(prompt.tokens))
            self._drain(deque(prompts))

    def _drain(self, waiting: deque[TokenizedPrompt]) -> None:
        while waiting and not self._stopping:
            self._started_at = time.time()
            if fault := self._fault(waiting[0]):
                self._fail(waiting.popleft(), fault)
                continue
            live = [waiting.popleft()]
            while waiting and len(live) < self._size and not self._fault(waiting[0]):
                live.append(waiting.popleft())
            size = self._in_flight = len(live)
            if self._run(live):
                continue
            free_memory()
            if size > 1:
                self._size = size // 2
                waiting.extendleft(reversed(live))
            else:
                self._fail(
                    live[0],
                    f"The {self._model.device} device ran out of memory on this prompt alone. "
                    "Lower generate.max_tokens or prompt.shots, or choose a smaller model.",
                )

    def _fault(self, prompt: TokenizedPrompt) -> str | None:
        if not prompt.tokens:
            return "The prompt is empty, so there is nothing to continue. Check prompt.template."
        if prompt.least_context > self._model.context:
            return (
                f"The prompt has {len(prompt.tokens):,} tokens and does not fit the model's "
                f"context of {self._model.context:,}. Lower prompt.shots, or choose another model."
            )
        return None

    def _run(self, live: list[TokenizedPrompt]) -> bool:
        """Run a batch, taking each prompt out of `live` as it ends; False if memory ran out."""
        steps = score_labels if live[0].continuations else generate
        clock = time.perf_counter()
        try:
            for outputs in steps(self._model, list(live)):
                before, clock = clock, time.perf_counter()
                for prompt in live:
                    prompt.seconds += (clock - before) / len(live)
                for output in outputs:
                    live.remove(output.prompt)
                    self._succeed(output)
                if self._receiver.interrupted:
                    break
        except (RuntimeError, MemoryError) as error:
            if is_out_of_memory(error):
                return False
            raise
        return True

    def _succeed(self, output: ModelOutput) -> None:
        attempt = self._attempt(output.prompt, None)
        attempt.input_tokens = len(output.prompt.tokens)
        attempt.output_tokens = output.output_tokens
        reply = Reply(
            "ok",
            [attempt],
            response=output.response,
            finish_reason=output.finish_reason,
            option_logprobs=output.option_logprobs,
            served_model=self._model.weights.name,
            fingerprint=self._model.fingerprint,
        )
        if tools := output.prompt.request.body.get("tools"):
            reply.raw = output.response
            reply.response, reply.tool_calls = split_calls(output.response, names_of(tools))
        self._receiver.receive(output.prompt.request, reply)

    def _fail(self, prompt: TokenizedPrompt, error: str) -> None:
        reply = Reply("error", [self._attempt(prompt, error)], error=error)
        self._receiver.receive(prompt.request, reply)

    def _attempt(self, prompt: TokenizedPrompt, error: str | None) -> Attempt:
        per_hour = self._per_hour
        return Attempt(
            self._started_at,
            "error" if error else "ok",
            prompt.seconds,
            error=error,
            cost_usd=None if per_hour is None else per_hour * prompt.seconds / _SECONDS_PER_HOUR,
            in_flight=self._in_flight,
        )
