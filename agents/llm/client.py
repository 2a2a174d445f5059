"""HTTP to providers, through the openai SDK's HTTP client.

The SDK's own request builder is left out. It takes a twelfth of a plain turn's CPU, and would add an organisation,
a project and headers from the environment to a request for any address.
"""

import asyncio
import json
import logging
import ssl
from collections.abc import Hashable, Iterator
from contextlib import aclosing, contextmanager
from functools import cache
from typing import Any

import aiohttp
import httpx2
import openai

from agents.llm.bodies import StreamedBody
from agents.llm.config import Endpoint
from agents.llm.errors import MAX_ERROR_CHARS, Cause, Failure, http_failure
from agents.llm.presets import quirks_of
from chatproject import __version__
from chatproject.core.background import per_loop
from chatproject.core.text import whole_text
from chatproject.core.tracing import trace_headers

_CONNECT_SECONDS = 10
_NETWORK_ERRORS = (httpx2.HTTPError, aiohttp.ClientError, OSError)
_HUNG_UP = (ConnectionResetError, BrokenPipeError, aiohttp.ServerDisconnectedError)
# Each running turn holds a connection, so a low cap would queue turns behind one another.
_LIMITS = httpx2.Limits(max_connections=10_000, max_keepalive_connections=200, keepalive_expiry=30)

# With OPENAI_LOG set, importing the SDK turns on a log of every URL, and ours can hold secrets.
logging.getLogger("httpx2").setLevel(logging.WARNING)

_MODEL_LIST_BYTES = 8 * 2**20
_HEADERS = {
    "Accept": "application/json",
    "Content-Type": "application/json",
    "User-Agent": f"agentchat/{__version__}",
    "Accept-Encoding": "identity",  # a compressor holds tokens back
}


class Client:
    """Connections to any number of providers. Address and credentials come with each request."""

    def __init__(self) -> None:
        self._pools: dict[Hashable, httpx2.AsyncClient] = {}
        self._tls_context = cache(httpx2.create_ssl_context)  # making one reads every certificate

    async def send(
        self, endpoint: Endpoint, key_header: str, route: str, body: bytes | StreamedBody | None = None
    ) -> httpx2.Response:
        """POST `body`, or GET without one. The caller reads and closes the response."""
        credentials = endpoint.headers(key_header)
        pool, headers = self._pool(endpoint.direct, credentials), _HEADERS | credentials | trace_headers()
        if isinstance(body, StreamedBody):  # not every server takes a body in chunks
            headers["Content-Length"] = str(body.size_bytes)
        request = httpx2.Request("GET" if body is None else "POST", endpoint.url(route), headers=headers, content=body)
        with network_failures(Cause.UNREACHABLE):
            try:
                return await pool.send(request, stream=True)
            except _NETWORK_ERRORS as error:
                # A kept connection can close just as it is reused. llama.cpp closes it after every stream.
                if not any(isinstance(link, _HUNG_UP) for link in _causes(error)):
                    raise
            return await pool.send(request, stream=True)

    async def aclose(self) -> None:
        while self._pools:
            await self._pools.popitem()[1].aclose()

    def _pool(self, direct: bool, credentials: dict[str, str]) -> httpx2.AsyncClient:
        """A pool keeps cookies, and the session that a gateway gives one key must not go along with another."""
        key = direct, *credentials.items()
        if key not in self._pools:
            try:
                self._pools[key] = openai.DefaultAioHttpClient(
                    verify=self._tls_context(trust_env=not direct),
                    limits=_LIMITS,
                    timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
                    follow_redirects=False,
                    trust_env=not direct,
                    event_hooks={"response": [_check]},
                )
            except (OSError, ValueError, httpx2.InvalidURL) as error:
                raise Failure(Cause.SETUP, f"Check SSL_CERT_FILE and the proxy variables: {error}") from None
        return self._pools[key]


shared = per_loop(Client)


async def close() -> None:
    """Close the running loop's connections. A later request opens new ones."""
    await shared().aclose()


async def read_up_to(response: httpx2.Response, limit_bytes: int) -> str:
    body = bytearray()
    async for data in response.aiter_bytes():
        body += data
        if len(body) >= limit_bytes:
            break
    return body[:limit_bytes].decode(errors="replace")


@contextmanager
def network_failures(cause: Cause) -> Iterator[None]:
    try:
        yield
    except _NETWORK_ERRORS as error:
        chain = _causes(error)
        said = f"{type(chain[-1]).__name__}: {chain[-1]}"
        if any(isinstance(link, ssl.SSLCertVerificationError) for link in chain):
            raise Failure(Cause.CERTIFICATE, f"{said}. Name a private authority in SSL_CERT_FILE.") from None
        if any(isinstance(link, aiohttp.ClientProxyConnectionError | aiohttp.ClientHttpProxyError) for link in chain):
            said = f"The proxy failed. {said}"
        raise Failure(cause, said) from None


def _causes(error: BaseException) -> list[BaseException]:
    return [error, *_causes(error.__cause__)] if error.__cause__ else [error]


async def _check(response: httpx2.Response) -> None:
    """Only the start of an error's body is read, however long it is."""
    if response.is_redirect:
        target = response.url.join(response.headers.get("location", ""))
        where = f"{target.scheme}://{target.netloc.decode()}"
        raise Failure(Cause.ADDRESS, f"HTTP {response.status_code}: a redirect to {where} was not followed.")
    if not response.is_success:
        raise http_failure(response.status_code, response.headers, await read_up_to(response, MAX_ERROR_CHARS))


async def get_json(endpoint: Endpoint, key_header: str, route: str, timeout_seconds: float) -> Any:
    """Raises Failure, or what json.loads does."""
    try:
        async with (
            asyncio.timeout(timeout_seconds),
            aclosing(Client()) as client,
            aclosing(await client.send(endpoint, key_header, route)) as response,
        ):
            with network_failures(Cause.BROKEN):
                return json.loads(await read_up_to(response, _MODEL_LIST_BYTES))
    except TimeoutError:
        raise Failure(Cause.SILENT, f"Nothing came for {timeout_seconds:g} seconds.") from None


async def listed_models(endpoint: Endpoint, provider: str, timeout_seconds: float) -> list[str]:
    """The models that a server lists. Raises Failure."""
    key_header = quirks_of(provider, endpoint.base_url).key_header
    try:
        listed = await get_json(endpoint, key_header, "models", timeout_seconds)
        models = listed if isinstance(listed, list) else listed["data"] or []
        return [whole_text(model["id"].removeprefix("models/")[:200]) for model in models]  # Gemini's prefix
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise Failure(Cause.ADDRESS, "The reply is not a list of models. A base URL often ends in /v1.") from None
