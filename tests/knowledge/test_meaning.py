import asyncio
import threading
from datetime import timedelta

import pytest
from django.utils import timezone

from agents.admin.embedders import status_of
from agents.knowledge import embedding, vectors
from agents.knowledge.search import search
from agents.llm.config import Endpoint
from agents.llm.local import embedder as local
from agents.models import Embedder, KnowledgeBase, VectorBatch
from agents.problems import all_problems
from agents.tools.builtin.tool_search import search_tools
from tests.admin.pages import SECRET, fresh
from tests.knowledge.shelf import TOPICS, embeds, shelve
from tests.support.provider import Response, fails
from tests.support.waiting import eventually
from tests.tools.test_tool_search import tool


@pytest.fixture
def embedder(server, provider):
    provider.will(embeds())
    return Embedder.objects.create(name="main", base_url=provider.url, model="m", api_key=SECRET, batch_size=20)


@pytest.fixture
def base(embedder):
    base = KnowledgeBase.objects.create(name="handbook", embedder=embedder)
    shelve(base, "a.md", "Staff get 27 days of holiday.")
    shelve(base, "b.md", "Dogs are welcome.")
    return base


@pytest.fixture
def catch_up(server, embedder):
    """What the background task does once any pause is over."""

    def run():
        Embedder.objects.update(busy_until=timezone.now())
        server.run(embedding.catch_up(embedder.pk))

    return run


@pytest.fixture
def titles(server, base):
    return lambda query, **options: [hit.title for hit in server.run(search(query, [base.pk], **options))]


def sent(provider):
    return [text for request in provider.requests for text in request["input"]]


def test_meaning_finds_other_words_and_can_find_nothing(titles, catch_up, provider):
    assert titles("vacation") == [] and provider.requests == []
    catch_up()
    assert (titles("vacation"), titles("puppy"), titles("staff"), titles("Mars")) == (["a.md"], ["b.md"], ["a.md"], [])
    assert set(provider.paths) == {"/v1/embeddings"} and provider.headers[0]["Authorization"] == f"Bearer {SECRET}"


def test_new_documents_join_and_deleted_ones_leave(base, titles, catch_up):
    catch_up()
    assert titles("vacation") == ["a.md"]
    shelve(base, "c.md", "# One\nDogs.\n# Two\nPublic holidays.")
    base.documents.get(title="a.md").delete()
    assert titles("vacation") == []
    catch_up()
    assert titles("vacation") == ["c.md"]


def test_only_its_own_bases_are_sent_to_an_embedder(titles, catch_up, provider):
    attached = shelve(None, "mine.txt", "My private holiday.")
    shelve(KnowledgeBase.objects.create(name="other"), "other.txt", "Their private holiday.")
    catch_up()
    assert sorted(titles("holiday", documents=[attached.pk])) == ["a.md", "mine.txt"]
    assert not any("private" in text for text in sent(provider))


def test_prefixes_go_before_queries_and_passages(titles, catch_up, provider):
    Embedder.objects.update(query_prefix="query:", passage_prefix="passage:")
    catch_up()
    titles("puppy")
    assert {"query: puppy", "passage: b\nDogs are welcome."} <= set(sent(provider))


@pytest.mark.parametrize(
    "outage",
    [
        fails(401, f"Bad key {SECRET}"),
        fails(403, "This project has no access to the model."),
        [threading.Event()],
        [Response(200, "<html>Log in</html>")],
        [Response(200, {"data": [{"embedding": [1, 0]}]})],
        [Response(200, {"data": [{"embedding": [0, 0]}] * 2})],
        [Response(200, {"data": [{"embedding": [1, None]}] * 2})],
    ],
)
def test_keywords_answer_while_the_embedder_fails(embedder, titles, catch_up, provider, monkeypatch, outage):
    catch_up()
    provider.will(outage)
    with monkeypatch.context() as hurried:
        hurried.setattr(vectors, "QUERY_SECONDS", 0.2)
        assert titles("holiday") == ["a.md"]
    asked = len(provider.requests)
    assert titles("dogs") == ["b.md"] and len(provider.requests) == asked
    (problem,) = all_problems()
    assert SECRET not in str(problem) and "keywords alone" in status_of(fresh(embedder))

    provider.will(embeds())
    catch_up()
    assert titles("vacation") == ["a.md"] and all_problems() == []
    assert sent(provider).count("b\nDogs are welcome.") == 1


@pytest.mark.parametrize("topics", [TOPICS[::-1], [*TOPICS, "more"]])
def test_another_model_behind_the_same_name_is_noticed(titles, catch_up, provider, topics):
    catch_up()
    assert titles("vacation") == ["a.md"]
    provider.will(embeds(topics))
    assert titles("website") == [] and "another model" in str(all_problems()[0])
    catch_up()
    assert titles("vacation") == ["a.md"] and VectorBatch.objects.count() == 2


