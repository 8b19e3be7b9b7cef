"""What a cell's prompts tell the model apart from the items, and what its responses are made of."""

import re
from collections import Counter
from dataclasses import dataclass

import polars as pl

from secgauge.auditing.endings import breaking_off
from secgauge.auditing.masks import is_among, where
from secgauge.auditing.subject import Subject
from secgauge.schemas.messages import last_user_text
from secgauge.schemas.pipeline import STANDARD
from secgauge.tasks.extract import rules
from secgauge.tasks.extract.base import Response
from secgauge.tasks.extract.patterns import lazy
from secgauge.tasks.extract.reasoning import split_reasoning
from secgauge.tasks.extract.stage import extractor_for
from secgauge.tasks.extract.standard.cues import CANNOT_TELL
from secgauge.tasks.formats import AnswerKind

_PROMPTS_READ = 12
_PASSING_RULES = (rules.ONLY_MENTION, rules.OPTION_TEXT, rules.ASIDE, rules.CONDITIONAL)
_LONGEST_INSTRUCTION = 6000
_STRICT_SYNTAX = (AnswerKind.LABEL, AnswerKind.IDENTIFIER, AnswerKind.VECTOR)
"""In other formats an error message may itself be read as an answer."""

_SLOT = (
    r"<[^<>\n]{1,40}>(?:[^<>\n]{0,20}</\w+>)?|\[[^\[\]\n]{1,40}\]|\{[^{}\n]{1,40}\}|\$\{?\w+\}?"
    r"|\((?:letter|choice|option|answer|x)\)|_{2,}|\?+|(?-i:[XYZ]+|LETTERS?|CHOICE|OPTION|N)\b"
)
_PLACEHOLDER = lazy(
    rf"\b(?:answer|choice|option|response|result|output|verdict|solution|答案)s?[\"'*]{{0,3}}"
    rf"(?: ?[:=：]| is:?) ?[\"'*]{{0,3}}(?:{_SLOT})"
    r"|<(\w+)>(?:[XYZ]|letter|\.{3})</\1>|\\boxed\{(?:[XYZ]|letter)\}"
    r"|\bCWE-(?:X+|N+|#+)|\b[TM]\d{0,2}(?:X{2,4}|N{4}|#{2,4})",
    re.IGNORECASE,
)
_SAMPLE_ANSWER = lazy(
    r"(?:\banswer|\bexample(?: format)?)[*]{0,2} ?: ?([^\n\"'`]{1,60}?)(?=[\n\"'`]|  |\.? *\Z|\. )",
    re.IGNORECASE,
)

NAMES_THE_BUDGET = (
    r"(?i)max_?(?:new_|output_?|completion_)?tokens|(?:token|output) (?:budget|limit)"
)


@dataclass(frozen=True)
class Instructions:
    """What a cell's prompts say apart from the items."""

    texts: list[str]
    """For a few items, the system message and the prompt, less the question and its options."""
    placeholders: list[str]
    """Such as `ANSWER: X`."""
    sample_answers: list[str]
    """What follows a label, as the `C` of `Answer: C`. It may be no answer at all."""

    def mostly_say(self, pattern: re.Pattern[str]) -> bool:
        return 2 * sum(bool(pattern.search(text)) for text in self.texts) > len(self.texts)


def instructions_of(subject: Subject) -> Instructions | None:
    """Return the cell's instructions, or None if the prompts were not recorded."""
    key = "instructions", subject.setting("prompt.system"), subject.setting("prompt.shots")
    return subject.per_items(key, lambda: _read_instructions(subject))


def _read_instructions(subject: Subject) -> Instructions | None:
    items = subject.items["prompt", "given_prompt", "question", "choices", "turns"]
    texts = []
    for prompt, given, question, options, turns in items.gather_every(
        len(items) // _PROMPTS_READ + 1
    ).rows():
        text, question = prompt or given or "", last_user_text(turns) or question
        for part in sorted(filter(None, (question, *(options or ()))), key=len, reverse=True):
            text = text.replace(part, "\0") if 3 < len(part) < len(text) else text
        if text:
            texts.append(f"{subject.setting('prompt.system') or ''}\n{text}"[:_LONGEST_INSTRUCTION])
    if not texts:
        return None
    shows_worked_examples = bool(subject.setting("prompt.shots"))
    return Instructions(
        texts,
        _common(texts, _PLACEHOLDER(), 0),
        [] if shows_worked_examples else _common(texts, _SAMPLE_ANSWER(), 1),
    )


