"""A spreadsheet of labelled alerts, from the file to the stored samples."""

from tests.support.server import ScriptedServer

GOLDS = ["true_positive", "Benign", "false_positive", "True Positive", "true_positive", "benign"]


def test_golds_and_answers_are_the_names_of_classes(cli, tmp_path):
    path = tmp_path / "alerts.csv"
    rows = [f"Alert {number},{gold}\n" for number, gold in enumerate([*GOLDS, "benign"])]
    path.write_text("question,label\n" + "".join(rows))
    with ScriptedServer(lambda request: "Verdict: **True Positive**") as server:
        result, *_ = cli.run(server, path).rows
    assert "- benign\n- false_positive\n- true_positive\n" in server.requests[0].prompt
    assert result["value"] == 3 / 7
    samples = cli.sql("SELECT DISTINCT gold, answer FROM samples ORDER BY gold")
    assert samples == [
        {"gold": gold, "answer": "true_positive"}
        for gold in ("benign", "false_positive", "true_positive")
    ]
