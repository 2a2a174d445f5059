from playwright.sync_api import expect

from agents.models import KnowledgeBase
from chatproject.accounts.models import User
from tests.knowledge.files import read_all, without_reader_process


def test_a_dropped_folder_is_sent_in_several_requests_and_its_progress_shown(
    new_page, log_in, axe, settings, tmp_path, monkeypatch
):
    settings.MAX_REQUEST_BYTES = 100_000
    without_reader_process(monkeypatch)
    (folder := tmp_path / "Handbook" / "hr").mkdir(parents=True)
    for name, size in {"a.md": 40_000, "b.md": 40_000, "c.md": 40_000, "empty.md": 0, "huge.md": 200_000}.items():
        (folder / name).write_text("Leave " * (size // 6))
    base = KnowledgeBase.objects.create(name="handbook")
    page = log_in(new_page(), User.objects.create_superuser("root"))
    page.goto(f"/admin/agents/knowledgebase/{base.pk}/files/")
    expect(page.get_by_text("Drop files")).to_be_visible()

    devtools = page.context.new_cdp_session(page)  # nothing else can drag a folder
    dragged = {"items": [], "files": [str(folder.parent)], "dragOperationsMask": 1}
    for step in ("dragEnter", "dragOver", "drop"):
        devtools.send("Input.dispatchDragEvent", {"type": step, "x": 700, "y": 300, "data": dragged})
    expect(page.get_by_role("status")).to_contain_text("Added: 4.")
    expect(page.get_by_text("“Handbook/hr/huge.md” is too large to send.")).to_be_visible()
    expect(page.get_by_role("link", name="Waiting: 4")).to_be_visible()

    page.get_by_role("checkbox", name="Handbook/hr/a.md").check()
    read_all()
    expect(page.get_by_text("“empty.md” is empty.")).to_be_visible()
    expect(page.get_by_role("checkbox", name="Handbook/hr/a.md")).to_be_checked()
    axe(page)
