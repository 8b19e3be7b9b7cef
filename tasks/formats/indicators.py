"""Values as an analyst compares them: one spelling for each indicator, number and name."""

import re
import unicodedata
from contextlib import suppress
from decimal import Decimal
from functools import lru_cache
from ipaddress import IPv6Address, ip_address

_LONGEST_HOST = 400
_LONGEST_NUMBER = 100

_NON_BREAKING = str.maketrans("\u00a0\u202f\u2011", "  -")
_NUMBER = re.compile(r"[-+]?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]{1,3})?")
_WHOLE_NUMBER = re.compile(r"(-?(?:0|[1-9][0-9]*))\.0")
_HASH = re.compile(r"(?i)(?:(?:md5|sha-?[0-9]{1,3}):)?([0-9a-f]{32,128})")
_HASH_LENGTHS = (32, 40, 56, 64, 96, 128)
_DASH = "[-_ ‐‑‒–—−]"
_CVE = re.compile(rf"(?i)CVE{_DASH}?([0-9]{{4}}){_DASH}([0-9]{{4,}})")
_CATALOGUE_ID = re.compile(rf"(?i)(CWE|CAPEC){_DASH}?([0-9]+)|(?:TA?|M)[0-9]{{4}}(?:\.[0-9]{{3}})?")
_MAC = re.compile(r"(?i)[0-9a-f]{2}(?:[:-][0-9a-f]{2}){5}")
_DOMAIN = re.compile(r"(?:\*\.)?(?:[\w-]{1,63}\.)+([^\W\d_]{2,63}|xn--[\w-]{1,59})")
_ADDRESS = re.compile(
    r"(?s)(?:(?P<scheme>[A-Za-z][A-Za-z0-9+.-]*+)://)?(?P<authority>[^/?#\\]*+)(?P<rest>[/?#].*)?"
)
_HOST_AND_PORT = re.compile(r"(\[[^\]]*+\]|[^:]*+):([0-9]{1,5})")
_DEFAULT_PORTS = {"http": "80", "https": "443"}

_BRACKETED_SIGN = re.compile(r" \[[.@]\] |\[(?:\.|:|://|@)\]")
_MARKER = re.compile(r" ?[\[({<] ?[^\[\](){}<> ]{1,6} ?[\])}>] ?|\\\.")
_MASKED_SCHEME = re.compile(r"(?i)\b(?:hxxp|xxxx)s?://")

_FILE_ENDING = re.compile(
    r"7z|apk|aspx?|bak|bat|bin|cab|cfg|chm|class|cmd|conf|cpl|csv|dat|db|deb|dll|dmg|doc[mx]?|dylib"
    r"|elf|eml|exe|gif|gz|hta|html?|img|in[fi]|iso|jar|jpe?g|js[ep]?|json|key|ko|lnk|log|ms[cgi]"
    r"|pd[bf]|pem|php|pkg|plist|png|pptx?|py|rar|rb|reg|rpm|rtf|scr|service|sh|so|sql|svg|sys|tar"
    r"|tgz|tmp|txt|vb[es]|vhd|war|wsf|xll|xls[bmx]?|xml|ya?ml|zip"
)
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_OF_HOSTS = re.compile(r"(?:sub)?domains?|hosts?|hostnames?|fqdns?")
_OF_EXACT_TEXT = re.compile(
    r"(?:file|path|filename|filepath|user|username|account|password|mutex|pipe|command|key|token"
    r"|process|attachment)(?:e?s)?"
)
_OF_NAMES = re.compile(
    r"malware|(?:actor|tool|vendor|product|sector|tactic|protocol|verdict|type|campaign)s?"
    r"|(?:famil|severit|priorit|categor|countr)(?:y|ies)|confidence"
)


def comparable(value: str | float | bool, field: str = "", is_numeric: bool = False) -> str:
    """Return a text that two values share only if an analyst would call them the same.

    `field` is the name or dotted path of the field that holds the value. In a numeric one, `7.50`
    is 7.5; elsewhere it may be a version.
    """
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, str):
        return _number(repr(value))
    text = value.strip().translate(_NON_BREAKING)
    if len(text) <= _LONGEST_HOST:  # Normalising a long run of accents takes quadratic time.
        text = unicodedata.normalize("NFC", text)
    if len(text) <= _LONGEST_NUMBER and _NUMBER.fullmatch(text):
        whole = _WHOLE_NUMBER.fullmatch(text)
        if is_numeric or whole:
            return _number(text)
    text = _BRACKETED_SIGN.sub(_refanged, text)
    text = _MASKED_SCHEME.sub(_refanged, text)
    holds_hosts, is_exact, holds_names = _kind_of_field(field)
    found = _identifier(text) or _address(text, holds_hosts, is_exact)
    if found is None and (holds_hosts or holds_names or text.lower() in ("true", "false")):
        return " ".join(text.lower().split())
    return found or text


