import pytest

from agents.models import Embedder, KnowledgeBase
from tests.admin.pages import SECRET, fresh, saved
from tests.knowledge.shelf import embeds
from tests.support.provider import fails


@pytest.fixture
def embedder(db, provider):
    return Embedder.objects.create(name="vectors", base_url=provider.url, model="m", api_key=SECRET)


def test_save_and_test_tries_the_endpoint_as_it_was_pasted(staff, provider):
    provider.will(embeds())
    page = staff.save(Embedder, name="new", base_url=f"{provider.url}/embeddings", model="m", _test="1")
    assert "12 dimensions. It matched 8 of 8" in page.text and set(provider.paths) == {"/v1/embeddings"}


def test_no_page_shows_the_key(staff, staff_with, embedder, provider):
    provider.will(fails(401, f"Wrong key {SECRET}"))
    tested = staff.save(embedder, _test="1")
    assert "Wrong key ***" in tested.text and fresh(embedder).api_key == SECRET
    viewer = staff_with("^view_", "viewer")
    for page in tested, viewer.open(embedder), viewer.open(Embedder, "changelist"):
        assert "vectors" in page.text and SECRET not in page.text


def test_the_key_does_not_follow_to_another_address(staff, embedder, provider):
    assert "Enter the API key again" in staff.save(embedder, base_url=f"{provider.url}/other").text


def test_an_endpoint_needs_an_address_and_a_model_and_the_local_model_neither(staff):
    assert set(staff.save(Embedder, name="new").context["adminform"].form.errors) == {"base_url", "model"}
    assert saved(staff.save(Embedder, name="new", provider="local"))


def test_one_in_use_cannot_be_deleted(staff, embedder):
    KnowledgeBase.objects.create(name="handbook", embedder=embedder)
    assert "the knowledge base “handbook”" in staff.open(embedder, "delete").text
