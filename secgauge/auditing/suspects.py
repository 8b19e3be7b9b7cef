"""Items whose gold deserves a second look. None is ever relabelled."""

from collections.abc import Sequence

import polars as pl

from secgauge.auditing.subject import Subject
from secgauge.auditing.text_features import sample_answer
from secgauge.cells.stored import StoredCell
from secgauge.schemas.pipeline import STANDARD
from secgauge.tasks.dataset.fault_codec import ItemFaultKind, decode_faults
from secgauge.tasks.dataset.faults import duplicate_key
from secgauge.tasks.formats import AnswerKind
from secgauge.tasks.formats.choice import meaning_of
from secgauge.tasks.prompt.variables import shown_columns

FEWEST_MODELS = 3
LEAST_LEAD, LEAST_LEAD_AMONG_LABELS = 0.5, 0.75
"""The share of the models by which another answer must lead the gold. Among a few labels, models
that do not know agree by chance."""

SUSPECTS = pl.Schema(
    {
        **dict.fromkeys(("benchmark", "item_id", "kind", "gold", "consensus", "why"), pl.String()),
        **dict.fromkeys(("n_agreeing", "n_models"), pl.Int64()),
    }
)
"""`kind` is `malformed-gold`, `conflicting-duplicate` or `consensus`. `why` quotes no text."""

_GOLD_FAULTS = [ItemFaultKind.MALFORMED_GOLD.value, ItemFaultKind.CONFLICTING_DUPLICATE.value]


def suspects_in(subject: Subject) -> pl.DataFrame:
    """Return a row for each suspect among the subject's items that its errata leave open."""
    return subject.per_items("suspects", lambda: _find_suspects(subject))


def _find_suspects(subject: Subject) -> pl.DataFrame:
    items = subject.items.filter(pl.col("gold").eq_missing(pl.col("uncorrected_gold")))
    # Errata settle a pair of duplicates by correcting or excluding either one.
    is_open = pl.col("rival").is_null() | pl.col("rival").is_in(items["item_id"].implode())
    faulty = (
        decode_faults(items.select("item_id", "gold", "faults"))
        .filter(pl.col("kind").is_in(_GOLD_FAULTS), is_open)
        .drop("rival")
    )
    faulty = _without_items_shown_apart(subject, faulty)
    found = [SUSPECTS.to_frame(), faulty]
    if len(cells := voters(subject)) >= FEWEST_MODELS:
        outvoted = subject.group.memo("outvoted", lambda: _outvoted(cells))
        found.append(
            items.select("item_id", "gold").join(
                outvoted, on=["item_id", "gold"], maintain_order="left"
            )
        )
    return (
        pl.concat(found, how="diagonal_relaxed")
        .unique("item_id", keep="first", maintain_order=True)
        .with_columns(benchmark=pl.lit(subject.spec.benchmark.name))
    )


def _without_items_shown_apart(subject: Subject, faulty: pl.DataFrame) -> pl.DataFrame:
    """Return the faults less the conflicts of copies that differ in a column the template shows."""
    is_conflict = pl.col("kind") == ItemFaultKind.CONFLICTING_DUPLICATE.value
    copies = subject.items.join(faulty.filter(is_conflict), "item_id", "semi")
    if copies.is_empty():
        return faulty
    shown = shown_columns([subject.pipeline.prompt.template], copies["metadata"])
    if shown.n_unique() == 1:
        return faulty
    rows = copies.with_columns(shown=shown)["given_prompt", "question", "choices", "gold", "shown"]
    keys = []
    golds: dict[object, set[frozenset[str]]] = {}
    for given, question, choices, gold, own in rows.iter_rows():
        keys.append(key := (duplicate_key(given or question, choices, None), own))
        golds.setdefault(key, set()).add(meaning_of(gold, choices))
    in_conflict = copies["item_id"].filter(pl.Series([len(golds[key]) > 1 for key in keys]))
    return faulty.filter(~is_conflict | pl.col("item_id").is_in(in_conflict.implode()))


def can_agree(subject: Subject) -> bool:
    """Return whether two right answers are the same text, which two essays or rules are not."""
    format = subject.cell.format
    return not (format.is_free_text or format.constant_gold)


def voters(subject: Subject) -> list[Subject]:
    """Return a cell for each model, the best model first, with the options in their own order.

    It is the one that is read and scored in the standard way, or has the most valid answers.
    """

    def choose() -> list[StoredCell]:
        peers = subject.peers
        models = set(map(_model_of, peers))
        if len(models) < FEWEST_MODELS or not can_agree(peers[0]):
            return []
        usable = [peer for peer in peers if peer.has_responses and _keeps_order(peer)]
        usable.sort(key=lambda peer: (_is_standard(peer), peer.samples["valid"].sum()))
        chosen = {_model_of(peer): peer for peer in usable if peer.samples["valid"].any()}
        return [peer.cell for peer in sorted(chosen.values(), key=_merit, reverse=True)]

    return [Subject(cell, subject.group) for cell in subject.group.memo("voters", choose)]


def _model_of(subject: Subject) -> tuple[str, str | None]:
    """Return the model without its label: under several, it would only agree with itself."""
    return subject.spec.model.model, subject.spec.model.base_url


def _keeps_order(subject: Subject) -> bool:
    def is_sorted() -> bool:
        order = subject.cell.prompts("option_order").to_series()
        return order.equals(order.list.sort())

    return subject.per_items("keeps order", is_sorted)


def _is_standard(subject: Subject) -> bool:
    methods = subject.pipeline.extract.method, subject.pipeline.score.method
    return methods == (STANDARD, subject.cell.format.scorer)