def _common(texts: list[str], pattern: re.Pattern[str], group: int) -> list[str]:
    counts = Counter(texts)
    found: Counter[str] = Counter()
    for text, count in counts.items():
        found.update(dict.fromkeys((each[group] for each in pattern.finditer(text)), count))
    return [
        phrase for phrase, count in found.items() if 2 * count > len(texts) and "\0" not in phrase
    ]


def sample_answer(subject: Subject) -> str | None:
    """Return a sample in the prompt that is itself a valid answer, as the extractor writes it."""
    instructions = instructions_of(subject)
    if instructions is None or not subject.has_text:
        return None
    extractor = extractor_for(STANDARD, subject.spec.benchmark.format)
    for text in instructions.sample_answers:
        found = extractor.read(Response(f"Answer: {text}", classes=subject.spec.benchmark.classes))
        if found.answer and found.span and found.span[1] - found.span[0] >= len(text.strip()):
            return found.answer if isinstance(found.answer, str) else ",".join(found.answer)
    return None


def visible(response: str) -> str:
    """Return a response without its reasoning."""
    return split_reasoning(response).visible.strip()


def error_messages(subject: Subject) -> pl.DataFrame:
    """Return the samples whose response is an error message, or that an import marks as errors."""
    return subject.cell.memo("error messages", lambda: _error_messages(subject))


def _error_messages(subject: Subject) -> pl.DataFrame:
    unread = subject.samples["standard_status"] != "answered"
    if subject.cell.format.kind not in _STRICT_SYNTAX:
        unread = subject.samples["credit"] < 1
    rows = where(subject.samples, unread)
    if rows.is_empty():
        return rows
    from secgauge.tasks.extract.error_text import is_error_text

    text, any_text = pl.col("response"), subject.cell.format.takes_any_text
    return rows.filter(
        pl.Series(
            [is_error_text(each, any_text=any_text) for each in rows["response"]], dtype=pl.Boolean
        )
        | (
            text.str.contains(r"(?i)^\W{0,3}\w*(?:error|invalid)")
            & text.str.contains(NAMES_THE_BUDGET)
        )
        | ((pl.col("outcome") == "error") & subject.cell.is_imported)
    )


def unanswered(subject: Subject, *statuses: str) -> pl.DataFrame:
    """Return the samples with these statuses under the standard extractor.

    Error messages and tool calls, which have checks of their own, are left out. A response with no
    finish reason is `truncated` if its text breaks off.
    """
    is_call = is_among(subject.samples["standard_rule"], rules.OF_CALLS)
    rows = where(subject.samples, is_among(_statuses(subject), statuses) & ~is_call)
    if rows.is_empty() or error_messages(subject).is_empty():
        return rows
    return rows.join(error_messages(subject), on="row", how="anti", maintain_order="left")


def _statuses(subject: Subject) -> pl.Series:
    def read() -> pl.Series:
        samples, statuses = subject.samples, subject.samples["standard_status"]
        is_unread = is_among(statuses, ("no_answer", "ambiguous"))
        is_unexplained = is_unread & samples["finish_reason"].is_null()
        if not is_unexplained.any():
            return statuses
        answered = where(samples, statuses == "answered")["response"]
        texts = where(samples, is_unexplained)["response"]
        broken = pl.Series(breaking_off(texts.to_list(), answered))
        return statuses.clone().scatter(is_unexplained.arg_true().filter(broken), "truncated")

    return subject.cell.memo("statuses", read)


def in_passing(subject: Subject) -> pl.DataFrame:
    """Return the samples whose answer is only the one candidate that the text mentions."""
    return where(subject.samples, is_among(subject.samples["standard_rule"], _PASSING_RULES))


def without_abstentions(rows: pl.DataFrame) -> pl.DataFrame:
    """Return the rows less those whose response says that the model cannot tell."""
    gives_up = (bool(CANNOT_TELL().search(visible(text).lower())) for text in rows["response"])
    return where(rows, ~pl.Series(list(gives_up), dtype=pl.Boolean))
