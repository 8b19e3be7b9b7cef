"""Proxies and certificates, for model requests and for downloads. Every server is on loopback."""

import gzip
import ipaddress
import os
import select
import socket
import socketserver
import ssl
import sys
import threading
import tracemalloc
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from hashlib import sha1

import certifi
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from secgauge.providers.base import EndpointError
from secgauge.providers.remote import connections, exchange, network
from secgauge.providers.remote.network import proxy_for
from secgauge.schemas.benchmark import Source
from secgauge.schemas.errors import BadInputError
from secgauge.tasks.context import Reporter
from secgauge.tasks.dataset import downloads
from tests.support.asking import ask, ask_all
from tests.support.server import ScriptedServer, fault, in_turn, reset

PROXY = "http://proxy.test:3128"


@pytest.fixture(autouse=True)
def _plain_network(monkeypatch):
    """No proxy or authority is set, and no name is looked up."""
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name.startswith("SSL_CERT_"):
            monkeypatch.delenv(name)
    look_up = socket.getaddrinfo

    def loopback_only(name, *arguments, **options):
        assert name in ("127.0.0.1", b"127.0.0.1"), f"a request was aimed at {name}"
        return look_up(name, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", loopback_only)
    yield
    network._load_certificates.cache_clear()


@pytest.fixture
def certificate(tmp_path):
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string("CN=test")
    now, day = datetime.now(UTC), timedelta(days=1)
    hosts = [x509.IPAddress(ipaddress.ip_address("127.0.0.1")), x509.DNSName("model.test")]
    signed = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName(hosts), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    # In SSL_CERT_DIR, OpenSSL finds a file by a hash of its subject, less the outer sequence.
    path = tmp_path / f"{sha1(name.public_bytes()[2:]).digest()[3::-1].hex()}.0"
    path.write_bytes(private + signed.public_bytes(pem))
    return path


@pytest.fixture
def server(certificate):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate)
    with ScriptedServer(tls=context) as server:
        yield server


@contextmanager
def listening(converse):
    """Yield the port of a server that hands each connection to `converse`."""

    def handle(connection, *_):
        with suppress(OSError):
            converse(connection)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), handle) as listener:
        listener.daemon_threads = True
        threading.Thread(target=listener.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield listener.server_address[1]
        finally:
            listener.shutdown()


def tunnel_to(server, heads):
    """Return a proxy's side of CONNECT, which leads to `server` whatever host is named."""

    def converse(client):
        heads.append(client.recv(4096).decode())
        with socket.create_connection(("127.0.0.1", server.port)) as target:
            client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            other = {client: target, target: client}
            while data := (ready := select.select(list(other), [], [])[0][0]).recv(65536):
                other[ready].sendall(data)

    return converse


@pytest.fixture
def download(monkeypatch, tmp_path):
    def from_host(url):
        monkeypatch.setattr(downloads, "GITHUB_FILES", url)
        downloads.download(Source(repo="o/r", path="a.csv"), tmp_path / "a.csv", Reporter())
        return (tmp_path / "a.csv").read_text()

    return from_host


@pytest.mark.parametrize("stream", [False, True])
def test_https_with_an_authority_of_ones_own(server, certificate, stream, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    long = "x" * 2_000_000
    server.script = in_turn(reset(), long, "B")
    replies = ask_all(server.url, 3, concurrency=1, generate={"stream": stream})
    assert [reply.response for reply in replies] == [long, "B", "B"]
    assert len(server.requests) == 4


@pytest.mark.parametrize("source", ["SSL_CERT_FILE", "SSL_CERT_DIR", "system", "certifi"])
def test_each_source_of_authorities_is_trusted(source, server, certificate, download, monkeypatch):
    if source == "system":
        if sys.platform != "linux":
            pytest.skip("the system's authorities are not in a file")
        paths = ssl.get_default_verify_paths()._replace(openssl_cafile=str(certificate))
        monkeypatch.setattr(ssl, "get_default_verify_paths", lambda: paths)
    elif source == "certifi":
        monkeypatch.setattr(certifi, "where", lambda: str(certificate))
    else:
        monkeypatch.setenv(source, str(certificate.parent if "DIR" in source else certificate))
    server.script = in_turn("B", fault(200, "a,b"))
    assert ask(server.url).response == "B"
    assert download(server.url) == "a,b"


def test_an_unknown_certificate_gets_no_request(server, certificate, download, monkeypatch):
    with pytest.raises(EndpointError, match="SSL_CERT_FILE"):
        ask(server.url, max_attempts=1)
    with pytest.raises(downloads.DownloadError, match="CERTIFICATE_VERIFY_FAILED"):
        download(server.url)
    assert server.requests == []
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    assert ask(server.url).outcome == "ok"


def test_a_named_authority_is_the_only_one(server, certificate, tmp_path, monkeypatch):
    monkeypatch.setattr(certifi, "where", lambda: str(certificate))
    (tmp_path / "none").mkdir()
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path / "none"))
    with pytest.raises(EndpointError, match="CERTIFICATE_VERIFY_FAILED"):
        ask(server.url, max_attempts=1)


