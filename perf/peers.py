"""secgauge beside a bare client, Inspect, lm-eval and sayf-eval: `python -m perf.peers`."""

import argparse
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from perf.timing import SECGAUGE, Timing, header, timed
from tests.support.prefect_server import free_port, prefect_server

ITEMS, CONCURRENCY = 2000, 64
BARE = "Bare httpx client"
PEERS = {
    "inspect": ["inspect-ai==0.3.298", "openai"],
    "lmeval": ["lm-eval[api]==0.4.13"],
    "sayf": ["sayf-eval==0.2.0"],
}
SLOW = ("inspect", "sayf")
"""Timed once, since each takes a minute."""
OFFLINE = {
    "DO_NOT_TRACK": "1",
    "HF_HUB_OFFLINE": "1",
    "HF_DATASETS_OFFLINE": "1",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "TIMED_API_KEY": "none",
    "OPENAI_API_KEY": "not-a-real-key",
}


def write_items(path: Path) -> None:
    with path.open("w") as file:
        for number in range(ITEMS):
            question = f"Alert {number} shows one account failing to log in. What comes first?"
            choices = [
                f"Follow step {step} of the playbook for alert {number}" for step in range(4)
            ]
            options = [f"{letter}. {text}" for letter, text in zip("ABCD", choices, strict=True)]
            prompt = "\n".join([question, *options, "End with ANSWER: and a letter."])
            row = {"question": question, "choices": choices, "answer": "ABCD"[number % 4]}
            print(json.dumps(row | {"prompt": prompt}), file=file)


def install(environments: Path, peer: str) -> Path:
    """The `bin` folder of the peer's own virtual environment."""
    folder = environments / f"v_{peer}"
    if not folder.exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin/pip", "install", "-q", *PEERS[peer]], check=True)
    return folder / "bin"


@contextmanager
def workbench() -> Iterator[tuple[Path, str, dict[str, str]]]:
    """Yield a folder with the contestants, the model server's origin, and Prefect's variables."""
    port = free_port()
    serve = [sys.executable, "-m", "perf.server", str(port)]
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(serve, stdout=subprocess.PIPE) as server,
    ):
        try:
            work = Path(folder)
            shutil.copytree(Path(__file__).with_name("contestants"), work, dirs_exist_ok=True)
            with prefect_server(work / "prefect") as prefect:
                yield work, f"http://127.0.0.1:{port}", prefect.env
        finally:
            server.terminate()


def one_round(
    work: Path, url: str, peers: dict[str, Path], prefect: dict[str, str]
) -> Iterator[tuple[str, Timing]]:
    env = OFFLINE | {"HF_HOME": str(work / "hf"), "XDG_DATA_HOME": str(work / "xdg")}

    def ours(*more: object, **more_env: str) -> Timing:
        store = {"SECGAUGE_HOME": tempfile.mkdtemp(dir=work)}
        run = ["run", "--model", "openai:timed", "--base-url", url, "--benchmark", "items.jsonl"]
        command = [*SECGAUGE, *run, "--concurrency", CONCURRENCY, *more]
        return timed(command, work, env | store | more_env)

    yield BARE, timed([sys.executable, "bare.py", url, CONCURRENCY], work, env)
    yield "secgauge, `--direct`", ours("--direct")
    yield "secgauge, as a flow on a running server", ours(**prefect)
    yield "secgauge, as a flow on a temporary server", ours(PREFECT_HOME=str(work / "temporary"))
    if "lmeval" in peers:
        command = [peers["lmeval"] / "python", "for_lm_eval.py", url, CONCURRENCY]
        yield "lm-eval, Python API", timed([*command, "templates"], work, env)
        yield "lm-eval, Python API, with no template", timed([*command, "columns"], work, env)
    if "sayf" in peers:
        options = f"--tasks timed --model openai/timed --base-url {url} --api-key none "
        options += f"--concurrency {CONCURRENCY} --output-dir sayf --overwrite"
        command = [peers["sayf"] / "python", "for_sayf_eval.py", "run-inference", *options.split()]
        yield "sayf-eval, without its judge", timed(command, work, env)
    if "inspect" in peers:
        program, quiet = peers["inspect"] / "inspect", ["--display", "none"]
        options = f"--model openai-api/timed/timed --model-base-url {url} --log-dir logs "
        options += f"--max-connections {CONCURRENCY}"
        yield (
            "Inspect",
            timed([program, "eval", "for_inspect.py", *options.split(), *quiet], work, env),
        )
        again = ["score", max(work.glob("logs/*.eval")), "--action", "overwrite", "--overwrite"]
        yield "`inspect score`, on those responses", timed([program, *again, *quiet], work, env)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--environments", type=Path, default=Path(".cache/peers"))
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    peers = {peer: install(arguments.environments.resolve(), peer) for peer in arguments.peers}
    timings = defaultdict(list)
    with workbench() as (work, origin, prefect):
        write_items(work / "items.jsonl")
        for round_number in range(arguments.rounds):
            due = {k: v for k, v in peers.items() if not round_number or k not in SLOW}
            for title, timing in one_round(work, f"{origin}/v1", due, prefect):
                print(timing.row(title), file=sys.stderr)
                timings[title].append(timing)
    medians = {title: statistics.median_low(each) for title, each in timings.items()}
    print(header("Times bare"))
    for title, timing in medians.items():
        print(timing.row(title, f"{timing.wall_s / medians[BARE].wall_s:.2f}"))


if __name__ == "__main__":
    main()
