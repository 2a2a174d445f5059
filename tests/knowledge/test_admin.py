import io
import zipfile

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse

from agents.knowledge import zips
from agents.models import Document, KnowledgeBase, Passage
from agents.models.knowledge import MANUAL
from tests.admin.pages import url_of
from tests.knowledge.files import add, found, read_all, states, stored_files

LEAVE = "Parental leave lasts <b>26</b> weeks."


def address(base, page, *args):
    return reverse(f"admin:agents_knowledgebase_{page}", args=[base.pk, *args])


def upload(staff, base, files, language="en", **fields):
    sent = [SimpleUploadedFile(name, data) for name, data in files.items()]
    headers = {"Accept-Language": language}
    return staff.client.post(address(base, "upload"), {"files": sent, **fields}, headers=headers, follow=True)


def zipped(files, names_in="", method=zipfile.ZIP_DEFLATED):
    """With `names_in`, names are written in that encoding and not marked, which Python cannot do by itself."""
    buffer, stand_ins = io.BytesIO(), {}
    with zipfile.ZipFile(buffer, "w", method) as archive:
        for number, (name, data) in enumerate(files.items()):
            raw = name.encode(names_in or "utf-8")
            stand_ins[chr(ord("A") + number) * len(raw)] = raw
            archive.writestr(list(stand_ins)[-1] if names_in else name, data)
    data = buffer.getvalue()
    for stand_in, raw in stand_ins.items():
        data = data.replace(stand_in.encode(), raw)
    return data


def test_staff_make_a_base_add_files_and_try_a_search(staff, handbook):
    page = staff.save(KnowledgeBase, name="policies")
    base = KnowledgeBase.objects.get(name="policies")
    assert page.redirect_chain[-1][0] == address(base, "files")

    page = upload(staff, base, {"leave.md": LEAVE.encode(), "empty.txt": b"", "~$leave.docx": b"lock"})
    assert "Added: 2." in page.text and "Waiting: 2" in page.text
    read_all()
    assert "“empty.txt” is empty." in staff.client.get(address(base, "files"), {"status": "failed"}).text
    for page in (
        staff.client.get(address(base, "document", base.documents.ready().get().pk)),
        staff.client.get(address(base, "search"), {"query": "parental leave"}),
    ):
        assert "lasts &lt;b&gt;26" in page.text
    assert "Nothing was found" in staff.client.get(address(base, "search"), {"query": "zebra"}).text


@pytest.mark.parametrize(
    ("name", "encoding", "language"),
    [
        ("Handbuch/Übersicht Größen.md", "cp850", "en"),
        ("Handbuch/Übersicht.md", "", "en"),
        ("Кадры/Отпуск.md", "cp866", "ru"),
        ("Kadry/Urlop wychowawczy żłobek.md", "cp852", "pl"),
        ("员工手册/差旅报销制度.md", "gbk", "en"),
        ("员工手册/差旅.md", "gbk", "zh-CN"),
        ("就業規則/休暇について.md", "cp932", "en"),
    ],
)
def test_the_names_in_a_zip_from_windows(staff, handbook, name, encoding, language):
    upload(staff, handbook, {"all.ZIP": zipped({name: "Text"}, encoding)}, language)
    assert states(handbook) == [(name, "waiting")]


def test_a_zip_from_macos_and_other_odd_paths(staff, handbook):
    names = ["HR/", "HR/U\u0308bersicht.md", "__MACOSX/HR/._a.md", "HR/.DS_Store", "IT\\vpn.md", "../../up.md"]
    upload(staff, handbook, {"Archive.zip": zipped(dict.fromkeys(names, "Text"), "utf-8")})
    assert [title for title, _ in states(handbook)] == ["HR/Übersicht.md", "IT/vpn.md", "up.md"]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (zipped({"a.md": "Text"})[:-30], "damaged"),
        (zipped({"a.md": "Fine", "b.md": "Text"}, method=zipfile.ZIP_STORED).replace(b"Text", b"Test"), "damaged"),
        (zipped({".DS_Store": "Text"}), "holds no files"),
        (zipped({"a.md": "1", "b.md": "2", "c.md": "3"}), "too many files"),
        (zipped({"a.md": "x" * 2000}), "too large once it is unpacked"),
        (zipped({"a.md": "Text"}, method=zipfile.ZIP_BZIP2), "unusual way"),
        (zipped({"a?.md": "1", "a*.md": "2"}), "two files named"),
    ],
    ids=range(7),
)
def test_a_bad_zip_is_refused_whole_and_alone(staff, handbook, monkeypatch, data, cause):
    monkeypatch.setattr(zips, "MAX_FILES", 2)
    monkeypatch.setattr(zips, "MAX_UNPACKED_BYTES", 1000)
    assert cause in upload(staff, handbook, {"bad.zip": data, "good.md": b"Text"}).text
    assert states(handbook) == [("good.md", "waiting")]


def test_a_new_version_without_its_folder_is_pointed_out_and_replace_keeps_the_folder(staff, handbook):
    upload(staff, handbook, {"leave.md": b"26 weeks"}, paths="hr/leave.md")
    assert "Replaced: 1." in upload(staff, handbook, {"leave (2).md": b"28 weeks"}, paths="hr/leave.md").text
    assert "was added beside “hr/leave.md”" in upload(staff, handbook, {"leave.md": b"30 weeks"}).text


