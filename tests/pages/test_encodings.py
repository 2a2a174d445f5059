import re
from html import unescape

import pytest

from conversations.models import Attachment
from tests.files.samples import PICTURE, pdf, words
from tests.support.provider import says

POLISH = "id;city\r\n1;Radom\r\n2;Łódź <b>\r\n".encode("cp1250")


@pytest.fixture
def upload(api, agent, settings, tmp_path):
    settings.MEDIA_ROOT = tmp_path

    def post(language="en-US,pl;q=0.5", file=("cities.txt", POLISH), **fields):
        fields["agent"] = agent.slug
        return api.post("/api/attachments", data=fields, files={"file": file}, headers={"Accept-Language": language})

    return post


def test_the_code_page_is_that_of_the_browser_or_else_of_the_site(upload, settings):
    file = upload("pl-PL,en;q=0.5").json()
    assert (file["encoding"], file["first_line"]) == ("cp1250", "id;city ... 2;Łódź <b>")
    assert "Central European (Windows-1250)" in file["encoding_note"]
    assert upload().json()["encoding"] == "cp1252"
    settings.FILES_LANGUAGE = "pl"
    assert upload().json()["encoding"] == "cp1250"


def test_a_program_names_the_encoding_with_the_file_or_afterwards(upload, api):
    assert "cp1252, cp1250" in upload(encoding="rot13").json()["error"]
    file = upload(encoding="utf-8").json()
    assert "could not be read" in file["warning"]
    changed = api.patch(f"/api/attachments/{file['id']}", json={"encoding": "cp1250"}).json()
    assert (changed["first_line"], changed["warning"]) == ("id;city ... 2;Łódź <b>", "")
    assert "Łódź" in Attachment.objects.get().text
    plain = upload(file=("plain.txt", "Łódź".encode())).json()
    assert api.patch(f"/api/attachments/{plain['id']}", json={"encoding": "cp1250"}).status_code == 409


def test_a_sent_file_shows_its_encoding_and_only_its_owner_chooses_another(
    upload, visit, visitor, stranger, url, chat, provider
):
    provider.will(says("Read"))
    visitor.post(f"{url}send", data={"content": "Where?"}, files={"files": ("cities.txt", POLISH)})
    chat.settled()
    page = visitor.get(url).text
    assert "Windows-1252" in page and "2;£ódŸ &lt;b&gt;" in page
    chooser = re.search(r'href="(/attachments/[\w-]+/encoding)"', page)[1]
    other = visit(stranger)
    assert other.get(chooser).status_code == other.post(chooser, data={"encoding": "cp1250"}).status_code == 404
    choices = visitor.get(chooser).text
    assert "<b>" not in choices and "2;Łódź <b>" in unescape(choices)
    assert visitor.post(chooser, data={"encoding": "cp1250"}).headers["Location"] == url
    assert "2;Łódź" in visitor.get(url).text
    chat.ask("And now?")
    assert "Łódź" not in str(provider.requests[0]) and "Łódź" in str(provider.requests[1])


def test_what_was_not_read_is_told_to_the_user_and_in_english_to_the_model(upload, visitor, url, chat, provider):
    provider.will(says("Read"))
    file = upload(file=("terms.pdf", pdf(words("Terms"), PICTURE))).json()
    assert file["warning"] == "Pages that are scans or pictures were not read: 2."
    visitor.post(f"{url}send", data={"content": "?", "attachments": file["id"]}, headers={"Accept-Language": "zh-CN"})
    chat.settled()
    assert file["warning"] in visitor.get(url).text and file["warning"] in str(provider.requests[0])
