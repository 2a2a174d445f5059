"""What users and staff see of a provider's limits and failures."""

import pytest

from agents.models import LLMConfig
from agents.runtime.parts import RoundEnded, RoundStarted
from tests.admin.pages import fresh
from tests.pages.test_layout import reloaded
from tests.support.provider import fails, says
from tests.usage.support import rounds, usage

CAPPED = fails(400, "You have reached your specified API usage limits.")
FAILING = "has not answered since"


@pytest.fixture
def spare(llm, provider):
    llm.fallback = LLMConfig.objects.create(name="spare", base_url=provider.url, model="spare")
    llm.save()


@pytest.mark.usefixtures("spare")
@pytest.mark.parametrize("mended_by", ["a chat", "a test"])
def test_staff_are_told_of_a_failure_that_the_fallback_hides_until_it_is_over(
    chat, provider, llm, staff_with, mended_by
):
    staff = staff_with("llmconfig")
    provider.will(CAPPED, says("ok"))
    assert chat.ask().text == "ok"
    for page in (staff.client.get("/admin/"), staff.open(llm)):
        assert page.text.count(FAILING) == 1 and "limit on its spending" in page.text
    assert FAILING not in staff_with("view_agent$", "other").client.get("/admin/").text
    if mended_by == "a chat":
        chat.ask()
    else:
        staff.save(llm, _test="1")
    assert FAILING not in staff.client.get("/admin/").text


def test_a_refusal_of_one_chat_is_no_failure_of_the_model(chat, provider, llm):
    provider.will(fails(400, "blocked", code="content_filter"))
    chat.ask()
    assert not fresh(llm).failure


def test_a_wait_is_announced_and_can_be_stopped(chat, provider):
    provider.will(fails(429, "Quota exceeded.", details=[{"retryDelay": "40s"}]))
    stream = chat.send()
    waiting = stream.until("notice")
    assert waiting["seconds"] == 40 and "rate of requests. Waiting 40 seconds" in waiting["message"]
    chat.stop()
    assert stream.finish().ending == "stopped" and len(provider.requests) == 1


def test_the_page_says_why_and_for_how_long_until_the_wait_is_over():
    waiting = [RoundStarted(), RoundEnded(outcome="retried", cause="rate_limited", wait_seconds=40)]
    assert "rate of requests. Waiting 40 seconds" in reloaded(waiting).text
    assert "rate of requests. Trying again" in reloaded([*waiting, RoundStarted(number=2)]).text


def test_save_and_test_stores_a_local_servers_context(staff_with, llm, provider):
    provider.pages["/props"] = {"default_generation_settings": {"n_ctx": 4096}}
    provider.will(says("Hello"))
    assert "now its context size" in staff_with("llmconfig").save(llm, _test="1").text
    assert fresh(llm).context_tokens == 4096


def test_a_chat_whose_tokens_cost_twice_the_estimate_comes_to_fit(chat, provider):
    def counted(request):
        return says("ok", usage(sum(len(message["content"]) for message in request["messages"]) // 2, 1))

    LLMConfig.objects.update(context_tokens=8000)
    provider.will(counted)
    for _ in range(8):
        chat.ask("tide " * 500)
    assert 3000 < max(tokens for tokens, _outcome in rounds("prompt_tokens", "outcome")) <= 6000
