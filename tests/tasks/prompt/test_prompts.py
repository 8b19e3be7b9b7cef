import pytest

from secgauge.schemas.artifacts import PROMPTS
from secgauge.schemas.errors import BadInputError
from tests.support.items import cell_of, prompts_of, write

ROW = {"question": "Port?", "choices": ["22", "80"], "answer": "B", "Log Line": "GET /"}


@pytest.fixture
def prompts(tmp_path):
    def prompts(rows=(ROW,), **fields):
        return prompts_of(cell_of(write(tmp_path / "quiz.jsonl", rows), **fields))

    return prompts


def test_the_standard_prompt(prompts):
    table = prompts(prompt__system="Be brief.")
    text = (
        "Port?\n\nA. 22\nB. 80\n\n"
        'End your reply with a line that starts with "Answer:" and gives the letter of the best '
        "option."
    )
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": text}]
    assert table.schema == PROMPTS
    row = ("1", messages, text, ["A", "B"], ["22", "80"], [0, 1], "B", None, None)
    assert table.rows() == [row]


def test_a_given_prompt_is_sent_as_it_is_and_other_formats_have_no_options(prompts):
    rows = [{"prompt": " Mine \n", "answer": "CWE-79"}, {"question": "Ours", "answer": "CWE-80"}]
    table = prompts(rows)
    assert table["prompt"][0] == " Mine \n"
    assert "\n\nOurs\n\n" in table["prompt"][1]
    assert table.select("labels", "choices", "option_order").row(0) == (None, None, None)


@pytest.mark.parametrize(
    ("template", "text"),
    [
        ("{question}\n{choices}\n", "Port?\nA. 22\nB. 80\n"),
        ('{question} {log_line} \\boxed{A} {"a": 1}', 'Port? GET / \\boxed{A} {"a": 1}'),
        ("{{ metadata['Log Line'] }} {{ B }}{{ C }} {x}", "GET / 80 {x}"),
        ("{% for l, c in zip(labels, choices) %}{{ l }}){{ c }} {% endfor %}", "A)22 B)80 "),
        ("{% for c in choices %}{{ 'ABCD'[loop.index0] }}{{ c }}{% endfor %}", "A22B80"),
        ("{{ choices | join('/') }} {{ '/'.join(labels) }}", "22/80 A/B"),
        ("{% set q = question.replace('?', '!') %}{{ q.upper() ~ '-' * 2 }}", "PORT!--"),
    ],
)
def test_a_template_of_one_s_own(prompts, template, text):
    assert prompts(prompt__template=template)["prompt"].item() == text


def test_an_item_s_text_is_never_a_template(prompts):
    question = "{{ 7*7 }} {% if %} {options} \u2028\r\nend"
    assert prompts([{**ROW, "question": question}])["prompt"].item().startswith(question)


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("{{ questoin }}", "Did you mean 'question'"),
        ("{qestion}", "Did you mean 'question'"),
        ("{question} {{ options }}", "single and double braces"),
        ("Just answer.", "nothing of the item"),
        ("{{ question", "line 1"),
        ("{{ gold }}", "unknown variable"),
        ("{{ answer }}", "unknown variable"),
        ("{{ explanation }}", "unknown variable"),
        ("{{ metadata.explanation }}", "fails on item 1"),
        ("{{ metadata[question ~ '!'] }}", "item 1: it looks up a name that is not there"),
        ("{{ question.__class__ }}", "unsafe"),
        ("{% include question %}", "only if, for and set"),
        ("{{ question * 999999999 }}", "characters at most"),
        ("{{ question.center(999999999) }}", "not safely callable"),
        ("{{ '{:999999999}'.format(question) }}", "not safely callable"),
        ("{{ question ~ 9 ** 9 ** 9 }}", "not allowed"),
        ("{% set a = question %}" + "{% set a = a ~ a %}" * 40, "characters at most"),
        ("{% set a = question * 9999 %}{{ a | replace('o', a) }}", "characters at most"),
        ("{% for c in question * 9999 %}{% endfor %}", "steps at most"),
        ("{% for a in question %}" * 3 + "{% endfor %}" * 3, "nest 2 deep"),
        ("{{ " + "(" * 5000 + "question" + ")" * 5000 + " }}", "too deeply"),
    ],
    ids=lambda value: value[:30],
)
def test_a_wrong_template_is_refused(prompts, template, message):
    with pytest.raises(BadInputError, match=message):
        prompts([{**ROW, "explanation": "It is B."}], prompt__template=template)


def test_a_definition_decides_which_columns_are_hidden(tmp_path):
    write(tmp_path / "q.jsonl", [{**ROW, "explanation": "Why"}])
    definition = write(tmp_path / "q.yaml", "source: q.jsonl\ncolumns: {hidden: [log line]}")
    cell = cell_of(definition, prompt__template="{{ metadata }}")
    assert prompts_of(cell)["prompt"].item() == "{'explanation': 'Why'}"


def test_worked_examples_come_as_turns_or_inline(prompts):
    rows = [{**ROW, "question": "Shown?", "answer": "A", "is_shot": True}, ROW]
    fields = {"prompt__template": "{question}", "prompt__shots": 1, "prompt__preamble": "Quiz."}
    [turns] = prompts(rows, **fields)["messages"].to_list()
    assert [tuple(turn.values()) for turn in turns] == [
        ("user", "Quiz.\n\nShown?"),
        ("assistant", "Answer: A"),
        ("user", "Port?"),
    ]
    [inline] = prompts(rows, prompt__shot_style="inline", **fields)["messages"].to_list()
    assert inline == [{"role": "user", "content": "Quiz.\n\nShown?\nAnswer: A\n\nPort?"}]
    with pytest.raises(BadInputError, match=r"prompt\.shots is 2.* only 1"):
        prompts(rows, prompt__shots=2)


@pytest.mark.parametrize("small", [1, 3, 10])
def test_borrowed_examples_never_show_an_item_itself_and_outlast_a_larger_limit(prompts, small):
    rows = [{**ROW, "question": f"{n % 25}?"} for n in range(30)]
    few, every = (
        dict(prompts(rows, prompt__shots=3, dataset__limit=limit)["item_id", "messages"].rows())
        for limit in (small, None)
    )
    assert few == {item_id: every[item_id] for item_id in few}
    for messages in every.values():
        assert len(messages) == 7
        assert messages[-1] not in messages[:-1]
