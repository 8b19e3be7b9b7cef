"""Leaving and coming back, lost calls and replies, other processes, and the cap across all that."""

import json
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest

from secgauge.store.batches import recorded_batches
from secgauge.tasks.generate.batching import job, watching
from tests.support.attempts import Attempt, attempt
from tests.support.batch_server import CUT_REPLY, LOST_CALL, LOST_REPLY, SHORT_REPLY, Failure
from tests.support.quiz import number_in
from tests.support.server import ScriptedServer

BOTH = pytest.mark.parametrize("model", ["openai:m", "anthropic:m"])
KEY = "sk-test-0123456789"


def once(server, **meddlings):
    server.meddle = lambda call: meddlings.pop(call.name, None)
    return meddlings


def stored_rows(store):
    return pl.read_parquet(store.responses / "*" / "*.parquet")


@BOTH
@pytest.mark.parametrize("how", [LOST_REPLY, CUT_REPLY, Failure(500)], ids=str)
def test_every_kind_of_call_may_fail_once(server, store, model, how):
    own = ["upload", "content"] if model == "openai:m" else ["list", "results"]
    left = once(server, **dict.fromkeys(["create", "poll", "delete", *own], how))
    server.holds = True
    server.meddle = lambda call, meddle=server.meddle: (
        (call.name == "poll" and server.end_all()) or meddle(call)
    )
    server.on_create = lambda batch: model == "anthropic:m" and server.end(batch)
    assert attempt(server, model=model).outcomes == {"ok": 8}
    assert left.keys() <= {"poll"}
    assert (server.sizes, len(stored_rows(store))) == ([8], 8)
    assert not server.files
    assert not list(store.batches.iterdir())


@BOTH
def test_a_download_that_only_looks_whole_is_made_again(server, store, model):
    once(server, content=SHORT_REPLY, results=SHORT_REPLY)
    assert attempt(server, model=model).outcomes == {"ok": 8}
    assert (server.sizes, len(stored_rows(store))) == ([8], 8)


@BOTH
def test_a_batch_that_turns_up_late_is_not_submitted_again(server, monkeypatch, model):
    monkeypatch.setattr(job, "GRACE_S", 600.0)
    once(server, create=LOST_REPLY)
    hidden = []
    server.on_create = lambda batch: hidden.append(server.batches.pop())
    assert attempt(server, model=model, max_wait=0).is_waiting
    assert attempt(server, model=model, max_wait=0).is_waiting
    server.batches += hidden
    assert attempt(server, model=model).outcomes == {"ok": 8}
    assert len(hidden) == 1


@pytest.mark.parametrize("how", [LOST_CALL, LOST_REPLY])
def test_anthropics_batch_is_told_from_others_of_its_size(server, how):
    def add_strangers():
        body = {"model": "m", "messages": [{"role": "user", "content": "Which host 99?"}]}
        return [server.add("/v1/messages", {f"id{n}": body for n in range(8)}) for _ in "ab"]

    def meddle(call):
        if call.name == "create" and len(strangers) == 2:
            strangers.extend(add_strangers())
            return how
        if call.name == "list" and len(strangers) == 4:
            strangers.extend(add_strangers())
        return None

    strangers, server.meddle, server.page_size = add_strangers(), meddle, 2
    assert attempt(server, model="anthropic:m").outcomes == {"ok": 8}
    assert [batch.is_deleted for batch in server.batches if batch not in strangers] == [True]
    assert not any(batch.is_deleted for batch in strangers)
    assert not any(strangers[0].id in call.path for call in server.calls)


