import base64
from datetime import timedelta

import pytest
from django.core.files.storage import FileSystemStorage
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import transaction
from django.test import Client
from django.utils import timezone
from PIL import Image

from agents.files.names import safe_name
from conversations.chats import uploads
from conversations.models import Attachment
from tests.files.samples import PICTURE, pdf, png, saved, words
from tests.support.api import API
from tests.support.provider import says


def test_a_document_and_an_image_reach_the_model(upload, vision, api, chat, provider):
    provider.will(says("Read"))
    table = upload("销售.csv", "城市,金额\r\n北京,5\r\n".encode("utf-16")).json()
    picture = upload("chart.bmp", saved(Image.new("RGB", (9, 9)), "BMP")).json()
    assert (table["name"], table["is_image"]) == ("销售.csv", False)
    assert (picture["name"], picture["media_type"], picture["is_image"]) == ("chart.png", "image/png", True)

    chat.ask("Compare", attachments=[table["id"], picture["id"]])
    sent = {part["type"]: part[part["type"]] for part in provider.requests[0]["messages"][-1]["content"]}
    assert "城市,金额\n北京,5" in sent["text"]
    stored = api.get(picture["url"]).content
    assert sent["image_url"]["url"] == f"data:image/png;base64,{base64.b64encode(stored).decode()}"


def test_the_user_is_told_which_pages_are_scans_and_gets_the_original_back(upload, api):
    original = pdf(words("Terms"), PICTURE)
    stored = upload("deal.pdf", original).json()
    assert stored["warning"] == "Pages that are scans or pictures were not read: 2."
    assert api.get(stored["url"]).content == original


@pytest.mark.parametrize(
    ("name", "data", "status", "cause"),
    [
        ("nothing.txt", b"", 400, "is empty"),
        ("big.txt", b"x" * (2**20 + 1), 413, "The limit is 1 MB"),
        ("photo.png", png(), 400, "cannot see images"),
        ("scan.pdf", pdf(PICTURE), 400, "is a scan"),
        ("cut.docx", b"PK\x03\x04 and no more", 400, "damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_names_the_file_and_the_cause_and_stores_nothing(
    upload, settings, stored_files, name, data, status, cause
):
    settings.MAX_UPLOAD_BYTES = 2**20
    response = upload(name, data)
    assert response.status_code == status
    assert name in response.json()["error"] and cause in response.json()["error"]
    assert not Attachment.objects.exists() and not stored_files()


def test_an_upload_that_cannot_be_written_is_refused_and_its_cause_is_logged(upload, settings, caplog):
    settings.MEDIA_ROOT.write_text("a file, where the folder should be")
    response = upload("notes.txt", b"text")
    assert response.status_code == 503
    assert "“notes.txt” was not attached, because the server cannot store files" in response.json()["error"]
    assert str(settings.MEDIA_ROOT) in caplog.text
    assert not Attachment.objects.exists()


def test_a_request_without_its_parts_is_told_what_is_wrong(api, agent):
    def error(**request):
        response = api.post("/api/attachments", **request)
        return response.status_code, response.json()["error"]

    file = {"file": ("a.txt", b"a")}
    assert error(data={"agent": "helper"}) == (400, "file: Field required")
    assert error(files=file) == (400, "agent: Field required")
    assert error(files=file, data={"agent": "other"})[0] == 404
    assert error(content=b"x", headers={"Content-Type": "multipart/form-data"})[0] == 400


def test_a_cookie_needs_the_csrf_token(transactional_db, owner, agent):
    def post(**headers):
        form = {"agent": "helper", "file": SimpleUploadedFile("a.txt", b"a")}
        return browser.post("/api/attachments", form, headers=headers).status_code

    browser = Client(enforce_csrf_checks=True)
    assert post() == 401
    browser.force_login(owner)
    browser.cookies["csrftoken"] = "a" * 32
    assert post() == 403
    assert post(**{"X-CSRFToken": "a" * 32}) == 201


def test_only_its_owner_sends_or_removes_a_file_and_a_sent_one_goes_with_its_chat(
    upload, api, chat, server, stranger, agent, provider, stored_files
):
    provider.will(says("Read"))
    unsent, sent = (upload(name, b"text").json()["id"] for name in ("a.txt", "b.txt"))
    other = API(server, stranger)
    assert other.delete(f"/api/attachments/{unsent}").status_code == 404
    assert other.chat(agent).send(attachments=[unsent]).status == 400

    chat.ask(attachments=[sent])
    assert api.delete(f"/api/attachments/{sent}").status_code == 409
    assert api.delete(f"/api/attachments/{unsent}").status_code == 204
    assert len(stored_files()) == 1
    api.delete(chat.url)
    assert not Attachment.objects.exists() and not stored_files()


def keep(user, age=timedelta(), **fields):
    return Attachment.objects.create_with_file(b"x", user=user, created_at=timezone.now() - age, **fields)


def test_unsent_files_are_limited_and_an_abandoned_one_makes_room(upload, owner, monkeypatch, stored_files):
    monkeypatch.setattr(uploads, "MAX_UNSENT", 2)
    keep(owner, timedelta(hours=2), name="abandoned")
    keep(owner, name="recent")
    assert upload("new.txt", b"x").status_code == 201
    assert upload("more.txt", b"x").status_code == 429
    assert [each.name for each in Attachment.objects.all()] == ["recent", "new.txt"]
    assert len(stored_files()) == 2


def test_any_upload_clears_out_stale_ones(upload, chat, owner, stranger, stored_files):
    keep(owner, timedelta(days=9), name="sent", session_id=chat.id)
    keep(stranger, timedelta(days=8), name="stale")
    keep(stranger, timedelta(days=3), name="draft")
    upload("new.txt", b"x")
    assert [each.name for each in Attachment.objects.all()] == ["sent", "draft", "new.txt"]
    assert len(stored_files()) == 3


def test_no_file_outlives_a_rollback_a_full_disk_or_its_user(transactional_db, owner, stored_files, monkeypatch):
    def half_written(storage, name, content):
        write(storage, name, content)
        raise OSError("No space left on device")

    keep(owner)
    with transaction.atomic():
        keep(owner)
        transaction.set_rollback(True)
    write = FileSystemStorage._save
    monkeypatch.setattr(FileSystemStorage, "_save", half_written)
    with pytest.raises(OSError):
        keep(owner)
    assert len(stored_files()) == Attachment.objects.count() == 1
    owner.delete()
    assert not stored_files()


@pytest.mark.parametrize(
    ("given", "safe"),
    [
        ('../a"\r\nb.txt', ".. a b.txt"),
        ("photo\u202egpj.exe", "photo gpj.exe"),
        ("报" * 200 + ".pdf", "报" * 66 + ".pdf"),
        ("..", "file"),
        (".env", ".env"),
    ],
)
def test_names_are_made_safe_to_save(given, safe):
    assert safe_name(given) == safe
