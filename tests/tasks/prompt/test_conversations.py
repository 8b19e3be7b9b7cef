import csv
import json

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from secgauge.schemas.errors import BadInputError
from secgauge.tasks.dataset.turns import MOST_TURNS, read_turns
from tests.support.items import cell_of, items_of, prompts_of, write


def turn(role, content, **more):
    return {"role": role, "content": content, **more}


CALL = {"id": "c1", "type": "function", "function": {"name": "scan", "arguments": '{"port": 22}'}}
CHAT = [
    turn("system", "Be brief."),
    turn("user", "The login form joins names into SQL."),
    turn("assistant", "Which form?"),
    turn("user", "The shop's. Which weakness is that?"),
]
WITH_TOOLS = [
    turn("user", "Is it open?"),
    turn("assistant", "", tool_calls=[CALL]),
    turn("tool", "open", tool_call_id="c1"),
]


def sent(path, **fields):
    prompts = prompts_of(cell_of(path, **fields))
    return [
        json.loads(text) if text else shown
        for text, shown in prompts["conversation", "messages"].rows()
    ]


def file_of(tmp_path, *conversations, column="messages", **more):
    rows = [{column: each, "answer": "CWE-89", **more} for each in conversations]
    return write(tmp_path / "chat.jsonl", rows)


def test_the_turns_are_sent_with_the_instruction_on_the_last_user_turn(tmp_path):
    [messages, plain] = sent(file_of(tmp_path, CHAT, [CHAT[-1]]))
    assert messages[:-1] == CHAT[:-1]
    assert [messages[-1]] == plain
    assert CHAT[-1]["content"] in plain[0]["content"]
    assert '"Answer:"' in plain[0]["content"]
    [messages] = sent(file_of(tmp_path, WITH_TOOLS))
    assert '"Answer:"' in messages[0]["content"]
    assert messages[1:] == WITH_TOOLS[1:]


@pytest.mark.parametrize("column", ["Messages", "question", "prompt", "input"])
@pytest.mark.parametrize("spelled", [json.dumps, repr])
def test_a_cell_of_text_is_read_in_any_usual_column(tmp_path, column, spelled):
    path = tmp_path / "chat.csv"
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([(column, "answer"), (spelled(CHAT), "CWE-89")])
    assert sent(path) == sent(file_of(tmp_path, CHAT))


def test_parquet_s_null_fields_are_not_sent(tmp_path):
    rows = [{"messages": each, "answer": "CWE-89"} for each in (WITH_TOOLS, CHAT)]
    pl.read_json(json.dumps(rows).encode()).write_parquet(tmp_path / "chat.parquet")
    assert sent(tmp_path / "chat.parquet") == sent(file_of(tmp_path, WITH_TOOLS, CHAT))


@pytest.mark.parametrize(
    "written",
    [
        [
            turn("user", [{"type": "text", "text": "Is it open?"}]),
            turn("assistant", None, tool_calls=[CALL]),
            turn("tool", [{"type": "text", "text": "open"}], tool_call_id="c1"),
        ],
        [
            turn("User", "Is it open?"),
            turn(
                "assistant",
                [
                    {"type": "thinking", "thinking": "Hm."},
                    {"type": "tool_use", "id": "c1", "name": "scan", "input": {"port": 22}},
                ],
            ),
            turn("user", [{"type": "tool_result", "tool_use_id": "c1", "content": "open"}]),
        ],
        [
            {"from": "human", "value": "Is it open?"},
            {"type": "function_call", "call_id": "c1", **CALL["function"]},
            {"type": "function_call_output", "call_id": "c1", "output": "open"},
        ],
    ],
)
def test_each_api_s_spelling_gives_the_same_turns(written):
    assert read_turns(written) == WITH_TOOLS


def test_calls_without_ids_get_some_and_take_their_results_in_order():
    calls = [{"name": "scan", "arguments": {"port": port}} for port in (22, 80)]
    results = [turn("tool", {"open": True}), turn("tool", [{"type": "ssh"}])]
    _, calling, *read = read_turns([CHAT[1], turn("assistant", "", tool_calls=calls), *results])
    ids = [each["id"] for each in calling["tool_calls"]]
    assert [each["tool_call_id"] for each in read] == ids == ["call00001", "call00002"]
    assert [each["content"] for each in read] == ['{"open": true}', '[{"type": "ssh"}]']