@pytest.mark.parametrize(
    ("path", "is_pointed_out"),
    [
        ("HR/leave.md", True),
        ("2027/Handbook/HR/leave.md", True),
        ("handbook/hr/Leave.md", True),
        ("IT/leave.md", False),
    ],
)
def test_the_same_file_under_a_longer_or_shorter_path_is_pointed_out(staff, handbook, path, is_pointed_out):
    upload(staff, handbook, {"leave.md": b"26 weeks"}, paths="Handbook/HR/leave.md")
    page = upload(staff, handbook, {"leave.md": b"30 weeks"}, paths=path)
    assert ("was added beside “Handbook/HR/leave.md”" in page.text) == is_pointed_out


def test_a_file_is_not_replaced_by_one_of_another_kind(staff, handbook):
    page = upload(staff, handbook, {"leave.pdf": b"%PDF"}, paths="hr/leave.docx")
    assert "cannot replace “hr/leave.docx”" in page.text and states(handbook) == []


def test_no_file_of_a_zip_takes_the_place_of_another_without_a_word(staff, handbook):
    hr, it = zipped({"rates.md": "30 cents"}), zipped({"rates.md": "90 euros"})
    page = upload(staff, handbook, {"hr.zip": hr, "it.zip": it})
    read_all()
    assert "Two files are named “rates.md”" in page.text and found("cents euros", handbook) == "30 cents"
    assert "“rates.md” replaces" in upload(staff, handbook, {"it.zip": it}).text


def test_a_zip_in_a_folder_is_not_unpacked(staff, handbook):
    upload(staff, handbook, {"old.zip": zipped({"rates.md": "20 cents"})}, paths="2019/old.zip")
    read_all()
    assert states(handbook) == [("2019/old.zip", "failed")]
    assert "Unpack it" in staff.client.get(address(handbook, "files")).text


def test_another_encoding_can_be_chosen(staff, handbook):
    upload(staff, handbook, {"urlop.txt": "Urlop trwa pół roku, a żłobek jest płatny.".encode("cp1250")})
    read_all()
    first = Document.objects.get()
    assert "żłobek jest" in staff.client.get(address(handbook, "document", first.pk)).text  # among the choices

    for _ in range(2):
        staff.client.post(address(handbook, "encoding", first.pk), {"encoding": "cp1250"})
    read_all()
    assert "pół roku" in found("urlop", handbook) and states(handbook) == [("urlop.txt", "ready")]


def test_deleting_a_file_asks_first_and_ends_its_answers_at_once(staff, handbook):
    add(handbook, leave=LEAVE)
    read_all()
    question = staff.client.post(address(handbook, "remove"), {"documents": Document.objects.get().pk})
    assert found("leave", handbook)
    assert "Files that were deleted: 1" in staff.submit(question).text and not found("leave", handbook)
    assert "deleted already" in staff.submit(question).text


def test_reading_and_changing_take_their_permissions(staff_with, staff, handbook):
    add(handbook, leave=LEAVE)
    key = Document.objects.get().pk
    pages = [address(handbook, "files"), address(handbook, "search"), address(handbook, "document", key)]
    buttons = [*(address(handbook, name) for name in ("upload", "retry", "remove")), address(handbook, "encoding", key)]
    other, viewer = staff_with("_agent$", "other"), staff_with("view_knowledgebase", "viewer")

    assert {other.client.get(page).status_code for page in pages} == {403}
    assert {viewer.client.get(page).status_code for page in pages} == {200}
    assert {viewer.client.post(button).status_code for button in buttons} == {403}
    KnowledgeBase.objects.update(folder=MANUAL)
    assert {staff.client.post(button).status_code for button in buttons} == {403}


def test_a_button_that_was_pressed_after_the_login_expired_leads_back_to_the_files(staff, handbook):
    page = staff.client.get(address(handbook, "upload"), follow=True)
    assert "It has no files yet" in page.text and 'class="warning"' in page.text


def test_the_list_takes_the_same_queries_however_many_files(staff, handbook, django_assert_max_num_queries):
    Document.objects.bulk_create(Document(base=handbook, title=f"{number:04}.md") for number in range(250))
    with django_assert_max_num_queries(14):
        page = staff.client.get(address(handbook, "files"), {"page": 3})
    assert "0249.md" in page.text and "0199.md" not in page.text


def test_a_base_is_deleted_with_its_files_once_no_agent_or_draft_has_it(staff, handbook, agent, settings):
    add(handbook, leave=LEAVE, pay="Wages come on the 25th.")
    read_all()
    staff.save(agent, knowledge=handbook.pk, _draft="1")
    assert "the draft of “Helper”" in staff.client.post(url_of(handbook, "delete")).text

    staff.save(agent, knowledge=[])
    staff.save(agent, knowledge=handbook.pk)
    assert "the agent “Helper”" in staff.client.post(url_of(handbook, "delete")).text

    staff.save(agent, knowledge=[])
    question = staff.open(handbook, "delete")
    assert "rollbacks of “Helper” to version 2" in question.text and "Documents: 2" in question.text
    staff.submit(question)
    assert not (KnowledgeBase.objects.exists() or Passage.objects.exists() or stored_files(settings))
    assert "Its knowledge base “handbook” has been deleted." in staff.open(agent, "history").text
