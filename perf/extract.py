"""Time the extractors: on recorded responses, and on texts made to be slow.

    python perf/extract.py [RESPONSES.jsonl]

Each line of the file has `response`, `format` and, for options, `choices`. Without a file, the
test cases are used, which are harder than real responses. Times are CPU times. The exit status
is 1 if any extractor's time grows faster than the length of its input.
"""

import gc
import json
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from secgauge.tasks.extract.base import EXTRACTORS, Extraction, Response

CASES = Path(__file__).parents[1] / "tests/tasks/extract/model_labelled_cases.jsonl"
UNITS = (
    *(" ", "*", "\n", "(", "[", "1", "1.", "a", "A", "A ", "A, ", "A\n", "A.\n", "- B) x\n", "AB "),
    *("Answer:", "Answer: B\n", "<think>", "</think>", "<think>a</think>B ", "CWE-", "CWE-79 "),
    *(
        "T1059, ",
        "- M1037\n",
        "AV:N/",
        "Scope: ",
        "not true ",
        "APT28 (",
        "Aa ",
        "答案",
        "wait A. ",
    ),
    *("\nQuestion:", "\\boxed{", "I can't ", "Proxy", '{"id": "T1059"},', "all but ", "A-D "),
)
CHOICES = {"A": "Honeypot", "B": "Proxy", "C": "Firewall", "D": "Sandbox"}
SHORT, LONG = 20_000, 160_000
MOST_GROWTH = 3 * LONG / SHORT
TOO_QUICK_TO_JUDGE_S = 0.02


def seconds(read: Callable[[Response], Extraction], responses: list[Response]) -> float:
    gc.collect()
    gc.freeze()  # Or a sweep of all that was imported would count against one short text.
    started = time.process_time()
    for response in responses:
        read(response)
    return time.process_time() - started


def time_recorded(path: Path) -> None:
    by_format: dict[str, list[Response]] = defaultdict(list)
    with path.open(encoding="utf-8") as lines:
        for row in map(json.loads, lines):
            by_format[row["format"]].append(Response(row["response"], "stop", row.get("choices")))
    count = sum(map(len, by_format.values()))
    for method in ("standard", "strict", "first", "last", "last-line", "raw-last"):
        total = sum(
            min(seconds(EXTRACTORS.get(f"{method}:{format}").read, responses) for _ in range(3))
            for format, responses in by_format.items()
        )
        print(f"{method:10} {total / count * 1e6:7.1f} microseconds a response, over {count}")


def grows_linearly() -> bool:
    is_linear, slowest = True, (0.0, "")
    for name, extractor in EXTRACTORS.built_in().items():
        if not name.startswith("standard:"):
            continue
        for unit in UNITS:
            short, long = (
                seconds(
                    extractor.read, [Response(unit * (size // len(unit)) + "?", "stop", CHOICES)]
                )
                for size in (SHORT, LONG)
            )
            slowest = max(slowest, (long, f"{name} on {unit!r}"))
            if long > max(MOST_GROWTH * short, TOO_QUICK_TO_JUDGE_S):
                is_linear = False
                print(f"NOT LINEAR: {name} on {unit!r}: {short:.3f} s, then {long:.3f} s")
    print(f"Slowest: {slowest[1]}, {slowest[0] / LONG * 1e6:.1f} microseconds a character")
    return is_linear


if __name__ == "__main__":
    time_recorded(Path(sys.argv[1]) if sys.argv[1:] else CASES)
    sys.exit(0 if grows_linearly() else 1)