def test_a_new_key_embeds_nothing_again(embedder, titles, catch_up, provider):
    catch_up()
    changed = fresh(embedder)
    changed.api_key = "another"
    changed.save()
    catch_up()
    assert titles("puppy") == ["b.md"] and sent(provider).count("b\nDogs are welcome.") == 1


def test_work_goes_on_where_a_rate_limit_stopped_it(base, embedder, titles, catch_up, provider):
    shelve(base, "c.md", "".join(f"# Part {n}\nText.\n" for n in range(40)) + "# End\nBees.")
    provider.will(embeds(), embeds(), fails(429, "Slow down", {"Retry-After": "600"}), embeds())
    catch_up()
    assert fresh(embedder).busy_until > timezone.now() + timedelta(seconds=500)
    assert "19 of 43" in status_of(fresh(embedder)) and "Slow down" in status_of(fresh(embedder))
    assert (titles("vacation"), titles("forager")) == (["a.md"], [])
    catch_up()
    assert titles("forager") == ["c.md"] and sum("Part 0" in text for text in sent(provider)) == 1


def test_a_text_that_is_refused_holds_up_no_other(base, titles, catch_up, provider):
    shelve(base, "long.md", "Bees. " + "More. " * 150)
    shelve(base, "odd.md", "Forbidden words.")
    provider.will(embeds(refuses=lambda texts: len(texts) > 3 or any(len(t) > 300 or "Forbid" in t for t in texts)))
    catch_up()
    assert (titles("forager"), titles("puppy"), titles("forbidden")) == (["long.md"], ["b.md"], ["odd.md"])
    assert all_problems() == [] and titles("Forbidden dogs") and all_problems() == []


def test_a_server_that_refuses_everything_has_nothing_passed_over(base, embedder, catch_up, provider):
    provider.will(embeds(), fails(400, "No such thing"))
    catch_up()
    assert embedding.progress(fresh(embedder)).embedded == 0 and all_problems()


def test_two_workers_embed_each_passage_once(server, base, embedder, provider):
    async def both():
        await asyncio.gather(embedding.catch_up(embedder.pk), embedding.catch_up(embedder.pk))

    server.run(both())
    assert sent(provider).count("b\nDogs are welcome.") == 1


def test_a_server_takes_up_what_a_dead_process_had_claimed(base, embedder, start_server):
    Embedder.objects.update(busy_until=timezone.now() + timedelta(seconds=1))
    start_server()
    eventually(lambda: embedding.progress(fresh(embedder)).embedded == 2)


def test_a_search_waits_for_the_local_embedder_to_start(titles, catch_up, provider, monkeypatch):
    async def starting():
        await asyncio.sleep(1.1)
        return Endpoint(provider.url, "")

    catch_up()
    Embedder.objects.update(provider="local")
    monkeypatch.setattr(vectors, "QUERY_SECONDS", 1)
    monkeypatch.setattr(local.for_queries, "endpoint", starting)
    assert titles("puppy") == ["b.md"]


@pytest.mark.local_model
@pytest.mark.timeout(900)
def test_the_local_embedder_finds_across_languages(server, base, embedder, titles, catch_up):
    pytest.importorskip("xllamacpp", reason="the `local` extra is not installed")
    Embedder.objects.update(provider="local")
    local.download_embedder()
    try:
        server.run(local.for_queries.endpoint())
        catch_up()
        assert titles("Darf ich meinen Hund mitbringen?")[0] == "b.md" and titles("年假有多少天？")[0] == "a.md"
        assert titles("Why do volcanoes erupt?") == []
    finally:
        server.run(local.for_queries.stop())


def test_tools_are_found_by_meaning_only_where_staff_chose_that(server, catch_up, provider):
    tools = [tool("book_room", "Reserves a room."), tool("kennel", "Looks after dogs."), tool("feed", "Feeds a puppy.")]

    def found(query):
        return [each.name for each in server.run(search_tools(query, tools, {}, 5))]

    catch_up()
    assert found("puppy") == ["feed"] and not any("kennel" in text for text in sent(provider))
    Embedder.objects.update(searches_tools=True)
    assert (found("puppy"), found("lighthouse"), found("kennel")) == (["feed", "kennel"], [], ["kennel"])
    assert sum("Looks after" in text for text in sent(provider)) == 1
    provider.will(fails(500, "down"))
    assert found("puppy") == ["feed"] and not Embedder.objects.get().is_checked
