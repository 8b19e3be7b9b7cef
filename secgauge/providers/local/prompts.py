"""A request as tokens, and the model's output for it."""

from dataclasses import dataclass, field

from secgauge.providers.base import Request
from secgauge.providers.local.model import LoadedModel


@dataclass(eq=False)
class TokenizedPrompt:
    request: Request
    text: str
    tokens: list[int]
    continuations: list[list[tuple[int, ...]]] = field(default_factory=list)
    """In logprob mode, for each label, the ways in which the model could write it."""
    seconds: float = 0.0
    """The prompt's share of the time of the batches that it was in."""

    @property
    def least_context(self) -> int:
        """The number of positions that the prompt and its shortest response need."""
        longest = max((len(way) for ways in self.continuations for way in ways), default=1)
        return len(self.tokens) + longest - 1


@dataclass(frozen=True)
class ModelOutput:
    prompt: TokenizedPrompt
    response: str
    finish_reason: str
    output_tokens: int
    option_logprobs: list[float | None] | None = None


def prepare(model: LoadedModel, request: Request) -> TokenizedPrompt:
    plain = "prompt" in request.body
    text = model.prompt(request.body)
    prompt = TokenizedPrompt(request, text, model.encode(text, plain=plain))
    for label in request.body.get("labels", ()):
        cases = {label, label[0].upper() + label[1:]} if len(label) > 1 else {label}
        spellings = [gap + each for each in cases for gap in ((" ",) if plain else ("", " "))]
        ways = {_continuation(model, prompt, each, plain) for each in spellings}
        prompt.continuations.append(sorted(ways))
    return prompt


def _continuation(
    model: LoadedModel, prompt: TokenizedPrompt, text: str, plain: bool
) -> tuple[int, ...]:
    """Return the tokens of `text` after the prompt, or alone if the two would merge."""
    whole = model.encode(prompt.text + text, plain=plain)
    size = len(prompt.tokens)
    if len(whole) > size and whole[:size] == prompt.tokens:
        return tuple(whole[size:])
    return tuple(model.encode(text, plain=False))
