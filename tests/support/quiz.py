"""A made-up multiple-choice benchmark, and scripts for models that take it."""

import json
import os
import re

LETTERS = "ABCD"


class Quiz(os.PathLike):
    """Items `q1`, `q2`, ... whose keys run B, C, D, A, so a constant answer scores a quarter."""

    def __init__(self, path, size):
        self.path = path
        self.size = size
        rows = (
            {
                "id": f"q{number}",
                "question": f"Which control protects host {number}?",
                "choices": [f"Control {number}-{place}" for place in range(len(LETTERS))],
                "answer": gold(number),
                "topic": "odd" if number % 2 else "even",
            }
            for number in range(1, size + 1)
        )
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))

    def __fspath__(self):
        return str(self.path)

    __str__ = __fspath__


def gold(number):
    return LETTERS[number % 4]


def wrong(number):
    return LETTERS[(number + 1) % 4]


def number_in(request):
    return int(re.search(r"host (\d+)\?", request.prompt)[1])


def knows(known=lambda number: True):
    """A script that is right on the items for which `known` holds, and wrong on the others."""

    def script(request):
        number = number_in(request)
        return f"Answer: {gold(number) if known(number) else wrong(number)}"

    return script
