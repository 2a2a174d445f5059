import json
import os
import ssl
from types import SimpleNamespace

import httpx2
import pytest
from django.contrib.auth.hashers import PBKDF2PasswordHasher
from websockets.sync.client import connect

from conversations.models import Trigger
from tests.conftest import API_KEY, PASSWORD
from tests.support.api import SESSIONS, Stream
from tests.support.backends import find_program
from tests.support.nginx import nginx
from tests.support.overload import busy
from tests.support.provider import says
from tests.support.waiting import eventually, free_port

pytestmark = pytest.mark.skipif(not find_program("nginx") and not os.environ.get("CI"), reason="needs nginx")


def test_login_streams_and_the_websocket_work_behind_the_shipped_tls_proxy(
    start_server, tmp_path, owner, agent, provider, gate
):
    port = free_port()
    url = f"https://localhost:{port}"
    server = start_server(PUBLIC_URL=url)
    owner.password = PBKDF2PasswordHasher().encode(PASSWORD, "a" * 22, 1)  # the server lacks the tests' fast hasher
    owner.save()
    with nginx(tmp_path, [server.port], port):
        tls = ssl.create_default_context(cafile=tmp_path / "cert.pem")
        browser = httpx2.Client(base_url=url, verify=tls, trust_env=False, timeout=60, headers={"Origin": url})
        assert "max-age" in browser.get("/login").headers["Strict-Transport-Security"]
        login = {"login": "owner", "password": PASSWORD, "csrfmiddlewaretoken": browser.cookies["csrftoken"]}
        assert browser.post("/login", data=login, headers={"Origin": "https://other.test"}).status_code == 403
        assert browser.post("/login", data=login).headers["Location"] == "/"
        assert all(cookie.secure for cookie in browser.cookies.jar)

        browser.headers["X-CSRFToken"] = browser.cookies["csrftoken"]
        cookie = {"Cookie": f"sessionid={browser.cookies['sessionid']}"}
        with connect(
            f"wss://localhost:{port}/ws/sessions", ssl=tls, origin=url, additional_headers=cookie, proxy=None
        ) as tab:
            session_id = browser.post(SESSIONS, json={"agent": "helper"}).json()["id"]
            assert json.loads(tab.recv(10))["session_id"] == session_id

        provider.will(says("Unbuffered", gate))
        with browser.stream("POST", f"{SESSIONS}/{session_id}/messages/stream", json={"content": "Hi"}) as response:
            assert Stream(response).until("delta")["content"] == "Unbuffered"

        Trigger.objects.create(name="issues", user=owner, agent=agent, prompt="Triage.", secret=API_KEY)
        with httpx2.Client(base_url=url, verify=tls, trust_env=False, timeout=60) as sender:
            delivery = sender.post("/hooks/issues", content=b"{}", headers={"Authorization": f"Bearer {API_KEY}"})
            assert delivery.status_code == 202

    direct = [httpx2.get(server.url + path, trust_env=False).status_code for path in ("/api/chat/ready", "/login")]
    assert direct == [200, 301]


def test_new_turns_go_on_through_a_rolling_restart(start_server, server, tmp_path, api, agent, provider, gate):
    leaving, staying = start_server(), server
    provider.will(says("Held", gate), *[says("Served")] * 8)
    held = api.chat(agent).via(leaving).send()
    held.until("delta")
    leaving.process.terminate()
    eventually(lambda: "Waiting up to" in leaving.log.read_text())
    with nginx(tmp_path, [leaving.port, staying.port], tls=False) as port:
        proxy = SimpleNamespace(url=f"http://127.0.0.1:{port}")
        while_draining = [api.chat(agent).via(proxy).ask().ending for _ in range(4)]
        gate.set()
        assert leaving.process.wait(30) == 0
        once_gone = [api.chat(agent).via(proxy).ask().ending for _ in range(4)]
    assert [held.ending, *while_draining, *once_gone] == ["complete"] * 9
    assert len(provider.requests) == 9


def test_too_large_a_body_is_refused_in_json_and_the_applications_own_refusal_passes(api, agent, tmp_path, settings):
    settings.MAX_UPLOAD_BYTES, body = 10, bytes(56 * 2**20)
    with nginx(tmp_path, [api.base_url.port], tls=False) as port:
        proxy = f"http://127.0.0.1:{port}"
        ours, openais = (api.post(proxy + path, content=body) for path in ("/api/chat", "/v1/chat/completions"))
        file = api.post(f"{proxy}/api/attachments", data={"agent": agent.slug}, files={"file": ("a.txt", b"a" * 11)})
    assert [each.status_code for each in (ours, openais, file)] == [413] * 3
    assert ours.json()["error"] == openais.json()["error"]["message"] == "The request is too large."
    assert "“a.txt” is too large" in file.json()["error"]


def test_a_busy_process_is_passed_over_and_the_last_refusal_keeps_its_advice(
    start_server, server, tmp_path, api, agent, provider
):
    provider.will(says("Served"))
    with busy(server):
        with nginx(tmp_path, [server.port], tls=False) as port:
            refused = api.chat(agent).via(SimpleNamespace(url=f"http://127.0.0.1:{port}")).send()
            assert refused.refusal[0] == 503 and refused.response.headers["Retry-After"]
        with nginx(tmp_path, [server.port, start_server().port], tls=False) as port:
            proxy = SimpleNamespace(url=f"http://127.0.0.1:{port}")
            assert [api.chat(agent).via(proxy).ask().ending for _ in range(3)] == ["complete"] * 3
