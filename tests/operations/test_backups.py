from contextlib import contextmanager

import pytest
from cryptography.fernet import Fernet
from django.conf import settings
from django.core.management import CommandError, call_command
from django.db import connection

from agents.models import Document
from conversations.models import Trigger
from tests.conftest import API_KEY
from tests.knowledge.files import add, read_all, without_reader_process
from tests.support.api import API
from tests.support.backends import Postgres
from tests.support.provider import calls, says, tool_results
from tests.support.servers import manage
from tests.tools.support import WebServer
from tests.tools.test_personal_keys import ADAS, HEADERS, Tracker, enter


@contextmanager
def empty_database():
    if connection.vendor == "postgresql":
        with Postgres() as postgres:
            yield postgres.url
    else:
        yield ""


def test_a_backup_of_a_running_server_restores_whole_on_another_machine(
    chat, api, agent, owner, provider, gate, start_server, tmp_path, request, monkeypatch
):
    provider.will(says("Noted."), says("Half", gate), calls(("whoami", {})), says("Restored."))
    upload = api.post("/api/attachments", data={"agent": "helper"}, files={"file": ("notes.txt", b"tide table")}).json()
    chat.ask("Keep this", attachments=[upload["id"]])
    api.chat(agent).send().until("delta")
    web = WebServer().start(Tracker())
    request.addfinalizer(lambda: web.stop(wait=False))
    config = {"url": f"{web.url}/mcp", "headers": HEADERS}
    enter(owner, agent.mcp_services.create(name="tracker", config=config, approval="never"), ADAS)
    without_reader_process(monkeypatch)
    add(agent.knowledge.create(name="handbook"), leave="Leave lasts 26 weeks.")
    read_all()
    Trigger.objects.create(name="issues", user=owner, agent=agent, prompt="Triage.", secret=API_KEY)
    backup = tmp_path / "backup.zip"
    call_command("backup", backup)
    assert backup.stat().st_mode & 0o777 == 0o600

    with empty_database() as url:
        elsewhere = {"DATA_DIR": tmp_path / "elsewhere", "DATABASE_URL": url}
        other_key = Fernet.generate_key().decode()
        assert "lacks a key" in manage("restore", backup, **elsewhere, ENCRYPTION_KEYS=other_key).stderr
        done = manage("restore", backup, **elsewhere)
        assert done.returncode == 0, done.stderr
        server = start_server(**elsewhere)
        assert "Triggers paused: 1" in done.stdout
        assert API(server, token=API_KEY).post("/hooks/issues").json() == {"error": "This webhook is paused."}
        restored = chat.via(server)
        assert restored.messages() == chat.messages()
        assert API(server, token=api.token).get(upload["url"]).content == b"tide table"
        found = API(server, token=api.token).post("/api/knowledge/handbook/search", json={"query": "leave"}).json()
        assert found["items"][0]["text"] == "Leave lasts 26 weeks."
        assert (tmp_path / "elsewhere/uploads" / Document.objects.get().file.name).read_text().startswith("Leave")
        assert restored.ask().text == "Restored."
        server.kill()
    assert tool_results(provider.requests[-1]) == ["ada with ***"]
    assert provider.headers[-1]["Authorization"] == f"Bearer {API_KEY}"
    assert (tmp_path / "elsewhere" / "secret.key").read_text() == settings.SECRET_KEY


@pytest.mark.django_db(transaction=True)
def test_nothing_is_ever_overwritten_and_a_wrong_file_is_named(tmp_path):
    (file := tmp_path / "notes.zip").write_text("mine")
    with pytest.raises(CommandError, match="exists already"):
        call_command("backup", file)
    with pytest.raises(CommandError, match="not empty"):
        call_command("restore", file)
    assert "not a backup" in manage("restore", file, DATA_DIR=tmp_path / "new", DATABASE_URL="").stderr
    assert file.read_text() == "mine"
