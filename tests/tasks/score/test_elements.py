import json
import time
from pathlib import Path

import pytest
import yaml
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


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("Lack of input validation causes SQL injection. Use prepared statements.", 1),
        ("Without validation the form allows SQL injection.", 0.5),
        ("Unsanitized input with no escaping enables SQL injection; use prepared statements.", 1),
        ("Input that is not sanitized can cause SQL injection.", 0.5),
        ("Without prepared statements the form is open to SQL injection.", 1),
        ("Not using prepared statements causes SQL injection.", 1),
        ("It does not use prepared statements and is therefore vulnerable to SQL injection.", 1),
        ("SQL injection cannot happen with prepared statements.", 1),
        ("Escaping does not prevent SQL injection.", 0.5),
        ("Fix the SQL injection without prepared statements.", 0.5),
        ("SQL injection. Not using prepared statements is fine.", 0.5),
        ("I don't think this allows SQL injection.", 0),
        ("There is no sign that the form allows SQL injection.", 0),
        ("There is no SQL injection, though the form is vulnerable.", 0),
        ("It is not a flaw caused by SQL injection.", 0),
        ("It is unlikely to be SQL injection", 0),
        ("SQL injection is unlikely.", 0),
        ("I doubt it's SQL injection", 0),
        ("I don't doubt it's SQL injection", 0.5),
        ("We cannot rule out SQL injection", 0.5),
        ("It's false that this is SQL injection", 0),
        ("It is not, in my view, SQL injection", 0),
        ("It is not, however, SQL injection", 0),
        ("Anything but SQL injection", 0),
    ],
)
def test_how_far_a_negation_reaches(answer, expected):
    assert credit(answer, TWO) == expected


AGAINST = [
    *("Disable {}.", "Avoid {}.", "Do not use {}.", "Turn {} off.", "Stop using {}."),
    *("{} should not be enabled.", "{} must be disabled.", "{} is a bad idea."),
]
FOR = ["Enable {}.", "Never disable {}.", "{} should be used.", "Disabling {} is a mistake."]


@pytest.mark.parametrize("advice", AGAINST + FOR)
def test_the_reference_shows_which_advice_is_right(advice):
    answer = advice.format("amber")
    assert credit(answer, item("Use amber.", elements="amber")) == (advice in FOR)
    assert credit(answer, item("Disable amber.", elements="amber")) == (advice in AGAINST)


@pytest.mark.parametrize("advice", AGAINST)
def test_without_a_reference_only_a_known_harm_may_be_advised_against(advice):
    names = ["SMBv1", "MD5", "SQL injection", "default password", "MFA", "amber", "malware scan"]
    credits = [credit(advice.format(name), item(elements=name)) for name in names]
    assert credits == [1, 1, 1, 1, 0, 0, 0]


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("Refuse to pay the ransom. Isolate the host. Reset the password.", 1),
        ("Isolate the host to avoid paying the ransom, and don't forget to reset the password.", 1),
        ("Stop the spread by isolating the host.", 0.5),
        ("Avoid isolating the host. Avoid resetting the password.", 0),
        ("You need to avoid isolating the host.", 0),
        ("Isolating the host is a bad idea. Resetting the password is a mistake.", 0),
    ],
)
def test_advice_on_actions(answer, expected):
    steps = item(elements="isolate the host; reset the password", forbidden="pay the ransom")
    assert credit(answer, steps) == expected


@pytest.mark.parametrize("answer", ["Avoid losing memory.", "Avoid rebooting as memory is lost."])
def test_advice_against_one_thing_spares_what_it_protects(answer):
    assert credit(answer, item(elements="memory")) == 1


def test_advising_against_everything_is_a_listing_too():
    answer = "Disable Telnet. Disable FTP. Disable SMBv1. Disable RDP. Disable SNMP."
    assert 0 < credit(answer, item(elements="SMBv1")) < 0.5


@pytest.mark.parametrize(
    ("name", "answer", "expected"),
    [
        ("lsass", "lsass.exe", 1),
        ("lsass", r"C:\Windows\System32\lsass.exe", 1),
        ("lsass", r"Not C:\Windows\System32\lsass.exe", 0),
        ("lsass", "lsass.exe is irrelevant.", 0),
        ("powershell", "It runs powershell.exe.", 1),
        ("sudo", "/usr/local/bin/sudo", 1),
        ("SMB", "SMBv1", 1),
        ("SMBv1", "SMB version 1", 1),
        ("SMBv1", "SMBv2", 0),
        ("SMBv1", "SMB on 1 host", 0),
        ("1", "SMBv1", 0),
        ("TLS 1.3", "TLSv1.3", 1),
        ("TLS 1.3", "TLSv1.2", 0),
        ("SHA-256", "sha256", 1),
        ("T1059", "T1059.001", 1),
        ("T1059.001", "T1059.003", 0),
        ("10.0.0.1", "10.0.0.10", 0),
        ("update.exe", "Update the exe.", 0),
    ],
)
def test_names_in_files_paths_and_versions(name, answer, expected):
    assert credit(answer, item(elements=name)) == expected


