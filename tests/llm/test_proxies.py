"""Proxies and private certificate authorities, named in the usual environment variables."""

import datetime
import ipaddress
import os
import select
import socket
import socketserver
import ssl
import threading

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.conftest import API_KEY
from tests.llm.helpers import ask, failure, snapshot
from tests.support.provider import Provider, says
from tests.support.waiting import free_port

# What `openssl x509 -subject_hash` prints for CN=test: OpenSSL finds a file in SSL_CERT_DIR by this name.
HASHED_NAME = "756b76dc.0"


class Relay(socketserver.BaseRequestHandler):
    """Passes every connection to one provider, whichever host it asks for."""

    def handle(self):
        head = self.request.recv(65536)
        self.server.heads.append(head.decode())
        with socket.create_connection(self.server.upstream) as upstream:
            if head.startswith(b"CONNECT"):
                self.request.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            else:
                upstream.sendall(head)
            other_end = {self.request: upstream, upstream: self.request}
            while data := (source := select.select(list(other_end), [], [])[0][0]).recv(65536):
                other_end[source].sendall(data)


@pytest.fixture(autouse=True)
def bare_environment(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name.startswith("SSL_CERT_"):
            monkeypatch.delenv(name)


@pytest.fixture
def proxy(provider):
    provider.will(says("ok"))
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as server:
        server.daemon_threads, server.heads, server.upstream = True, [], provider.server_address
        server.url = f"http://ann:hush@127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def certificate(tmp_path):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name, day = x509.Name.from_rfc4514_string("CN=test"), datetime.timedelta(days=1)
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    pem = serialization.Encoding.PEM
    (tmp_path / "key").write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    path = tmp_path / HASHED_NAME
    path.write_bytes(builder.add_extension(address, critical=False).sign(key, hashes.SHA256()).public_bytes(pem))
    return path


@pytest.fixture
def secure(certificate):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, certificate.with_name("key"))

    class SecureProvider(Provider):
        def get_request(self):
            connection, address = super().get_request()
            return context.wrap_socket(connection, server_side=True), address

    made = SecureProvider()
    made.url = made.url.replace("http", "https")
    made.will(says("ok"))
    yield made
    made.close()


async def test_http_goes_through_the_proxy(provider, proxy, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", proxy.url)
    assert (await ask(snapshot(provider))).text == "ok"
    assert proxy.heads[0].startswith(f"POST {provider.url}/chat/completions")
    assert "Proxy-Authorization: Basic YW5uOmh1c2g=" in proxy.heads[0]


async def test_no_proxy_exempts_a_host(provider, proxy, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", proxy.url)
    monkeypatch.setenv("NO_PROXY", "example.com, 127.0.0.1")
    assert (await ask(snapshot(provider))).text == "ok"
    assert proxy.heads == []


async def test_https_is_tunnelled_and_the_proxy_never_sees_the_key(secure, certificate, proxy, monkeypatch):
    proxy.upstream = secure.server_address
    monkeypatch.setenv("HTTPS_PROXY", proxy.url)
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    assert (await ask(snapshot(secure))).text == "ok"
    assert proxy.heads[0].startswith("CONNECT") and API_KEY not in proxy.heads[0]
    assert secure.headers[0]["Proxy-Authorization"] is None


async def test_a_dead_proxy_is_named_without_its_password(provider, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", f"http://ann:hush@127.0.0.1:{free_port()}")
    detail = (await failure(snapshot(provider))).detail
    assert "proxy failed" in detail and "hush" not in detail


async def test_an_authority_can_come_from_a_directory(secure, certificate, monkeypatch):
    monkeypatch.setenv("SSL_CERT_DIR", str(certificate.parent))
    assert (await ask(snapshot(secure))).text == "ok"


async def test_an_unknown_authority_is_refused_with_advice(secure):
    assert "SSL_CERT_FILE" in (await failure(snapshot(secure))).detail
    assert secure.requests == []


async def test_a_missing_authority_file_is_named(secure, tmp_path, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "missing.pem"))
    assert "SSL_CERT_FILE" in (await failure(snapshot(secure))).detail
