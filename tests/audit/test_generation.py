import pytest

from tests.audit.planting import answer, sound
from tests.support.quiz import LETTERS, gold, number_in, wrong
from tests.support.server import completion, fault


def stopped(write):
    """A model whose text the server cuts at the request's first stop sequence."""

    def script(request):
        text = write(request)
        for stop in request.body.get("stop") or ():
            text = text.partition(stop)[0]
        return text

    return script


@pytest.mark.parametrize(
    ("stop", "opening"),
    [
        ("\n", "<think>\nLet me see.</think>"),
        ("\n\n", "<thinking>Hm.\n\nYes.</thinking>"),
        ("\n", "Let me weigh them.\n"),
        ("Answer", ""),
    ],
)
def test_a_stop_that_fires_before_the_answer(lab, stop, opening):
    model = stopped(lambda request: opening + sound(request))
    findings = lab.audit(model, set={"generate.stop": [stop]})
    row = findings.found("stop-sequence")
    assert (row["severity"], row["points"]) == ("high", 100)
    assert "--set 'generate.stop=[]'" in row["fix"]
    assert findings.of_severity("high", "medium") == {"stop-sequence"}


def test_a_pipeline_without_the_stop_measures_a_cell_that_was_stopped_early(lab):
    model = stopped(lambda request: "<think>\nHm.</think>" + sound(request))
    pipelines = ["standard", {"name": "stops", "set": {"generate.stop": ["\n"]}}]
    findings = lab.audit(model, models=[{"label": "m", "concurrency": 2}], pipelines=pipelines)
    assert not lab.latest().cells[1].complete
    assert findings.found("stop-sequence", pipeline="stops")["points"] == 80
    assert findings("stop-sequence", pipeline="standard")["verdict"] == "clear"


def test_a_stop_after_the_answer_is_harmless(lab):
    model = stopped(lambda request: sound(request) + "\nBecause.")
    assert lab.audit(model, set={"generate.stop": ["\n"]})("stop-sequence")["verdict"] == "clear"


def test_a_stop_of_the_extractor_is_replayed(lab):
    findings = lab.audit(lambda request: "Well.\n" + sound(request), set={"extract.stop": ["\n"]})
    assert findings.found("stop-sequence")["points"] == 80


@pytest.mark.parametrize(
    ("budget", "least", "message"),
    [
        (5, 16, "Invalid 'max_tokens': integer below minimum value. Expected a value >= 16."),
        (20, 64, "max_tokens must be at least 64"),
    ],
)
def test_a_budget_below_the_endpoints_minimum(lab, budget, least, message):
    findings = lab.audit(
        lambda request: fault(400, {"error": {"message": message}}),
        set={"generate.max_tokens": budget},
    )
    row = findings.found("token-budget")
    assert f"budget of {budget} tokens, below its minimum of {least}" in row["evidence"]
    assert "--set generate.max_tokens=" in row["fix"]
    assert findings.of_severity("high") == {"token-budget"}
    assert findings.ranges == []


@pytest.mark.parametrize(
    "text", ["Error: max_output_tokens is below 16", "Error generating response: 503 UNAVAILABLE."]
)
def test_error_messages_given_as_responses(lab, text):
    findings = lab.audit(lambda request: text if number_in(request) <= 50 else sound(request))
    row = findings.found("token-budget")
    assert "50 of 100 responses are error messages" in row["evidence"]
    assert row["points"] == 40
    assert findings.of_severity("high", "medium") == {"token-budget"}


@pytest.mark.parametrize(("every", "points"), [(1, 100), (3, 27), (11, 7)])
def test_responses_that_run_out_of_tokens(lab, every, points):
    def model(request):
        return sound(request) if number_in(request) % every else completion("<think>Hm", "length")

    findings = lab.audit(model, set={"generate.max_tokens": 32})
    assert findings.found("token-budget")["points"] == pytest.approx(points, abs=2)
    assert findings.of_severity("high") == {"token-budget"}


@pytest.mark.slow
def test_a_documented_temperature_that_is_not_the_one_used(lab):
    definition = lab.folder / "own.yaml"
    documented = "documented: {generate.temperature: 1.0}"
    definition.write_text(f"name: own\nformat: choice\nsource: {lab.quiz()}\n{documented}\n")

    def model(request):
        is_stuck = request.body["temperature"] == 0 and number_in(request) <= 50
        return wrong(number_in(request)) if is_stuck else answer(request)

    alone = lab.audit(model, [str(definition)]).found("temperature-drift")
    assert (alone["severity"], alone["points"]) == ("low", None)
    assert "--set generate.temperature=1.0" in alone["fix"]

    pipelines = ["standard", {"name": "warm", "set": {"generate.temperature": 1.0}}]
    findings = lab.audit(model, [str(definition)], pipelines=pipelines)
    assert findings.found("temperature-drift", pipeline="standard")["points"] == 40
    assert findings("temperature-drift", pipeline="warm")["verdict"] == "clear"


def test_a_temperature_that_the_endpoint_refuses_or_is_left_to_choose(lab):
    def strict(request):
        if "temperature" in request.body:
            return fault(400, {"error": {"message": "Unsupported parameter: 'temperature'"}})
        return sound(request)

    assert "the endpoint rejects" in lab.audit(strict).found("temperature-drift")["evidence"]
    unset = lab.audit(sound, models=["n"], set={"generate.temperature": None})
    assert unset.found("temperature-drift")["severity"] == "medium"


def test_answers_that_change_between_repeats_at_temperature_zero(lab):
    def model(request):
        return LETTERS[request.body["seed"]]

    findings = lab.audit(model, [lab.quiz(10)], set={"generate.repeats": 2, "generate.seed": 0})
    assert "on 10 of 10 items" in findings.found("temperature-drift")["evidence"]


def by_mode(request):
    """Always right by log-probabilities, and four times in five in text."""
    if not request.body.get("logprobs"):
        return sound(request)
    right = gold(number_in(request))
    return completion(right, logprobs={each: -0.1 if each == right else -5.0 for each in LETTERS})


LOGPROB = {"generate.mode": "logprob", "extract.method": "logprob"}


def test_the_two_modes_disagree(lab):
    findings = lab.audit(by_mode, pipelines=["standard", {"name": "logprob", "set": LOGPROB}])
    for pipeline in ("standard", "logprob"):
        assert findings.found("logprob-divergence", pipeline=pipeline)["points"] == 20


def test_models_ranked_in_different_modes(lab):
    findings = lab.audit(by_mode, models=["a", {"label": "b", "set": LOGPROB}])
    assert "cannot be ranked" in findings.found("logprob-divergence", model="a")["evidence"]
