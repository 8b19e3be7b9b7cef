"""Whether cells and models overlap, beside Inspect: `python -m perf.scheduling`.

Each pair is the same work, laid out in two ways. The span is taken at the server, from the first
request to the last reply, so it leaves out each tool's start.
"""

import argparse
import json
import statistics
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.request import urlopen

from perf.peers import OFFLINE, install, workbench
from perf.timing import SECGAUGE, timed

CONCURRENCY = 16
TAILED = [4.0 if number % 32 == 16 else 0.1 for number in range(160)]
STEADY = [1.0] * 16


@dataclass(frozen=True)
class Layout:
    seconds: list[float]
    """How long the server takes over each item."""
    cells: int = 1
    models: int = 1
    addresses: int = 1


PAIRS = {
    "five cells / one cell": (Layout(TAILED, cells=5), Layout(TAILED)),
    "one gateway / four addresses": (Layout(STEADY, models=4), Layout(STEADY, 1, 4, 4)),
}


def write_items(layout: Layout, work: Path) -> list[str]:
    size, names = len(layout.seconds) // layout.cells, []
    for cell in range(layout.cells):
        names.append(f"part{cell}.jsonl")
        with (work / names[-1]).open("w") as file:
            for number in range(cell * size, (cell + 1) * size):
                question = f"Alert {number} takes {layout.seconds[number]} s. What comes first?"
                row = {"question": question, "choices": ["Contain", "Wait"], "answer": "A"}
                print(json.dumps(row), file=file)
    return names


def urls(layout: Layout, origin: str) -> list[str]:
    return [f"{origin}/{number % layout.addresses}/v1" for number in range(layout.models)]


def run_ours(layout: Layout, origin: str, work: Path, prefect: dict[str, str] | None) -> None:
    models = [
        {"model": f"openai:m{number}", "base_url": url, "concurrency": CONCURRENCY}
        for number, url in enumerate(urls(layout, origin))
    ]
    suite = {"models": models, "benchmarks": write_items(layout, work)}
    (work / "suite.yaml").write_text(json.dumps(suite))
    env = {"SECGAUGE_HOME": tempfile.mkdtemp(dir=work)} | (prefect or {})
    timed([*SECGAUGE, "run", "suite.yaml", *([] if prefect else ["--direct"])], work, env)


def run_inspect(layout: Layout, origin: str, work: Path, python: Path) -> None:
    env, models = OFFLINE | {"XDG_DATA_HOME": str(work / "xdg")}, []
    for number, url in enumerate(urls(layout, origin)):
        service = f"at{number % layout.addresses}"
        env |= {f"{service.upper()}_BASE_URL": url, f"{service.upper()}_API_KEY": "none"}
        models.append(f"openai-api/{service}/m{number}")
    given = [",".join(write_items(layout, work)), ",".join(models), CONCURRENCY]
    timed([python, "for_inspect_parts.py", *given], work, env)


def spans(
    run: Callable[[Layout], None], layout: Layout, origin: str, rounds: int
) -> Iterator[float]:
    for _ in range(rounds):
        run(layout)
        with urlopen(f"{origin}/span") as reply:
            yield float(reply.read())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--environments", type=Path, default=Path(".cache/peers"))
    parser.add_argument("--without-inspect", action="store_true")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    with workbench() as (work, origin, prefect):
        tools = {
            "secgauge, `--direct`": lambda each: run_ours(each, origin, work, None),
            "secgauge, as a flow": lambda each: run_ours(each, origin, work, prefect),
        }
        if not arguments.without_inspect:
            python = install(arguments.environments.resolve(), "inspect") / "python"
            tools["Inspect"] = lambda each: run_inspect(each, origin, work, python)
        print(f"| Span, s | {' | '.join(PAIRS)} |\n|---|{'--:|' * len(PAIRS)}")
        for title, run in tools.items():
            figures, rounds = [], 1 if title == "Inspect" else arguments.rounds
            for pair in PAIRS.values():
                apart, whole = (
                    statistics.median(spans(run, each, origin, rounds)) for each in pair
                )
                figures.append(f"{apart:.1f} / {whole:.1f} = {apart / whole:.2f}")
            print(f"| {title} | {' | '.join(figures)} |", flush=True)


if __name__ == "__main__":
    main()
