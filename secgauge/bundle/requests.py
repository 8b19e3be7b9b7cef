"""Whether a bundle's questions, prompts and settings are those of the requests that were sent.

A response's key is a digest of its request. That ties the messages and settings to the response,
and the messages in turn tie the questions and the prompt's settings.
"""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import PurePath
from typing import Any

import polars as pl

from secgauge.bundle.difference import Difference
from secgauge.providers.base import PROVIDERS, Adjustment
from secgauge.providers.lookup import provider_for
from secgauge.providers.own.base import is_own
from secgauge.schemas.cell import Cell
from secgauge.schemas.errors import BadInputError
from secgauge.schemas.messages import Message, transcript
from secgauge.schemas.model import FUNCTION, IMPORTED, LOCAL, SERVICE, ModelSpec
from secgauge.schemas.settings import GenerateSettings
from secgauge.tasks.generate.addresses import origins_in
from secgauge.tasks.generate.cache import MOST_ADJUSTMENTS, request_for
from secgauge.tasks.generate.queries import queries_of
from secgauge.tasks.prompt.conversations import shown_items, split_system
from secgauge.tasks.prompt.outline import Outline
from secgauge.tasks.prompt.variables import ITEM_VARIABLES, ShownItem, variables_of

_MOST_CHARACTERS_SHOWN = 80
_MOST_ORIGINS = 64
_KEEP_THE_QUESTION = {"option-order", "option-labels"}
_USUAL_VALUES: Mapping[str, Sequence[Any]] = {
    "temperature": [None, *(step / 20 for step in range(41))],
    "max_tokens": [
        None,
        *(2**power for power in range(19)),
        *(digit * 10**power for digit in range(1, 100) for power in range(4)),
    ],
    "top_p": [None, *(step / 100 for step in range(1, 101))],
    "top_k": [None, *range(1, 101)],
    "seed": [None, *range(101), 123, 1234],
    "reasoning_effort": [None, "none", "minimal", "low", "medium", "high"],
    "mode": ["text", "logprob"],
    "chat_template": [True, False],
    "stream": [True, False],
    "stop": [[]],
    "extra": [{}],
}
"""A digest cannot be undone, so these are tried to find the one setting that was changed."""


def prompt_differences(cell: Cell, items: pl.DataFrame, prompts: pl.DataFrame) -> list[Difference]:
    """Return where an item, the `prompt` column or a prompt setting contradicts the messages."""
    by_id = {item.item_id: item for item in shown_items(items.filter(~pl.col("is_shot")))}
    outline = Outline(cell.pipeline.prompt.template)
    has_conversations = items["turns"].count() > 0
    found = [
        Difference(what, _excerpt(stated), _excerpt(sent), cell, row["item_id"])
        for row in prompts.iter_rows(named=True)
        if row["item_id"] in by_id
        for what, stated, sent in _contradictions(
            cell, outline, by_id[row["item_id"]], row, has_conversations
        )
    ]
    found += _other_contents(cell, items, prompts)
    if 2 * sum(each.what == "prompt.template" for each in found) <= len(prompts):
        # The template fits most items, so it is this item that does not fit.
        found = [
            replace(each, what="question", bundled=_excerpt(by_id[str(each.item_id)].question))
            if each.what == "prompt.template"
            else each
            for each in found
        ]
    # A setting is told once, and not for each item.
    settings = {each.what: each for each in reversed(found) if each.what.startswith("prompt.")}
    once = [replace(each, item_id=None) for each in settings.values()]
    return [*once, *(each for each in found if each.what not in settings)]


