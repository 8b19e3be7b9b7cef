"""One attempt at a user's function: made away from the shared loop, and ended in time."""

import asyncio
import copy
import inspect
import os
import re
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import Future
from contextlib import asynccontextmanager
from contextvars import copy_context
from dataclasses import dataclass
from functools import partial
from queue import SimpleQueue

from secgauge.providers import keys
from secgauge.providers.apis.base import Json
from secgauge.providers.base import Request
from secgauge.providers.own.base import calling_reply, text_reply
from secgauge.providers.own.functions import KEYWORDS, UserFunction
from secgauge.providers.remote.channel import Channel
from secgauge.providers.remote.exchange import Exchange
from secgauge.providers.remote.faults import Fault, FaultKind, retry_after
from secgauge.providers.remote.loop import loop_named
from secgauge.providers.remote.redaction import ReplyBuilder
from secgauge.schemas.model import ModelSpec
from secgauge.schemas.user_code import described

LONGEST_RESPONSE = 64 * 2**20
_GETS_MESSAGES = "The function gets a list of messages, and the text is messages[-1]['content']."
_LOOP = "functions"
"""All async functions share one loop for good, since a client stays bound to the first it met."""


@dataclass(frozen=True)
class _Ended:
    value: object = None
    error: BaseException | None = None


class FunctionChannel(Channel):
    def __init__(self, function: UserFunction, model: ModelSpec) -> None:
        redactor = keys.redactor_of([*function.texts, *os.environ.items()])
        endpoint = f"{model.model}@{function.fingerprint.digest}"
        super().__init__(endpoint, ReplyBuilder(redactor, model.shown_as))
        self._function = function
        self._threads = _Threads()
        self._variables = copy_context()

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[None]:
        try:
            yield
        finally:
            self._threads.close()

    async def exchange(self, request: Request, content: bytes, seconds: float) -> Exchange:
        began = time.monotonic()
        try:
            async with asyncio.timeout(seconds):
                ended = await self._call(copy.deepcopy(request.body))
        except TimeoutError:
            cause = f"The function did not return within {seconds:.3g} s (timeout_s)."
            result = Exchange(fault=Fault(FaultKind.TRANSIENT, cause))
        else:
            result = _interpreted(ended, request.body)
        result.latency_s = time.monotonic() - began
        return result

    async def _call(self, body: Json) -> _Ended:
        function = self._function
        given = dict.fromkeys(function.required) | {k: body[k] for k in KEYWORDS if k in body}
        call = partial(function.call, body["messages"], **given)
        if inspect.iscoroutinefunction(function.call):
            ended = _ended(call)  # This only makes the coroutine.
        else:
            work = partial(self._variables.copy().run, _ended, call)
            ended = await asyncio.wrap_future(self._threads.submit(work))
        if not inspect.isawaitable(ended.value):
            return ended
        awaited = asyncio.run_coroutine_threadsafe(_awaited(ended.value), loop_named(_LOOP))
        return await asyncio.wrap_future(awaited)


def _ended(call: Callable[[], object]) -> _Ended:
    try:
        return _Ended(call())
    except BaseException as error:
        return _Ended(error=error)


async def _awaited(value: Awaitable[object]) -> _Ended:
    try:
        return _Ended(await value)
    except BaseException as error:  # Even `sys.exit` must not end the loop.
        return _Ended(error=error)


def _interpreted(ended: _Ended, body: Json) -> Exchange:
    value = ended.value
    if ended.error is not None:
        return Exchange(fault=_fault_of(ended.error, body))
    if isinstance(value, str):
        if len(value) <= LONGEST_RESPONSE:
            return Exchange(text_reply(str.__str__(value)))
        cause = f"The function returned more than {LONGEST_RESPONSE:,} characters."
        return Exchange(fault=Fault(FaultKind.PERMANENT, cause))
    wanted = "text (a str)"
    if "tools" in body:
        wanted += ", or a call as {'name': NAME, 'arguments': {...}} with values that JSON can hold"
        try:
            if reply := calling_reply(value):
                return Exchange(reply)
        except (TypeError, ValueError, RecursionError):
            pass
    elif isinstance(value, dict | list):
        wanted += ", such as json.dumps gives"
    kind = "None" if value is None else f"a value of type {type(value).__name__}"
    cause = f"The function returned {kind}. It must return {wanted}."
    return Exchange(fault=Fault(FaultKind.PERMANENT, cause))


def _fault_of(error: BaseException, body: Json) -> Fault:
    """Return the fault. The usual HTTP clients' errors have the `response` that they are about."""
    owner = error.obj if isinstance(error, AttributeError) else None
    if isinstance(owner, list) and owner == body["messages"]:
        return Fault(FaultKind.PERMANENT, f"{described(error)}. {_GETS_MESSAGES}")
    if isinstance(error, TypeError) and re.search(r"\blist\b", str(error)):
        return Fault(FaultKind.TRANSIENT, f"{described(error)}. {_GETS_MESSAGES}")
    response = getattr(error, "response", None)
    if getattr(response, "status_code", None) != 429:
        return Fault(FaultKind.TRANSIENT, described(error))
    headers = {str(k).lower(): str(v) for k, v in getattr(response, "headers", {}).items()}
    return Fault(FaultKind.THROTTLED, described(error), retry_after_s=retry_after(headers))


class _Threads:
    """As many threads as there are calls at once.

    Unlike an executor's, they do not keep the process from ending while a call hangs.
    """

    def __init__(self) -> None:
        self._waiting: SimpleQueue[tuple[Callable[[], _Ended], Future[_Ended]] | None] = (
            SimpleQueue()
        )
        self._idle = threading.Semaphore(0)
        self._count = 0

    def submit(self, work: Callable[[], _Ended]) -> Future[_Ended]:
        future: Future[_Ended] = Future()
        self._waiting.put((work, future))
        if not self._idle.acquire(blocking=False):
            self._count += 1
            threading.Thread(target=self._serve, name="function", daemon=True).start()
        return future

    def close(self) -> None:
        for _ in range(self._count):
            self._waiting.put(None)

    def _serve(self) -> None:
        for work, future in iter(self._waiting.get, None):
            ended = work() if future.set_running_or_notify_cancel() else None
            self._idle.release()
            if ended:
                future.set_result(ended)
