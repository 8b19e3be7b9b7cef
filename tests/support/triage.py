"""A made-up benchmark of alerts in three classes, and scripts for models that triage them."""

import csv
import os
import re

CLASSES = ("true_positive", "benign", "false_positive")


def gold(number):
    """Return an alert's class: a fifth are true positives, and two fifths each of the others."""
    return CLASSES[(0, 1, 1, 2, 2)[number % 5]]


class Alerts(os.PathLike):
    def __init__(self, path, size=150):
        self.path = path
        with path.open("w", newline="") as file:
            rows = csv.writer(file)
            rows.writerow(["id", "question", "severity", "label"])
            for number in range(size):
                severity = ("low", "high", "Very high")[number % 3]
                rows.writerow([f"a{number}", f"An alert on host {number}?", severity, gold(number)])

    def __fspath__(self):
        return str(self.path)

    __str__ = __fspath__


def triages(is_right):
    def script(request):
        number = int(re.search(r"host (\d+)\?", request.prompt)[1])
        place = CLASSES.index(gold(number)) + (not is_right(number))
        return f"Answer: {CLASSES[place % 3]}"

    return script
