import pytest
from django.urls import reverse
from hypothesis import given
from hypothesis import strategies as st

from agents.llm.bodies import ImageText
from agents.llm.presets import Quirks
from agents.llm.registry import WIRES, describe
from agents.models import Agent, LLMConfig
from agents.runtime.model import AnsweredCall, AssistantMessage, Image, Prompt, ToolSpec, UserMessage
from conversations.models import AuditRecord, Message, SentPiece, SentRequest, Session, Turn
from conversations.usage import sent
from conversations.usage.division import division_of
from tests.conftest import API_KEY
from tests.support.provider import calls, fails, says
from tests.support.waiting import eventually


def stored_bodies():
    requests = SentRequest.objects.order_by("message", "number").values_list("message__session", "digest")
    return [sent.load(*request) for request in requests]


def round_url(number=1):
    return reverse("admin:conversations_turn_round", args=[Turn.objects.latest("pk").pk, number])


@pytest.fixture
def message(owner, agent):
    return Message.objects.create(session=Session.objects.create(user=owner, agent=agent), role="assistant")


def round_trip(message, body):
    sent.store([sent.Request(message.session_id, message.pk, 1, body)])
    return sent.load(message.session_id, SentRequest.objects.get().digest)


@pytest.mark.parametrize("api", WIRES)
def test_a_request_is_divided_among_prompt_tools_history_and_results(api):
    call = AnsweredCall(call_id="a", name="look", arguments={}, result="word " * 3000)
    exchange = (UserMessage("word " * 2000), AssistantMessage(calls=(call,)))
    prompt = Prompt(system="word " * 1000, exchanges=(exchange,), tools=(ToolSpec("look", "word " * 4000, {}),))
    shares = division_of(describe(WIRES[api].request(prompt, {}, Quirks()).body), prompt_tokens=500)
    assert [share.percent for share in shares] == [10, 40, 20, 30]
    assert [share.tokens for share in shares] == pytest.approx([50, 200, 100, 150], abs=2)


@pytest.mark.parametrize("api", WIRES)
def test_a_tools_image_counts_among_its_results(message, api):
    call = AnsweredCall(call_id="a", name="look", arguments={}, result="here", images=(Image("image/png", b"x"),))
    prompt = Prompt(exchanges=((UserMessage("Look."), AssistantMessage(calls=(call,))),))
    body = round_trip(message, WIRES[api].request(prompt, {}, Quirks()).body)
    assert division_of(describe(body), prompt_tokens=0)[-1].percent > 95


def test_what_is_stored_is_what_the_provider_got(chat, provider, workbench):
    provider.will(calls(("add", {"a": 1, "b": 2})), says("3 " * 2000))
    chat.ask("第一")
    Agent.objects.update(system_prompt="Be thorough.")
    spare = LLMConfig.objects.create(name="spare", base_url=provider.url, model="small", context_tokens=1000)
    LLMConfig.objects.filter(name="main").update(fallback=spare)
    provider.will(fails(401, "revoked"), says("ok"))
    assert chat.ask("Again").ending == "complete"
    assert [len(request["messages"]) for request in provider.requests] == [2, 4, 6, 2]
    assert stored_bodies() == provider.requests


def test_a_request_is_stored_while_its_round_runs_and_goes_with_the_chat(chat, provider, gate):
    provider.will(says(gate))
    stream = chat.send()
    assert eventually(stored_bodies) == provider.requests
    chat.api.delete(chat.url).raise_for_status()
    stream.finish()
    assert (SentRequest.objects.count(), SentPiece.objects.count()) == (0, 0)


def test_a_stateless_turn_stores_no_request(api, llm, provider, staff_with):
    provider.will(says("ok"))
    api.post("/api/chat", json={"prompt": "Hi"}).raise_for_status()
    assert not SentPiece.objects.exists()
    assert "an API that stores none" in staff_with("view_turn").client.get(round_url()).text


