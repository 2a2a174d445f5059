import re

import pytest
from django.conf import settings
from django.contrib.auth.models import Group
from django.core.management import CommandError

from agents.config.dumper import dump_config
from agents.models import Agent, LLMConfig, MCPService, Tool

LLM = {"name": "main", "base_url": "http://127.0.0.1:9/v1", "model": "m"}
SERVICE = {"name": "clock", "protocol": "stdio", "config": {"command": "clock"}}
AGENT = {"slug": "helper", "llm": "main", "mcp_services": ["clock"]}


def config(llm=None, service=None, agent=None):
    return {"llms": [LLM | (llm or {})], "mcp_services": [SERVICE | (service or {})], "agents": [AGENT | (agent or {})]}


def test_the_example_in_the_manual_loads(load, monkeypatch):
    monkeypatch.setenv("MAIN_KEY", "key-1\n")
    monkeypatch.setenv("TRACKER_TOKEN", "token-2")
    manual = (settings.BASE_DIR / "docs" / "config-file.md").read_text(encoding="utf-8")
    first, fuller = re.findall(r"```yaml\n(.*?)```", manual, re.DOTALL)
    assert load(fuller) == ""

    agent = Agent.objects.get()
    llm, tracker = agent.llm, agent.mcp_services.get(name="tracker")
    assert (llm.api_key, llm.chat_api, llm.fallback.name) == ("key-1", True, "spare")
    assert llm.parameters == {"temperature": 0.2}
    assert tracker.config["headers"] == {"Authorization": "Bearer token-2"}
    assert tracker.tools.get(name="delete_issue").policy == "off"
    assert [str(tool) for tool in agent.tools.all()] == ["tracker: create_issue", "tracker: search"]
    assert (agent.everyone, agent.groups.get().name) == (False, "support")
    assert load(first.replace("llm: local", "llm: main")) == ""


def test_which_tools_ask_each_time_is_loaded_and_dumped(load):
    load(config(service={"ask_each_time": ["now"]}))
    load(config())
    dumped = dump_config()
    load(config(service={"ask_each_time": []}))
    assert not Tool.objects.get().ask_each_time
    load(dumped)
    assert Tool.objects.get().ask_each_time


def test_which_tools_are_hidden_is_loaded_and_dumped(load):
    load(config(service={"description": "The time", "in_view": ["now"]}, agent={"hide_tools": False}))
    dumped = dump_config()
    load(config(service={"in_view": []}))
    assert not Tool.objects.get().in_view and Agent.objects.get().hide_tools
    load(dumped)
    assert Tool.objects.get().in_view and not Agent.objects.get().hide_tools
    assert MCPService.objects.get().description == "The time"


def test_values_that_yaml_would_convert_stay_as_typed(load):
    load(
        "llms: [{name: 1.10, base_url: 'http://127.0.0.1:9/v1/chat/completions', model: 007, api_key: 0123}]\n"
        "mcp_services: [{name: no, approval: Off, config: {command: x, args: [010, on], env: {A: 1.0}}}]"
    )
    llm, service = LLMConfig.objects.get(), MCPService.objects.get()
    assert (llm.name, llm.model, llm.api_key, llm.base_url) == ("1.10", "007", "0123", "http://127.0.0.1:9/v1")
    assert (service.name, service.approval, service.protocol) == ("no", "off", "stdio")
    assert service.config == {"command": "x", "args": ["010", "on"], "env": {"A": "1.0"}}


def test_variables_are_expanded_once_and_never_in_prompts(load, monkeypatch):
    monkeypatch.setenv("WORD", "${OTHER}")
    load(
        config(
            service={"config": {"command": "x", "args": ["${WORD}", "$${WORD}"]}}, agent={"system_prompt": "${WORD}"}
        )
    )
    assert MCPService.objects.get().config["args"] == ["${OTHER}", "${WORD}"]
    assert Agent.objects.get().system_prompt == "${WORD}"


