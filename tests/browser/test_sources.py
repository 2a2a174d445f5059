from playwright.sync_api import expect

from agents.models import KnowledgeBase
from tests.browser.steps import ended, link, open_chat, reply, send
from tests.knowledge.shelf import shelve
from tests.sources.steps import searches
from tests.support.provider import says

FILLER = "Nothing of note is said in this paragraph.\n\n" * 200


def test_a_source_is_linked_while_the_reply_runs_and_opens_at_its_passage(page, chat, agent, provider, gate, axe):
    base = KnowledgeBase.objects.create(name="handbook")
    agent.knowledge.add(base)
    shelve(base, "hr/leave.md", f"{FILLER}# Leave\n\nParental leave lasts 26 weeks.\n\n# Other\n\n{FILLER}")
    provider.will(searches("parental leave"), says("It is 26 weeks [", "1", "], not [2]", gate, "."))
    page.set_viewport_size({"width": 360, "height": 640})
    open_chat(page, chat)
    send(page)
    citation = link(reply(page), "Source 1: hr/leave.md (Leave)")
    expect(citation).to_be_visible()
    gate.set()
    expect(link(ended(page), "1 hr/leave.md Leave")).to_be_visible()
    live = reply(page).inner_text()
    page.reload()
    assert reply(page).inner_text() == live and "It is 26 weeks [1], not [2]." in live
    axe(page)
    with page.context.expect_page() as opened:
        citation.click()
    expect(opened.value.locator("mark")).to_contain_text("26 weeks")
    expect(opened.value.locator("mark")).to_be_in_viewport(ratio=1)
    axe(opened.value)
