import uuid
from datetime import timedelta

import pytest
from django.core.files.base import ContentFile
from django.db import connection
from django.utils import timezone

from agents.files.isolation import Reader
from agents.knowledge import contents, ingestion
from agents.knowledge.contents import NewFile
from agents.knowledge.failures import why_failed
from agents.models import Document, KnowledgeBase
from chatproject.core.refusals import Conflict
from tests.knowledge.files import add, found, read_all, read_in_process, states, stored_files
from tests.support.waiting import eventually

OLD, NEW = "Parental leave lasts 26 weeks.", "Parental leave lasts 30 weeks."


def while_reading(monkeypatch, action):
    """Runs `action` once, in the middle of the next file."""

    def read(self, file, **options):
        content = read_in_process(self, file, **options)
        monkeypatch.setattr(Reader, "read", read_in_process)
        action()
        return content

    monkeypatch.setattr(Reader, "read", read)


def let_leases_run_out():
    Document.objects.update(leased_until=timezone.now() - timedelta(seconds=1))


def test_a_replaced_file_answers_until_the_new_one_is_ready(handbook, settings):
    add(handbook, leave=OLD)
    read_all()
    assert add(handbook, leave=NEW) == {"replaced": ["leave.md"]}
    assert found("leave", handbook) == OLD

    ingestion.read_waiting(Document.objects.all())
    assert found("leave", handbook) == NEW
    ingestion.delete_removed(Document.objects.all())
    assert [path.read_text() for path in stored_files(settings)] == [NEW]


def test_the_same_bytes_are_neither_read_nor_kept_twice(handbook, settings):
    add(handbook, leave=OLD)
    assert add(handbook, leave=OLD) == {"unchanged": ["leave.md"]}
    read_all()
    add(handbook, leave=NEW)
    assert add(handbook, leave=OLD) == {"unchanged": ["leave.md"]}  # which takes the replacement back

    read_all()
    assert states(handbook) == [("leave.md", "ready")] and found("leave", handbook) == OLD
    assert len(stored_files(settings)) == 1


def test_a_bad_file_blocks_no_other_and_loses_nothing(handbook, monkeypatch):
    add(handbook, leave=OLD)
    read_all()
    add(handbook, leave=b"", cursed="x", lost="Gone from the disk.", travel="Hotels cost at most 90 euros a night.")
    Document.objects.get(title="lost.md").file.delete(save=False)
    index = ingestion.index_document
    monkeypatch.setattr(ingestion, "index_document", lambda each: 1 / 0 if each.text == "x" else index(each))
    read_all()

    causes = {each.title: why_failed(each) for each in Document.objects.filter(status="failed")}
    assert "empty" in causes["leave.md"] and "log" in causes["cursed.md"] and "stored copy" in causes["lost.md"]
    assert found("leave", handbook) == OLD and "90 euros" in found("hotels", handbook)


def test_a_claimed_file_is_left_alone_until_its_lease_runs_out(handbook):
    add(handbook, leave=OLD)
    key = Document.objects.get().pk
    assert ingestion.claim(key, uuid.uuid4()) and not ingestion.claim(key, uuid.uuid4())
    read_all()
    assert states(handbook) == [("leave.md", "reading")]

    let_leases_run_out()
    read_all()
    assert found("leave", handbook) == OLD


def test_a_lease_is_renewed_while_a_file_is_read(handbook, monkeypatch):
    def stall():
        let_leases_run_out()
        eventually(lambda: not Document.objects.claimable().exists())

    add(handbook, leave=OLD)
    monkeypatch.setattr(ingestion, "RENEW_SECONDS", 0.01)
    while_reading(monkeypatch, stall)
    read_all()
    assert states(handbook) == [("leave.md", "ready")]


def test_a_process_that_has_lost_its_file_writes_nothing(handbook, monkeypatch):
    def take_over():
        let_leases_run_out()
        assert ingestion.claim(Document.objects.get().pk, uuid.uuid4())

    add(handbook, leave=OLD)
    while_reading(monkeypatch, take_over)
    read_all()
    assert list(Document.objects.values_list("status", "text")) == [("reading", "")]


