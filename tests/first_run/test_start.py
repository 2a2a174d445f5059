import re

from agents.llm.local import files
from agents.models import Agent, LLMConfig, MCPService
from chatproject.accounts.models import User


def test_the_first_run_sets_everything_up_and_serves(start, served, owner):
    password = re.search(r"Password: (\S+)", start())[1]

    admin = User.objects.get(username="admin")
    assert admin.is_superuser and admin.check_password(password)
    llm = LLMConfig.objects.get()
    assert (llm.provider, llm.base_url, llm.is_default, llm.chat_api) == ("local", "", True, True)
    services = {agent.slug: agent.mcp_services.count() for agent in Agent.objects.usable_by(owner)}
    assert services == {"assistant": 0, "manual": 0, "tools-demo": 1}
    served.assert_called_once_with(host="127.0.0.1", port=5070)


def test_the_address_is_passed_on(start, served):
    start("--host", "::1", "--port", "6001")
    served.assert_called_once_with(host="::1", port=6001)


def test_a_second_run_keeps_the_password_and_does_not_show_it(start):
    start()
    stored = User.objects.get().password

    assert start() == ""
    assert User.objects.get().password == stored


def test_what_staff_deleted_or_renamed_is_not_made_again(start):
    start()
    User.objects.update(username="boss")
    for model in (Agent, MCPService, LLMConfig):
        model.objects.all().delete()

    start()

    assert User.objects.get().username == "boss"
    assert not (Agent.objects.exists() or MCPService.objects.exists() or LLMConfig.objects.exists())


def test_an_installation_set_up_by_hand_gets_no_open_agents(start, agent):
    User.objects.create_superuser("boss")

    assert start() == ""
    assert (Agent.objects.get(), LLMConfig.objects.get(), User.objects.get().username) == (agent, agent.llm, "boss")


def test_the_starter_agents_use_a_model_that_is_already_there(start, llm):
    start()
    assert [agent.llm for agent in Agent.objects.all()] == [llm, llm, llm]


def test_an_ordinary_user_named_admin_is_not_promoted(start):
    User.objects.create_user("admin")

    assert "createsuperuser" in start()
    assert not User.objects.get().is_superuser


def test_without_the_extra_it_serves_and_says_what_to_install(start, served, monkeypatch):
    monkeypatch.setattr(files, "find_spec", lambda package: None)

    assert "pip install -r requirements-local.txt" in start()
    served.assert_called_once()


def test_a_model_file_that_is_missing_is_named(start, served, settings, tmp_path):
    settings.LOCAL_MODEL = str(tmp_path / "typo.gguf")

    assert "typo.gguf, which is not a file" in start()
    served.assert_called_once()
