import ipaddress
import ssl
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from secgauge.providers.base import EndpointError
from secgauge.providers.remote import transport
from tests.support.asking import ask, ask_all
from tests.support.server import ScriptedServer, in_turn, reset


@pytest.fixture
def certificate(tmp_path):
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string("CN=test")
    now, day = datetime.now(UTC), timedelta(days=1)
    loopback = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    signed = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(loopback, critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    path = tmp_path / "server.pem"
    path.write_bytes(private + signed.public_bytes(pem))
    transport._certificates.cache_clear()
    yield path
    transport._certificates.cache_clear()


@pytest.fixture
def server(certificate):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate)
    with ScriptedServer(tls=context) as server:
        yield server


@pytest.mark.parametrize("stream", [False, True])
def test_https_with_an_authority_of_ones_own(server, certificate, stream, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    long = "x" * 2_000_000
    server.script = in_turn(reset(), long, "B")
    replies = ask_all(server.url, 3, concurrency=1, generate={"stream": stream})
    assert [reply.response for reply in replies] == [long, "B", "B"]
    assert len(server.requests) == 4


def test_an_unknown_certificate_gets_no_request(server):
    with pytest.raises(EndpointError, match="SSL_CERT_FILE"):
        ask(server.url, max_attempts=1)
    assert server.requests == []
