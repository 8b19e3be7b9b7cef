import re
from typing import Literal

from pydantic import Field

from secgauge.schemas.model import ModelSpec
from secgauge.schemas.spec import IS_PATH, Spec, Texts

TEXT_CLOSE = 'End your reply with a line that starts with "Answer:" and gives {}.'
_CLOSES = {"text": TEXT_CLOSE, "logprob": "Reply with nothing but {}.\nAnswer:"}
_REPLIES = {"text": "Answer: {{ answer }}", "logprob": " {{ answer }}"}


class PromptSettings(Spec):
    template: str = Field(description="Jinja template of the user message.")
    system: str | None = Field(None, description="The system message.")
    preamble: str | None = Field(
        None, description="Text that opens the first user message, before any worked example."
    )
    shots: int = Field(0, ge=0, le=1000, description="Worked examples put before each item.")
    shot_style: Literal["turns", "inline"] = Field(
        "turns", description="Give the examples as chat turns, or inside the one user message."
    )
    shot_answer: str = Field(
        _REPLIES["text"], description="Jinja template of the reply to a worked example."
    )
    variant: str | None = Field(
        None,
        description="A built-in rewording of the prompt: terse, instruction-first, step-by-step, "
        "expert or tagged.",
    )
    perturb: Texts = Field(
        [],
        description="Changes that keep the meaning: option-order, option-labels, typos and "
        "paraphrase.",
    )
    perturb_seed: int = Field(0, description="Seed of the perturbations.")
    label_style: Literal["letters", "numbers"] = Field(
        "letters",
        description="What `option-labels` puts in place of A, B, C: other letters, or 1, 2, 3.",
    )
    typo_rate: float = Field(
        0.15, gt=0, le=1, description="The share of a question's plain words that `typos` mistypes."
    )
    paraphrases: str | None = Field(
        None,
        description="For `paraphrase`: a table with the columns `id` and `paraphrase`.",
        json_schema_extra=IS_PATH,
    )
    paraphraser: ModelSpec | None = Field(
        None, description="For `paraphrase`: the model that rewords the questions."
    )
    probe: Literal["options-only", "completion"] | None = Field(
        None, description="Withhold the question, or ask for its second half."
    )

    def worded_for(self, mode: str) -> dict[str, str]:
        """The standard wording's changes for a mode. Log-probabilities read the first token."""
        [other] = _CLOSES.keys() - {mode}
        close = "(.+?)".join(map(re.escape, _CLOSES[other].split("{}")))
        template = re.sub(close, lambda found: _CLOSES[mode].format(found[1]), self.template)
        if template == self.template:
            return {}
        reply = _REPLIES[mode] if self.shot_answer == _REPLIES[other] else self.shot_answer
        return {"prompt.template": template, "prompt.shot_answer": reply}
