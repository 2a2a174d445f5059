"""A throwaway installation on the default settings.

DATABASE_URL and REDIS_URL pass through, so `scripts/with-backends python -m benchmarks.…` measures those.
"""

import os
import resource
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import django
from django.core.management import call_command


class Person:
    """A user, or the name of a new one, with the headers of their token and of their login."""

    def __init__(self, user):
        from django.test import Client

        from chatproject.accounts.models import APIToken, User

        self.user = User.objects.create_user(user) if isinstance(user, str) else user
        client = Client()
        client.force_login(self.user)
        csrf = "a" * 32
        self.by_token = {"Authorization": f"Bearer {APIToken.objects.issue(self.user)}"}
        self.by_cookie = {
            "Cookie": f"sessionid={client.cookies['sessionid'].value}; csrftoken={csrf}",
            "X-CSRFToken": csrf,
        }


class Installation:
    """Django is set up in this process too, so a benchmark can use the models."""

    def __init__(self, folder, stack):
        self.folder, self._stack = folder, stack

    def agent(self, provider_url, slug="benchmark", **llm_fields):
        from agents.models import Agent, LLMConfig

        llm = LLMConfig.objects.create(name=slug, base_url=provider_url, model="paced", **llm_fields)
        return Agent.objects.create(slug=slug, name=slug, llm=llm, everyone=True)

    def serve(self, count=1, **environment):
        """The port to call and the servers' process ids. Several servers stand behind nginx."""
        from tests.support.nginx import nginx
        from tests.support.servers import ProcessServer

        servers = [ProcessServer(self.folder, **environment) for _ in range(count)]
        for server in servers:
            self._stack.callback(server.kill)
        ports = [server.wait_until_up().port for server in servers]
        port = self._stack.enter_context(nginx(self.folder, ports, tls=False)) if count > 1 else ports[0]
        return port, [server.process.pid for server in servers]


@contextmanager
def installation():
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        for name in ("DATABASE_URL", "REDIS_URL", "STORAGE_URL"):
            os.environ.setdefault(name, "")  # never a developer's .env
        os.environ.update(
            DJANGO_SETTINGS_MODULE="chatproject.settings", DJANGO_ALLOW_ASYNC_UNSAFE="1", DATA_DIR=folder, DEBUG="false"
        )
        django.setup()
        call_command("migrate", verbosity=0)
        yield Installation(Path(folder), stack)
