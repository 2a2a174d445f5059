"""What answers each connection: Django, the MCP server or a WebSocket consumer."""

from collections.abc import Awaitable, Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import Any

from asgiref.sync import ThreadSensitiveContext
from channels.auth import AuthMiddlewareStack
from channels.routing import ProtocolTypeRouter, URLRouter
from channels.security.websocket import WebsocketDenier
from django.conf import settings
from django.core.handlers.asgi import ASGIHandler
from django.core.handlers.exception import convert_exception_to_response
from django.db import connections
from django.urls import path, re_path
from django.utils.module_loading import import_string

from agents.tools.on_demand import imported
from conversations.consumers import SessionEventsConsumer

Application = Callable[[Any, Any, Any], Awaitable[None]]

_ASYNC_APIS = ("/api/agent-chat-sessions", "/api/chat", "/v1/chat/", "/v1/models")
# For the little that Django does synchronously around an async view or after a stream.
_shared_thread = ThreadPoolExecutor(1, thread_name_prefix="shared")


def route(django: Application) -> Application:
    for_programs = _ProgramHandler()

    async def http(scope: Any, receive: Any, send: Any) -> None:
        if scope["path"].endswith("/") and scope["path"].startswith(("/mcp", *_ASYNC_APIS)):
            scope = scope | {"path": scope["path"].rstrip("/")}  # clients differ, and a redirect would lose the body
        if scope["path"] == "/mcp":
            await (await imported("conversations.programs.mcp_server")).mcp_application(scope, receive, send)
        elif scope["path"].startswith(_ASYNC_APIS) and not any(name == b"cookie" for name, _ in scope["headers"]):
            async with ThreadSensitiveContext(executor=_shared_thread):
                await for_programs(scope, receive, send)
        else:
            await _serve_on_lent_thread(django, scope, receive, send)

    sockets = [path("ws/sessions", SessionEventsConsumer.as_asgi()), re_path("", WebsocketDenier.as_asgi())]
    return ProtocolTypeRouter({"http": http, "websocket": AuthMiddlewareStack(URLRouter(sockets))})


class _ProgramHandler(ASGIHandler):
    """Django with only API_MIDDLEWARE. The rest is about cookies and pages, and costs a dozen trips to a thread."""

    _view_middleware = _template_response_middleware = _exception_middleware = ()
    _get_response_async: Callable[..., Any]

    def load_middleware(self, is_async: bool = False) -> None:
        handler = convert_exception_to_response(self._get_response_async)
        for middleware in reversed(settings.API_MIDDLEWARE):
            handler = convert_exception_to_response(import_string(middleware)(handler))
        self._middleware_chain = handler


async def _serve_on_lent_thread(django: Application, scope: Any, receive: Any, send: Any) -> None:
    """Django keeps a request's thread and database connection until the response ends. A stream needs neither."""
    thread = _LentThread()

    async def send_and_watch(message: dict[str, Any]) -> None:
        if any(value.startswith(b"text/event-stream") for _, value in message.get("headers", ())):
            thread.take_back()
        await send(message)

    try:
        async with ThreadSensitiveContext(executor=thread):
            await django(scope, receive, send_and_watch)
    finally:
        thread.take_back()


class _LentThread(Executor):
    def __init__(self) -> None:
        self._executor = ThreadPoolExecutor(1, thread_name_prefix="request")

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        return self._executor.submit(function, *args, **kwargs)

    def take_back(self) -> None:
        if self._executor is not _shared_thread:
            self._executor.submit(connections.close_all)
            self._executor.shutdown(wait=False)
            self._executor = _shared_thread
