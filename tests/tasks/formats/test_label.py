"""A spreadsheet of labelled alerts, from the file to the stored samples, a review and a bundle."""

import csv
import json
import re
import zipfile
from math import log

import pytest

from secgauge import plugins
from secgauge.schemas.errors import BadInputError
from secgauge.tasks.extract.base import EXTRACTORS
from secgauge.tasks.formats import FORMATS
from secgauge.tasks.prompt.variants import VARIANTS
from secgauge.tasks.score.base import SCORERS
from tests.support.items import cell_of, items_of, prompts_of, write
from tests.support.judging import section
from tests.support.server import ScriptedServer, completion

CLASSES = ("benign", "false_positive", "true_positive")
STYLES = (
    "Answer: {name}",
    "This alert is a {words}.",
    "I first suspected {other}, but it is **{title}**.",
    '```json\n{{"outcome": "{upper}", "why": "Not {other}."}}\n```',
    "{title}. A {other} would look different.",
)
SIZE = 60


def gold(number):
    return CLASSES[number % 3]


def intended(number):
    return CLASSES[(number + (number % 7 == 0)) % 3]


def number_in(request):
    return int(re.findall(r"Event (\d+)", request.prompt)[-1])


def in_many_styles(request):
    name = intended(number := number_in(request))
    words, other = name.replace("_", " "), CLASSES[CLASSES.index(name) - 1].replace("_", " ")
    spellings = {"words": words, "title": words.title(), "upper": name.upper()}
    return STYLES[number % len(STYLES)].format(name=name, other=other, **spellings)


@pytest.fixture
def alerts(tmp_path):
    rows = (f"Event {n} on a host,{('low', 'high')[n % 2]},{gold(n)}\n" for n in range(SIZE))
    return write(tmp_path / "alerts.csv", "alert,severity,label\n" + "".join(rows))


def test_a_sound_run_is_read_as_intended_and_raises_no_finding(cli, alerts, tmp_path):
    with ScriptedServer(in_many_styles) as server:
        result = cli.run(server, alerts).rows[0]
    assert not any("high" in request.prompt for request in server.requests)
    assert cli.sql("SELECT gold, answer FROM samples ORDER BY item_id::INT") == [
        {"gold": gold(number), "answer": intended(number)} for number in range(SIZE)
    ]
    assert result["value"] == result["range_low"] == result["range_high"] == 51 / SIZE
    assert cli.sql("SELECT evidence FROM findings WHERE verdict = 'found'") == []

    errata = write(tmp_path / "errata.csv", "id,answer\n1,False Positive")
    rescored = cli.rows("rescore", "latest", "--set", f"score.errata={errata}", "--direct")
    assert rescored[0]["value"] == 52 / SIZE
    cli("export", "latest", "--output", tmp_path / "run.zip")
    cli("verify", tmp_path / "run.zip")


@pytest.mark.slow
def test_copies_that_differ_in_a_column_that_is_shown_do_not_conflict(cli, tmp_path):
    rows = "alert,host,label\n" + "Scan,a,benign\nScan,b,attack\nDump,a,benign\nDump,a,attack\n"
    template = "prompt.template={{ question }} on {{ host }}: {{ classes | join(' or ') }}?"
    with ScriptedServer(lambda request: "benign") as server:
        cli.run(server, write(tmp_path / "copies.csv", rows), "--set", template)
    assert "Scan on b: attack or benign?" in [request.prompt for request in server.requests]
    [found] = cli.sql("SELECT item_ids FROM findings WHERE check_id = 'gold-label'")
    assert found["item_ids"] == ["3", "4"]

    sheet = tmp_path / "review.csv"
    cli("review", "export", "latest", "--golds", "--output", sheet)
    with sheet.open(encoding="utf-8-sig", newline="") as file:
        lines = [line | {"verdict": "ATTACK"} for line in csv.DictReader(file)]
    assert "- attack\n- benign" in "".join(lines[0].values())
    with sheet.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, lines[0])
        writer.writeheader()
        writer.writerows(lines)
    cli("review", "import", sheet, "--errata", tmp_path / "errata.csv")
    assert "attack" in (tmp_path / "errata.csv").read_text()


