"""One process with its files in a real S3-compatible store, which also fails."""

import io
import socket
import time
from zipfile import ZipFile

import pytest
from botocore.httpsession import URLLib3Session
from django.core.files.base import ContentFile
from django.core.files.storage import FileSystemStorage
from django.core.management import CommandError, call_command
from django.urls import reverse
from django.utils import timezone

from agents.models import Document, KnowledgeBase, LLMConfig
from chatproject.core import machines
from chatproject.core.bucket import OTHER_SECONDS
from chatproject.core.refusals import Unavailable
from chatproject.core.storage import (
    MARKS,
    BucketTaken,
    StoreError,
    all_names,
    bucket_marks,
    delete_discarded,
    read_file,
    sweep_discarded,
)
from chatproject.file_moves import named_files, warn_if_files_are_elsewhere
from chatproject.management.commands.serve import _join_other_machines as start
from chatproject.models import DiscardedFile, Machine
from conversations.evals.models import ScriptAttachment
from conversations.models import Attachment
from tests.files.samples import png
from tests.knowledge.files import add, read_all, states, without_reader_process
from tests.support.provider import calls, says, tool_results
from tests.support.waiting import free_port
from tests.turns.test_long_results import search_last_result

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def down(seaweed, storage_url):
    return storage_url.replace(f":{seaweed.port}/", f":{free_port()}/")


def run(*arguments):
    output = io.StringIO()
    call_command(*arguments, skip_checks=False, stdout=output, stderr=output)
    return output.getvalue()


def keep(owner, data):
    return Attachment.objects.create_with_file(data, user=owner, name="a.txt")


def test_a_chats_files_outlast_an_outage_and_go_with_the_chat(
    bucket, use_storage, storage_url, down, server, api, chat, agent, owner, provider, client, caplog, settings
):
    def upload(name, data):
        return api.post("/api/attachments", data={"agent": agent.slug}, files={"file": (name, data)})

    LLMConfig.objects.update(vision=True)
    agent.mcp_services.create(name="tools", protocol="python", config={"module": "tests.storage.tools"})
    provider.will(calls(("draw", {}), ("recite", {})), search_last_result, says("Done."))
    photo = upload("photo.png", png()).json()
    assert chat.ask(attachments=[photo["id"]]).ending == "complete"
    assert "4711" in tool_results(provider.requests[-1])[-1]
    assert str(provider.requests[-1]).count("data:image/png") == 2
    share = api.post(f"{chat.url}/share", json={"with_files": True}).json()["url"].rpartition("/")[2]
    assert api.post(f"/api/shared/{share}/copy").status_code == 201
    owner.is_staff = owner.is_superuser = True
    owner.save()
    client.force_login(owner)
    client.post(reverse("admin:script_from_session", args=[chat.id]))
    assert ScriptAttachment.objects.get().data == api.get(photo["url"]).content
    unsent = upload("other.png", png()).json()
    before = set(all_names())
    assert before == named_files() and not settings.MEDIA_ROOT.exists()

    use_storage(down)
    refused = [upload("photo.png", png()), api.get(photo["url"]), api.post(f"/api/shared/{share}/copy")]
    assert [each.status_code for each in refused] == [503] * 3
    assert "cannot reach its stored files" in refused[1].text and named_files() == before
    assert "cannot reach its stored files" in str(api.chat(agent).ask(attachments=[unsent["id"]]).events[-1])
    assert api.chat(agent).ask().ending == "complete"
    assert api.delete(chat.url).is_success
    server.end_turns()
    server.run(sweep_discarded())
    assert "it does not answer" in caplog.text and settings.BUCKET["secret_key"] not in caplog.text

    use_storage(storage_url)
    assert set(all_names()) == before
    run("apply_retention")
    assert set() < set(all_names()) == named_files() < before  # the other chats' stay


@pytest.mark.parametrize(
    ("right", "wrong", "cause"),
    [
        ("/files/", "/nothing/", "there is no such bucket"),
        ("TESTKEY", "OTHER", "does not know the access key"),
        ("/+=", "", "secret key in STORAGE_URL is wrong"),
    ],
)
def test_a_wrong_setting_stops_the_start_and_leaves_documents_waiting(
    bucket, use_storage, storage_url, seaweed, monkeypatch, right, wrong, cause
):
    without_reader_process(monkeypatch)
    base = KnowledgeBase.objects.create(name="handbook")
    add(base, leave="Leave lasts 26 weeks.")
    use_storage(storage_url.replace(right, wrong))
    for attempt in (machines.join, read_all):
        with pytest.raises(StoreError, match=cause) as failure:
            attempt()
        assert seaweed.password not in str(failure.value)
    assert Document.objects.values_list("status", "attempts").get() == ("waiting", 0)
    use_storage(storage_url)
    read_all()
    assert states(base) == [("leave.md", "ready")]


def test_one_file_that_always_fails_holds_up_no_other(bucket, monkeypatch, tmp_path):
    without_reader_process(monkeypatch)
    base = KnowledgeBase.objects.create(name="handbook")
    add(base, bad="Short.", good="Longer, so it is read later.")
    bad, good = (document.file.name for document in base.documents.order_by("title"))
    send = URLLib3Session.send

    def spoil(session, request):
        if bad in request.url:
            request.headers["X-Amz-Content-SHA256"] = "0" * 64  # so that the store refuses it
        return send(session, request)

    monkeypatch.setattr(URLLib3Session, "send", spoil)
    read_all()
    assert states(base) == [("bad.md", "reading"), ("good.md", "ready")]
    for _retry in range(2):
        Document.objects.update(leased_until=timezone.now())
        read_all()
    assert states(base) == [("bad.md", "failed"), ("good.md", "ready")]

    with pytest.raises(CommandError, match="but without 1 of the files"):
        call_command("backup", tmp_path / "backup.zip")
    assert f"uploads/{good}" in ZipFile(tmp_path / "backup.zip").namelist()

    Document.objects.all().delete()
    assert delete_discarded() == 1 and not bucket.exists(good)
    assert DiscardedFile.objects.get().name == bad


