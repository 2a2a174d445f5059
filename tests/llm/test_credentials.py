import traceback

import pytest

from tests.conftest import API_KEY
from tests.llm.helpers import ask, failure, snapshot
from tests.support.provider import Provider, Response, fails, says
from tests.support.waiting import free_port


@pytest.mark.parametrize("api_key", ["", API_KEY])
async def test_nothing_comes_from_the_servers_environment(provider, monkeypatch, tmp_path, api_key):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "ambient")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "Authorization: Bearer ambient\nX-Team: ambient")
    (tmp_path / "netrc").write_text("default login ambient password ambient")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    provider.will(says("ok"))
    await ask(snapshot(provider, api_key=api_key))
    assert "ambient" not in str(provider.headers[0])
    assert provider.headers[0]["Authorization"] == (f"Bearer {api_key}" if api_key else None)


@pytest.mark.parametrize("preset", ["custom", "azure"])
async def test_a_redirect_is_reported_and_not_followed(provider, preset):
    elsewhere = Provider()
    provider.will([Response(307, "", {"Location": f"{elsewhere.url}/chat/completions?token=s3cret"})])
    error = await failure(snapshot(provider, provider=preset))
    elsewhere.close()
    assert elsewhere.requests == []
    assert f"redirect to http://127.0.0.1:{elsewhere.server_port}" in error.detail and "s3cret" not in error.detail


async def test_an_uncleaned_azure_config_keeps_its_query_and_uses_its_key_header(provider):
    provider.will(says("ok"))
    url = f" {provider.url}/chat/completions/?api-version=2024-10-21\n"
    await ask(snapshot(provider, provider="azure", base_url=url, api_key=f" {API_KEY}\n"))
    assert provider.paths == ["/v1/chat/completions?api-version=2024-10-21"]
    assert (provider.headers[0]["api-key"], provider.headers[0]["Authorization"]) == (API_KEY, None)


async def test_a_cookie_that_one_key_was_given_is_not_sent_with_another(provider):
    url = provider.url.replace("127.0.0.1", "localhost")  # no cookie is kept for a bare IP address
    provider.will(fails(400, "No.", {"Set-Cookie": "session=of-the-first-key"}), says("ok"))
    await failure(snapshot(provider, base_url=url))
    await ask(snapshot(provider, base_url=url, api_key="another-key"))
    assert provider.headers[-1]["Cookie"] is None


async def test_a_login_in_the_url_is_sent_as_basic_authentication(provider):
    provider.will(says("ok"))
    await ask(snapshot(provider, base_url=provider.url.replace("//", "//ann:p%40ss@"), api_key=""))
    assert provider.headers[0]["Authorization"] == "Basic YW5uOnBAc3M="


@pytest.mark.parametrize("port", ["open", "closed", "invalid"])
async def test_no_secret_reaches_an_error_or_a_log(provider, caplog, port):
    caplog.set_level("DEBUG")
    number = {"open": provider.server_port, "closed": free_port(), "invalid": "x"}[port]
    url = f"http://hush-user:hush-word@127.0.0.1:{number}/hush-path/v1?code=hush%2Bquery"
    provider.will(
        lambda request: fails(
            401, f"{API_KEY} {url} hush-word hush+query {provider.paths[-1]} {provider.headers[-1]['Authorization']}"
        )
    )
    llm = snapshot(provider, base_url=url, fallback=snapshot(provider, base_url=url))
    error = await failure(llm)
    told = error.message + error.detail + caplog.text + "".join(traceback.format_exception(error))
    assert "Falling back" in told
    assert "hush" not in told and API_KEY not in told and "aHVzaC" not in told


async def test_a_providers_error_is_short_and_holds_no_control_characters(provider):
    provider.will([Response(400, "\x1b[2J\x00bad\n" + "x" * 10**6)])
    detail = (await failure(snapshot(provider))).detail
    assert "bad" in detail and detail.isprintable() and len(detail) < 700


async def test_a_key_that_is_unfit_for_a_header_is_never_sent(provider):
    error = await failure(snapshot(provider, api_key="abc\r\nX-Other: 1"))
    assert "line break" in error.detail and provider.requests == []