def test_reading_a_round_takes_both_permissions_and_is_logged(chat, provider, staff_with):
    provider.will(fails(400, f"no <b>thanks</b> {API_KEY}"))
    chat.ask("<script>private</script>")
    watcher = staff_with("view_turn", "watcher")
    assert watcher.client.get(round_url()).status_code == 403
    assert "thanks" not in watcher.open(Turn.objects.get()).text
    assert staff_with("read_conversations", "reader").client.get(round_url()).status_code == 403
    assert not AuditRecord.objects.filter(kind="reading").exists()
    staff = staff_with("view_turn|read_conversations")
    page = staff.open(Turn.objects.get()).text
    assert round_url() in page and "thanks" in page
    page = staff.client.get(round_url()).text
    assert "&lt;script&gt;private" in page and "Be brief." in page and "no &lt;b&gt;thanks" in page
    assert API_KEY not in page
    readings = AuditRecord.objects.filter(kind="reading")
    assert sorted(readings.values_list("action", "session_id")) == [("error", chat.id), ("request", chat.id)]
    assert staff.client.get(round_url(2)).status_code == 404


@pytest.mark.parametrize("api_name", WIRES)
def test_the_page_of_a_round_shows_the_request_of_any_wire(chat, provider, workbench, staff_with, api_name):
    LLMConfig.objects.update(api=api_name)
    provider.will(fails(400, "No."))
    chat.ask("Add them")
    LLMConfig.objects.update(api="chat")
    page = staff_with("view_turn|read_conversations").client.get(round_url())
    assert "<pre>Be brief.</pre>" in page.text and "Add them" in page.text
    assert len(page.context["tools"]) == len(provider.requests[0]["tools"])
    assert "Add them" not in page.context["parameters"]


def test_a_tools_image_shows_on_that_page_without_its_data(chat, provider, workbench, staff_with):
    LLMConfig.objects.update(vision=True)
    provider.will(calls(("draw", {})), says("There."))
    chat.ask()
    page = staff_with("view_turn|read_conversations").client.get(round_url(2)).text
    assert "not from the user" in page and "data:image/png;base64,[" in page


def test_credentials_in_parameters_and_image_data_are_left_out(message):
    url = ImageText(Image("image/png", b"12345"))
    content = [{"image_url": {"url": url}}, {"image_url": url}]
    body = {"api_key": "k1", "extra_headers": {"X": "k2"}, "max_tokens": 5, "messages": [{"content": content}]}
    short = "data:image/png;base64,[8 characters]"
    assert round_trip(message, body) == {
        "api_key": "***",
        "extra_headers": {"X": "***"},
        "max_tokens": 5,
        "messages": [{"content": [{"image_url": {"url": short}}, {"image_url": short}]}],
    }


def test_any_list_of_messages_comes_back_in_order(message):
    @given(st.lists(st.sampled_from(["a", "b", "\0", "中"]), max_size=60), st.integers(1, 20))
    def check(texts, times):
        body = {"model": "m", "messages": [{"content": text} for text in texts] * times}
        assert round_trip(message, body) == body

    check()


@pytest.mark.parametrize("window", [None, 700])
@pytest.mark.parametrize("text", ["Message {}", "Again"])
def test_a_round_adds_little_however_long_the_chat_is(message, window, text):
    def size_after(count):
        messages = [{"content": text.format(at)} for at in range(count)]
        body = {"messages": messages[-(window or count) :]}
        sent.store([sent.Request(message.session_id, message.pk, count, body)])
        return sum(map(len, SentPiece.objects.values_list("content", flat=True)))

    sizes = [size_after(count) for count in range(2000, 2022, 2)]
    assert (sizes[-1] - sizes[0]) / 10 < 2500  # the names alone of 700 messages are 19,000 characters


def test_a_request_that_cannot_be_kept_does_not_cost_the_reply(chat, provider, monkeypatch):
    provider.will(says("Whole"))
    monkeypatch.setattr(sent, "_insert_requests", lambda _rows: SentRequest.objects.create())
    assert chat.ask().ending == "complete"
    assert (chat.reply()["status"], SentPiece.objects.count()) == ("complete", 0)
