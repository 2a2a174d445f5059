from agents.models import Agent, LLMConfig
from tests.support.claude import claude, thinks, uses
from tests.support.provider import calls, says


def thoughts(request):
    return [block["thinking"] for each in request["messages"] for block in each["content"] if "thinking" in block]


def test_thinking_is_replayed_for_as_long_as_its_signature_holds(chat, provider, workbench):
    LLMConfig.objects.update(api="anthropic")
    provider.will(
        claude(thinks("one"), "Adding.", uses("add", b=2, a=1)),
        claude(thinks("two"), "It is 3."),
        claude(thinks("three"), "Yes."),
        claude(thinks("four"), "Now."),
        claude("Still."),
    )
    assert (chat.ask().text, chat.ask().text) == ("Adding.\n\nIt is 3.", "Yes.")
    Agent.objects.update(system_prompt="It is another day.")
    assert (chat.ask().text, chat.ask().text) == ("Now.", "Still.")
    assert list(map(thoughts, provider.requests)) == [[], ["one"], ["one", "two"], [], ["four"]]


def test_a_chat_moves_between_wires_with_its_calls(chat, provider, workbench):
    provider.will(
        calls(("add", {"a": 1, "b": 2})), says("3"), claude(thinks("secret"), uses("add", a=3, b=4)), claude("7")
    )
    chat.ask()
    LLMConfig.objects.update(api="anthropic")
    assert chat.ask().text == "7" and provider.requests[2]["messages"][2]["content"][0]["content"] == "3"
    LLMConfig.objects.update(api="chat")
    provider.will(says("Back."))
    assert chat.ask().text == "Back." and len(provider.requests) == 5
    sent = provider.requests[-1]["messages"]
    assert [each["content"] for each in sent if each["role"] == "tool"] == ["3", "7"] and "secret" not in str(sent)
