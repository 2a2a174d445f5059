import os
import shutil
import sys
from pathlib import Path

import pytest
from django.core.management import CommandError

from agents.files.isolation import Reader
from agents.knowledge import folders
from agents.models import Document
from tests.knowledge.files import add, found, states, stored_files, sync
from tests.knowledge.shelf import titles


@pytest.fixture
def folder(handbook, tmp_path):
    """The base matches it."""
    root = tmp_path / "handbook"
    (root / "hr").mkdir(parents=True)
    (root / "hr/leave.md").write_text("Parental leave lasts 26 weeks.")
    (root / "hr/pay.md").write_text("Wages come on the 25th.")
    (root / "travel.md").write_text("Hotels cost at most 90 euros.")
    assert "3 added" in sync(root)
    return root


def test_only_what_changed_is_read(handbook, folder, settings):
    untouched, leave = Document.objects.get(title="hr/pay.md").pk, folder / "hr/leave.md"
    times = leave.stat()
    leave.write_text("Parental leave lasts 30 weeks.")
    os.utime(leave, ns=(times.st_atime_ns, times.st_mtime_ns))
    (folder / "hr/pay.md").touch()
    (folder / "travel.md").unlink()

    said = sync(folder)
    assert "Removed: travel.md" in said and "0 added, 1 changed, 0 renamed, 1 removed, 1 unchanged" in said
    assert found("leave hotels", handbook) == "Parental leave lasts 30 weeks."
    assert Document.objects.get(title="hr/pay.md").pk == untouched and len(stored_files(settings)) == 2


def test_a_renamed_file_keeps_its_row_and_is_not_read_again(handbook, folder, monkeypatch):
    keys = set(Document.objects.values_list("pk"))
    (folder / "hr").rename(folder / "people")
    monkeypatch.delattr(Reader, "read")

    assert "Renamed: hr/leave.md -> people/leave.md" in sync(folder)
    assert titles("parental", handbook) == ["people/leave.md"] and set(Document.objects.values_list("pk")) == keys


def test_a_file_that_fails_is_named_each_time_and_its_old_text_goes(handbook, folder):
    (folder / "hr/leave.md").write_bytes(b"")
    for _ in range(2):
        assert "Failed: hr/leave.md: “leave.md” is empty." in sync(folder)
    assert found("parental", handbook) == "" and "90 euros" in found("hotels", handbook)


@pytest.mark.parametrize("mistake", ["missing", "a file", "emptied", "another folder", "a subfolder is unmounted"])
def test_a_wrong_folder_wipes_nothing(handbook, folder, tmp_path, monkeypatch, mistake):
    before, given = (
        states(handbook),
        {"missing": tmp_path / "typo", "a file": folder / "travel.md"}.get(mistake, folder),
    )
    if mistake == "emptied":
        shutil.rmtree(folder)
        folder.mkdir()
    elif mistake == "another folder":
        (given := tmp_path / "private").mkdir()
        (given / "diary.md").write_text("Dear diary")
    elif mistake == "a subfolder is unmounted":
        monkeypatch.setattr(folders, "FEW_FILES", 2)
        shutil.rmtree(folder / "hr")

    with pytest.raises(CommandError, match="Nothing was changed"):
        sync(given)
    assert states(handbook) == before


def test_force_empties_a_base_and_a_dry_run_does_not(handbook, folder, tmp_path):
    (empty := tmp_path / "empty").mkdir()
    assert "3 removed" in sync(empty, "--dry-run") and len(states(handbook)) == 3
    assert "3 removed" in sync(empty, "--force") and states(handbook) == []


def test_a_subfolder_that_cannot_be_opened_keeps_its_files(handbook, folder, monkeypatch):
    def iterdir(path, original=Path.iterdir):
        if path.name == "hr":
            raise PermissionError(13, "Permission denied")
        return original(path)

    monkeypatch.setattr(Path, "iterdir", iterdir)
    (folder / "travel.md").write_text("Hotels cost at most 95 euros.")
    with pytest.raises(CommandError, match="does not match the folder yet, because of “hr”"):
        sync(folder)
    assert "26 weeks" in found("leave", handbook) and "95 euros" in found("hotels", handbook)


def test_a_failure_that_is_no_fault_of_the_file_fails_the_sync(handbook, folder, monkeypatch):
    (folder / "news.md").write_text("The canteen opens at noon.")
    with monkeypatch.context() as broken, pytest.raises(CommandError, match="because of “news"):
        broken.delattr(Reader, "read")
        sync(folder)
    assert "Failed: 0" in sync(folder)


def test_the_folder_above_the_usual_one_is_not_taken_without_force(handbook, folder, tmp_path):
    (tmp_path / "salaries.md").write_text("The manager earns most.")
    with pytest.raises(CommandError, match="--force"):
        sync(tmp_path)
    assert found("manager", handbook) == ""


def test_junk_links_and_our_own_keys_are_left_out(handbook, folder, tmp_path, settings):
    before = states(handbook)
    settings.DATA_DIR = folder.resolve() / "data"
    for name in (".git/config", "~$leave.docx", "hr/Thumbs.db", "hr/.~lock.pay.md#", "data/secret.key", "../out/a.md"):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text("Not for agents")
    (folder / "file.md").symlink_to(tmp_path / "out/a.md")
    (folder / "elsewhere").symlink_to(tmp_path / "out")
    (folder / "hr/loop").symlink_to(folder)
    os.mkfifo(folder / "pipe")

    said = sync(folder)
    assert states(handbook) == before
    assert all(f"Left out: {name}:" in said for name in ("file.md", "elsewhere", "pipe", "data"))


@pytest.mark.skipif(sys.platform != "linux", reason="other systems take only Unicode names")
def test_names_in_an_older_encoding_stay_apart(handbook, folder):
    for name in ("差旅", "人事"):
        (folder / os.fsdecode(f"{name}.txt".encode("gbk"))).write_text(name)
    assert "2 added" in sync(folder) and titles("人事", handbook) == ["%C8%CB%CA%C2.txt"]


def test_a_sync_spares_what_a_later_one_has_added(handbook, folder, monkeypatch):
    def list_folder(path, original=folders.list_folder):
        listing = original(path)
        add(handbook, news="The canteen opens at noon.")
        return listing

    monkeypatch.setattr(folders, "list_folder", list_folder)
    sync(folder)
    assert "noon" in found("canteen", handbook)


def test_a_mistyped_base_is_not_made(handbook, tmp_path):
    with pytest.raises(CommandError, match="Known: handbook"):
        sync(tmp_path, name="handbok")
