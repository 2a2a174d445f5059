"""One page adds an agent together with its model, a service and a knowledge base."""

import pytest
from django.contrib.admin.models import LogEntry

from agents.models import Agent, KnowledgeBase, LLMConfig, MCPService
from tests.admin.pages import SECRET, Inputs, address_of, saved, url_of
from tests.admin.test_double_clicks import double_click
from tests.admin.test_unsaved_forms import log_in_and_return, send_after_expiry
from tests.support.provider import fails


@pytest.fixture
def typed(transactional_db, provider):
    """Both addresses are the scripted provider's, which refuses every test."""
    provider.will(fails(401, "Wrong key"))
    llm = {"provider": "custom", "base_url": provider.url, "model": "small", "api_key": SECRET}
    service = {"name": "tracker", "url": f"{provider.url}/mcp", "headers": f"X-Key: {SECRET}"}
    return (
        {"name": "Desk", "slug": "desk", "llm": "", "_add_files": ""}
        | {f"llm-{name}": value for name, value in llm.items()}
        | {f"service-{name}": value for name, value in service.items()}
    )


def counts():
    return [model.objects.count() for model in (Agent, LLMConfig, MCPService, KnowledgeBase)]


def test_a_double_click_adds_each_once_tests_them_and_leads_to_the_files(root, typed):
    page = double_click(root, root.open(Agent), **typed)
    assert counts() == [1, 1, 1, 1] and LogEntry.objects.count() == 4
    agent = Agent.objects.get()
    assert (agent.llm.name, agent.llm.api_key, agent.version_number) == ("small", SECRET, 1)
    assert agent.mcp_services.get().config["headers"] == {"X-Key": SECRET}
    assert address_of(page) == url_of(agent.knowledge.get(name="desk"), "files")
    assert "Check the API key" in page.text and "“tracker” ·" in page.text and 'href="/?agent=desk"' in page.text
    assert all(f'“<a href="{url_of(row)}">' in page.text for row in (agent.llm, agent.mcp_services.get()))

    after_back = root.submit(root.open(Agent), **typed)
    assert "already exists" in after_back.text and counts() == [1, 1, 1, 1]


@pytest.mark.parametrize("mistake", [{"name": ""}, {"llm-input_price": "1"}, {"service-name": ""}])
def test_a_mistake_anywhere_saves_nothing_and_loses_no_secret(staff, typed, mistake):
    page = staff.save(Agent, **typed | mistake)
    assert counts() == [0, 0, 0, 0] and SECRET not in page.text
    assert saved(staff.submit(page, **{name: typed.get(name, "") for name in mistake}))
    assert (LLMConfig.objects.get().api_key, MCPService.objects.get().config["headers"]["X-Key"]) == (SECRET, SECRET)


def test_an_expired_login_loses_nothing(staff, typed):
    page = staff.open(Agent)
    send_after_expiry(staff, page, **typed)
    returned = log_in_and_return(staff, page)
    assert counts() == [0, 0, 0, 0] and SECRET not in returned.text
    assert saved(staff.submit(returned)) and Agent.objects.get().llm.api_key == SECRET
    assert Agent.objects.get().mcp_services.get().config["headers"] == {"X-Key": SECRET}


def test_an_expired_login_does_not_ask_for_a_new_model_when_one_was_chosen(staff, llm):
    page = staff.open(Agent)
    send_after_expiry(staff, page, name="Desk", slug="desk")
    assert "The new model cannot be saved" not in log_in_and_return(staff, page).text


def test_the_default_model_is_offered_and_nothing_else_is_added_unasked(staff, llm, provider):
    page = staff.save(Agent, name="Desk", slug="desk", **{"llm-model": "typed, then left"})
    assert (Agent.objects.get().llm, counts(), provider.requests) == (llm, [1, 1, 0, 0], [])
    assert "?agent=desk" not in page.text  # it is closed to them


def test_a_new_model_gets_the_api_of_its_provider(staff_with, typed):
    staff_with("^add_(agent|llmconfig)$").save(Agent, **typed | {"llm-provider": "anthropic"})
    assert LLMConfig.objects.get().api == "anthropic"


def test_files_never_go_into_a_base_that_exists(staff, typed):
    KnowledgeBase.objects.create(name="desk")
    assert "is named “desk” already" in staff.save(Agent, **typed).text and counts() == [0, 0, 0, 1]


def test_each_part_needs_its_own_permission(staff_with, llm, typed):
    builder = staff_with("^(add|change)_agent$")
    page = builder.open(Agent)
    assert not any("-" in name for name in Inputs(page).values) and "add files" not in page.text
    assert "This field is required" in builder.submit(page, **typed).text
    assert saved(builder.submit(page, **typed | {"llm": llm.pk})) and counts() == [1, 1, 0, 0]


@pytest.mark.parametrize(("protocol", "field"), [("stdio", "service-command"), ("python", "service-module")])
def test_only_superusers_add_a_service_that_runs_code(staff, root, llm, protocol, field):
    typed = {"name": "Desk", "slug": "desk", "service-name": "own", "service-protocol": protocol, field: "absent"}
    assert field in Inputs(root.open(Agent)).values and field not in Inputs(staff.open(Agent)).values
    assert "Select a valid choice" in staff.save(Agent, **typed).text and counts() == [0, 1, 0, 0]


def test_a_command_that_was_not_typed_does_not_come_back_masked(root, llm):
    page = root.save(Agent, **{"service-name": "tracker"})
    assert Inputs(page).values["service-command"] == ""
