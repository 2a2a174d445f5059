from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand, call_command
from django.utils import autoreload


class Command(BaseCommand):
    # Django's own runserver speaks WSGI, which can neither stream a turn nor keep one running.
    help = "Like `serve`, and restart when the code changes."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("port", nargs="?", type=int, default=5070)

    def handle(self, *, port: int, **options: Any) -> None:
        autoreload.run_with_reloader(call_command, "serve", port=port)