def test_the_key_reaches_neither_the_store_nor_the_results_url(server, store, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    server.script = lambda r: f"Answer: A {KEY}" if number_in(r) > 1 else Failure(400, KEY)
    with ScriptedServer() as other:
        server.results_url = f"{other.url}/results"
        attempt(server, model="anthropic:m", max_wait=0)
        written = [path.read_text() for path in store.batches.glob("*/*")]
        assert attempt(server, model="anthropic:m").outcomes == {"ok": 7, "error": 1}
    assert not other.requests
    assert {call.headers["x-api-key"] for call in server.calls} == {KEY}
    assert KEY not in json.dumps([written, stored_rows(store).to_dicts()], default=str)


def test_a_live_run_waits_for_what_a_batch_holds_and_sends_the_rest(server):
    server.holds = True
    attempt(server, 5, max_wait=0)
    left = attempt(server, batch=False, max_wait=0)
    assert (left.is_waiting, left.outcomes) == (True, {"ok": 3, "not_asked": 5})
    server.end(server.batches[0], "cancelled", 4)
    assert attempt(server, batch=False).outcomes == {"ok": 8}
    assert (len(server.named("live")), set(server.billed.values())) == (4, {1})


def test_two_runs_at_once_submit_each_request_once(server, store):
    with ThreadPoolExecutor() as pool:
        ended = list(pool.map(Attempt.run, [Attempt(server), Attempt(server)]))
    assert [each.outcomes for each in ended] == [{"ok": 8}] * 2
    assert (server.sizes, len(stored_rows(store))) == ([8], 8)


def test_an_interruption_leaves_the_batch_running_and_says_so(server):
    server.holds, run = True, Attempt(server)
    server.meddle = lambda call: call.name == "poll" and run.context.control.interrupt()
    assert run.run().is_waiting
    assert f"Still running at the provider, with 8 requests: {server.batches[0].id}." in run.said
    assert not server.named("cancel")


def come_back_until_done(server, size, **given):
    for _ in range(30):
        if not (ended := attempt(server, size, max_wait=0, **given)).is_waiting:
            return ended
    raise AssertionError("It never ends.")


def test_attempts_that_leave_share_one_cap(server):
    server.holds = True
    first, second = (attempt(server, 30, max_cost=0.011, max_wait=0) for _ in range(2))
    assert "does not cover the worst case of 28 more requests" in first.said
    assert "Up to $0.01 of --max-cost is theirs" in second.said
    assert server.sizes == [2]
    server.holds = False
    ended = come_back_until_done(server, 30, max_cost=0.011)
    assert ended.facts["stopped_by"] == "cap"
    assert 0.011 - 0.005 < server.billed.total() * 0.0015 <= 0.011


def test_attempts_that_leave_do_not_repeat_each_others_errors(server):
    server.script = lambda r: Failure(400) if number_in(r) in (1, 45) else "Answer: A"
    assert come_back_until_done(server, 45).outcomes == {"ok": 43, "error": 2}
    assert server.sizes == [20, 25]
    attempt(server, 45)
    assert server.sizes == [20, 25, 2]


def test_a_network_that_stays_down_ends_the_wait_as_a_fault(server, store):
    server.meddle = lambda call: call.name == "poll" and LOST_CALL
    ended = attempt(server, spec={"deadline_s": 0.02})
    assert (ended.is_waiting, ended.facts["stopped_by"]) == (False, "endpoint")
    assert [record.is_open for _, record in recorded_batches(store)] == [True]


def test_a_batch_that_the_key_cannot_see_is_only_given_up_on_request(server, cli):
    attempt(server, max_wait=0)
    server.batches[0].is_deleted = True
    assert "secgauge batches --cancel batch_2" in attempt(server).problem
    assert cli.rows("batches", status=3)[0]["state"] == "unknown"
    assert cli.rows("batches", "--cancel", "batch_2")[0]["state"] == "lost"
    assert attempt(server).outcomes == {"ok": 8}


@BOTH
def test_cancelling_keeps_what_had_finished(server, cli, model):
    server.holds = True
    attempt(server, model=model, max_wait=0)
    server.batches[0].n_done = 3
    assert "Unknown batch 'x'" in cli("batches", "--cancel", "x", status=2).err
    [row] = cli.rows("batches", "--cancel", "all")
    assert (row["state"], row["cost_usd"]) == ("cancelled", pytest.approx(3 * 0.0015))
    server.holds = False
    ended = attempt(server, model=model)
    assert ended.outcomes == {"ok": 8} and "spent about $0.0045" in ended.said
    assert server.sizes == [8, 5]


def test_pruning_keeps_only_the_records_of_open_batches(server, store, cli):
    attempt(server, max_wait=0)
    assert cli.rows("batches")[0]["n_done"] == 8
    server.holds = True
    attempt(server, 9, max_wait=0)
    cli("prune", "--keep-last", "0", "--yes")
    assert [record.n_requests for _, record in recorded_batches(store)] == [1]


def test_a_damaged_record_is_refused_rather_than_paid_again(server, store):
    attempt(server, max_wait=0)
    next(store.batches.glob("*/record.json")).write_text("{")
    with pytest.raises(Exception, match=r"record\.json is damaged"):
        attempt(server)
    assert server.sizes == [8]


def test_polling_shows_the_progress_and_backs_off(server, monkeypatch):
    def on_poll(call):
        if call.name == "poll":
            server.batches[0].n_done += 2
            server.holds = server.batches[0].n_done < 8

    waits = []
    poll = watching.Watch.poll
    monkeypatch.setattr(watching, "LONGEST_POLL_S", 0.003)
    monkeypatch.setattr(
        watching.Watch,
        "poll",
        lambda watch, *more: (poll(watch, *more), waits.append(watch._wait_s)),
    )
    server.meddle = on_poll
    assert attempt(server).context.reporter.steps == [("openai:m, batch batch_2", 2, 8)] * 3
    assert sorted({0.001, *waits}) == pytest.approx([0.001, 0.0015, 0.00225, 0.003])
