"""`python:MODULE:FUNCTION`, and `python:NAME` for a function that was given to `evaluate`."""

from collections.abc import Mapping, Sequence
from pathlib import PurePath
from typing import TYPE_CHECKING

from secgauge.providers.apis.base import Json
from secgauge.providers.base import Adjustment, Query, Receiver, Request
from secgauge.providers.own.base import OwnProvider
from secgauge.providers.permits import Permits
from secgauge.schemas.errors import BadInputError
from secgauge.schemas.model import FUNCTION, Fingerprint, ModelSpec
from secgauge.schemas.settings import GenerateSettings

if TYPE_CHECKING:
    from secgauge.providers.own.functions import UserFunction
    from secgauge.providers.remote.channel import Channel

_NOT_TAKEN = ("base_url", "reuse_from", "api_key_env", "api_key_block", "headers_env")
_PURPOSES = {"tools": "this benchmark's tools", "json_schema": "generate.structured_output"}


class FunctionProvider(OwnProvider):
    """With a fingerprint in its spec, only `check` and `send` import or run the user's code."""

    def __init__(self, model: ModelSpec) -> None:
        if given := [name for name in _NOT_TAKEN if getattr(model, name)]:
            raise BadInputError(f"{model.model} is a function, and takes no {given[0]}. Remove it.")
        super().__init__(model)

    def identity(self) -> Mapping[str, str]:
        revision = self._fingerprint.digest
        return self._versioned(endpoint=FUNCTION, model=self._name, revision=revision)

    def check(self) -> None:
        self._function()

    def body(
        self, query: Query, settings: GenerateSettings, adjustments: Sequence[Adjustment]
    ) -> Json:
        self._require_text(settings)
        body: Json = {"model": self._name, "messages": list(query.messages)}
        for name, value in (("tools", list(query.tools)), ("json_schema", query.json_schema)):
            if value and name not in self._fingerprint.keywords:
                raise BadInputError(
                    f"The function {self._model.shown_as} has no parameter for {_PURPOSES[name]}. "
                    f"Let it take (messages, {name}=None)."
                )
            if value:
                body[name] = value
        return body

    def send(
        self,
        requests: Sequence[Request],
        settings: GenerateSettings,
        receiver: Receiver,
        permits: Permits | None = None,
    ) -> None:
        function = self._function()
        try:
            super().send(requests, settings, receiver, permits)
        finally:
            function.note_use()

    def _channel(self, first: Request, settings: GenerateSettings) -> "Channel":
        from secgauge.providers.own.calls import FunctionChannel

        return FunctionChannel(self._function(), self._model)

    @property
    def _name(self) -> str:
        """The model's name, the same for `triage` and `triage.py`, and with no absolute path."""
        module, colon, function = self._model.name.rpartition(":")
        path = PurePath(module.removesuffix(".py"))
        return ".".join(path.parts[-1:] if path.is_absolute() else path.parts) + colon + function

    @property
    def _fingerprint(self) -> Fingerprint:
        return self._model.fingerprint or self._function().fingerprint

    def _function(self) -> "UserFunction":
        from secgauge.providers.own.functions import function_of

        return function_of(self._model)