def test_a_file_that_keeps_ending_the_process_is_given_up(handbook):
    add(handbook, leave=OLD)
    for _ in range(ingestion.MAX_ATTEMPTS):
        assert ingestion.claim(Document.objects.get().pk, uuid.uuid4())
        let_leases_run_out()
    read_all()
    assert "stopped each time" in why_failed(Document.objects.get())

    contents.retry(Document.objects.all())
    read_all()
    assert found("leave", handbook) == OLD


def test_a_stop_gives_the_file_back_at_once(handbook, monkeypatch):
    def stop():
        raise KeyboardInterrupt

    add(handbook, leave=OLD)
    while_reading(monkeypatch, stop)
    with pytest.raises(KeyboardInterrupt):
        read_all()
    assert list(Document.objects.values_list("status", "attempts")) == [("waiting", 0)]


@pytest.mark.parametrize("change", ["replaced", "deleted"])
def test_a_file_that_is_withdrawn_while_it_is_read_never_answers(handbook, monkeypatch, change):
    add(handbook, leave=OLD)
    key = Document.objects.get().pk
    changes = {"replaced": lambda: add(handbook, leave=NEW), "deleted": lambda: contents.remove(handbook, [key])}
    while_reading(monkeypatch, changes[change])
    read_all()
    assert found("leave", handbook) == {"replaced": NEW, "deleted": ""}[change]


def test_files_past_the_limits_are_not_kept(handbook, settings, monkeypatch):
    settings.MAX_UPLOAD_BYTES = 10
    monkeypatch.setattr(contents, "MAX_FILES", 2)
    add(handbook, leave=OLD)
    assert "too large" in why_failed(Document.objects.get())
    with pytest.raises(Conflict, match="at most 2 files"):
        add(handbook, one="1", two="2")
    assert Document.objects.count() == 1 and not stored_files(settings)


def test_a_server_takes_up_what_a_killed_one_left_without_a_visitor(start_server):
    base = KnowledgeBase.objects.create(name="handbook")
    add(base, leave=OLD, travel="Hotels cost at most 90 euros a night.")
    ingestion.claim(Document.objects.get(title="leave.md").pk, uuid.uuid4())
    let_leases_run_out()

    start_server()
    eventually(lambda: base.documents.ready().count() == 2, 60)
    assert found("leave", base) == OLD


def test_a_file_that_changes_while_it_is_copied_is_not_taken_for_the_whole(handbook):
    class BeingRewritten(ContentFile):
        def chunks(self, chunk_size=None):
            yield next(contents_in_turn)

    for order in ([NEW, NEW[:20]], [NEW[:20], NEW]):
        contents_in_turn = (each.encode() for each in order)
        Document.objects.all().delete()
        contents.add_files(handbook, [NewFile("leave.md", BeingRewritten(NEW))])
        add(handbook, leave=NEW)
        read_all()
        assert found("leave", handbook) == NEW


def test_a_stop_while_files_are_copied_leaves_none_behind(handbook, settings):
    def files():
        yield NewFile("leave.md", ContentFile(OLD))
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        contents.add_files(handbook, files())
    assert not stored_files(settings)


def test_a_chosen_encoding_holds_for_later_versions_that_are_not_unicode(handbook):
    add(handbook, urlop="Urlop trwa pół roku.".encode("cp1250"))
    contents.read_again(Document.objects.get(), "cp1250")
    read_all()
    for text, encoding in [("Urlop jest płatny.", "cp1250"), ("Urlop trwa długo.", "cp1250"), ("Urlop: pół.", "utf-8")]:
        add(handbook, urlop=text.encode(encoding))
        read_all()
        assert found("urlop", handbook) == text


@pytest.mark.skipif(connection.vendor != "sqlite", reason="PostgreSQL's writers do not wait for each other")
def test_only_the_writes_of_indexing_skip_the_wait_for_the_disk(handbook, monkeypatch):
    def note():
        modes.append(connection.cursor().execute("PRAGMA synchronous").fetchone()[0])

    modes = []
    monkeypatch.setitem(connection.settings_dict["OPTIONS"], "init_command", "PRAGMA synchronous=FULL")
    connection.close()
    add(handbook, leave=OLD)
    while_reading(monkeypatch, note)
    read_all()
    note()
    assert modes == [1, 2]  # normal, and full again
