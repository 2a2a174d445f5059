"""Two servers with different data directories, behind nginx, on PostgreSQL, Redis and SeaweedFS."""

import itertools
import os
import signal
import uuid
from pathlib import Path
from types import SimpleNamespace
from zipfile import ZipFile

import pytest
from django.conf import settings
from django.contrib.auth.models import Group
from django.core.exceptions import ImproperlyConfigured
from django.core.management import CommandError, call_command
from django.db import connection
from django.test import Client
from django.urls import reverse

from agents.models import Rule
from agents.tools.mcp.failures import ServiceError
from agents.tools.mcp.launch import launch_parameters
from agents.versions.snapshots import service_snapshot
from chatproject.backups import BackupError, restore
from chatproject.core import machines
from chatproject.core.encryption import key_texts
from chatproject.core.storage import MARKS, all_names, read_file
from chatproject.file_moves import named_files
from chatproject.models import Machine
from conversations.models import Trigger
from tests.conftest import API_KEY
from tests.files.samples import png
from tests.support.api import API, Chat
from tests.support.nginx import nginx
from tests.support.provider import calls, says
from tests.support.servers import command_environment, manage
from tests.support.waiting import eventually

pytestmark = [
    pytest.mark.skipif(connection.vendor == "sqlite" or not settings.REDIS_URL, reason="needs scripts/with-backends"),
    pytest.mark.django_db(transaction=True),
]


def way_to(machine, proxy, user):
    """A client that nginx sends to this machine, since it goes by the login's cookie. Their METRICS_TOKENs differ."""
    api = API(proxy, user)
    for _try in range(40):
        (browser := Client()).force_login(user)
        api.headers["Cookie"] = f"sessionid={browser.cookies['sessionid'].value}; csrftoken={'a' * 32}"
        if api.get("/api/metrics", headers={"Authorization": f"Bearer {machine}"}).is_success:
            api.headers["X-CSRFToken"] = "a" * 32
            return api
    raise AssertionError(f"nginx never chose {machine}")


def through(api, chat_id):
    return Chat(api, chat_id, str(api.base_url).rstrip("/"))


def empty_database():
    name = f"restored_{uuid.uuid4().hex}"
    with connection.cursor() as cursor:
        cursor.execute(f"CREATE DATABASE {name}")
    return f"{command_environment()['DATABASE_URL'].rpartition('/')[0]}/{name}"


def test_each_step_crosses_from_one_machine_to_the_other(
    bucket, use_storage, storage_url, start_server, tmp_path, owner, stranger, llm, agent, provider, gate, ledger
):
    llm.vision, owner.is_staff, owner.is_superuser = True, True, True
    llm.save()
    owner.save()
    tools = agent.mcp_services.create(name="tools", protocol="python", config={"module": "tests.storage.tools"})
    Rule.objects.create(service=tools, tool="book", approvers=(finance := Group.objects.create(name="finance")))
    stranger.groups.add(finance)
    base = agent.knowledge.create(name="handbook")
    Trigger.objects.create(name="issues", user=owner, agent=agent, prompt="Triage.", secret=API_KEY)
    shared = {"STORAGE_URL": storage_url, "SECRET_KEY": settings.SECRET_KEY, "ENCRYPTION_KEYS": ",".join(key_texts())}
    a, b = (start_server(**shared, DATA_DIR=tmp_path / name, METRICS_TOKEN=name) for name in "ab")

    with nginx(tmp_path, [a.port, b.port], tls=False) as port:
        proxy = SimpleNamespace(url=f"http://127.0.0.1:{port}")
        at_a, at_b = way_to("a", proxy, owner), way_to("b", proxy, owner)
        colleague_at_b = way_to("b", proxy, stranger)

        # A takes a document and is frozen, so B indexes it. Then A searches it.
        files = {"files": ("leave.md", b"Leave lasts 26 weeks.")}
        at_a.post(reverse("admin:agents_knowledgebase_upload", args=[base.pk]), files=files)
        a.process.send_signal(signal.SIGSTOP)
        eventually(base.documents.ready().exists, 60)
        a.process.send_signal(signal.SIGCONT)
        (hit,) = at_a.post("/api/knowledge/handbook/search", json={"query": "leave"}).json()["items"]
        assert hit["text"] == "Leave lasts 26 weeks."

        # B takes a photo, and A shows it to the model. A's turn waits, and is approved at B.
        photo = at_b.post("/api/attachments", data={"agent": agent.slug}, files={"file": ("a.png", png())}).json()
        provider.will(calls(("draw", {})), calls(("book", {"ledger": str(ledger)})), says("Booked."))
        chat = at_a.chat(agent)
        paused = chat.ask(attachments=[photo["id"]])
        assert paused.ending == "awaiting_approval" and "data:image/png" in str(provider.requests[0])
        assert at_b.get(f"/attachments/{paused.of_type('tool_end')[0]['files'][0]['id']}").content == png()
        assert colleague_at_b.get(photo["url"]).status_code == 404
        (request,) = colleague_at_b.get("/api/approvals").json()["items"]
        colleague_at_b.post(f"/api/approvals/{request['id']}", json={"approve": True}).raise_for_status()
        eventually(lambda: chat.reply()["status"] == "complete")
        assert ledger.read_text() == "booked\n" and str(provider.requests[-1]).count("data:image/png") == 2

        # A webhook starts a turn at B, which is read at A while it runs.
        provider.will(says("Triaged", gate))
        delivery = at_b.post("/hooks/issues", content=b"{}", headers={"Authorization": f"Bearer {API_KEY}"})
        followed = through(at_a, delivery.json()["session_id"]).follow()
        assert followed.until("delta")["content"] == "Triaged"
        gate.set()
        assert followed.ending == "complete"
        eventually(lambda: "source=trigger" in b.log.read_text())

        # A shares the chat, and B copies it with its files. These stay when A deletes the original.
        key = at_a.post(f"{chat.url}/share", json={"with_files": True}).json()["url"].rpartition("/")[2]
        assert colleague_at_b.post(f"/api/shared/{key}/copy").status_code == 201
        original, copy = at_a.get(photo["url"]).content, stranger.attachments.get(name="a.png")
        at_a.delete(chat.url).raise_for_status()
        assert colleague_at_b.get(copy.url).content == original

    # A third machine backs up what both stored, in the form that a disk's backup has. It is restored to a new folder.
    call_command("backup", backup := tmp_path / "backup.zip")
    assert ZipFile(backup).read(f"uploads/{base.documents.get().file.name}") == b"Leave lasts 26 weeks."
    to_bucket = {"DATA_DIR": tmp_path / "c", "DATABASE_URL": empty_database(), "STORAGE_URL": f"{storage_url}-2"}
    assert manage("restore", backup, **to_bucket).returncode == 0

    eventually(lambda: {name for name in all_names() if not name.startswith(MARKS)} == named_files())
    use_storage(to_bucket["STORAGE_URL"])
    assert read_file(copy.file.name) == original
    assert not [*tmp_path.glob("[abc]/uploads")]
    logs = a.log.read_text() + b.log.read_text()
    assert "ERROR" not in logs and "REDIS_URL" not in logs and settings.BUCKET["secret_key"] not in logs


