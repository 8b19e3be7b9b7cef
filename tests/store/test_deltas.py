"""An artifact that differs from an earlier one in a few rows does not copy the others' texts."""

import json
import random
import shutil

import polars as pl
import pytest

from secgauge.schemas.artifacts import CALLS, RESPONSES
from secgauge.schemas.errors import IncompleteError
from secgauge.store import Store
from secgauge.store.artifacts import artifact_files, artifact_path, is_intact, put_table, read_table
from secgauge.store.catalog import connect
from secgauge.store.tables import relations
from tests.support.quiz import number_in
from tests.support.server import ScriptedServer

TEXT_BYTES = 10_000


def text(number):
    return random.Random(number).randbytes(TEXT_BYTES // 2).hex()


def table_of(numbers, failed=(), schema=RESPONSES):
    rows = [
        {
            "item_id": f"row-{place}",
            "response_key": f"k{number}",
            "asked_by": f"run-{number // 500}",
        }
        | ({"error": "500"} if number in failed else {"response": text(number)})
        | {"reasoning": None if number % 3 else f"Thought {number}."}
        for place, number in enumerate(numbers)
    ]
    return pl.DataFrame(rows, schema)


def format_of(store):
    return json.loads((store.root / "store.json").read_text())["format"]


@pytest.fixture
def bare(tmp_path):
    return Store.at(tmp_path / "it's [a] é_deltas").create()


ALL = range(200)
CHANGES = {
    "added": (table_of(ALL), table_of([500, *ALL]), 1),
    "removed": (table_of(ALL), table_of([n for n in ALL if n % 20]), 0),
    "edited": (table_of(ALL), table_of([n if n % 20 else n + 500 for n in ALL]), 10),
    "raised limit": (table_of(ALL[::2]), table_of(ALL), 100),
    "retried": (table_of(ALL, failed=ALL[::25]), table_of(ALL), 8),
    "shuffled, with twins": (table_of(ALL), table_of([7, *ALL[::-1], 7]), 0),
}


@pytest.mark.parametrize("change", CHANGES)
def test_only_new_texts_are_written(bare, tmp_path, change):
    before, after, new = CHANGES[change]
    put_table(bare, "generate", before)
    assert format_of(bare) == 1
    digest = put_table(bare, "generate", after)
    # Hexadecimal text shrinks to about half.
    assert artifact_path(bare, "generate", digest).stat().st_size < (new + 3) * TEXT_BYTES * 0.6
    assert read_table(bare, "generate", digest).equals(after)
    assert read_table(bare, "generate", digest, ["reasoning"]).equals(after.select("reasoning"))
    assert (is_intact(bare, "generate", digest), format_of(bare)) == (True, 2)
    assert put_table(Store.at(tmp_path / "other").create(), "generate", after) == digest


@pytest.mark.parametrize(("kind", "schema"), [("generate", RESPONSES), ("calls", CALLS)])
def test_sql_and_python_read_a_history_of_random_changes_alike(bare, kind, schema):
    chance, numbers, stored = random.Random(3), list(range(40)), {}
    for step in range(1, 7):
        kept = chance.sample(numbers, len(numbers) - chance.randrange(5))
        numbers = kept + [step * 500 + n for n in range(chance.choice([1, 20]))]
        table = table_of(numbers, chance.sample(numbers, 2), schema)
        stored[put_table(bare, kind, table)] = table
    assert max(len(artifact_files(bare, kind, digest)) for digest in stored) > 2
    with connect(bare, []) as connection:
        rows = connection.sql(f"FROM {relations(bare, connection, None)[kind]}").pl()
    for digest, table in stored.items():
        assert read_table(bare, kind, digest).equals(table)
        columns = ["item_id", "response_key", "response", "reasoning", "error"]
        assert (
            rows.filter(digest=digest)[columns]
            .sort("item_id")
            .equals(table[columns].sort("item_id"))
        )


def test_a_text_that_differs_under_the_same_key_is_kept(bare):
    before = table_of(ALL)
    after = before.with_columns(pl.col("response").str.replace("^a", "other"))
    put_table(bare, "generate", before)
    assert read_table(bare, "generate", put_table(bare, "generate", after)).equals(after)


def test_a_changed_byte_in_a_delta_is_noticed(bare):
    before, after, _ = CHANGES["added"]
    put_table(bare, "generate", before)
    digest = put_table(bare, "generate", after)
    path = artifact_path(bare, "generate", digest)
    content = path.read_bytes()
    path.write_bytes(content[:3000] + bytes([content[3000] ^ 1]) + content[3001:])
    assert not is_intact(bare, "generate", digest)
    put_table(bare, "generate", after)
    assert path.read_bytes() == content


@pytest.mark.parametrize("keys_lost", [False, True])
def test_a_rebuilt_holder_never_gives_wrong_texts(bare, keys_lost):
    tables = [table_of(ALL), table_of([*ALL, 500]), table_of([*ALL, 501])]
    first, second, third = (put_table(bare, "generate", table) for table in tables)
    artifact_path(bare, "generate", first).unlink()
    with pytest.raises(IncompleteError, match=first):
        read_table(bare, "generate", third)
    if keys_lost:
        shutil.rmtree(bare.keys)
    assert [put_table(bare, "generate", tables[at]) for at in (1, 0)] == [second, first]
    assert is_intact(bare, "generate", third) != keys_lost
    put_table(bare, "generate", tables[2])
    for digest, table in zip((first, second, third), tables, strict=True):
        assert read_table(bare, "generate", digest).equals(table)


@pytest.mark.slow
def test_a_run_kept_as_a_delta_survives_pruning_and_damage(cli, quiz, store, tmp_path):
    def responses():
        return sorted(row["response"] for row in cli.sql("SELECT response FROM samples"))

    def script(request):
        return f"{text(number_in(request))}\nAnswer: B"

    with ScriptedServer(script) as server:
        for limit in (58, 59):
            cli.run(server, quiz, "--limit", limit)
        sent = sorted(map(script, server.requests))
        assert (len(sent), format_of(store)) == (59, 2)
        cli("prune", "--keep-last", 1, "--responses", "--yes")
        assert responses() == sent
        cli("export", "latest", "--output", tmp_path / "run.zip")
        assert cli.rows("verify", tmp_path / "run.zip") == []
        for path in store.responses.glob("*/*.parquet"):
            path.write_bytes(b"PAR1")
        cli.run(server, quiz)
    assert len(server.requests) == 60
    cli("prune", "--keep-last", 0, "--yes")
    left = [*store.artifacts.glob("generate*/*"), *store.keys.glob("holders/*")]
    assert [path.stem for path in left] == ["empty"] * 2
