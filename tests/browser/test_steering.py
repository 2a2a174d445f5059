from playwright.sync_api import expect

from conversations.models import Feedback
from tests.browser.steps import button, link, open_chat, reply
from tests.support.provider import says
from tests.support.stored_chats import stored_chat


def test_edits_and_regenerations_are_branches_that_arrows_move_between(page, owner, agent, provider, axe):
    provider.will(says("Second try"), says("To the edit"))
    open_chat(page, stored_chat(owner, agent, 2))
    texts = page.locator(".bubble, .markdown")
    button(reply(page), "Regenerate").click()
    expect(reply(page)).to_contain_text("2 / 2")
    link(page, "Edit message").first.press("Enter")
    expect(page.get_by_role("textbox", name="Edit message")).to_be_focused()
    axe(page)
    page.keyboard.type(", edited")
    page.keyboard.press("Enter")
    expect(texts).to_have_text(["Question 1, edited", "To the edit"])
    expect(button(page, "Regenerate")).to_be_visible()
    button(page, "Previous version").press("Enter")
    expect(texts).to_have_text(["Question 1", "Answer 1", "Question 2", "Second try"])
    expect(button(page, "Next version").first).to_be_focused()
    button(reply(page), "Previous version").click()
    expect(texts.last).to_have_text("Answer 2")


def test_feedback_says_what_it_shares_before_it_does_and_can_be_withdrawn(page, owner, agent, axe):
    open_chat(page, stored_chat(owner, agent))
    link(page, "Bad reply").click()
    expect(page.get_by_role("dialog")).to_contain_text("with staff")
    axe(page)
    assert not Feedback.objects.exists()
    page.get_by_label("Comment").fill("Too short")
    button(page, "Send feedback").click()
    expect(link(page, "Bad reply")).to_have_attribute("aria-current", "true")
    assert Feedback.objects.values_list("rating", "comment").get() == ("down", "Too short")
    link(page, "Bad reply").click()
    button(page, "Withdraw").click()
    expect(link(page, "Bad reply")).not_to_have_attribute("aria-current", "true")
    assert not Feedback.objects.exists()