def _other_contents(cell: Cell, items: pl.DataFrame, prompts: pl.DataFrame) -> list[Difference]:
    """Return where an item's tools, or a conversation as it is shown, are not those sent."""
    own = items.filter(~pl.col("is_shot")).select("item_id", "question", "turns", offered="tools")
    rows = prompts.join(own, "item_id").filter(
        pl.any_horizontal(pl.col("turns", "conversation", "tools", "offered").is_not_null())
    )
    found = []
    for row in rows.iter_rows(named=True):
        is_offered = cell.pipeline.prompt.probe != "completion"
        pairs = {"tools": (row["offered"] if is_offered else None, row["tools"])}
        if row["turns"]:
            pairs["question"] = row["question"], transcript(json.loads(row["turns"])).strip()
        if row["conversation"]:
            shown = [each for each in row["messages"] or () if each]
            pairs["messages"] = transcript(shown), transcript(json.loads(row["conversation"]))
        found += [
            Difference(what, _excerpt(stated), _excerpt(sent), cell, row["item_id"])
            for what, (stated, sent) in pairs.items()
            if stated != sent
        ]
    return found


def _has_turns(sent: Sequence[Message], own: Sequence[Message]) -> bool:
    """Return whether the messages end in these turns. Text may open the first user turn."""
    asked = [at for at, each in enumerate(own) if each["role"] == "user"]
    for at, (ours, theirs) in enumerate(zip(own, sent[-len(own) :], strict=False)):
        is_opened = asked[:1] == [at] and theirs["content"].endswith(ours["content"])
        reworded = {"content": theirs["content"]} if is_opened or asked[-1:] == [at] else {}
        if {**ours, **reworded} != theirs:
            return False
    return len(sent) >= len(own)


def _contradictions(
    cell: Cell, outline: Outline, item: ShownItem, row: dict[str, Any], has_conversations: bool
) -> Iterator[tuple[str, object, object]]:
    """Yield the name of what contradicts an item's messages, its value, and what they have."""
    places = row["option_order"] or []
    own = dict(enumerate(item.choices))
    if (shown := [own.get(place) for place in places]) != (row["choices"] or []):
        yield "choices", shown, row["choices"]
    turns = [(each["role"], each["content"] or "") for each in row["messages"] or () if each]
    asked = [text for role, text in turns if role == "user"]
    prompt = asked[-1] if asked else None
    if row["prompt"] != prompt:
        yield "prompt", row["prompt"], prompt
    settings = cell.pipeline.prompt
    is_ours = cell.pipeline.is_recorded("prompt.template") and settings.probe != "completion"
    if prompt is None or not is_ours:
        return

    keeps_wording = "option-labels" not in settings.perturb
    own_system, own_turns = split_system(() if settings.probe else item.turns)
    if own_turns and not _has_turns(json.loads(row["conversation"] or "[]"), own_turns):
        yield "question", transcript(own_turns), transcript(row["messages"])
        return
    earlier = max(sum(each["role"] == "user" for each in own_turns) - 1, 0)
    system = turns[0][1] if turns[0][0] == "system" else None
    stated = "\n\n".join(filter(None, [settings.system, *own_system])) or None
    if stated != system and (keeps_wording or not (stated and system)):
        yield "question" if own_system and not settings.system else "prompt.system", stated, system
    if keeps_wording and settings.preamble and not asked[0].startswith(f"{settings.preamble}\n\n"):
        yield "prompt.preamble", settings.preamble, asked[0]
    is_inline = settings.shot_style == "inline" and settings.shots > 0
    shots = len(asked) - 1 - earlier
    # An example that is a conversation has several user turns.
    is_possible = has_conversations and shots > settings.shots > 0 and not is_inline
    if shots != (0 if is_inline else settings.shots) and not is_possible:
        yield "prompt.shots", settings.shots, shots
    if settings.variant or settings.probe or set(settings.perturb) - _KEEP_THE_QUESTION:
        return

    values = {k: v for k, v in variables_of(item, ITEM_VARIABLES, {}).items() if isinstance(v, str)}
    parts = outline.parts(values)
    for name, text in parts:
        holds_options = bool(item.choices) and item.choices[0] in (text or "")
        is_kept = not settings.perturb or (name == "question" and not holds_options)
        if name and is_kept and text and text not in prompt:
            yield "question" if name in ("question", "given_prompt") else "choices", text, prompt
            return
    follows_text = len(asked) == 1 and (is_inline or bool(settings.preamble))
    if not (settings.perturb or outline.fits([(None, None)] * follows_text + parts, prompt)):
        yield "prompt.template", settings.template, prompt


