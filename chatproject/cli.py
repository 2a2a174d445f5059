"""The entry point of both `manage.py` and the installed `agentchat` command."""

import atexit
import gc
import os
import sys

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line

from chatproject.core.actors import acting


def main() -> None:
    # Most of a command's objects are what it imports. Looking for garbage among them, and freeing them one by one at
    # the exit, would be a sixth of its time.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "chatproject.settings")
    if not any(argument.startswith("--settings") for argument in sys.argv):
        try:
            settings.INSTALLED_APPS  # noqa: B018 - loads them, so that a mistake gets no traceback
        except (ImproperlyConfigured, OSError, ValueError) as error:
            sys.exit(f"Cannot load the settings: {error}")
    with acting(None, via="".join(sys.argv[1:2])):  # for the audit record: the command's name
        execute_from_command_line()