def test_a_frozen_store_keeps_only_the_first_reader_waiting_and_briefly(use_storage, one_loader, monkeypatch):
    monkeypatch.setattr("chatproject.core.bucket.FETCH_SECONDS", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as frozen:
        use_storage(f"http://key:secret@127.0.0.1:{frozen.getsockname()[1]}/files")
        began = time.monotonic()
        with pytest.raises(Unavailable):
            read_file("a")
        assert time.monotonic() - began < OTHER_SECONDS
        monkeypatch.setattr(URLLib3Session, "send", lambda *_: pytest.fail("the store was asked again"))
        with pytest.raises(Unavailable):
            read_file("b")


def test_a_silent_bucket_stops_a_start_only_if_it_has_never_been_used(bucket, use_storage, down, caplog):
    machines.join()
    silent = use_storage(down)
    with pytest.raises(CommandError, match="does not answer"):
        start()
    Machine.objects.update(bucket=str(silent))
    start()
    machines.renew_bucket_mark()
    assert "starts all the same" in caplog.text


def test_a_copy_of_the_database_deletes_none_of_the_originals_files(bucket, owner):
    name = keep(owner, b"needed").file.name
    machines.join()
    copied = Machine.objects.get()
    machines.beat()
    machines.renew_bucket_mark()
    copied.save()  # from here on, this is the copy
    Attachment.objects.get().delete()
    with pytest.raises(BucketTaken):
        delete_discarded()
    with pytest.raises(CommandError, match="with another database"):
        run("move_files", "to-disk")
    assert read_file(name) == b"needed"

    for _beat in range(machines.LOST_BEATS + 1):
        machines.beat()
    machines.renew_bucket_mark()
    copied.save()
    with pytest.raises(CommandError, match="run `claim_bucket`"):
        start()
    run("claim_bucket")
    start()
    assert delete_discarded() == 1


def test_old_containers_are_forgotten_but_not_by_a_start_with_a_mistyped_url(use_storage, storage_url, monkeypatch):
    for host, url in ("old", storage_url), ("mistaken", f"{storage_url}-typo"), ("new", storage_url):
        monkeypatch.setattr("socket.gethostname", lambda host=host: host)
        use_storage(url)
        start()
        for _beat in range(machines.LOST_BEATS + 1):
            machines.beat()
        machines.renew_bucket_mark()
        Machine.objects.update(seen_at=timezone.now() - 2 * machines.FORGOTTEN_AFTER)
    assert list(bucket_marks()) == [machines.this_machine()]


def test_files_move_to_the_bucket_beside_a_running_server_and_back(use_storage, storage_url, owner):
    use_storage("")
    machines.join()
    kept, deleted, cut_off = (keep(owner, data) for data in (b"kept", b"deleted", b"cut off"))
    bucket = use_storage(storage_url)
    bucket.save(cut_off.file.name, ContentFile(b"cut"))
    assert "3 copied" in run("move_files", "to-bucket")
    with pytest.raises(CommandError, match="still uses the originals"):
        run("move_files", "to-bucket", "--delete")
    with pytest.raises(CommandError, match="only one of this command and the running server"):
        run("apply_retention")

    use_storage("")
    deleted.delete()
    late = keep(owner, b"late")
    machines.leave()
    use_storage(storage_url)
    with pytest.raises(CommandError, match="not yet in the bucket"):
        run("serve", "--port", "0")
    assert "1 copied, 2 there already" in run("move_files", "to-bucket", "--delete")
    assert {name for name in all_names() if not name.startswith(MARKS)} == named_files()
    assert not any(FileSystemStorage().exists(name) for name in named_files())

    assert "3 copied" in run("move_files", "to-disk", "--delete")
    assert not any(bucket.exists(name) for name in named_files())
    use_storage("")
    assert [read_file(each.file.name) for each in (kept, cut_off, late)] == [b"kept", b"cut off", b"late"]


@pytest.mark.parametrize("there", [b"wrong", b"longer than it"])
def test_an_original_whose_copy_differs_is_never_deleted(use_storage, storage_url, owner, there):
    use_storage("")
    name = keep(owner, b"right").file.name
    use_storage(storage_url).save(name, ContentFile(there))
    with pytest.raises(CommandError, match="originals of those that differ are kept"):
        run("move_files", "to-bucket", "--delete")
    assert read_file(name) == there
    use_storage("")
    assert read_file(name) == b"right"


def test_a_start_and_a_backup_say_that_the_files_are_elsewhere(bucket, use_storage, owner, tmp_path, capsys, caplog):
    keep(owner, b"in the bucket")
    warn_if_files_are_elsewhere()
    assert not caplog.text
    use_storage("")
    warn_if_files_are_elsewhere()
    assert "Check STORAGE_URL" in caplog.text
    call_command("backup", tmp_path / "backup.zip")
    assert "not in the storage: 1 of 1" in capsys.readouterr().err
