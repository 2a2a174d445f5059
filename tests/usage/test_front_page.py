import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from agents.models import Agent, LLMConfig
from chatproject.accounts.models import User
from conversations.models import Feedback, Message, Session
from tests.usage.support import spend


@pytest.fixture
def front(staff_with):
    client = staff_with(".").client
    return lambda **query: client.get("/admin/", query)


def headlines(page):
    return [chart["headline"] for chart in page.context["charts"]]


def rows(page, at):
    return [(label, *(text for _, text, _ in cells)) for label, _, cells in page.context["breakdowns"][at]["rows"]]


def test_set_up_steps_show_until_none_is_missing(front, owner):
    def missing():
        return [step.title for step in front().context["steps"] if not step.is_done]

    assert len(missing()) == 5
    llm = LLMConfig.objects.create(name="main", model="m")
    agent = Agent.objects.create(slug="helper", name="Helper", llm=llm)
    assert missing() == ["Enter its prices", "Open it to people", "Get a first answer"]
    LLMConfig.objects.update(input_price=0, output_price=0)
    Agent.objects.update(everyone=True)
    spend(owner, agent)
    assert "Finish setting up" not in front().text


def test_figures_add_up_by_period_agent_model_and_user(front, owner, stranger, agent):
    turn = spend(owner, agent, 20_000, first_token_ms=100)
    turn.message = Message.objects.create(session=Session.objects.create(user=owner, agent=agent), role="assistant")
    turn.save()
    Feedback.objects.create(message=turn.message, rating="down")
    spend(owner, agent, 5000, days_ago=29, first_token_ms=500, llm="<spare>", outcome="failed")
    spend(stranger, None, 40, price=None)
    spend(owner, agent, 1_000_000, days_ago=30)
    gone = stranger.pk
    stranger.delete()

    page = front()
    assert headlines(page) == ["3", "25k", "0.0%", "0.25+", "1", "300 ms", "0 up, 1 down"]
    assert rows(page, 0) == [
        ("Helper", "2", "25k", "0.0%", "0.25", "1", "300 ms", "0 up, 1 down"),
        ("No agent", "1", "40", "0.0%", "–", "0", "–", "0 up, 0 down"),
    ]
    assert [row[:2] for row in rows(page, 1)] == [("main", "2"), ("<spare>", "1")]
    assert [row[0] for row in rows(page, 2)] == ["owner", f"Deleted user {gone}"]
    assert "<spare>" not in page.text
    assert headlines(front(llm="<spare>")) == ["1", "5,000", "0.0%", "0.050", "1", "500 ms", "0 up, 0 down"]
    assert headlines(front(agent_id=0))[:2] == ["1", "40"]
    year = page.context["periods"][-1][1]
    assert headlines(page.client.get(f"/admin/{year}"))[:4] == ["4", "1M", "0.0%", "10.25+"]


def test_usage_needs_its_permission(staff_with, owner, agent):
    spend(owner, agent)
    client = staff_with("view_agent$").client
    page = client.get("/admin/").text
    assert "owner" not in page and "Export CSV" not in page and "Finish setting up" not in page
    assert client.get("/admin/conversations/turn/export/").status_code == 403


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ({"first": "soon"}, "From: Enter a valid date"),
        ({"first": "2030-01-02", "last": "2030-01-01"}, "ends before it starts"),
        ({"last": "9999-12-31"}, "Enter a year"),
        ({"first": "2000-01-01"}, "at most ten years"),
        ({"user_id": "9" * 30}, "User: "),
        ({"llm": "\0"}, "Model: "),
    ],
)
def test_a_bad_selection_is_explained(front, query, cause):
    page = front(**query)
    export = page.client.get("/admin/conversations/turn/export/", query)
    assert cause in page.text and cause in export.text
    assert (page.status_code, export.status_code) == (200, 400)


def test_more_usage_takes_no_more_queries(front, owner, agent):
    def count():
        with CaptureQueriesContext(connection) as queries:
            front()
        return len(queries)

    spend(owner, agent)
    few = count()
    for day in range(15):
        spend(User.objects.create(username=f"user{day}"), agent, days_ago=day, llm=f"model{day}")
    assert count() == few
    assert "6 others" in front().text