@pytest.fixture
def move_to(settings, tmp_path, use_storage):
    """Makes this process a new machine, with a data directory of its own."""
    numbers = itertools.count()

    def move(storage_url=""):
        settings.DATA_DIR = tmp_path / str(next(numbers))
        settings.DATA_DIR.mkdir()
        settings.MEDIA_ROOT = settings.DATA_DIR / "uploads"
        use_storage(storage_url)

    yield move
    machines.machines_with_own_tool_folders().clear()


def test_a_machine_with_other_files_or_another_key_is_refused_until_the_first_stops(move_to, storage_url, settings):
    move_to(storage_url)
    machines.join()
    first = settings.DATA_DIR
    for elsewhere in ("", f"{storage_url}-other"):
        move_to(elsewhere)
        for check in (machines.join, machines.require_servers_files):
            with pytest.raises(ImproperlyConfigured, match="keeps its files in another place"):
                check()
    move_to(storage_url)
    settings.SECRET_KEY, settings.IS_SECRET_KEY_GENERATED = "another", True
    with pytest.raises(ImproperlyConfigured, match="another SECRET_KEY"):
        machines.join()
    settings.DATA_DIR = first
    machines.leave()
    move_to(storage_url)
    machines.join()


@pytest.mark.parametrize("has_bucket", [True, False])
def test_secret_key_can_be_changed_one_machine_at_a_time(
    move_to, storage_url, has_bucket, settings, monkeypatch, caplog
):
    move_to(storage_url if has_bucket else "")
    machines.join()
    monkeypatch.setattr("socket.gethostname", lambda: "second")
    settings.SECRET_KEY, settings.IS_SECRET_KEY_GENERATED = "another", not has_bucket
    machines.join()
    assert "another SECRET_KEY" in caplog.text and "REDIS_URL" not in caplog.text


def test_a_restore_keeps_off_the_bucket_and_the_data_directory_of_another_database(move_to, storage_url, monkeypatch):
    monkeypatch.setattr(connection.introspection, "table_names", list)
    move_to(storage_url)
    machines.join()
    with pytest.raises(BackupError, match="has served an installation"):
        restore(Path("backup.zip"))
    move_to()
    Machine.objects.all().delete()
    machines.join()
    with pytest.raises(BackupError, match="A server is using"):
        restore(Path("backup.zip"))
    machines.leave()
    with pytest.raises(FileNotFoundError):
        restore(Path("backup.zip"))
    monkeypatch.undo()


def test_machines_that_share_a_disk_need_no_bucket_but_a_copy_of_it_is_not_enough(
    move_to, monkeypatch, caplog, settings
):
    move_to()
    machines.join()
    monkeypatch.setattr("socket.gethostname", lambda: "second")
    machines.join()
    assert len(machines.others()) == 1 and not caplog.text
    for mark in (settings.MEDIA_ROOT / MARKS).iterdir():
        os.utime(mark, (0, 0))
    with pytest.raises(ImproperlyConfigured, match="keeps its files in another place"):
        machines.join()


def test_what_would_stay_on_one_machine_is_refused_or_named(move_to, storage_url, settings, agent, owner, caplog):
    move_to(storage_url)
    machines.join()
    move_to(storage_url)
    settings.LOCAL_MODEL = "/models/other.gguf"
    settings.CACHES = {"default": {"BACKEND": "django.core.cache.backends.locmem.LocMemCache"}}
    machines.join()
    assert all(name in caplog.text for name in ("LOCAL_MODEL", "REDIS_URL", "tool-folders"))
    notes = agent.mcp_services.create(
        name="notes", protocol="stdio", config={"command": "ls", "args": ["{{user.folder}}"]}
    )
    with pytest.raises(ServiceError, match="machines do not share"):
        launch_parameters(service_snapshot(notes), owner.pk, 1000)
    with pytest.raises(CommandError, match="would not get a key"):
        call_command("rotate_encryption_key")
