"""The log-likelihood of each option's label as the prompt's continuation."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import torch

from secgauge.providers.class_tokens import exclusive
from secgauge.providers.local.forward import SequenceBatch, allows_padding
from secgauge.providers.local.model import LoadedModel
from secgauge.providers.local.prompts import ModelOutput, TokenizedPrompt


def score_labels(
    model: LoadedModel, prompts: Sequence[TokenizedPrompt]
) -> Iterator[list[ModelOutput]]:
    """Yield each prompt's log-likelihoods for its labels.

    Labels that differ only in their last token, as single letters do, share one sequence.
    """
    stems = list(
        dict.fromkeys(
            (prompt, way[:-1])
            for prompt in prompts
            for ways in prompt.continuations
            for way in ways
        )
    )
    chances: dict[tuple[TokenizedPrompt, tuple[int, ...]], Any] = {}
    for batch in [stems] if allows_padding(model) else [[each] for each in stems]:
        keep = max(len(stem) for _, stem in batch) + 1
        rows = SequenceBatch(model, [[*prompt.tokens, *stem] for prompt, stem in batch], keep)
        chances |= dict(zip(batch, rows.logits.log_softmax(dim=-1).cpu(), strict=True))

    def log_likelihood(prompt: TokenizedPrompt, way: tuple[int, ...]) -> float:
        positions = chances[prompt, way[:-1]][-len(way) :]
        return sum(float(at[token]) for at, token in zip(positions, way, strict=True))

    yield [
        _ending(
            prompt,
            [
                float(torch.tensor([log_likelihood(prompt, way) for way in ways]).logsumexp(dim=0))
                for ways in prompt.continuations
            ],
        )
        for prompt in prompts
    ]


def _ending(prompt: TokenizedPrompt, logprobs: list[float]) -> ModelOutput:
    labels = prompt.request.body["labels"]
    known = exclusive(labels, [each if math.isfinite(each) else None for each in logprobs])
    best = max((each for each in known if each is not None), default=None)
    likeliest = "" if best is None else labels[known.index(best)]
    return ModelOutput(prompt, likeliest, "stop", 0, known)
