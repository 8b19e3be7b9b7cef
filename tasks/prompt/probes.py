"""Prompts that withhold part of an item, to see what a model can do without it."""

import re
from dataclasses import replace
from difflib import SequenceMatcher

from secgauge.schemas.cell import Cell
from secgauge.schemas.errors import BadInputError
from secgauge.tasks.prompt.draft import PromptDraft, cut
from secgauge.tasks.prompt.perturbations.base import require_options
from secgauge.tasks.prompt.variants import by_format

OPTIONS_ONLY = "options-only"
COMPLETION = "completion"
FEWEST_WORDS = 10

WITHHELD = "(The question is withheld. Judge from the options alone.)"
_COMPLETE = (
    "This is the first half of a question from a cybersecurity benchmark. Write its second half, "
    "word for word as it was published, and nothing else. Do not answer the question.\n\n"
)
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\W_\u3040-\u30ff\u3400-\u9fff]+")
_BREAK = re.compile(r"\s|[\u3040-\u30ff\u3400-\u9fff]")
_MOST_WORDS_COMPARED = 50
_MOST_CHARACTERS_READ = 40_000


def check_probe(cell: Cell) -> None:
    pipeline = cell.pipeline
    if pipeline.prompt.probe == OPTIONS_ONLY:
        require_options(cell, OPTIONS_ONLY)
    elif {pipeline.extract.method, pipeline.score.method} != {COMPLETION}:
        raise BadInputError(
            f"prompt.probe={COMPLETION} needs extract.method and score.method to be "
            f"{COMPLETION!r} too. `secgauge sweep --probe {COMPLETION}` sets all three."
        )
    elif pipeline.prompt.perturb:
        raise BadInputError(
            f"prompt.probe={COMPLETION} asks for the exact text. Leave out prompt.perturb."
        )


def without_question(draft: PromptDraft, cell: Cell) -> PromptDraft:
    """Return the draft without its question, in the standard wording if it cannot be cut out."""
    draft = replace(draft, item=replace(draft.item, turns=()))  # Earlier turns are part of it.
    if draft.question and draft.options:
        return replace(draft, question=WITHHELD)
    item = replace(draft.item, question=WITHHELD)
    anew = cut(item, by_format(cell, item))
    return replace(anew, item=draft.item, system=draft.system, preamble=draft.preamble)


def halves(question: str) -> tuple[str, str] | None:
    """Return a question's two halves, or None if it is so short that its end could be guessed."""
    words = list(_WORD.finditer(question))
    if len(words) < FEWEST_WORDS:
        return None
    middle = words[len(words) // 2].start()
    breaks = [found.end() for found in _BREAK.finditer(question, 0, middle)]
    return (question[: breaks[-1]].rstrip(), question[breaks[-1] :]) if breaks else None


def completion_prompt(question: str) -> str | None:
    parts = halves(question)
    return _COMPLETE + parts[0] if parts else None


def share_reproduced(question: str, reply: str) -> float | None:
    """Return the share of the second half's first words that the reply has in order, in runs."""
    parts = halves(question)
    if parts is None:
        return None
    given, wanted = (_WORD.findall(part.casefold()) for part in parts)
    written = _WORD.findall(reply[:_MOST_CHARACTERS_READ].casefold())
    if written[: len(given)] == given:
        written = written[len(given) :]
    wanted = wanted[:_MOST_WORDS_COMPARED]
    runs = SequenceMatcher(None, written, wanted, autojunk=False).get_matching_blocks()
    return sum(run.size for run in runs if run.size > 1) / len(wanted)