def test_unreadable_certificates_stop_https_alone(server, download, tmp_path, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "missing.pem"))
    with pytest.raises(BadInputError, match=r"SSL_CERT_FILE .* cannot be read"):
        ask(server.url)
    with pytest.raises(downloads.DownloadError, match=r"SSL_CERT_FILE .* cannot be read"):
        download(server.url)
    with ScriptedServer() as plain:
        assert ask(plain.url).outcome == "ok"


@pytest.mark.parametrize("answer", [b"HTTP/1.1 400 Bad Request\r\n\r\n", b""])
def test_https_to_a_plain_server_says_so(answer):
    with (
        listening(lambda client: (client.recv(65536), client.sendall(answer))) as port,
        pytest.raises(EndpointError, match="speaks plain HTTP"),
    ):
        ask(f"https://127.0.0.1:{port}/v1", max_attempts=1)


def test_a_silent_handshake_is_no_connection(monkeypatch):
    monkeypatch.setitem(connections._EXTENSIONS["timeout"], "connect", 0.05)
    with (
        listening(lambda client: client.makefile("rb").read()) as port,
        pytest.raises(EndpointError, match=r"Cannot reach .* timed out"),
    ):
        ask(f"https://127.0.0.1:{port}/v1", max_attempts=1)


@pytest.mark.parametrize(
    ("no_proxy", "direct", "proxied"),
    [
        ("10.0.0.0/8", "10.1.2.3:8000", "11.1.2.3"),
        ("a.test, 192.168.1.7/24", "192.168.1.200", "192.168.2.1"),
        ("10.1.2.3", "10.1.2.3:8000", "110.1.2.3"),
        ("fd00::/8", "[fd12::1]:8000", "[fe00::1]"),
        ("fd00::1", "[fd00:0::1]:8000", "[fd00::2]"),
        ("[fd00::1]:8000", "[fd00::1]:8000", "[fd00::1]:9000"),
        ("fd00::/8,10.0.0.0/8", "10.0.0.1", "ten.test"),
        ("corp.test", "a.b.corp.test:8000", "notcorp.test"),
        (".corp.test", "corp.test", "notcorp.test"),
        ("*.CORP.test", "a.corp.test", "notcorp.test"),
        ("corp.test:8000", "corp.test:8000", "corp.test:9000"),
        ("10.0.0.0/99,,/,[,corp.test", "corp.test", "10.0.0.1"),
        ("", "127.8.0.1:8000", "corp.test"),
        ("", "localhost", "localhost.test"),
        ("", "[::1]", "[::2]"),
    ],
)
def test_no_proxy(no_proxy, direct, proxied, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", PROXY)
    monkeypatch.setenv("NO_PROXY", no_proxy)
    assert proxy_for(f"http://{direct}/v1") is None
    assert proxy_for(f"http://{proxied}/v1").url == PROXY


def test_the_proxy_of_the_scheme_comes_before_all_proxy(monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "proxy.test:3128")
    assert proxy_for("http://model.test") is None
    monkeypatch.setenv("ALL_PROXY", "http://other.test")
    assert proxy_for("http://model.test").url.host == "other.test"
    monkeypatch.setenv("ALL_PROXY", "socks://other.test")
    assert proxy_for("https://model.test").url == PROXY
    monkeypatch.setenv("NO_PROXY", "corp.test,*")
    assert proxy_for("https://model.test") is None


@pytest.mark.parametrize("proxy", ["socks5://me:secret@proxy.test", "http://", "http://p:secret"])
def test_an_unusable_proxy_is_named_without_its_password(proxy, download, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", proxy)
    for attempt, error in ((ask, BadInputError), (download, downloads.DownloadError)):
        with pytest.raises(error, match="ALL_PROXY is not an HTTP proxy") as raised:
            attempt("http://model.test/v1")
        assert "secret" not in str(raised.value)


def test_http_through_a_proxy(monkeypatch):
    with ScriptedServer() as proxy:
        monkeypatch.setenv("http_proxy", f"http://me:p%40w@127.0.0.1:{proxy.port}")
        assert ask("http://model.test/v1").outcome == "ok"
    assert proxy.requests[0].path == "http://model.test/v1/chat/completions"
    assert proxy.requests[0].headers["proxy-authorization"] == "Basic bWU6cEB3"


def test_a_proxy_that_speaks_tls(server, certificate, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    monkeypatch.setenv("HTTP_PROXY", f"https://127.0.0.1:{server.port}")
    assert ask("http://model.test/v1").outcome == "ok"


def test_https_through_a_tunnel_hides_the_key(server, certificate, monkeypatch):
    heads = []
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    monkeypatch.setenv("OPENAI_API_KEY", "sk-planted-key")
    with listening(tunnel_to(server, heads)) as port:
        monkeypatch.setenv("HTTPS_PROXY", f"http://me:pw@127.0.0.1:{port}")
        replies = ask_all("https://model.test/v1", 3, concurrency=1)
    assert [reply.outcome for reply in replies] == ["ok"] * 3
    [head] = heads
    assert head.startswith("CONNECT model.test:443 ")
    assert "Basic bWU6cHc=" in head
    assert "planted" not in head
    assert server.requests[0].headers["authorization"] == "Bearer sk-planted-key"
    assert "proxy-authorization" not in server.requests[0].headers


@pytest.mark.parametrize("is_proxy_secure", [False, True])
def test_a_long_reply_through_a_tunnel(server, certificate, monkeypatch, is_proxy_secure):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate)
    server.script, tunnel = lambda request: "word " * 10**6, tunnel_to(server, [])

    def converse(client):
        with context.wrap_socket(client, server_side=True) if is_proxy_secure else client as line:
            tunnel(line)

    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    with listening(converse) as port:
        monkeypatch.setenv("HTTPS_PROXY", f"http{'s' * is_proxy_secure}://127.0.0.1:{port}")
        assert len(ask("https://model.test/v1").response) == 5 * 10**6


@pytest.mark.parametrize("abruptly", [False, True])
@pytest.mark.parametrize("is_secure", [False, True])
def test_a_connection_that_the_server_ended_while_idle_is_not_used(
    server, certificate, monkeypatch, is_secure, abruptly
):
    def reply_and_hang_up(line, request):
        fault(503, headers={"retry-after": "0.3"})(line, request)
        line.pause(0.01)
        line.close(abruptly)

    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    with ScriptedServer() as plain:
        used = server if is_secure else plain
        used.script = in_turn(reply_and_hang_up, "B")
        assert [attempt.http_status for attempt in ask(used.url).attempts] == [503, 200]


def test_a_proxy_that_refuses_a_tunnel(monkeypatch):
    with ScriptedServer(in_turn(fault(407))) as proxy:
        monkeypatch.setenv("HTTPS_PROXY", f"http://127.0.0.1:{proxy.port}")
        with pytest.raises(EndpointError, match=r"Cannot reach .*407"):
            ask("https://model.test/v1", max_attempts=1)


def test_a_download_finds_the_proxy_anew_after_a_redirect(download, monkeypatch):
    with ScriptedServer(in_turn(fault(200, "a,b"))) as files:
        moved = fault(302, b"", {"location": f"{files.url}/a.csv"})
        with ScriptedServer(in_turn(moved)) as proxy:
            monkeypatch.setenv("HTTP_PROXY", f"http://127.0.0.1:{proxy.port}")
            assert download("http://files.test") == "a,b"
    assert [each.path for each in proxy.requests] == ["http://files.test/o/r/HEAD/a.csv"]


def test_no_cookie_or_netrc_login_is_sent(tmp_path, monkeypatch):
    (tmp_path / ".netrc").write_text("default login me password secret")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("NETRC", str(tmp_path / ".netrc"))
    with ScriptedServer(in_turn(fault(500, headers={"set-cookie": "a=b"}), "B")) as server:
        ask(server.url)
    sent = {"host", "content-type", "content-length", "accept", "accept-encoding", "user-agent"}
    assert [set(each.headers) for each in server.requests] == [sent, sent]


def test_the_size_limit_holds_while_a_reply_is_decompressed(monkeypatch):
    monkeypatch.setattr(exchange, "LARGEST_REPLY_BYTES", 2**20)
    packed = fault(200, gzip.compress(bytes(32 * 2**20)), {"content-encoding": "gzip"})
    with ScriptedServer(in_turn("B", packed)) as server:
        ask(server.url)
        tracemalloc.start()
        try:
            assert ask(server.url).error == "The reply is larger than 1 MiB."
            assert tracemalloc.get_traced_memory()[1] < 12 * 2**20
        finally:
            tracemalloc.stop()


def test_a_reply_that_cannot_be_decompressed_is_retried():
    with ScriptedServer(in_turn(fault(200, b"oops", {"content-encoding": "gzip"}), "B")) as server:
        assert [attempt.outcome for attempt in ask(server.url).attempts] == ["error", "ok"]


def test_an_address_that_cannot_be_one():
    with pytest.raises(BadInputError, match="is not valid"):
        ask("http://127.0.0.999/v1")
