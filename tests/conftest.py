import sys
import threading
from pathlib import Path

import pytest
from django.contrib import admin
from django.utils import timezone
from hypothesis import settings as hypothesis_settings

from agents.models import Agent, LLMConfig, MCPService, Tool
from agents.tools.caller import Caller
from agents.tools.toolbox import probe
from agents.versions.snapshots import service_snapshot
from chatproject.accounts.models import User
from conversations.usage.settled import settled_at
from tests.support.api import API
from tests.support.forks import Fork
from tests.support.kiosk import kiosk_for
from tests.support.library import make_library
from tests.support.provider import Provider
from tests.support.servers import ProcessServer, ThreadServer
from tests.tools.support import WebServer

pytest_plugins = ["tests.support.shortcuts"]

admin.autodiscover()  # some tests go through every admin class before any URL is resolved

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
hypothesis_settings.load_profile("seeded")

API_KEY = "sk-test-4f1c9b7e2d6a"
PASSWORD = "correct horse battery"


@pytest.fixture(autouse=True)
def no_usage_of_earlier_tests():
    settled_at.cache_clear()


@pytest.fixture
def provider():
    made = Provider()
    yield made
    made.close()


@pytest.fixture
def owner(db):
    return User.objects.create_user("owner", password=PASSWORD)


@pytest.fixture
def stranger(db):
    return User.objects.create_user("stranger", password=PASSWORD)


@pytest.fixture
def llm(db, provider):
    return LLMConfig.objects.create(
        name="main", base_url=provider.url, model="scripted", api_key=API_KEY, is_default=True, chat_api=True
    )


@pytest.fixture
def agent(llm):
    return Agent.objects.create(slug="helper", name="Helper", system_prompt="Be brief.", llm=llm, everyone=True)


@pytest.fixture(scope="session")
def workbench_tools():
    """The workbench's tools as they were stored, once a test has listed them."""
    return []


@pytest.fixture
def workbench(request, agent, workbench_tools):
    """Gives the agent the tools of tests/support/workbench.py. `book` needs approval."""
    config = {"command": sys.executable, "args": [str(Path(__file__).parent / "support" / "workbench.py")]}
    # The server keeps its connection, which takes a second to open, if each test has the same key and the same pins.
    service = MCPService.objects.create(pk=9000, name="workbench", protocol="stdio", config=config, sharing="shared")
    agent.mcp_services.add(service)
    if "server" in request.fixturenames:
        if workbench_tools:
            Tool.objects.bulk_create(Tool(**fields | {"id": None}) for fields in workbench_tools)
            MCPService.objects.filter(pk=service.pk).update(pinned_at=timezone.now())
        else:
            assert request.getfixturevalue("server").run(probe(service_snapshot(service), Caller(User(pk=0)))).ok
            workbench_tools.extend(service.tools.order_by("pk").values())
        service.refresh_from_db()
    return service


@pytest.fixture
def kiosk(agent):
    """Gives the agent the tools of tests/support/kiosk.py."""
    with kiosk_for(agent) as serving:
        yield serving


@pytest.fixture
def library_service(agent):
    """Gives the agent tests/support/library.py, which has instructions, resources and prompts."""
    web = WebServer().start(make_library().streamable_http_app())
    service = MCPService.objects.create(name="library", config={"url": f"{web.url}/mcp"})
    agent.mcp_services.add(service)
    yield service
    web.stop(wait=False)


@pytest.fixture
def ledger(tmp_path):
    """A file for `book`, which adds a line to it each time it runs."""
    path = tmp_path / "ledger"
    path.touch()
    return path


@pytest.fixture
def gate():
    """Holds a scripted round until the test sets it."""
    return threading.Event()


@pytest.fixture(scope="session")
def thread_server(django_db_setup):
    started = ThreadServer()
    yield started
    started.close()


@pytest.fixture
def server(transactional_db, thread_server):
    yield thread_server
    thread_server.end_turns()


@pytest.fixture
def start_server(transactional_db, tmp_path):
    """Starts `manage.py serve` on the test's database, with any environment variables."""
    started = []

    def start(**env):
        started.append(ProcessServer(tmp_path, start=Fork, **env))
        return started[-1].wait_until_up()

    yield start
    for each in started:
        each.kill()


@pytest.fixture
def api(server, owner):
    with API(server, owner) as client:
        yield client


@pytest.fixture
def chat(api, agent):
    return api.chat(agent)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Marks the tests that are worth running again on PostgreSQL."""
    for item in items:
        if item.get_closest_marker("django_db") or {"db", "transactional_db"} & set(item.fixturenames):
            item.add_marker("uses_database")
