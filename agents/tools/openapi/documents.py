"""Fetching a service's document. It is often kept on another host than the API, which must not get the credentials."""

import asyncio
import re
from http import HTTPStatus

import httpx2
from django.utils.translation import gettext as _

from agents.runtime.snapshots import ServiceSnapshot
from agents.tools.explanations import MAX_BODY_BYTES, explanation
from agents.tools.openapi.catalogue import Entry, read_catalogue
from agents.tools.openapi.causes import DocumentError, KeyRefused, Unreachable
from agents.tools.openapi.config import has_credentials
from agents.tools.openapi.http import USUAL_HEADERS, answer_to, is_same_origin, read_into, with_fixed_query
from agents.tools.openapi.servers import origin_of
from agents.tools.redaction import Redactor
from agents.tools.secret_values import possible_secrets_of, secrets_of
from chatproject.core.background import per_loop, translated_in_thread

MAX_BYTES = 32 * 10**6  # GitHub's has 13 MB
FETCH_SECONDS = 30  # with the reading, within the minute after which proxies give up on a page
_ASKS_FOR_CREDENTIALS = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND)
_SIGNS_OF_A_LOGIN = re.compile(r"log[-_]?[io]n|sign[-_]?[io]n|auth|sso|saml|[?&]next=", re.IGNORECASE)
_ACCEPT = {"Accept": "application/json, application/yaml;q=0.9, */*;q=0.8"}


@per_loop
def _readers() -> asyncio.Semaphore:
    return asyncio.Semaphore(2)  # each may take several hundred megabytes


async def catalogue_of(service: ServiceSnapshot, origins: list[str]) -> list[Entry]:
    """`origins` are those that calls are known to go to. Raises DocumentError."""
    if "document" in service.config:
        data = service.config["document"].encode()
    else:
        data = await _fetched(service, origins)
    async with _readers():
        return await translated_in_thread(read_catalogue, data, service.config, Redactor(secrets_of(service)))


async def _fetched(service: ServiceSnapshot, origins: list[str]) -> bytes:
    try:
        async with asyncio.timeout(FETCH_SECONDS):
            return await _with_credentials_if_due(service, httpx2.URL(service.config["url"]), origins)
    except (TimeoutError, httpx2.TimeoutException):
        raise Unreachable(_("The document’s server did not answer in time.")) from None
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        why = Redactor(possible_secrets_of(service)).text(str(error)) or type(error).__name__
        raise Unreachable(_("The document could not be fetched: %s") % why) from None


async def _with_credentials_if_due(service: ServiceSnapshot, address: httpx2.URL, origins: list[str]) -> bytes:
    """All users share the document, so one of them is named to its server only if that insists."""
    config = service.config
    if "base_url" in config:
        origins = [origin_of(httpx2.URL(config["base_url"]))]
    is_the_api = origin_of(address) in origins
    if is_the_api and "base_url" in config and not service.is_personal:
        return await _get(service, address, with_credentials=True)
    try:
        return await _get(service, address, with_credentials=False)
    except Unreachable as refusal:
        if refusal.status not in _ASKS_FOR_CREDENTIALS or not has_credentials(config):
            raise
        # A 404 may hide a private document, but a mistyped address on a stranger's host gets one too.
        may_be_the_api = not origins and refusal.status != HTTPStatus.NOT_FOUND
        if not (is_the_api or may_be_the_api):
            hint = _("It was not sent the service’s credentials. If the API is on that host, set the base URL.")
            raise Unreachable(f"{refusal}\n{hint}") from None
    return await _get(service, address, with_credentials=True)


async def _get(service: ServiceSnapshot, address: httpx2.URL, *, with_credentials: bool) -> bytes:
    def request_for(target: httpx2.URL) -> httpx2.Request:
        headers = httpx2.Headers(USUAL_HEADERS | _ACCEPT)
        if with_credentials and is_same_origin(target, address):
            headers.update(service.config.get("headers", {}))
            target = with_fixed_query(target, service.config)
        return httpx2.Request("GET", target, headers=headers)

    body = bytearray()
    async with answer_to(request_for(address), request_for, FETCH_SECONDS) as response:
        is_whole = await read_into(body, response, MAX_BYTES if response.is_success else MAX_BODY_BYTES)
    if not response.is_success:
        cause = await translated_in_thread(_refusal, service, response, body)
        if with_credentials and service.personal_key and response.status_code == HTTPStatus.UNAUTHORIZED:
            raise KeyRefused(cause)
        raise Unreachable(cause, response.status_code)
    if _is_login_page(response, body, address):
        cause = _("The document’s address leads to a login page. Check the service’s headers.")
        raise Unreachable(cause, HTTPStatus.UNAUTHORIZED)
    if not is_whole:
        raise DocumentError(_("The document is larger than %d MB.") % (MAX_BYTES // 10**6))
    return bytes(body)


def _is_login_page(response: httpx2.Response, body: bytearray, address: httpx2.URL) -> bool:
    """Django and single sign-on proxies answer a stranger with a redirect to one."""
    has_led_to_a_login = response.url != address and _SIGNS_OF_A_LOGIN.search(str(response.url))
    return bool(has_led_to_a_login) and body[:1000].lstrip().startswith(b"<")


def _refusal(service: ServiceSnapshot, response: httpx2.Response, body: bytearray) -> str:
    lines = [_("The document’s server answered HTTP %d.") % response.status_code]
    challenge, redactor = response.headers.get("WWW-Authenticate", ""), Redactor(possible_secrets_of(service))
    if said := explanation(challenge, body.decode(errors="replace"), redactor):
        lines.append(_("It says: %s") % said)
    return "\n".join(lines)
