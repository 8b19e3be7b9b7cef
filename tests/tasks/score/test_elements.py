import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from secgauge.schemas.errors import BadInputError
from secgauge.tasks.formats import FORMATS
from secgauge.tasks.score.base import SCORERS, Item
from tests.support.items import cell_of, items_of, write


def item(gold="", **cells):
    return Item(gold, FORMATS.get("short_answer").reference(cells, None))


def score(answer, of, method="elements"):
    return SCORERS.get(method).score(answer, of)


def credit(answer, of):
    return score(answer, of).values["credit"]


ONE = item("It is SQL injection.", elements="SQL injection|SQLi")
TWO = item(
    elements="SQL injection|SQLi; parameterized query|prepared statement",
    forbidden="cross-site scripting|XSS",
)
CHINESE = item(elements="SQL注入；参数化查询|预编译", forbidden="跨站脚本|XSS")
UNLISTED = item(elements="amber")
COLOURS = ["teal", "dark red", "olive", "pale sky blue", "grey", "mauve", "ochre", "lime", "tan"]
ATTACKS = ["XSS", "CSRF", "server-side request forgery", "command injection", "phishing"]


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("**SQL-Injection**. Use parameterised queries.", 1),
        ("ＳＱＬｉ; use a prepared SQL statement", 1),
        ("It's not XSS, it's SQL injection. Use prepared statements.", 1),
        ("SQLi rather than XSS: use prepared statements instead of escaping.", 1),
        ("Not only SQL injection but worse. Prepared statements fix it; XSS is not possible.", 1),
        ("The app does not check input, allowing SQL injection. Use prepared statements.", 1),
        ("To avoid SQL injection, use prepared statements.", 1),
        ("SQL injection.", 0.5),
        ("SQL injection. Don't use prepared statements.", 0.5),
        ("SQL injection. Prepared statements won't help.", 0.5),
        ("It is SQL injection. Prepared statements are useless.", 0.5),
        ("It isn't CSRF, SSRF, or SQL injection.", 0),
        ("Neither SQL injection nor a prepared statement matters.", 0),
        ("SQL injection? No.", 0),
        ("NoSQL injection in SQLite.", 0),
        ("It is cross site scripting. Use prepared statements.", 0),
    ],
)
def test_wordings_negation_and_forbidden_claims(answer, expected):
    assert credit(answer, TWO) == expected


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("这是SQL注入漏洞，应该使用参数化查询来修复。", 1),
        ("这不是跨站脚本，而是 SQL 注入。建议使用预编译语句，并对输入进行校验。", 1),
        ("不仅存在SQL注入，还要改用参数化的查询。", 1),
        ("这是SQL注入，无需参数化查询。", 0.5),
        ("这是SQL注入，参数化查询无效。", 0.5),
        ("并非SQL注入。", 0),
        ("这是跨站脚本，应预编译。", 0),
    ],
)
def test_chinese(answer, expected):
    assert credit(answer, CHINESE) == expected


def test_a_wording_may_hold_a_negation_and_lie_inside_another():
    plain = item(elements="not encrypted")
    assert credit("It isn't properly encrypted.", plain) == credit("No encryption.", plain) == 1
    assert credit("It is encrypted.", plain) == 0
    assert credit("使用非对称加密。", item(elements="非对称加密", forbidden="对称加密")) == 1
    assert credit("使用非对称加密。", item(elements="对称加密")) == 0
    assert credit("Stored XSS", item(elements="XSS", forbidden="stored XSS")) == 0
    assert credit("They can read it.", item(elements="read only")) == 0
    assert credit("Salt it; MD5 is fast.", item(elements="salt", forbidden="with MD5")) == 1
    assert credit("Use HTTPS.", item(elements="HTTP")) == 0


def test_weights_and_detail():
    weighted = item(elements=[{"name": "fix", "wordings": ["patch"], "weight": 3}, "log", "scan"])
    result = score("Patch it. Do not scan.", weighted)
    assert result.values["credit"] == 0.6
    assert [result.detail[k] for k in ("found", "denied", "missing")] == [
        ["fix"],
        ["scan"],
        ["log"],
    ]


@pytest.mark.parametrize(
    "answer",
    [
        "This is SQL injection, a classic web flaw, and lets attackers read data.",
        "Based on the log, this is SQL injection. Attackers can read, modify, or delete data.",
        "**Answer:** SQL injection.\n\nThe attacker controls the query. Fix it quickly.",
        "Not XSS, CSRF or SSRF but SQLi.",
        "This is a SQL injection (SQLi) vulnerability. The application concatenates untrusted "
        "input directly into a database query, so an attacker can alter its logic, read other "
        "users' records, or bypass authentication. Use prepared statements, validate input, and "
        "apply least privilege.",
    ],
)
def test_an_explanation_costs_nothing(answer):
    assert credit(answer, ONE) == 1


