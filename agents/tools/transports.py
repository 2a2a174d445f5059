"""The three ways to reach a server."""

import asyncio
import functools
import os
import shutil
import ssl
import sys
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from pathlib import Path
from typing import Any

import anyio
import httpx2
from django.utils.translation import gettext as _
from mcp.client.sse import sse_client
from mcp.client.stdio import StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client

from agents.snapshots import ServiceSnapshot
from agents.tools.calls import current_call
from agents.tools.config import search_path
from agents.tools.failures import ServiceError, connection_closed

# Room for the largest files that a result may carry, in base64.
MAX_MESSAGE_BYTES = 32 * 2**20
STDERR_BYTES = 16_384
SUPERVISOR = Path(__file__).with_name("supervisor.py")


class Transport:
    """One attempt to reach a service, and the clues that it leaves when it fails."""

    def __init__(self, service: ServiceSnapshot, auth: httpx2.Auth | None, on_end: Callable[[], None]) -> None:
        self.protocol = service.protocol
        self.stderr = b""
        self.status: int | None = None  # of the latest HTTP response that matters
        self._config, self._auth, self._on_end = service.config, auth, on_end
        self._sse_scope = anyio.CancelScope()

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Any]:
        ways: dict[str, Callable[[], AbstractAsyncContextManager[Any]]]
        ways = {"stdio": self._stdio, "http": self._http, "sse": self._sse}
        async with ways[self.protocol]() as (read, write):
            yield _Watched(read, self._on_end), write

    @asynccontextmanager
    async def _stdio(self) -> AsyncIterator[Any]:
        parameters = _launch_parameters(self._config)
        readable, writable = os.pipe()
        draining = threading.Thread(target=self._keep_stderr, args=(readable,), daemon=True)
        draining.start()
        try:
            with os.fdopen(writable, "w") as errlog:
                async with stdio_client(parameters, errlog) as streams:
                    yield streams
        finally:
            await asyncio.to_thread(draining.join, 1)

    def _keep_stderr(self, descriptor: int) -> None:
        while chunk := os.read(descriptor, STDERR_BYTES):
            self.stderr = (self.stderr + chunk)[-STDERR_BYTES:]
        os.close(descriptor)

    @asynccontextmanager
    async def _http(self) -> AsyncIterator[Any]:
        async with (
            self._client() as client,
            streamable_http_client(
                self._config["url"],
                http_client=client,
                max_sse_event_size=MAX_MESSAGE_BYTES,
                keep_open_on_network_error=True,  # or one call's network error would end the others
            ) as streams,
        ):
            yield streams

    @asynccontextmanager
    async def _sse(self) -> AsyncIterator[Any]:
        with self._sse_scope:
            async with sse_client(
                self._config["url"], httpx_client_factory=self._client, max_sse_event_size=MAX_MESSAGE_BYTES
            ) as streams:
                yield streams
        if self._sse_scope.cancelled_caught:
            raise connection_closed()

    def _client(self, *_args: object, **_sdk_defaults: object) -> httpx2.AsyncClient:
        """Honours the proxy and certificate variables. The SDK follows redirects only within the origin."""
        return httpx2.AsyncClient(
            headers=self._config.get("headers"),
            auth=self._auth,
            verify=_authorities(os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR")),
            timeout=httpx2.Timeout(10, read=None, pool=None),  # each call has a deadline of its own
            limits=httpx2.Limits(max_connections=None),
            event_hooks={"response": [self._note_response]},
        )

    async def _note_response(self, response: httpx2.Response) -> None:
        """The SDK reports every HTTP failure alike, and a refused message over SSE not at all."""
        posted, status = response.request.method == "POST", response.status_code
        if posted or self.protocol == "sse":
            self.status = status
        if posted and (call := current_call.get()):
            call.note_status(status)
        will_refresh = self._auth is not None and status in (401, 403)
        if posted and self.protocol == "sse" and response.is_error and not will_refresh:
            self._sse_scope.cancel()
        if not response.headers.get("content-type", "").lower().startswith("text/event-stream"):
            response.stream = _Bounded(response.stream)


@functools.cache
def _authorities(*_variables: str | None) -> ssl.SSLContext:
    """Reading the certificates blocks the event loop, so it is done once and not for each connection."""
    return httpx2.create_ssl_context()


def _launch_parameters(config: dict[str, Any]) -> StdioServerParameters:
    cwd = Path(config.get("cwd", ".")).expanduser()
    if not cwd.is_dir():
        raise ServiceError(_("The working directory %(path)s does not exist.") % {"path": cwd})
    name = config["command"]
    path = search_path(config)
    program = shutil.which(name if Path(name).name == name else cwd.absolute() / Path(name).expanduser(), path=path)
    if program is None:
        # Only the first word is quoted: the rest of a whole command line may hold a secret.
        first, *rest = name.split()
        hint = " " + _("Its arguments belong in args.") if rest else ""
        shown = first.partition("=")[0]
        raise ServiceError(_("The command %(name)s was not found, or is not executable.") % {"name": shown} + hint)
    command = [str(program), *config.get("args", [])]
    if sys.platform != "win32":  # where the SDK's job object does the same
        command = [sys.executable, "-I", "-S", str(SUPERVISOR), str(os.getpid()), str(MAX_MESSAGE_BYTES), *command]
    env = config.get("env", {}) | {"PATH": path}
    return StdioServerParameters(command=command[0], args=command[1:], env=env, cwd=cwd)


class _Watched:
    """A read stream that reports its end. The SDK tells nobody when a server goes away between calls."""

    def __init__(self, stream: Any, on_end: Callable[[], None]) -> None:
        self._stream, self._on_end = stream, on_end

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def __aiter__(self) -> Any:
        return aiter(self._stream)

    async def __aenter__(self) -> "_Watched":
        return self

    async def __aexit__(self, *_error: object) -> None:
        self._on_end()
        await self._stream.aclose()


class _Bounded(httpx2.AsyncByteStream):
    """The SDK limits the size of an event, but not of a plain response."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._stream:
            size += len(chunk)
            if size > MAX_MESSAGE_BYTES:
                raise httpx2.ReadError(f"The answer is longer than {MAX_MESSAGE_BYTES} bytes.")
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()
