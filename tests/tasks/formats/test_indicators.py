import pytest
from hypothesis import given
from hypothesis import strategies as st

from secgauge.tasks.formats.indicators import comparable

MD5 = "0cc175b9c0f1b6a831c399e269772661"


@pytest.mark.parametrize(
    ("field", "spellings"),
    [
        ("", ["evil.example", "EVIL[.]Example.", "evil(dot)example", "evil [.] example"]),
        ("", ["evil.example", "evil{.}example", "evil[DOT]example", " evil(.)example "]),
        ("", ["xn--bcher-kva.example", "Bücher.example"]),
        ("", ["192.0.2.7", "192.0.2[.]7", "192(.)0(.)2(.)7"]),
        ("", ["2001:db8::a", "2001:0DB8:0:0:0:0:0:000A", "[2001:db8::a]", "2001[:]db8[:][:]a"]),
        ("", ["::ffff:192.0.2.7", "::FFFF:c000:207"]),
        ("", ["2001:db8::/32", "2001:0DB8:0::/32"]),
        ("", ["[2001:db8::1]:8443", "[2001:DB8:0::1]:8443"]),
        (
            "",
            [
                "http://a.example/X.php",
                "hXXp[://]A[.]example:80/X[.]php",
                "HTTP://a.example./X.php",
            ],
        ),
        ("", ["https://a.example", "hxxps[:]//a[.]example/"]),
        ("", ["a.example/Path", "A[.]EXAMPLE/Path"]),
        ("", ["Bob@corp.example", "Bob[at]CORP[.]example", "Bob[@]corp.example"]),
        ("", [MD5, MD5.upper(), f"MD5:{MD5}"]),
        ("", ["CVE-2021-44228", "cve-2021-44228", "CVE‑2021‑44228", "CVE 2021 44228"]),
        ("", ["T1059.001", "t1059.001"]),
        ("", ["00:00:5e:00:53:af", "00-00-5E-00-53-AF"]),
        ("", ["cdn-sync.example", "cdn\u2011sync.example"]),
        ("", ["Grey Heron", "Grey\u00a0Heron"]),
        ("", [443, 443.0, "443", "443.0"]),
        ("", [7.5, "7.5"]),
        ("", [False, "false", "False"]),
        ("files", ["invoice.exe", "invoice[.]exe"]),
        ("c2_domains", ["run.sh", "Run.SH", r"run\.sh"]),
        ("hostname", ["WS-FIN-01", "ws-fin-01"]),
        ("malware.name", ["Emotet", "EMOTET"]),
        ("threatActors", ["Fancy Bear", "fancy  bear"]),
    ],
)
def test_spellings_of_one_value(field, spellings):
    assert len({comparable(each, field) for each in spellings}) == 1


@pytest.mark.parametrize(
    ("field", "values"),
    [
        ("", ["http://a.example/x", "http://a.example/X", "https://a.example/x", "a.example/x"]),
        ("", ["http://a.example/x", "http://a.example/x/", "http://a.example:81/x"]),
        ("", ["http://a.example/?q=a", "http://a.example/?q=A"]),
        ("", ["http://a.example/a(at)b", "http://a.example/a@b"]),
        ("", ["a.example", "www.a.example", "http://a.example", "а.example"]),
        ("", ["straße.example", "strasse.example"]),
        ("", ["my-dot-app.example", "my.app.example", "my-dot-app[.]test", "my.app.test"]),
        ("", ["secureATlas.example", "secure@las.example"]),
        ("", ["Bob@corp.example", "bob@corp.example"]),
        ("", ["192.0.2.7", "::ffff:192.0.2.7", "192.0.2.7:80", "192.0.2.7/32", "192,0,2,7"]),
        ("", ["192.0.2.10", "192.0.2.010"]),
        ("", ["1.10", "1.1"]),
        ("", ["007", "7"]),
        ("", ["1e3", "1000"]),
        ("", [True, 1]),
        ("", [2**63, 2**63 + 1]),
        ("", ["T1059", "T1059.001"]),
        ("", ["Run.sh", "run.sh", "/tmp/Run", "/tmp/run", "aGk=", "AGK="]),
        ("", [r"C:\a\.b", r"C:\a.b", "c^md", "c.d", "file:///a/b", "file://a/b"]),
        ("usernames", ["J.Smith", "j.smith"]),
        ("malware.mutex", ["Lock", "lock"]),
    ],
)
def test_values_that_differ_stay_apart(field, values):
    assert len({comparable(each, field) for each in values}) == len(values)


def test_text_is_a_number_only_in_a_numeric_field():
    assert comparable("7.50", is_numeric=True) == comparable(7.5) != comparable("7.50")


@given(st.text(alphabet="aZ1.:/[]()@\\ -é#?", max_size=20))
def test_any_text_can_be_compared(text):
    assert bool(comparable(text)) == bool(text.strip())


@given(st.ip_addresses(v=6))
def test_every_ipv6_address_equals_its_long_form(address):
    assert comparable(address.exploded.upper()) == comparable(str(address))