@pytest.mark.parametrize("column", ["messages", "question"])
@pytest.mark.parametrize(
    ("written", "cause"),
    [
        ([turn("analyst", "Hello")], "turn 1 .* unknown role 'analyst'"),
        ([CHAT[1], {"content": "Hello"}], "turn 2 .* no `role`"),
        ([turn("user", [{"type": "image_url", "image_url": {}}])], "type 'image_url'"),
        (CHAT[:3], "ends on an assistant turn"),
        (CHAT[:1], "no user turn"),
        ([CHAT[1], turn("assistant", " "), CHAT[3]], "turn 2 .* is empty"),
        (WITH_TOOLS[:2], "ends on a tool call"),
        ([*WITH_TOOLS[:2], CHAT[3]], "turn 3 .* call that has no result"),
        ([*WITH_TOOLS[:2], turn("tool", "open", tool_call_id="c2")], "result of no tool call"),
        (json.dumps(CHAT)[:-9], "not valid JSON"),
        ('[{"role": "user", "content": ' + "[" * 100_000, "not valid JSON"),
        ([CHAT[1]] * (MOST_TURNS + 1), "2,000 turns at most"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_bad_turn_is_named_with_its_row(tmp_path, column, written, cause):
    with pytest.raises(BadInputError, match=f"chat.jsonl, line 2: .*{cause}"):
        items_of(cell_of(file_of(tmp_path, CHAT, written, column=column)))


_ANY = st.recursive(
    st.none() | st.integers() | st.sampled_from(["user", "assistant", "tool", "tool_use", "x", ""]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(
            st.sampled_from(["role", "content", "type", "text", "tool_calls", "name", "id"]), inner
        )
    ),
)


@given(st.lists(_ANY, max_size=3))
def test_any_list_is_read_or_refused(turns):
    try:
        messages = read_turns([CHAT[1], *turns])
    except ValueError:
        return
    assert read_turns(messages) == messages


@pytest.mark.parametrize(
    "cell", [3, "Two failed logons", ["a", "b"], [{"from": "mx.example.com", "text": "Refused"}]]
)
def test_a_messages_column_that_is_no_conversation_stays_metadata(tmp_path, cell):
    path = file_of(tmp_path, cell, question="Which weakness?")
    [item] = items_of(cell_of(path)).to_dicts()
    assert (item["question"], item["turns"]) == ("Which weakness?", None)
    assert json.loads(item["metadata"]) == {"messages": cell}


def test_turns_inside_markup_are_not_sent_as_text(tmp_path):
    with pytest.raises(BadInputError, match=r"line 2: .* not valid JSON"):
        items_of(cell_of(file_of(tmp_path, CHAT, f"```json\n{json.dumps(CHAT)}\n```")))


def test_a_question_that_quotes_json_stays_text(tmp_path):
    question = f"{json.dumps(CHAT)} Which weakness is named in this chat?"
    assert (
        items_of(cell_of(file_of(tmp_path, question, column="question")))["question"][0] == question
    )


def test_beside_a_question_the_turns_are_its_history_unless_the_template_quotes_them(tmp_path):
    path = file_of(tmp_path, CHAT[:3], question=CHAT[3]["content"])
    assert sent(path, prompt__template="{{ question }}") == [CHAT]
    [[only]] = sent(path, prompt__template="{{ messages }} {{ question }}")
    assert "Which form?" in only["content"]


def test_the_system_message_preamble_and_examples_come_first(tmp_path):
    other = [turn("system", "Unsent."), *WITH_TOOLS]
    path = file_of(tmp_path, [*CHAT[:1], *WITH_TOOLS, *CHAT[2:]], other)
    fields = {"template": "<{{ question }}>", "system": "Ours.", "preamble": "Read.", "shots": 1}
    fields = {f"prompt__{name}": value for name, value in fields.items()}
    messages = sent(path, **fields)[0]
    assert [each["content"] for each in messages] == [
        *("Ours.\n\nBe brief.", "Read.\n\n<Is it open?>", "", "open", "Answer: CWE-89"),
        *("Is it open?", "", "open", "Which form?", f"<{CHAT[3]['content']}>"),
    ]
    assert read_turns(messages) == messages  # No id is used twice.
    inline = sent(path, prompt__shot_style="inline", **fields)[0]
    assert inline[1]["content"].endswith("[tool]\nopen\nAnswer: CWE-89\n\nIs it open?")
    assert len(inline) == 6


@pytest.mark.parametrize("change", [{"prompt__variant": "tagged"}, {"prompt__perturb": ["typos"]}])
def test_a_rewording_changes_only_the_last_user_turn(tmp_path, change):
    path = file_of(tmp_path, CHAT)
    [[*history, last]], [plain] = sent(path, **change), sent(path)
    assert history == CHAT[:-1]
    assert last != plain[-1]


def test_the_options_only_probe_withholds_every_turn(tmp_path):
    path = write(tmp_path / "c.jsonl", [{"messages": CHAT, "A": "XSS", "B": "SQLi", "answer": "B"}])
    [[only]] = sent(path, prompt__probe="options-only")
    assert "SQLi" in only["content"]
    assert "shop" not in only["content"]


def test_items_are_duplicates_only_if_all_their_turns_agree(tmp_path):
    other = [*CHAT[:2], turn("assistant", "Which page?"), CHAT[3]]
    faults = items_of(cell_of(file_of(tmp_path, CHAT, other, CHAT)))["faults"].to_list()
    assert [len(each) for each in faults] == [0, 0, 1]
