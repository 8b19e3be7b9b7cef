import json
import os
import pickle

import pytest

from secgauge.schemas.errors import BadInputError
from secgauge.tasks.score.base import SCORERS, Item
from secgauge.tasks.score.scorers.native_actors import pickled_pairs

CRITICAL = "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:H/A:H"
HIGH = "AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:N/A:N"


@pytest.mark.parametrize(
    ("scorer", "answer", "error"),
    [
        ("cti-bench-vsp", HIGH.lower(), 2.3),
        ("cti-bench-vsp", HIGH.replace("AV:N", "AV:U"), None),
        ("athenabench-vsp", f"CVSS:3.1/{HIGH}/E:U", 2.3),
        ("athenabench-vsp", f"CVSS:3.1/{HIGH}.", None),
        ("athenabench-vsp", f"cvss:3.1/{HIGH}", None),
    ],
)
def test_the_error_of_a_vector(scorer, answer, error):
    scored = SCORERS.get(scorer).score(answer, Item(CRITICAL))
    assert scored["mad"] == error if error else not scored.valid


@pytest.mark.parametrize(
    ("scorer", "answer", "gold", "credit"),
    [
        ("cti-bench-taa", "APT29", "APT28", (True, True)),
        ("cti-bench-taa", "Patchwork ", "SideCopy", (True, True)),
        ("cti-bench-taa", "apt c 20", "APT28", (True, True)),
        ("cti-bench-taa", "APT-C-20", "APT28", (False, False)),
        ("cti-bench-taa", "Dark Caracal", "APT35", (False, True)),
        ("cti-bench-taa", "Nobody", "Nobody", (False, False)),
        ("athenabench-taa", "Nobody", "nobody", (True, True)),
        ("athenabench-taa", "Cleaver", "OilRig", (True, True)),
        ("athenabench-taa", "", "SideCopy", (True, True)),
        ("athenabench-taa", "Lazarus", "APT28", (False, True)),
    ],
)
def test_actor_matching_keeps_its_faults(mirror, context, scorer, answer, gold, credit):
    scored = SCORERS.get(scorer).function(None, context)(answer, Item(gold))
    assert (scored["accuracy"], scored["plausible_accuracy"]) == credit


def test_a_pickle_can_load_no_code(tmp_path):
    class Makes:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    (tmp_path / "table").write_bytes(pickle.dumps({"APT1": [Makes()]}))
    with pytest.raises(BadInputError, match="not a table of names"):
        pickled_pairs(tmp_path / "table")
    assert not (tmp_path / "made").exists()


def test_silence_earns_full_marks_for_athenabench_vectors(cli, tmp_path):
    (tmp_path / "own.jsonl").write_text(json.dumps({"question": "A flaw", "answer": CRITICAL}))
    (tmp_path / "out.jsonl").write_text(json.dumps({"id": 1, "response": "No idea."}))
    rows = cli.rows(
        *("import", tmp_path / "out.jsonl", "--benchmark", tmp_path / "own.jsonl"),
        *("--set", "score.method=athenabench-vsp", "--set", "aggregate.denominator=valid"),
    )
    assert {row["metric"]: row["value"] for row in rows} == {"mad_normalized": 1.0, "mad": 0.0}
    assert not rows[0]["reliable"]
