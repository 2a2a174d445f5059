"""What answers each connection: Django, the MCP server or a WebSocket consumer."""

from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from asgiref.sync import ThreadSensitiveContext, iscoroutinefunction
from channels.auth import AuthMiddlewareStack
from channels.routing import ProtocolTypeRouter, URLRouter
from channels.security.websocket import WebsocketDenier
from django.urls import Resolver404, path, re_path, resolve

from conversations.consumers import SessionEventsConsumer
from conversations.programs.mcp_server import mcp_application

Application = Callable[[Any, Any, Any], Awaitable[None]]

# Django starts a thread for each request's middleware and keeps it until the response ends, which would
# be one for each open stream. Async views do their real work elsewhere, so they share this one.
_middleware_thread = ThreadPoolExecutor(1, thread_name_prefix="middleware")


def route(django: Application) -> Application:
    async def http(scope: Any, receive: Any, send: Any) -> None:
        if scope["path"].rstrip("/") == "/mcp":
            await mcp_application(scope, receive, send)
        else:
            async with ThreadSensitiveContext(executor=_middleware_thread if _has_async_view(scope) else None):
                await django(scope, receive, send)

    sockets = [path("ws/sessions", SessionEventsConsumer.as_asgi()), re_path("", WebsocketDenier.as_asgi())]
    return ProtocolTypeRouter({"http": http, "websocket": AuthMiddlewareStack(URLRouter(sockets))})


def _has_async_view(scope: Any) -> bool:
    try:
        return iscoroutinefunction(resolve(scope["path"]).func)
    except Resolver404:
        return False