@pytest.mark.slow
def test_log_probabilities_are_stored_in_the_order_of_the_classes(cli, alerts, tmp_path):
    def script(request):
        likeliest = intended(number_in(request))
        shares = {name.partition("_")[0]: 0.8 if name == likeliest else 0.1 for name in CLASSES}
        return completion("", logprobs={token: log(share) for token, share in shares.items()})

    definition = (
        "source: alerts.csv\nprivate: true\n"
        "classes: {true_positive: Our secret rule., benign: , false_positive: }"
    )
    path = write(tmp_path / "triage.yaml", definition)
    settings = ("--set", "generate.mode=logprob", "--set", "score.method=calibration")
    with ScriptedServer(script) as server:
        results = {row["metric"]: row["value"] for row in cli.run(server, path, *settings).rows}
    assert server.requests[0].prompt.endswith("nothing but the name of one class.\nAnswer:")
    assert results["accuracy"] == 51 / SIZE
    [sample] = cli.sql("SELECT answer, option_logprobs FROM samples WHERE item_id = '2'")
    assert sample == {"answer": "false_positive", "option_logprobs": [log(0.1)] * 2 + [log(0.8)]}

    cli("export", "latest", "--output", tmp_path / "run.zip")
    with zipfile.ZipFile(tmp_path / "run.zip") as bundle:
        assert not any(b"secret" in bundle.read(name) for name in bundle.namelist())


@pytest.mark.slow
def test_a_judge_can_read_a_class_called_none(cli, tmp_path):
    def script(request):
        if request.body["model"] != "judge":
            return "Nothing to do." if "Event 1" in request.prompt else "Hmm."
        assert section(request, "options") == "None\nUrgent"
        text = section(request, "response")
        return json.dumps(
            {"quote": text, "answer": "no answer given" if text == "Hmm." else "none"}
        )

    path = write(tmp_path / "two.csv", "alert,label\nEvent 1,None\nEvent 2,Urgent")
    with ScriptedServer(script) as server:
        judge = f"score.judge={{model: 'openai:judge', base_url: '{server.url}'}}"
        settings = ("dataset.format=label", "extract.method=judge", judge)
        cli.run(server, path, *(part for each in settings for part in ("--set", each)))
    assert cli.sql("SELECT status, answer FROM samples ORDER BY item_id") == [
        {"status": "answered", "answer": "None"},
        {"status": "no_answer", "answer": None},
    ]


def listed_in(prompt):
    return re.findall(r"^- (\w+)", prompt, re.MULTILINE)


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_variant_keeps_the_classes_and_its_examples_answer_by_name(alerts, variant):
    prompts = prompts_of(
        cell_of(alerts, prompt__variant=variant, prompt__shots=1, dataset__limit=3)
    )
    example, reply, own = (each["content"] for each in prompts["messages"][0])
    assert listed_in(example) == listed_in(own) == list(CLASSES)
    assert reply == f"Answer: {gold(int(re.search(r'Event ([0-9]+)', example)[1]))}"


def test_reordering_moves_every_class_and_no_gold(alerts):
    prompts = prompts_of(cell_of(alerts, prompt__perturb="option-order"))
    orders = {tuple(listed_in(prompt)) for prompt in prompts["prompt"]}
    assert orders == {CLASSES[1:] + CLASSES[:1], CLASSES[2:] + CLASSES[:2]}
    assert prompts["gold"].to_list() == [gold(number) for number in range(SIZE)]
    with pytest.raises(BadInputError, match="needs a template that shows"):
        prompts_of(cell_of(alerts, prompt__perturb="option-order", prompt__template="{question}"))


def test_the_starter_items_are_sound_balanced_and_marked():
    cell = cell_of("starter/triage")
    items = items_of(cell)
    assert "Model-written" in cell.benchmark.description
    assert items["gold"].unique_counts().to_list() == [10, 10, 10]
    assert not items["faults"].list.len().sum()


def test_a_plugin_keeps_its_own_format_and_scorer_called_label(cli, alerts, monkeypatch):
    for registry in (FORMATS, EXTRACTORS, SCORERS):
        monkeypatch.setattr(registry, "_from_plugins", {})
        monkeypatch.setattr(registry, "_files", {})
    plugins.add_format("label", plugins.Format(template="Sort: {{ question }}", scorer="label"))
    read = plugins.Extractor(lambda response: plugins.Extraction("answered", response.text, "all"))
    plugins.add_extractor("standard", "label", read)
    plugins.add_scorer("label", plugins.Scorer(score=lambda answer, item: answer == "theirs"))
    with ScriptedServer(lambda request: "theirs") as server:
        [result] = cli.run(server, alerts, "--set", "dataset.format=label", "--limit", 3).rows
    assert (result["value"], server.requests[0].prompt[:5]) == (1, "Sort:")
