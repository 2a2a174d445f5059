import os

from channels.auth import AuthMiddlewareStack
from channels.routing import ProtocolTypeRouter, URLRouter
from django.core.asgi import get_asgi_application
from django.urls import path, re_path

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "chatproject.settings")
django_application = get_asgi_application()

# These need Django set up.
from channels.security.websocket import WebsocketDenier  # noqa: E402

from conversations.consumers import SessionEventsConsumer  # noqa: E402

sockets = [path("ws/sessions", SessionEventsConsumer.as_asgi()), re_path("", WebsocketDenier.as_asgi())]
application = ProtocolTypeRouter({"http": django_application, "websocket": AuthMiddlewareStack(URLRouter(sockets))})
