import os

from django.core.asgi import get_asgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "chatproject.settings")
django_application = get_asgi_application()

from chatproject.serving.routing import route  # noqa: E402 - needs Django set up

application = route(django_application)
