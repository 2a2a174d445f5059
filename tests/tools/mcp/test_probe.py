import sys

import pytest
from starlette.responses import HTMLResponse, Response

from agents.tools.caller import Caller
from agents.tools.mcp import source as probing
from agents.versions.snapshots import service_snapshot
from chatproject.accounts.models import User
from tests.support import workbench
from tests.support.waiting import free_port
from tests.tools.support import add_service, is_gone

SECRET = "s3cr3t-4f1c9b7e"


async def probe(config, **fields):
    service = await add_service(config, **fields)
    result = await probing.probe(service_snapshot(service), Caller(User(pk=1)))
    await service.arefresh_from_db()
    assert service.checked_at
    assert service.last_error == ("" if result.ok else result.detail)
    assert SECRET not in result.detail
    return result, service


async def test_a_healthy_service_has_its_tools_recorded_and_no_process_left(unruly):
    result, service = await probe(unruly.config)
    assert result.ok and "1 tool" in result.detail and await service.tools.acount() == 1
    assert is_gone(int(unruly.logged("started")[0].split()[1]))


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"command": "no-such-program"}, "no-such-program was not found"),
        ({"command": f"npx server --key {SECRET}"}, "belong in args"),
        ({"command": sys.executable, "cwd": "/no/such/folder"}, "/no/such/folder does not exist"),
    ],
)
async def test_a_command_that_cannot_start_is_named(connected, config, cause):
    assert cause in (await probe(config))[0].detail


async def test_a_crash_shows_the_end_of_stderr_without_secrets(connected, tmp_path):
    script = tmp_path / "crash.py"
    script.write_text("import os, sys; sys.exit('x' * 99999 + f'Login as {os.environ[\"DB\"]} failed: {sys.argv[1]}')")
    config = {
        "command": sys.executable,
        "args": [str(script), f"--token={SECRET}"],
        "env": {"DB": f"db://u:{SECRET}@h"},
    }
    detail = (await probe(config))[0].detail
    assert detail.endswith("Login as *** failed: ***\n[exited with status 1]")
    assert len(detail) < 1200


async def test_a_server_that_never_answers_times_out(unruly, monkeypatch):
    monkeypatch.setattr(probing, "PROBE_SECONDS", 0.1)
    unruly.will(start_after="never")
    assert "did not answer in time" in (await probe(unruly.config))[0].detail


@pytest.mark.parametrize("protocol", ["http", "sse"])
@pytest.mark.parametrize(
    ("response", "cause"),
    [(Response(status_code=401), "HTTP 401. Check the credentials"), (HTMLResponse("<p>Welcome"), "not MCP")],
    ids=["401", "web page"],
)
async def test_a_refusal_is_named(web, protocol, response, cause):
    web.start(response, lifespan="off")
    assert cause in (await probe({"url": f"{web.url}/{SECRET}?key={SECRET}"}, protocol=protocol))[0].detail


@pytest.mark.parametrize("protocol", ["http", "sse"])
async def test_a_closed_port_is_named(connected, protocol):
    host = f"127.0.0.1:{free_port()}"
    result, _ = await probe({"url": f"http://user:{SECRET}@{host}/mcp"}, protocol=protocol)
    assert f"Could not connect to {host}" in result.detail


async def test_the_wrong_protocol_suggests_the_other(web):
    web.start(workbench.server.sse_app())
    assert "try the protocol SSE" in (await probe({"url": f"{web.url}/sse"}, protocol="http"))[0].detail
    web.stop()
    web.start(workbench.server.streamable_http_app())
    result, _ = await probe({"url": f"{web.url}/mcp"}, protocol="sse", name="other")
    assert "try the protocol Streamable HTTP" in result.detail