def is_indicator(text: str) -> bool:
    """Return whether the text can only be an indicator. `source.ip` may be a domain, or a name."""
    text = _BRACKETED_SIGN.sub(_refanged, text)
    return bool(_identifier(text) or _ip(text) or re.search(r"://|\w@\w|\\", text))


@lru_cache(maxsize=1024)
def _kind_of_field(field: str) -> tuple[bool, bool, bool]:
    """Return whether a field's name speaks of hosts, of exact text, and of proper names."""
    parent, _, own = field.rpartition(".")
    name = parent.rpartition(".")[2] if parent and own.lower() in ("name", "names") else own
    words = [word.lower() for word in _WORD.findall(name)]
    last = next((word for word in reversed(words) if word not in ("name", "names")), "")
    of_hosts, is_exact, of_names = (
        bool(kind.fullmatch(last)) for kind in (_OF_HOSTS, _OF_EXACT_TEXT, _OF_NAMES)
    )
    return of_hosts, is_exact, of_names


def _number(text: str) -> str:
    written = format(Decimal(text), "f")
    written = written.rstrip("0").rstrip(".") if "." in written else written
    return "0" if written == "-0" else written


def _refanged(marker: re.Match[str]) -> str:
    return _fanged_marker(marker[0])


@lru_cache(maxsize=1024)
def _fanged_marker(marker: str) -> str:
    """Return what a marker such as `[.]` or `hxxp://` stands for, or else the marker.

    The library sees markers alone. On whole values it takes quadratic time, and changes real
    names: `my-dot-app.example`, `a\\.b`, `21,22,23,25`.
    """
    from ioc_fanger import fang

    meant: str = fang(marker.lower()).strip()
    return meant if meant in (".", "@", ":", "://", "-", "http://", "https://") else marker


def _identifier(text: str) -> str | None:
    if (digest := _HASH.fullmatch(text)) and len(digest[1]) in _HASH_LENGTHS:
        return digest[1].lower()
    if cve := _CVE.fullmatch(text):
        return f"CVE-{cve[1]}-{cve[2]}"
    if known := _CATALOGUE_ID.fullmatch(text):
        return (f"{known[1]}-{known[2]}" if known[1] else text).upper()
    return text.lower().replace("-", ":") if _MAC.fullmatch(text) else None


def _address(text: str, holds_hosts: bool, is_exact: bool) -> str | None:
    """Return an IP address, network, domain, e-mail address or URL in one spelling."""
    parts = _ADDRESS.fullmatch(text.replace("\\.", ".") if holds_hosts else text)
    if not parts or len(parts["authority"]) > _LONGEST_HOST:
        return None
    scheme, rest = (parts["scheme"] or "").lower(), parts["rest"] or ""
    user, at, place = _MARKER.sub(_refanged, parts["authority"]).rpartition("@")
    with_port = _HOST_AND_PORT.fullmatch(place)
    written, port = with_port.groups() if with_port else (place, "")
    is_host = bool(scheme or at or port or holds_hosts)
    host = _ip(written) or (None if is_exact and not is_host else _domain(written, is_host))
    if host is None:
        return f"{scheme}://{parts['authority'].lower()}{rest}" if scheme and not at else None
    if ":" in host and (scheme or port):
        host = f"[{host}]"
    if scheme in _DEFAULT_PORTS:
        port = "" if port == _DEFAULT_PORTS[scheme] else port
        rest = rest if rest.startswith("/") else f"/{rest}"
    return f"{scheme and f'{scheme}://'}{user}{at}{host}{port and f':{port}'}{rest}"


def _ip(text: str) -> str | None:
    bare = text[1:-1] if text.startswith("[") and text.endswith("]") else text.removesuffix(".")
    if ":" in bare or bare[-1:].isdigit():
        with suppress(ValueError):
            address = ip_address(bare)
            mapped = address.ipv4_mapped if isinstance(address, IPv6Address) else None
            return f"::ffff:{mapped}" if mapped else str(address)
    return None


def _domain(text: str, is_host: bool) -> str | None:
    """Return a domain in lower case and Punycode. By itself, `Run.sh` is taken for a file."""
    name = text.lower().removesuffix(".")
    found = _DOMAIN.fullmatch(name)
    if not found or (_FILE_ENDING.fullmatch(found[1]) and not is_host):
        return None
    return ".".join(
        label if label.isascii() else f"xn--{label.encode('punycode').decode()}"
        for label in name.split(".")
    )