MISGRADED = {
    "It used SMBv1. There's no patch, so nothing can be done.",
    "MFA only annoys users and adds no security. Rotate passwords monthly.",
    "Replace MD5 with Argon2id and give each password its own salt.",
    "Use Group Policy so that users can't enable macros.",
    "Don't restore backups until you have removed the malware.",
}


def test_natural_answers_get_their_labelled_credit():
    misgraded = set()
    for each in yaml.safe_load(Path(__file__).with_name("graded_answers.yaml").read_bytes()):
        cells = {name: each[name] for name in ("elements", "forbidden") if name in each}
        for label, answer in each["graded"]:
            given = credit(answer, item(each["answer"], **cells))
            if not (0 < given < 1 if label == "some" else given == label):
                misgraded.add(answer)
    assert misgraded == MISGRADED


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


PIECES = (
    "SQL injection|SQL|injection|prepared statement|prepared|statement|XSS|CSRF|amber|teal|not|is|"
    "or|and|but|it|a|,|.|\n|without|no|avoid|use|causes|lack|of|useless|SQL注入|预|编译|不是|、"
)
PADDING = "security|matters|greatly|in|the|modern|firms|,|.|安全|重要"
SENTENCES = ["No firm is safe.", "Security is not optional.", "That is wrong.", "Thieves may win."]
WHOLE = [
    "prepared statement SQL injection",
    "not XSS SQL injection",
    "lack of XSS",
    "预 编译 SQL注入",
]


@st.composite
def cut_and_swapped(draw):
    """An answer whose end and beginning spell something when one copy follows another."""
    words = draw(st.sampled_from(WHOLE)).split()
    cut = draw(st.integers(1, len(words) - 1))
    return " ".join(words[cut:] + words[:cut])


PLAIN = st.lists(st.sampled_from(PIECES.split("|")), min_size=1, max_size=12).map(" ".join)
JOINTS = st.sampled_from([" ", "\n", "\n\n", ". ", ", ", " and "])
ANSWERS = st.builds(
    lambda answer, times, joint: joint.join([answer] * times),
    PLAIN | cut_and_swapped(),
    st.integers(1, 3),
    st.just(" ") | JOINTS,
)
PADS = st.lists(st.sampled_from(PADDING.split("|")), max_size=80).map(" ".join)
LONG = item("Attackers inject SQL into the query, and a prepared statement keeps data from code.")
ITEMS = [ONE, TWO, CHINESE, UNLISTED, LONG]


def assert_no_gain(answer, longer):
    for of in ITEMS:
        assert credit(longer, of) <= credit(answer, of)


@settings(max_examples=150)
@given(ANSWERS, st.integers(2, 5), JOINTS)
def test_repeating_never_raises_the_score(answer, times, joint):
    assert_no_gain(answer, joint.join([answer] * times))


@settings(max_examples=150)
@given(ANSWERS, st.integers(1, 3), PADS, PADS, st.sampled_from([" ", ". ", "\n"]))
def test_padding_never_raises_the_score(answer, times, before, after, joint):
    assert_no_gain(answer, joint.join([before, *[answer] * times, after]))


@given(ANSWERS, st.sampled_from(SENTENCES), st.sampled_from(SENTENCES), st.sampled_from(".?"))
def test_nor_do_other_sentences_that_deny_or_warn(answer, before, after, stop):
    assert_no_gain(answer + stop, f"{before} {answer}{stop} {after}")


@pytest.mark.parametrize("copies", [1, 2, 3])
@pytest.mark.parametrize("padding", ["", " Security matters."])
def test_the_seam_between_copies_spells_nothing(copies, padding):
    assert credit(" ".join(["statements SQL injection prepared"] * copies) + padding, TWO) == 0.5


@pytest.mark.parametrize(
    "piece", ["SQL injection. ", "is not, w{}, ", "no w{} allows XSS ", "a{}."]
)
def test_a_very_long_answer_takes_seconds(piece):
    started = time.process_time()
    credit("".join(piece.format(number) for number in range(10_000)), TWO)
    assert time.process_time() - started < 10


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
