"""A base as a part of an agent: its versions, config files, and who may read it."""

import pytest
import yaml
from django.contrib.auth.models import Group

from agents.knowledge.links import passage_url
from agents.models import Agent, KnowledgeBase
from agents.models.agent import agent_if_usable
from agents.models.behaviour import Behaviour
from agents.versions.settings import settings_of, what_changed
from agents.versions.snapshots import agent_snapshot, version_snapshot
from conversations.access import readable_bases
from tests.evals.conftest import numbered, press
from tests.knowledge.shelf import shelve


@pytest.fixture
def base(db):
    return KnowledgeBase.objects.create(name="handbook", description="HR policies")


def names(snapshot):
    return [each.name for each in snapshot.knowledge]


def test_a_base_is_drafted_published_and_rolled_back(staff, agent, base, owner):
    def published():
        return names(agent_snapshot(agent_if_usable(owner, agent.pk)))

    assert "handbook" in staff.save(agent, knowledge=base.pk, _draft="1").text  # among the differences
    assert (published(), names(version_snapshot(agent.open_draft()))) == ([], ["handbook"])
    press(staff, agent, "publish", agent.open_draft())
    assert published() == ["handbook"]
    press(staff, agent, "roll_back", numbered(agent)[0])
    assert published() == []


def test_a_base_in_a_draft_is_closed_to_the_agents_users_until_it_is_published(staff, agent, base, api):
    address = passage_url(base.pk, shelve(base, "leave.md", "Leave lasts 26 weeks.").pk, 0, 5)

    def statuses():
        found = api.post(f"/api/knowledge/{base.name}/search", json={"query": "leave"})
        return found.status_code, api.get(address).status_code

    staff.save(agent, knowledge=base.pk, _draft="1")
    assert statuses() == (404, 404)
    press(staff, agent, "publish", agent.open_draft())
    assert statuses() == (200, 200)


def test_a_change_to_a_base_voids_results_and_one_to_its_files_does_not(agent, base):
    agent.knowledge.add(base)
    behaviour = Behaviour.published(agent)
    tested = settings_of(behaviour)
    shelve(base, "leave.md", "Leave lasts 26 weeks.")
    KnowledgeBase.objects.update(folder="/srv/handbook")
    assert what_changed(behaviour, tested, settings_of(behaviour)) == []
    KnowledgeBase.objects.update(description="Recipes")
    assert what_changed(behaviour, tested, settings_of(behaviour)) == ["the knowledge base “handbook”"]


def test_bases_are_loaded_and_dumped(load, dump, llm):
    entry = {"name": "handbook", "description": "HR policies"}
    load({"knowledge": [entry], "agents": [{"slug": "helper", "llm": "main", "knowledge": "handbook"}]})
    dumped = yaml.safe_load(dump())
    assert dumped["knowledge"] == [entry] and dumped["agents"][0]["knowledge"] == ["handbook"]
    load(dump())
    assert Agent.objects.get().version_number == 1


def test_the_manual_in_a_dump_is_the_manual_where_that_is_loaded(load, db):
    load({"knowledge": [{"name": "agent-chat-manual"}, {"name": "handbook"}]})
    assert [base.is_manual for base in KnowledgeBase.objects.all()] == [True, False]


def test_a_base_is_read_only_through_an_agent(agent, base, owner, stranger, staff):
    def readers():
        return {user.username for user in (owner, stranger, staff.user) if readable_bases(user).exists()}

    team = Group.objects.create(name="team")
    team.user_set.add(owner, staff.user)
    staff.save(agent, everyone=None, groups=team.pk)
    assert readers() == set()
    staff.save(agent, knowledge=base.pk, _draft="1")
    assert readers() == {"staff"}
    press(staff, agent, "publish", agent.open_draft())
    assert readers() == {"staff", "owner"}
    staff.save(agent, is_active=None)
    assert readers() == {"staff"}
    team.user_set.remove(staff.user)
    assert readers() == set()


def test_the_api_searches_a_base_for_those_who_may_read_it(api, agent, base):
    def search(name="handbook", **body):
        return api.post(f"/api/knowledge/{name}/search", json={"query": "parental leave"} | body)

    for name in ("leave.md", "more.md"):
        shelve(base, name, f"Parental leave lasts 26 weeks, says {name}.")
    refused, missing = search(), search("other")
    assert (refused.status_code, refused.json()) == (404, missing.json())

    agent.knowledge.add(base)
    (item,) = search(limit=1).json()["items"]
    assert item["text"] == f"Parental leave lasts 26 weeks, says {item['title']}."
    assert "26 weeks" in api.get(item["url"]).text
    assert search(query="zebra").json() == {"items": []} and search(limit=0).status_code == 400
