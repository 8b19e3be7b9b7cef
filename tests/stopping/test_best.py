"""`--until decided` with several models and no gate."""

import threading
import zlib
from functools import partial

import pytest
import yaml

from secgauge.cells.selection import run_cells
from secgauge.schemas.errors import BadInputError
from secgauge.tasks.scheduling.order import position
from tests.support.server import completion, fault


def in_order(size):
    place = partial(position, "default", "quiz")
    return sorted(range(1, size + 1), key=lambda number: place(f"q{number}"))


def test_a_race_stops_drops_a_loser_and_can_be_repeated_and_continued(arena, cli):
    arena.skills = {"poor": 5, "good": 90, "fair": 70}
    path = arena.folder / "suite.yaml"
    path.write_text(yaml.safe_dump(arena.suite([arena.quiz(240)], until="all")))
    results = cli.rows("run", path, "--until", "decided", "--direct")
    (row,) = cli.sql("FROM decisions JOIN runs USING (run_id)")
    assert (row["state"], row["verdict"], row["winner"]) == ("complete", "best", "good")
    gap = sum(70 <= zlib.crc32(b"item %d" % n) % 100 < 90 for n in range(1, 241)) / 240
    assert 0 < row["low"] < gap < row["high"]
    assert row["n_items"] == 240 > 2 * row["n_asked"] and row["saved_usd"] > 0
    kept = {each["model"]: each["n_samples"] - each["n_not_asked"] for each in results}
    assert kept["poor"] < kept["good"] == kept["fair"] == row["n_asked"]
    paid = arena.counts
    assert paid["poor"] < paid["good"]
    assert set(arena.asked("good")) == set(in_order(240)[: paid["good"]])
    assert {r["model"]: r["n_requests"] for r in cli.sql("FROM serving")} == paid
    stored = arena.context.store
    assert len(list(stored.responses.glob("*/*.parquet"))) <= 4  # One for each, and `empty`.
    assert len(list(stored.artifacts.glob("score/*.parquet"))) <= 4

    (again,) = arena.run([arena.quiz(240)]).run.decisions
    assert not arena.counts
    assert (again.n_asked, again.low, again.high) == (row["n_asked"], row["low"], row["high"])

    full = arena.run([arena.quiz(240)], until="all").run
    assert arena.counts + paid == dict.fromkeys(arena.skills, 240)
    assert not full.decisions and not any(cell.is_partial for cell in run_cells(stored, full))


@pytest.mark.slow
def test_a_slow_reply_holds_up_no_others_and_is_not_passed_over(arena):
    arena.skills = {"a": 80, "b": 80}
    first, went_on = in_order(400)[0], threading.Event()

    def instead(model, number):
        if arena.counts["b"] > 80:
            went_on.set()
        if (model, number) == ("a", first):
            assert went_on.wait(60)

    arena.instead = instead
    run = arena.run([arena.quiz(400)], margin=5).run
    (decision,) = run.decisions
    assert (decision.verdict, decision.winner, decision.leaders) == ("level", None, ["a", "b"])
    asked = run_cells(arena.context.store, run)[0].samples("item_id", "asked").filter("asked")
    assert set(asked["item_id"]) == {f"q{n}" for n in in_order(400)[: decision.n_asked]}
    assert decision.n_asked < 400


def test_failed_requests_are_no_wrong_answers(arena):
    """With them as wrong, `b` would be shown to be the better."""
    arena.skills = {"a": 100, "b": 100}
    failing = set(in_order(80)[30::25])
    arena.instead = lambda model, number: model == "a" and number in failing and fault(400)
    run = arena.run([arena.quiz(80)], margin=0).run
    assert (run.decisions[0].verdict, run.decisions[0].cause) == ("undecided", "errors")
    assert (run.state, arena.counts["a"]) == ("incomplete", 80)


@pytest.mark.parametrize(
    "reply", [fault(400), "I would rather not say.", completion("Answer: A", model="another")]
)
def test_an_unreliable_model_gives_no_verdict_and_is_not_paid_in_full(arena, reply):
    arena.skills = {"a": 70, "b": 70}
    arena.instead = lambda model, number: model == "a" and number % 4 > 0 and reply
    (decision,) = arena.run([arena.quiz(300)]).run.decisions
    assert (decision.verdict, decision.cause, decision.winner) == ("undecided", "unreliable", None)
    assert arena.counts["b"] < 200


@pytest.mark.slow
def test_a_cap_buys_the_same_items_for_all_and_the_run_resumes(arena):
    arena.skills = {"a": 90, "b": 60}
    fields = {"repeats": 2, "set": {"generate.max_tokens": 16}}
    run = arena.run([arena.quiz(150)], max_cost=0.002, **fields).run
    assert (run.state, run.decisions[0].cause) == ("incomplete", "cut_short")
    assert 0 < arena.last.control.spent <= 0.002
    assert abs(arena.counts["a"] - arena.counts["b"]) <= 2
    before = set(arena.asked("a")[:-2])
    run = arena.run([arena.quiz(150)], max_cost=1, **fields).run
    assert (run.state, run.decisions[0].winner) == ("complete", "a")
    assert before.isdisjoint(arena.asked("a"))


@pytest.mark.parametrize(
    ("skills", "settings", "why"),
    [
        ({"a": 90}, {}, "one model and no gate"),
        ({"a": 90, "b": 10}, {"aggregate.denominator": "valid"}, "the denominator `valid`"),
    ],
)
def test_what_cannot_stop_runs_in_full_and_says_so_first(arena, skills, settings, why):
    arena.skills, heard = skills, []
    arena.instead = lambda model, number: heard.append(bool(arena.said))
    run = arena.run([arena.quiz(40)], set=settings).run
    assert f"quiz runs in full, since {why}" in arena.said[0]
    assert heard == [True] * 40 * len(skills)
    assert [(each.verdict, each.cause) for each in run.decisions] == [(None, "untested")] * (
        len(skills) - 1
    )


def test_bad_input_costs_nothing(arena, cli):
    arena.skills = {"a": 90, "b": 10}
    quiz, unpriced = [arena.quiz(10)], [arena.model("a"), arena.model("b", prices=None)]
    for fields, told in (
        ({"until": "cheapest"}, "the suite has none"),
        ({"until": "cheapest", "gate": {"min_score": 0.5}, "models": unpriced}, "to b costs"),
        ({"gate": {"min_score": 50}}, "outside the range"),
        ({"gate": {"min_score": 0.5, "must_pass": "q11"}}, "unknown item"),
    ):
        with pytest.raises(BadInputError, match=told):
            arena.run(quiz, **fields)
        assert not arena.counts
    assert "Add --until" in cli.run(arena.server, quiz[0], "--margin", 2, status=2).err
