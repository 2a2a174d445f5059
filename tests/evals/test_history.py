import re
from dataclasses import replace

from django.contrib.auth.models import Group

from agents.models import Agent, LLMConfig
from agents.models.behaviour import Behaviour
from agents.versions.differences import differences
from chatproject import first_run
from conversations.evals.models import Outcome, StoredScript
from conversations.evals.runs import Task, plan_run
from tests.admin.pages import fresh, saved
from tests.evals.conftest import address, numbered, press, prompts


def test_a_save_is_a_version_with_its_author_and_an_unchanged_one_is_none(staff, llm):
    staff.save(Agent, name="A", slug="a", llm=llm.pk, system_prompt="Be brief.")
    agent = Agent.objects.get()
    staff.save(agent)
    staff.save(agent, system_prompt="Be <b>kind</b>.", everyone="on")
    assert [(each.number, each.author) for each in numbered(agent)] == [(1, "staff"), (2, "staff")]
    page = staff.open(agent, "history").text
    assert "<del>- Be <mark>brief</mark>.</del>" in page
    assert "&lt;b&gt;" in page and "<b>" not in page
    assert "Everyone" in page


def test_a_config_file_and_the_first_run_make_versions(load, llm):
    first_run.set_up(None)
    assert [each.origin for each in numbered(Agent.objects.get(slug="tools-demo"))] == ["first_run"]
    for prompt in ("One", "One", "Two"):
        load({"agents": [{"slug": "a", "llm": "main", "system_prompt": prompt}]})
    versions = numbered(Agent.objects.get(slug="a"))
    assert [(each.origin, each.behaviour.system_prompt) for each in versions] == [("config", "One"), ("config", "Two")]


def test_a_change_made_in_a_shell_is_not_put_down_to_the_next_editor(staff, agent, llm):
    staff.save(agent, name="First")
    Agent.objects.update(system_prompt="From a shell")
    LLMConfig.objects.update(name="renamed")
    staff.save(agent, name="Second")
    assert [each.author for each in numbered(agent)] == ["", "staff", "", "staff"]
    LLMConfig.objects.update(name="again")
    staff.save(agent)
    assert len(numbered(agent)) == 4


def test_a_rollback_restores_the_prompt_and_tools_and_never_access(staff, agent, pinned, script):
    script.delete()
    staff.save(agent, tools=pinned.tools.get(name="add").pk)
    wanted, group = numbered(agent)[-1], Group.objects.create(name="finance")
    staff.save(agent, system_prompt="Bad", mcp_services=[], tools=[], everyone=None, groups=group.pk, is_active=None)
    script.save()
    assert "Who can use the agent has not changed" in press(staff, agent, "roll_back", wanted).text
    agent = fresh(agent)
    assert (agent.system_prompt, agent.tools.get().name, agent.version_number) == ("Be brief.", "add", 4)
    assert (agent.is_active, agent.everyone, agent.groups.get()) == (False, False, group)


def test_rolling_back_twice_goes_two_steps_back(staff, agent):
    for prompt in ("Two", "Three"):
        staff.save(agent, system_prompt=prompt)
    for expected in ("Two", "Be brief."):
        press(staff, agent, "roll_back", staff.client.get(address(agent, "release")).context["previous"])
        assert prompts(agent) == (expected, None)
    assert staff.client.get(address(agent, "release")).context["previous"] is None


def test_a_version_whose_service_or_model_is_gone_says_so_and_can_be_mended(staff, agent, llm, pinned):
    other = LLMConfig.objects.create(name="other", base_url=llm.base_url, model="m")
    staff.save(agent, system_prompt="New", llm=other.pk, mcp_services=[])
    first = numbered(agent)[0]
    pinned.delete()
    assert "Its MCP service “down” has been deleted" in press(staff, agent, "roll_back", first).text
    llm.delete()
    assert "Its LLM config “main” has been deleted" in press(staff, agent, "roll_back", first).text
    assert saved(staff.submit(press(staff, agent, "reopen", first), llm=other.pk))
    assert prompts(agent) == ("New", "Be brief.")


def test_a_difference_keeps_to_what_changed_in_a_long_prompt(agent):
    lines = [f"Rule {number}" for number in range(50_000)]
    old = replace(Behaviour.published(agent), system_prompt="\n".join(lines))
    (difference,) = differences(old, replace(old, system_prompt=old.system_prompt.replace("Rule 777\n", "Law 777\n")))
    assert "".join(line.sign for line in difference.lines) == "  …  -+  …  "


def test_viewers_see_the_history_and_nothing_else(staff_with, agent, script):
    viewer = staff_with("^view_agent$")
    assert "Be brief." in viewer.open(agent, "history").text
    assert viewer.open(agent).status_code == 200
    assert viewer.open(script).status_code == 403
    assert {viewer.client.get(address(agent, name)).status_code for name in ("release", "progress")} == {403}
    version = numbered(agent)[0]
    assert {press(viewer, agent, name).status_code for name in ("run", "stop", "try")} == {403}
    buttons = ("publish", "discard", "roll_back", "reopen")
    assert {press(viewer, agent, name, version).status_code for name in buttons} == {403}
    assert staff_with("^view_user$", "other").open(agent, "history").status_code == 403


def test_an_agent_is_deleted_with_its_versions_and_scripts(staff, agent, script):
    staff.save(agent, system_prompt="Draft")
    staff.submit(staff.open(agent, "delete"))
    assert not Agent.objects.exists()


def test_the_history_says_who_took_a_script_out_of_a_drafts_way(staff, colleague, staff_with, agent, script):
    staff.save(agent, system_prompt="Be rude.")
    plan_run(agent, staff.user, [Task(script, agent.open_draft())], 1)
    Outcome.objects.update(attempt_count=1)
    colleague.submit(colleague.open(script, "delete"))
    press(staff, agent, "publish", agent.open_draft())
    staff.save(StoredScript, agent=agent.pk, name="Easy")
    colleague.save(agent.scripts.get(), text="turns: [Hi]")
    told = ["colleague changed the script “Easy”", "staff added the script “Easy”", "Published: version 2"]
    told += ["colleague deleted the script “Manners”", "“Manners” fails on this draft", "Version 1"]
    assert re.search(".*".join(told), staff.open(agent, "history").text, re.DOTALL)
    assert "Manners" not in staff_with("^view_agent$", "viewer").open(agent, "history").text


def test_the_history_says_who_replaced_or_discarded_a_draft(staff, colleague, agent, script, load):
    staff.save(agent, system_prompt="One")
    colleague.save(agent, system_prompt="Two")
    load({"agents": [{"slug": "helper", "llm": "main", "system_prompt": "Three"}]})
    press(staff, agent, "discard", agent.open_draft())
    told = "discarded by staff.*replaced by a config file.*replaced by colleague"
    assert re.search(told, staff.open(agent, "history").text, re.DOTALL)


def test_the_history_says_who_deleted_the_agents_group(staff, colleague, agent):
    group = Group.objects.create(name="finance")
    staff.save(agent, everyone=None, groups=group.pk)
    colleague.submit(colleague.open(group, "delete"))
    staff.open(agent, "history")
    assert (numbered(agent)[-1].author, numbered(agent)[-1].access.audience.groups) == ("colleague", ())
