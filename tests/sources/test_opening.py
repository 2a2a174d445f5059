import html
import re

import pytest
from django.core.files.base import ContentFile

from agents.knowledge.links import passage_url
from agents.models import Agent, Document, KnowledgeBase
from tests.knowledge.shelf import shelve
from tests.sources.steps import searches
from tests.support.provider import calls, says
from tests.support.waiting import eventually

FILLER = "Nothing of note here. 😀\n\n" * 300
TEXT = f"{FILLER}<b>Zebras</b> cross at noon.\n\n{FILLER}"


@pytest.fixture
def document(handbook):
    start = TEXT.index("<b>")
    pages = [{"number": n, "start": at, "kind": "page"} for n, at in ((1, 0), (7, start), (8, start + 30))]
    file = ContentFile(b"%PDF-1.7", name="zoo.pdf")
    return shelve(handbook, "site/zoo.pdf", TEXT, pages=pages, media_type="application/pdf", file=file)


@pytest.fixture
def address(document, chat, provider):
    provider.will(searches("zebras"), says("At noon [1]."))
    return chat.ask().of_type("tool_end")[0]["sources"][0]["url"]


def original_of(page):
    return re.search(r'href="([^"]*/original[^"]*)"', page.text)[1]


def test_a_source_opens_its_passage_marked_and_its_original_at_the_page(address, api, visitor):
    for client in (api, visitor):
        page = client.get(address)
        marked = re.search(r"<mark.*?</span>(.*?)<span", page.text, re.DOTALL)[1]
        assert html.unescape(marked).strip() == "<b>Zebras</b> cross at noon." and "<b>" not in page.text
        assert original_of(page).endswith("#page=7")
        original = client.get(original_of(page))
        assert (original.content, original.headers["Content-Type"]) == (b"%PDF-1.7", "application/pdf")
        assert original.headers["Content-Disposition"] == 'inline; filename="zoo.pdf"'
    assert 100 < page.text.count("of note") < api.get(address, params={"around": 8000}).text.count("of note") == 600


def test_any_other_original_is_only_downloaded(handbook, api):
    file = ContentFile(b"<script>alert(1)</script>", name="a.html")
    document = shelve(handbook, "a.html", "Words.", media_type="text/html", file=file)
    headers = api.get(original_of(api.get(passage_url(handbook.pk, document.pk, 0, 6)))).headers
    assert headers["Content-Type"] == "application/octet-stream" and "sandbox" in headers["Content-Security-Policy"]
    assert headers["Content-Disposition"].startswith("attachment")


def test_a_replaced_or_deleted_file_is_said_to_be_so(address, document, api):
    original = original_of(api.get(address))
    for change in (lambda rows: rows.update(status=Document.Status.REMOVED), lambda rows: rows.delete()):
        change(Document.objects.filter(pk=document.pk))
        page = api.get(address)
        assert page.status_code == 410 and "replaced or deleted" in page.text and "Zebras" not in page.text
        assert api.get(original).status_code == 404


def test_whoever_may_not_use_the_agent_learns_nothing(address, document, agent, api, visit):
    original = original_of(api.get(address))
    assert visit(None).get(address).headers["Location"].endswith("%23passage")
    assert api.get(address, headers={"Authorization": "Bearer wrong"}).status_code == 401
    # Nor does a base that is open to them stand in for the document's own.
    other = KnowledgeBase.objects.create(name="other")
    agent.knowledge.set([other])
    assert "Zebras" not in api.get(passage_url(other.pk, document.pk, 0, len(TEXT))).text
    for path in (address, original):
        answer = api.get(path)
        assert answer.status_code == 404 and "zoo" not in answer.text


def test_a_place_outside_the_text_is_not_found(document, handbook, api):
    for start, end in ((5, 5), (9, 2), (len(TEXT) - 1, len(TEXT) + 1), (999_999_990, 999_999_999)):
        assert api.get(passage_url(handbook.pk, document.pk, start, end)).status_code == 404
    assert api.get(passage_url(handbook.pk, 10**30, 0, 5)).status_code == 410


def test_a_running_turn_loses_the_base_with_its_user(handbook, agent, chat, provider, gate):
    wanted = [("search_documents", {"query": "hotel"}), ("read_document", {"document": "travel.md"})]
    provider.will(calls(*wanted, after=[gate]), says("Sorry."))
    turn = chat.send()
    eventually(lambda: provider.requests)
    Agent.objects.filter(pk=agent.pk).update(everyone=False)
    gate.set()
    results = [end["result"] for end in turn.finish().of_type("tool_end")]
    assert len(results) == 2 and all("no longer" in result and "120" not in result for result in results)