def _earned(subject: Subject) -> pl.Series:
    """Return each sample's credit. Where the parts to choose from are given, a part earns none."""
    credit, format = subject.samples["credit"], subject.cell.format
    is_closed = format.kind is AnswerKind.VECTOR or (format.has_options and format.is_set)
    return credit if subject.metric.is_fraction and not is_closed else (credit >= 1).cast(float)


def _merit(subject: Subject) -> float:
    return float(_earned(subject).sum()) / len(subject.samples)


def knows_the_subject(subject: Subject) -> bool:
    """Return whether the model is usually right, and far more often than a constant answer."""
    golds = subject.asked_items["gold"]
    constant = int(golds.unique_counts().sort()[-1]) / len(golds)
    return _merit(subject) >= max(0.5, constant + (1 - constant) / 3)


def ballots(subject: Subject) -> pl.DataFrame:
    """Return each voter's first valid answer to each item, and whether it earns anything."""

    def cast() -> pl.DataFrame:
        columns = "item_id", "gold", "answer", "valid", "score", "outcome"
        return (
            pl.concat(
                each.samples[columns].lazy().with_columns(voter=voter, is_right=_earned(each) > 0)
                for voter, each in enumerate(voters(subject))
            )
            .filter(pl.col("outcome") != "error", pl.col("score").is_not_null())
            .sort("voter", ~pl.col("valid"), maintain_order=True)
            .unique(["voter", "item_id"], keep="first", maintain_order=True)
            .collect()
        )

    return subject.group.memo("ballots", cast)


def _outvoted(cells: Sequence[Subject]) -> pl.DataFrame:
    """Return the items on which most models give one wrong answer, and the best is not right."""
    best, item, is_right = cells[0], ("item_id", "gold"), pl.col("is_right")
    is_label = best.cell.format.kind is AnswerKind.LABEL and not best.cell.format.is_set
    lead = (LEAST_LEAD_AMONG_LABELS if is_label else LEAST_LEAD) * pl.col("n_models")
    against = (
        ballots(best)
        .lazy()
        .with_columns(n_models=pl.len().over(item), n_right=is_right.sum().over(item))
        .filter(~(is_right & (pl.col("voter") == 0)).any().over(item))
        .filter("valid", ~is_right, pl.col("n_models") >= FEWEST_MODELS)
        .filter(pl.len().over(item) - pl.col("n_right") >= lead)
        .collect()
    )
    found = (
        _without_copies(cells, _with_one_spelling(best, against))
        .group_by(*item, "n_models", "n_right", "same")
        .agg(consensus=pl.col("answer").first(), n_agreeing=pl.len())
        .filter(2 * pl.col("n_agreeing") > pl.col("n_models"))
        .filter(pl.col("n_agreeing").cast(int) - pl.col("n_right") >= lead)
    )
    # Where no model is usually right, a shared answer is a shared guess: unless they agree
    # throughout, on answers that vary, as they do when every key is shifted.
    is_throughout = 2 * len(found) >= len(best.asked_items) and (
        3 * found["same"].unique_counts().sort()[-1] <= 2 * len(found)
    )
    if not is_throughout:
        found = _without_stock_names(best, found) if knows_the_subject(best) else found.clear()
    return found.select(
        *item,
        *("n_models", "n_agreeing", "consensus"),
        kind=pl.lit("consensus"),
        why=pl.format("{} of {} models agree on another answer", "n_agreeing", "n_models"),
    )


def _without_stock_names(subject: Subject, found: pl.DataFrame) -> pl.DataFrame:
    """Return the rows less those that agree on a name which is usually wrong on other items.

    Models that do not know a name fall back on the same few famous ones.
    """
    if subject.cell.format.kind is not AnswerKind.NAME or found.is_empty():
        return found
    votes = ballots(subject).filter("valid").with_columns(pl.col("answer").str.to_lowercase())

    def is_stock(name: str, gold: str) -> bool:
        elsewhere = votes.filter(pl.col("gold") != gold, answer=name.lower())
        mistaken = elsewhere.filter(~pl.col("is_right"))
        return 2 * len(mistaken) > len(elsewhere) and mistaken["gold"].n_unique() > 1

    return found.filter(~pl.Series([is_stock(*row) for row in found["consensus", "gold"].rows()]))


def _with_one_spelling(subject: Subject, rows: pl.DataFrame) -> pl.DataFrame:
    """Return the rows with `same`, which is equal for an item's answers that are one name."""
    if subject.cell.format.kind is not AnswerKind.NAME:
        return rows.with_columns(same=pl.col("answer").str.to_lowercase())
    credit, same = subject.credit_function(), []
    given: dict[str, list[str]] = {}
    for item_id, answer in rows.select("item_id", pl.col("answer").fill_null("")).iter_rows():
        names = given.setdefault(item_id, [])
        names.append(answer)
        same.append(next((name for name in names if credit(answer, name) >= 1), answer))
    return rows.with_columns(same=pl.Series(same, dtype=pl.String))


def _without_copies(cells: Sequence[Subject], rows: pl.DataFrame) -> pl.DataFrame:
    """Return the rows less those whose answer is the sample in their own prompt."""
    samples = [sample_answer(each) for each in cells] if len(rows) else []
    if not any(samples):
        return rows
    credit = cells[0].credit_function()
    is_copy = [
        bool(answer and (sample := samples[voter]) and credit(answer, sample) >= 1)
        for voter, answer in rows["voter", "answer"].iter_rows()
    ]
    return rows.filter(~pl.Series(is_copy))
