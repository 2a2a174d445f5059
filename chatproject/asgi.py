import os

import django

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "chatproject.settings")
django.setup(set_prefix=False)

from chatproject.serving.routing import route  # noqa: E402 - needs Django set up

application = route()