def key_differences(
    cell: Cell, facts: Mapping[str, Any], prompts: pl.DataFrame, responses: pl.DataFrame
) -> list[Difference] | None:
    """Return where a response's key is not that of its request, or None if that cannot be told.

    `cell` is as the sender had it. Its provider only words the requests: nothing is sent.
    """
    model = ModelSpec(model=cell.model.model.removeprefix(f"{IMPORTED}:"))
    identity, make = facts.get("identity"), PROVIDERS.built_in().get(model.provider)
    queries = {
        item_id: query
        for item_id, query in queries_of(cell, prompts)
        if query.messages and all(each and each["content"] is not None for each in query.messages)
    }
    keyed = responses["item_id", "repeat", "response_key"].fill_null(0)
    samples = [row for row in keyed.iter_rows() if row[0] in queries]
    stated = model.name
    if is_own(model):
        model = cell.model
        if not (model.fingerprint or model.request):  # A function would have to be imported.
            return None
        stated = provider_for(model).identity()["model"]
    elif model.provider in (FUNCTION, SERVICE):  # A plugin has the name.
        return None
    if not (identity and make and samples):
        return None
    origins, is_local = [facts, *origins_in(facts)[:_MOST_ORIGINS]], model.provider == LOCAL
    senders = []
    for origin in origins:
        name = origin["identity"].get("model", "")
        if not is_local and stated not in (name, PurePath(name).name):
            return [Difference("model", model.name, name, cell)]
        address = None if is_local or model.fingerprint else origin["identity"].get("endpoint")
        provider = make(
            model.model_copy(update={"model": f"{model.provider}:{name}", "base_url": address})
        )
        adjustments = [_adjustment(each) for each in origin.get("adjustments") or ()]
        request = partial(request_for, provider, origin["identity"], cell.draw)
        senders.append((request, adjustments[:MOST_ADJUSTMENTS]))

    def origin_of(settings: GenerateSettings, item_id: str, repeat: int, key: str) -> int | None:
        for place, (request, adjustments) in enumerate(senders):
            # A response may be from before the endpoint's later adjustments.
            for count in range(len(adjustments), -1, -1):
                with suppress(BadInputError, ValueError, KeyError):
                    if request(queries[item_id], repeat, settings, adjustments[:count]).key == key:
                        return place
        return None

    places = [origin_of(cell.pipeline.generate, *sample) for sample in samples]
    wrong = [sample for sample, place in zip(samples, places, strict=True) if place is None]
    if len(wrong) == len(samples):
        return [_changed_setting(cell, lambda tried: origin_of(tried, *wrong[0]) is not None)]
    return [Difference("request", None, None, cell, item, repeat) for item, repeat, _ in wrong] or [
        Difference("responses reused from another address", each["count"], places.count(at), cell)
        for at, each in enumerate(origins)
        if at and each["count"] != places.count(at)
    ]


def _changed_setting(cell: Cell, was_sent: Callable[[GenerateSettings], bool]) -> Difference:
    stated = cell.pipeline.generate
    for name, values in _USUAL_VALUES.items():
        for value in values:
            if was_sent(stated.model_copy(update={name: value})):
                return Difference(f"generate.{name}", getattr(stated, name), value, cell)
    return Difference("every request (its messages, generate settings or draw)", cell=cell)


def _adjustment(stored: Mapping[str, Any]) -> Adjustment:
    """Return the adjustment with a budget as a whole number, which validation makes a float."""
    adjustment = Adjustment(**stored)
    to = adjustment.to
    is_budget = adjustment.field == "generate.max_tokens" and isinstance(to, float)
    return replace(adjustment, to=int(to)) if is_budget and to and to % 1 == 0 else adjustment


def _excerpt(value: object) -> object:
    is_long = isinstance(value, str) and len(value) > _MOST_CHARACTERS_SHOWN
    return f"{str(value)[:_MOST_CHARACTERS_SHOWN]}..." if is_long else value
