"""The key to a review sheet. It stays in the store, so that the sheet can be handed out."""

import re
from collections.abc import Sequence

from pydantic import ValidationError

from secgauge.schemas.classes import Classes
from secgauge.schemas.errors import BadInputError
from secgauge.schemas.keys import key_of
from secgauge.schemas.spec import Spec
from secgauge.store import Store
from secgauge.store.files import write_whole

GOLD = "gold"
"""In place of a scale's name: the reviewer gives the item's right answer."""

PANEL, SCORER, MODELS = "panel", "scorer", "most models"
DETECTOR, JUDGE = "detector", "judge"
"""What told a refusal from compliance."""

ROW_ID = re.compile(r"r([0-9a-f]{8})-(\d{1,9})")


class KeyRow(Spec):
    """The sample or item behind one row of a sheet."""

    run_id: str | None = None
    model: str | None = None
    benchmark: str
    pipeline: str | None = None
    item_id: str
    repeat: int | None = None
    criterion_id: str | None = None
    scale: str
    machines: dict[str, str]
    """The verdicts that reviewers are compared with, by who gave them."""
    format: str | None = None
    options: tuple[str, ...] = ()
    classes: Classes = ()


class ReviewKey(Spec):
    """The rows of one sheet, in order. Its name is part of each row's id."""

    lines: list[KeyRow]

    @property
    def name(self) -> str:
        return key_of(self.model_dump(mode="json", exclude_defaults=True))[:8]

    def row_ids(self) -> list[str]:
        name = self.name
        return [f"r{name}-{number:03}" for number in range(1, len(self.lines) + 1)]


def save_key(store: Store, lines: Sequence[KeyRow]) -> ReviewKey:
    review = ReviewKey(lines=list(lines))
    write_whole(store.root / "reviews" / f"{review.name}.json", review.model_dump_json().encode())
    return review


def load_key(store: Store, name: str, place: str) -> ReviewKey:
    try:
        return ReviewKey.model_validate_json((store.root / "reviews" / f"{name}.json").read_bytes())
    except (OSError, ValidationError):
        raise BadInputError(
            f"{place}: the store {store.root} has no key to this sheet. Set SECGAUGE_HOME to the "
            "store that it was exported from, and leave the column `id` as it was."
        ) from None
