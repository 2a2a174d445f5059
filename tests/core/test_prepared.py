import uuid
from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from agents.models import Agent
from chatproject.core import prepared
from conversations.models import Message, Session, Turn


@pytest.fixture
def turns(owner, agent):
    session = Session.objects.create(user=owner, agent=agent, title="50% of 'it'")
    message = session.messages.create(role="assistant", parts=[{"kind": "text", "text": "你好"}])
    with_chat = Turn.objects.create(user=owner, session=session, message=message, owner=uuid.uuid4())
    return [with_chat, *(Turn.objects.create(user=owner, status="complete") for _ in range(8))]


def state(instance):
    related = {name: each and each.pk for name, each in instance._state.fields_cache.items()}
    return vars(instance) | {"_state": (instance._state.db, instance._state.adding, related)}


def test_models_and_their_relations_are_as_the_orm_loads_them(turns, agent, django_assert_num_queries):
    def build(user_id):
        return Turn.objects.filter(user=user_id).select_related("message", "session__agent__llm").order_by("pk")

    with django_assert_num_queries(1):
        ours = prepared.Select(build).all(turns[0].user_id)
        related = [ours[0].message, ours[0].session, ours[0].session.agent.llm]
    orms = list(build(turns[0].user_id))
    assert list(map(state, ours)) == list(map(state, orms))
    assert list(map(state, related)) == list(map(state, [orms[0].message, orms[0].session, orms[0].session.agent.llm]))
    assert related[-1].api_key == agent.llm.api_key


def test_deferred_fields_stay_deferred(agent):
    found = prepared.Select(lambda slug: Agent.objects.filter(slug=slug).only("name")).one("helper")
    assert state(found) == state(Agent.objects.only("name").get())


def test_each_call_has_its_own_values_and_the_query_is_built_once(turns):
    builds = []

    def build(owner, since):
        builds.append(1)
        return Turn.objects.filter(owner=owner, started_at__gt=since).values_list(
            "owner", "started_at", "stop_requested"
        )

    select, turn = prepared.Select(build), turns[0]
    assert select.all(turn.owner, turn.started_at - timedelta(seconds=1)) == [(turn.owner, turn.started_at, False)]
    assert select.all(turn.owner, timezone.now()) == select.all(uuid.uuid4(), turn.started_at - timedelta(1)) == []
    assert len(builds) == 1


def test_a_set_of_any_size_finds_its_rows_and_no_null(turns):
    by_id = prepared.Select(lambda ids: Turn.objects.filter(pk__in=ids).order_by("pk"))
    for size in range(len(turns) + 1):
        assert by_id.all({turn.pk for turn in turns[:size]}) == turns[:size]
    by_message = prepared.Select(lambda ids: Turn.objects.filter(message__in=ids))
    assert by_message.all({turns[0].message_id, -1, -2}) == turns[:1]


def test_text_stays_a_value_and_a_huge_id_finds_nothing(turns):
    titled = prepared.Select(lambda title: Session.objects.filter(title=title))
    assert [len(titled.all(text)) for text in ("50% of 'it'", "' OR ''='", "%s")] == [1, 0, 0]
    assert prepared.Select(lambda pk: Session.objects.filter(pk=pk)).one(10**30) is None


def test_keyword_arguments_choose_the_statement(turns):
    select = prepared.Select(lambda user_id, status: Turn.objects.filter(user=user_id, status=status))
    assert [len(select.all(turns[0].user_id, status=each)) for each in ("running", "complete")] == [1, 8]


def test_writes_reach_only_their_rows(turns):
    message, parts = turns[0].message, [{"kind": "text", "text": "100%"}]
    with CaptureQueriesContext(connection):  # as under DEBUG, which quotes the parameters for its log
        prepared.Update(lambda pk, parts: (Message.objects.filter(pk=pk), {"parts": parts}))(message.pk, parts)
        prepared.Delete(lambda ids: Turn.objects.filter(pk__in=ids))({turn.pk for turn in turns[1:4]})
    assert Message.objects.get().parts == parts
    assert list(Turn.objects.order_by("pk")) == [turns[0], *turns[4:]]
