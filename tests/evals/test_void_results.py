from dataclasses import dataclass
from importlib import import_module

import pytest
from django.apps import apps
from django.utils.formats import localize

from agents.models import Agent, LLMConfig, MCPService, Tool
from agents.models.behaviour import Behaviour, digest
from agents.versions import changes
from agents.versions.settings import after_use
from conversations.evals.models import Outcome, Run, StoredScript
from conversations.evals.runs import Task, plan_run
from tests.admin.pages import fresh
from tests.evals.conftest import POLITE, address, press, prompts, run_on_draft

DEFINITION = {"description": "Other", "input_schema": {}, "read_only": True}
CHANGES = {
    "model": (LLMConfig, "main", {"model": "other"}),
    "address": (LLMConfig, "main", {"base_url": "http://127.0.0.1:10/v1"}),
    "parameters": (LLMConfig, "main", {"parameters": {"temperature": 2}}),
    "no fallback": (LLMConfig, "main", {"fallback": None}),
    "fallback's model": (LLMConfig, "spare", {"model": "other"}),
    "command": (MCPService, "down", {"config": {"command": "another"}}),
    "approval": (MCPService, "down", {"approval": "never"}),
    "service off": (MCPService, "down", {"is_active": False}),
    "definition": (Tool, "add", {"definition": DEFINITION}),
    "policy": (Tool, "add", {"policy": "ask"}),
    "withheld": (Tool, "add", {"pending_definition": DEFINITION}),
    "dropped": (Tool, "add", {"is_listed": False}),
}


@pytest.fixture
def passed(staff, agent, script, pinned, llm):
    """A draft that has only the tool `add`, and on which the script has passed."""
    spare = LLMConfig.objects.create(name="spare", base_url=llm.base_url, model="m")
    LLMConfig.objects.filter(pk=llm.pk).update(fallback=spare)
    staff.save(agent, system_prompt="Be polite.", tools=pinned.tools.get(name="add").pk)
    plan_run(agent, staff.user, [Task(script, agent.open_draft())], 1)
    Outcome.objects.update(attempt_count=1, pass_count=1)
    Run.objects.update(has_ended=True)
    return agent.open_draft()


def test_the_mark_that_an_old_tool_gains_at_its_next_listing_voids_nothing(passed):
    tool = Tool.objects.get(name="add")
    Tool.objects.filter(pk=tool.pk).update(definition=tool.definition | {"closed_world": True})
    assert changes.objections(passed) == []


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_to_what_was_tested_voids_the_result(passed, change):
    model, name, values = CHANGES[change]
    model.objects.filter(name=name).update(**values)
    assert "has not been run since a change to the" in changes.objections(passed)[0]


def test_what_changes_no_reply_leaves_the_result(passed, staff, agent, script):
    LLMConfig.objects.filter(name="main").update(name="new", api_key="new", input_price=1, output_price=2)
    MCPService.objects.update(name="new", last_error="Down")
    Tool.objects.filter(name="book").update(policy="off")
    staff.save(script, name="Renamed")
    page = staff.client.get(address(agent, "release")).text
    assert "Every script passes" in page
    assert localize(Run.objects.get().started_at) in page.split('id="results"')[1].split("</table>")[0]


def test_a_draft_is_not_published_on_the_result_of_another_model(transactional_db, staff, agent, script, parrot, llm):
    staff.save(agent, system_prompt="Be polite.")
    assert run_on_draft() == 0
    staff.save(llm, model="other")
    page = press(staff, agent, "publish", agent.open_draft()).text
    assert "before a change to the LLM config “main”" in page and "Every script passes" not in page
    assert prompts(agent)[0] == "Be brief."
    assert run_on_draft() == 0
    press(staff, agent, "publish", agent.open_draft())
    assert prompts(agent) == ("Be polite.", None)


def test_a_change_during_a_run_voids_it_for_good_and_a_first_listing_does_not():
    during = after_use({"llm": "one", "service:1": "same"}, {"llm": "two", "service:1": "same", "tools:1": "first"})
    assert during == {"llm": "", "service:1": "same", "tools:1": "first"}
    assert after_use(during, {"llm": "one", "service:1": "same", "tools:1": "first"}) == during


def test_a_new_field_with_its_default_keeps_a_versions_digest(agent):
    @dataclass(frozen=True, kw_only=True)
    class Later(Behaviour):
        colours: tuple[str, ...] = ()

    now = Behaviour.published(agent)
    assert digest(now) == digest(Later(**vars(now))) != digest(Later(**vars(now), colours=("red",)))


# As 0.1.0 computed them: for the script, and for the agent below with no, one and two services.
OLD_SCRIPT_DIGEST = "b1edbb2e83fc3e80d352bea1b76fc4a8697fbb21f3a19741b35f683c815ae328"
OLD_DIGESTS = [
    "79ae6695c620fcca5d3822fe9ea51af1a4fd893c033efe3409dca65f77abf3dc",
    "92ad7f7777beb7e111bd72c80d12e33a9e322dc528175ae77605215d6f45ccd2",
    "a71d4d762d4d5e9f1dc61da814717fa3d03b86cf805e7ea1c791e7c775f720f8",
]


@pytest.mark.parametrize(("service_count", "is_edited"), [(0, False), (1, False), (2, False), (1, True)])
def test_a_result_of_0_1_0_still_counts_unless_its_model_was_edited_since(staff, service_count, is_edited):
    llm = LLMConfig.objects.create(pk=7, name="main", base_url="http://127.0.0.1:9/v1", model="m")
    texts = {"description": "it’s", "system_prompt": 'Be "polite".\n好', "suggested_prompts": ["Hi"]}
    agent = Agent.objects.create(slug="helper", name="Helper", llm=llm, **texts)
    for pk in (8, 9)[:service_count]:
        agent.mcp_services.create(pk=pk, name=str(pk), config={"url": "http://127.0.0.1:9/mcp"})
    if service_count:
        agent.tools.create(service_id=8, name="add", definition=DEFINITION)
    script, version = StoredScript.objects.create(agent=agent, name="A", text=POLITE), changes.current_version(agent)
    old = {"script_digest": OLD_SCRIPT_DIGEST, "behaviour_digest": OLD_DIGESTS[service_count]}
    outcome = Run.objects.create(agent=agent).outcomes.create(script=script, attempt_count=1, pass_count=1, **old)
    if is_edited:
        staff.save(fresh(llm), model="other")
    import_module("conversations.evals.migrations.0005_canonical_digests").convert(apps, None)
    assert bool(changes.objections(version)) == is_edited
    assert "1 of 1 passed" in staff.client.get(address(agent, "result", outcome.pk)).text
