"""What answers each connection: Django, the MCP server or a WebSocket consumer."""

from collections.abc import Callable
from typing import IO, Any

from channels.auth import AuthMiddlewareStack
from channels.routing import ProtocolTypeRouter, URLRouter
from channels.security.websocket import WebsocketDenier
from django.conf import settings
from django.core.handlers.asgi import ASGIHandler, ASGIRequest
from django.core.handlers.exception import convert_exception_to_response
from django.core.signals import request_started
from django.db import close_old_connections, reset_queries
from django.http import HttpResponseBase, JsonResponse
from django.urls import path, re_path
from django.utils.module_loading import import_string

from chatproject.core.late_imports import imported
from chatproject.core.tracing import continuing_trace, is_tracing
from chatproject.serving.overload import early_refusal, refuse
from chatproject.serving.threads import Application, serve_on_lent_thread, serve_on_shared_thread
from conversations.api.errors import error_body
from conversations.pages.consumers import SessionEventsConsumer

_ASYNC_APIS = (
    "/api/agent-chat-sessions",
    "/api/chat",
    "/api/metrics",
    "/hooks/",
    "/v1/chat/",
    "/v1/models",
    "/v1/responses",
)
_RequestOrRefusal = tuple[ASGIRequest, None] | tuple[None, HttpResponseBase]


def route() -> Application:
    for_browsers, for_programs = _Handler(), _ProgramHandler()
    # It would cost each request a trip to a thread, for nothing: connections are also closed when a request ends.
    request_started.disconnect(close_old_connections)
    if not settings.DEBUG:
        request_started.disconnect(reset_queries)

    async def http(scope: Any, receive: Any, send: Any) -> None:
        if scope["path"].endswith("/") and scope["path"].startswith(("/mcp", *_ASYNC_APIS)):
            scope = scope | {"path": scope["path"].rstrip("/")}  # clients differ, and a redirect would lose the body
        if scope["path"] == "/mcp":
            await (await imported("conversations.api.mcp.server")).mcp_application(scope, receive, send)
        elif scope["path"] in ("/v1", "/v1/"):  # no route, but Django would answer with a redirect or a CSRF page
            await serve_on_shared_thread(for_programs, scope | {"path": "/v1"}, receive, send)
        elif refusal := early_refusal(scope):
            await refuse(refusal, scope, send)
        elif scope["path"].startswith(_ASYNC_APIS) and not any(name == b"cookie" for name, _ in scope["headers"]):
            await serve_on_shared_thread(for_programs, scope, receive, send)
        else:
            await serve_on_lent_thread(for_browsers, scope, receive, send)

    async def traced_http(scope: Any, receive: Any, send: Any) -> None:
        sent = {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]}
        with continuing_trace(sent):
            await http(scope, receive, send)

    sockets = [path("ws/sessions", SessionEventsConsumer.as_asgi()), re_path("", WebsocketDenier.as_asgi())]
    websocket = AuthMiddlewareStack(URLRouter(sockets))
    return ProtocolTypeRouter({"http": traced_http if is_tracing() else http, "websocket": websocket})


class _Handler(ASGIHandler):
    """Django answers 500 to a Content-Type that names an encoding which it cannot use."""

    def create_request(self, scope: Any, body_file: IO[bytes]) -> _RequestOrRefusal:
        try:
            request = self.request_class(scope, body_file)
        except (ValueError, LookupError) as error:
            body = error_body(scope["path"], 400, f"The request's headers cannot be read: {error}")
            return None, JsonResponse(body, status=400)
        request.encoding = settings.DEFAULT_CHARSET  # JSON, forms and queries are UTF-8, whatever charset is named
        return request, None


class _ProgramHandler(_Handler):
    """Django with only API_MIDDLEWARE.

    The rest is about cookies and pages. Its dozen trips to a thread would add a third to the CPU of a plain turn.
    """

    _view_middleware = _template_response_middleware = _exception_middleware = ()
    _get_response_async: Callable[..., Any]

    def load_middleware(self, is_async: bool = False) -> None:
        handler = convert_exception_to_response(self._get_response_async)
        for middleware in reversed(settings.API_MIDDLEWARE):
            handler = convert_exception_to_response(import_string(middleware)(handler))
        self._middleware_chain = handler
