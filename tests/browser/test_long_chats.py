from playwright.sync_api import expect

from agents.models import LLMConfig
from agents.runtime.parts import Text
from tests.browser.steps import ended, link, open_chat, send
from tests.support.provider import says
from tests.support.stored_chats import stored_chat


def test_the_page_shows_where_the_model_starts_to_read(page, owner, agent, provider):
    LLMConfig.objects.update(context_tokens=4000)
    provider.will(says("Yes"))
    open_chat(page, stored_chat(owner, agent, 60, [Text("sand " * 50)]))
    send(page)
    link(ended(page), "Show where").click()
    line = page.get_by_text("The model now reads the chat from here on.")
    expect(line).to_be_in_viewport()
    first_sent = provider.requests[0]["messages"][1]["content"].rpartition("\n")[2]
    expect(page.locator(".question", has=line).locator(".bubble")).to_have_text(first_sent)
