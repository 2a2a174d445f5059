from django.contrib.auth.models import Group

from agents.models import Agent, LLMConfig, Tool
from tests.admin.pages import fresh, saved


def test_staff_add_an_agent_with_prompts_and_some_of_a_services_tools(staff, llm, remote):
    tool = Tool.objects.create(service=remote, name="search")
    fields = {"system_prompt": "a\r\nb", "suggested_prompts": "One?\r\n\r\n Two? ", "everyone": "on"}
    assert saved(staff.save(Agent, name="A", slug="a", llm=llm.pk, mcp_services=remote.pk, tools=tool.pk, **fields))
    agent = Agent.objects.get()
    assert (agent.system_prompt, agent.suggested_prompts, agent.tools.get()) == ("a\nb", ["One?", "Two?"], tool)


def test_a_save_leaves_untouched_prompts_exactly_as_they_were(staff, agent):
    Agent.objects.update(system_prompt="a\nb\n", suggested_prompts=["two\nlines"])
    assert saved(staff.save(agent, name="Renamed"))
    assert (fresh(agent).system_prompt, fresh(agent).suggested_prompts) == ("a\nb\n", ["two\nlines"])


def test_a_tool_of_a_service_that_is_not_chosen_is_refused(staff, agent, remote):
    tool = Tool.objects.create(service=remote, name="search")
    assert "not chosen above: remote: search" in staff.save(agent, tools=tool.pk).text


def test_a_group_cannot_seem_to_restrict_an_open_agent(staff, agent):
    assert "Choose one or the other" in staff.save(agent, groups=Group.objects.create(name="finance").pk).text


def test_an_agent_that_nobody_can_use_is_plain_to_see(staff, agent, owner):
    group = Group.objects.create(name="finance")
    assert "its groups have no active members" in staff.save(agent, everyone=None, groups=group.pk).text
    owner.groups.add(group)
    assert "Only superusers" not in staff.open(Agent, "changelist").text
    group.delete()
    assert "it has no group" in staff.open(Agent, "changelist").text
    LLMConfig.objects.update(is_active=False)
    assert "its LLM config is inactive" in staff.open(agent).text