@pytest.mark.parametrize(
    ("broken", "expected"),
    [
        (config(llm={"api_key": "${NOT_SET_HERE}"}), r"line 7, llms\[0\].api_key: .*NOT_SET_HERE is not set"),
        (config(llm={"base_url": "example.com"}), r"line 5, llms\[0\].base_url: .*http://"),
        (config(llm={"fallback": "main"}), "its own fallback"),
        (config(llm={"context_tokens": 10**30}), "context_tokens: .*less than"),
        (config(service={"approval": "sometimes"}), "approval: Choose one of: writes, always, never, off"),
        (config(service={"config": {"comand": "x"}}), "Did you mean “command”"),
        (config(service={"protocol": "http"}), r"mcp_services\[0\]: Unknown key command"),
        (config(agent={"llm": "mian"}), "no LLM config “mian”. Did you mean “main”"),
        (config(agent={"slug": "two words"}), r"agents\[0\].slug"),
        (config(agent={"groups": ["fine", "x" * 200]}), "groups: .*150 characters"),
        (config(agent={"tools": {"other": ["add"]}}), "“other” is not one of"),
        (config(agent={"tools": {"clock": []}}), "at least 1 item"),
        ("llms: [{name: a, model: m, parameters: {top_p:0.5}}]", "parameters: .*space after the colon"),
        ("llms: [{name: a, model: m, parameters: {top_p: 0,5}}]", "parameters: .*a comma in quotes"),
        ("llms: [{name: a, model: m, api_key: '${EMPTY}'}]", "EMPTY is not set, or is empty"),
        ("agents:\n- slug: a\n  llm: main\n  groups: sales, support", "groups: Expected a list"),
        ({"llms": [LLM, LLM]}, r"llms\[1\].name: “main” is in this list twice"),
        ({"llms": [LLM | {"default": True}, LLM | {"name": "b", "default": True}]}, "already the default"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_stored(load, monkeypatch, broken, expected):
    monkeypatch.setenv("EMPTY", "")
    with pytest.raises(CommandError, match=expected):
        load(broken)
    assert not any(model.objects.exists() for model in (LLMConfig, MCPService, Agent, Tool, Group))


def test_a_second_load_updates_by_name_and_leaves_the_rest(load):
    load(config(llm={"default": True}, service={"approval": "never"}))
    load({"llms": [LLM | {"name": "new", "default": True}], "mcp_services": [SERVICE]})
    assert list(LLMConfig.objects.values_list("name", "is_default")) == [("main", False), ("new", True)]
    assert Agent.objects.get().mcp_services.get().approval == "writes"


def test_a_file_that_is_silent_on_them_undoes_no_restriction_on_tools_and_activates_nothing(load):
    load(config(service={"tools": {"wipe": "off"}}, agent={"tools": {"clock": "now"}, "is_active": False}))
    load(config())
    agent = Agent.objects.get()
    assert (Tool.objects.get(name="wipe").policy, agent.tools.get().name, agent.is_active) == ("off", "now", False)
    load(config(service={"tools": {}}, agent={"tools": {}}))
    assert (Tool.objects.get(name="wipe").policy, agent.tools.count()) == ("", 0)


def test_opening_a_restricted_agent_is_reported(load):
    load(config(agent={"groups": ["finance"]}))
    assert "“helper” is now open to everyone" in load(config())
    assert Agent.objects.get().everyone


def test_a_tool_that_the_server_does_not_list_is_reported(load):
    load(config())
    MCPService.objects.update(pinned_at="2026-01-01T00:00Z")
    assert "lists no tool “wpie”" in load(config(service={"tools": {"wpie": "off"}}))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"service": {"tools": {"(prompts)": "ask"}}}, "Choose allow or off"),
        ({"agent": {"tools": {"clock": ["(instructions)"]}}}, "cannot be chosen"),
    ],
)
def test_a_setting_that_would_do_nothing_for_prompts_or_instructions_is_refused(load, change, cause):
    with pytest.raises(CommandError, match=cause):
        load(config(**change))


def test_a_stored_config_keeps_its_api_and_a_new_one_gets_its_providers(load):
    LLMConfig.objects.create(name="old", provider="anthropic", api="chat", model="m")
    load({"llms": [{"name": name, "provider": "anthropic", "model": "m"} for name in ("old", "new")]})
    assert dict(LLMConfig.objects.values_list("name", "api")) == {"old": "chat", "new": "anthropic"}