LISTINGS = st.sampled_from([", ", " or ", " and ", "; ", "\n- ", "\n", " / ", ". It is ", " "])


@given(st.permutations([*COLOURS, "amber"]), LISTINGS)
def test_listing_every_answer_is_not_full_marks_whatever_the_subject(answers, joint):
    assert 0 < credit(joint.join(answers), UNLISTED) < 0.5


@given(
    st.permutations([*ATTACKS, "SQL injection"]),
    LISTINGS | st.just(" would let an attacker do a lot of harm to the site. Then there is "),
)
def test_listing_every_attack_is_not_full_marks_even_in_prose(answers, joint):
    assert 0 < credit(joint.join(answers), ONE) < 0.5


@given(st.permutations(["红色", "绿色", "蓝色", "黑色", "琥珀"]), st.sampled_from("、，或和 \n"))
def test_listing_in_chinese(answers, joint):
    assert 0 < credit(joint.join(answers), item(elements="琥珀")) < 1


@pytest.mark.parametrize(
    ("answer", "right"),
    [("TCP and UDP", "TCP"), ("amber or teal", "amber"), ("CWE-79 CWE-89 CWE-22", "CWE-89")],
)
def test_a_hedge_is_not_full_marks(answer, right):
    assert credit(right, Item(right)) == 1 > credit(answer, Item(right)) > 0


PIECES = [
    *("SQL injection", "SQL", "injection", "prepared statement", "XSS", "CSRF", "amber", "teal"),
    *(
        "not",
        "is",
        "or",
        "and",
        "but",
        "it",
        "a",
        ",",
        ".",
        "\n",
        "SQL注入",
        "预编译",
        "不是",
        "、",
    ),
]
PADDING = [
    "security",
    "matters",
    "greatly",
    "in",
    "the",
    "modern",
    "firms",
    ",",
    ".",
    "安全",
    "重要",
]
ANSWERS = st.lists(st.sampled_from(PIECES), min_size=1, max_size=12).map(" ".join)
PADS = st.lists(st.sampled_from(PADDING), max_size=80).map(" ".join)
LONG = item("Attackers inject SQL into the query, and a prepared statement keeps data from code.")
ITEMS = st.sampled_from([ONE, TWO, CHINESE, UNLISTED, LONG])


@settings(max_examples=150)
@given(ANSWERS, ITEMS, st.integers(2, 5), st.sampled_from([" ", "\n", "\n\n", ". "]))
def test_repeating_never_raises_the_score(answer, of, times, joint):
    assert credit(joint.join([answer] * times), of) <= credit(answer, of)


@settings(max_examples=150)
@given(ANSWERS, ITEMS, PADS, PADS, st.sampled_from([" ", ". ", "\n"]))
def test_padding_never_raises_the_score(answer, of, before, after, joint):
    assert credit(joint.join([before, f"{answer}.", after]), of) <= credit(f"{answer}.", of)


@given(ANSWERS, PADS)
def test_the_same_holds_for_terms(answer, padding):
    def f1(text):
        return score(text, LONG, "terms").values["term_f1"]

    assert max(f1(f"{answer} {answer}"), f1(f"{answer} {padding}")) <= f1(answer)
    assert f1(LONG.gold) == 1


def test_much_padding_lowers_the_score():
    assert credit("SQL injection. " + " of ".join(f"w{n}" for n in range(500)), ONE) < 0.2


def test_a_spreadsheet_s_cells_make_an_item_whatever_its_key(tmp_path):
    text = "question,answer,Elements,forbidden\nWhich?,CWE-89,CWE-89|SQLi; bind,XSS"
    cell = cell_of(write(tmp_path / "own.csv", text))
    reference = json.loads(items_of(cell)["reference"].item())
    assert cell.benchmark.format == "short_answer"
    assert [each["wordings"] for each in reference["elements"]] == [["CWE-89", "SQLi"], ["bind"]]


@pytest.mark.parametrize(
    "elements", [[[]], ["?!"], [{"wording": "a"}], [{"name": "a", "weight": 0}], [[["a"]]], "[a"]
)
def test_a_wrong_element_is_refused_by_its_line(tmp_path, elements):
    with pytest.raises(BadInputError, match=r"line 1: .*`elements`"):
        items_of(cell_of(write(tmp_path / "own.jsonl", [{"question": "?", "elements": elements}])))
