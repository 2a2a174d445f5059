import shutil

from agents.knowledge.manual import update_manual
from agents.models import Agent, Document
from tests.knowledge.files import add, found, read_all, without_reader_process


def test_the_starter_manual_follows_an_upgrade(start, settings, tmp_path, monkeypatch):
    start()
    without_reader_process(monkeypatch)
    (docs := tmp_path / "docs").mkdir()
    for name in ("deployment.md", "versions.md", "screenshot.png"):
        shutil.copy(settings.BASE_DIR / "docs" / name, docs)
    settings.BASE_DIR = tmp_path
    manual = Agent.objects.get(slug="manual").knowledge.get()
    other = type(manual).objects.create(name="other")
    add(other, leave="Leave lasts 26 weeks.")
    update_manual()
    read_all()
    assert "backup" in found("How do I make a backup?", manual)

    (docs / "versions.md").unlink()
    (docs / "deployment.md").write_text("Backups make themselves.")
    (docs / "walks").mkdir()
    (docs / "walks" / "new.md").write_text("A new walk.")
    update_manual()
    read_all()
    assert found("backup rollback", manual) == "Backups make themselves."
    assert sorted(Document.objects.values_list("title", flat=True)) == ["deployment.md", "leave.md", "walks/new.md"]
