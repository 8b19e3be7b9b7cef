"""Time, memory and recall of `secgauge overlap`: python -m perf.overlap --megabytes 1000

Half of 2,000 made-up items are planted with a tenth of their words edited and their options
shuffled, in filler of the same vocabulary. Those found of the other half are false matches.
"""

import argparse
import json
import random
import tempfile
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path

from perf.timing import SECGAUGE, header, timed

SHAPES = ("lines", "one-line", "jsonl", "chinese")
ITEMS = 2_000
EDITED = 0.1
_FILLER_PASSAGES = 40_000


class Language:
    """Words of Zipf's frequencies."""

    def __init__(self, chinese: bool) -> None:
        self.random = random.Random(0)
        self.space = "" if chinese else " "
        self.vocabulary = (
            [chr(0x4E00 + number) for number in range(3_000)]
            if chinese
            else [self._word(2 + min(number.bit_length() // 2, 7)) for number in range(20_000)]
        )
        self.weights = list(accumulate(1 / rank for rank in range(2, len(self.vocabulary) + 2)))

    def _word(self, length: int) -> str:
        return "".join(self.random.choices("abcdefghijklmnopqrstuvwxyz", k=length))

    def words(self, fewest: int, most: int) -> list[str]:
        count = self.random.randint(fewest, most) * (1 if self.space else 2)
        return self.random.choices(self.vocabulary, cum_weights=self.weights, k=count)

    def edited(self, item: list[list[str]]) -> str:
        question, *options = item
        self.random.shuffle(options)
        words = question + [word for option in options for word in option]
        for _ in range(max(1, round(EDITED * len(words)))):
            at, other = self.random.randrange(len(words)), self.words(1, 1)[0]
            words[at : at + 1] = self.random.choice([[], [other], [words[at], other]])
        return self.space.join(words)


def passages(language: Language, planted: list[str], size: int) -> Iterator[str]:
    filler = [language.space.join(language.words(10, 120)) for _ in range(_FILLER_PASSAGES)]
    sizes = [len(each.encode()) + 2 for each in filler]
    written = 0
    for number, copy in enumerate(planted, 1):
        while written < size * number / len(planted):
            at = language.random.randrange(len(filler))
            written += sizes[at]
            yield filler[at]
        yield copy


def measure(shape: str, megabytes: int, folder: Path) -> str:
    language = Language(shape == "chinese")
    items = [[language.words(8, 30), *(language.words(1, 8) for _ in "ABCD")] for _ in range(ITEMS)]
    with (folder / "items.jsonl").open("w") as file:
        for number, item in enumerate(items):
            question, *choices = map(language.space.join, item)
            row = {"id": number, "question": question, "choices": choices, "answer": "A"}
            print(json.dumps(row), file=file)
    planted = [language.edited(item) for item in items[::2]]
    with (folder / "corpus").open("w", encoding="utf-8") as file:
        for passage in passages(language, planted, megabytes << 20):
            text = json.dumps({"text": passage}) if shape == "jsonl" else f"{passage}."
            file.write(text + (" " if shape == "one-line" else "\n"))
    command = [*SECGAUGE, "overlap", "items.jsonl", "corpus", "--format", "csv"]
    timing = timed(command, folder, {"SECGAUGE_HOME": str(folder / "store")})
    lines = (folder / "last.log").read_text().splitlines()
    found = [int(line.split(",")[1]) for line in lines if line.startswith("items,")]
    false = sum(number % 2 for number in found)
    recall = f"{(len(found) - false) / len(planted):.1%}"
    return timing.row(f"{shape}, {megabytes:,} MB", recall, str(false))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, nargs="+", default=[20])
    parser.add_argument("--shape", choices=SHAPES, nargs="+", default=SHAPES)
    arguments = parser.parse_args()
    print(header("Planted items found", "False matches"))
    for shape in arguments.shape:
        for megabytes in arguments.megabytes:
            with tempfile.TemporaryDirectory() as folder:
                print(measure(shape, megabytes, Path(folder)), flush=True)


if __name__ == "__main__":
    main()
