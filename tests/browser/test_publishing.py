from playwright.sync_api import expect

from agents.runtime.parts import Text
from chatproject.accounts.models import User
from conversations.chats.feedback import give_feedback
from tests.admin.pages import fresh, url_of
from tests.browser.steps import button, ended, link, send
from tests.support.provider import says
from tests.support.stored_chats import stored_chat

QUESTION, BAD, GOOD = "How long do I have to return shoes?", "You cannot return shoes.", "You have 30 days."


def test_a_bad_answer_becomes_a_script_and_its_fix_is_published_and_rolled_back(
    new_page, log_in, owner, agent, provider, gate, axe
):
    provider.will(lambda request: says(gate, GOOD if "30 days" in request["messages"][0]["content"] else BAD))
    gate.set()
    staff = log_in(new_page(), User.objects.create_superuser("ada"))
    verdicts = staff.locator("#results .verdict")

    session = stored_chat(owner, agent, parts=[Text(BAD)])
    staff.goto(url_of(give_feedback(owner, session.pk, session.messages.last().pk, "down")))
    button(staff, "Turn into a script").click()
    text = staff.get_by_label("Script:")
    text.fill(text.input_value() + "      contains: 30 days\n")
    button(staff, "Save and run").click()
    expect(button(staff, "Run the scripts")).to_be_visible()  # the page reloads itself when a run ends
    expect(verdicts).to_have_text(["Failed"])
    expect(staff.locator(".failure")).to_contain_text(BAD)

    link(staff, "Edit the agent").click()
    staff.get_by_label("System prompt").fill("Be brief. Shoes can be returned for 30 days.")
    button(staff, "Save").click()
    expect(staff.locator(".differences mark")).to_contain_text("returned for 30 days")
    expect(button(staff, "Publish anyway")).to_be_visible()
    button(staff, "Chat with the draft").click()
    expect(staff.get_by_text("You are chatting with the draft")).to_be_visible()
    send(staff, QUESTION)
    expect(ended(staff)).to_contain_text(GOOD)

    link(staff, "Test and publish").click()
    gate.clear()
    button(staff, "Run the scripts").click()
    progress = staff.get_by_text("0 of 2 conversations done")
    expect(progress).to_be_visible()  # Chromium refuses to reload a page that is still arriving
    staff.reload()
    expect(progress).to_be_visible()
    gate.set()
    expect(verdicts).to_have_text(["Failed", "Passed"])
    expect(button(staff, "Publish the draft")).to_be_visible()
    axe(staff)
    link(staff, "Failed").click()
    expect(staff.locator(".failure")).to_have_count(2)
    expect(staff.locator(".reply")).to_have_text([BAD, GOOD])
    axe(staff)
    link(staff, "Test and publish").click()
    button(staff, "Publish the draft").click()
    expect(staff.get_by_role("heading", name="Published: version 2")).to_be_visible()
    assert "30 days" in fresh(agent).system_prompt

    button(staff, "Roll back to version 1").click()
    expect(staff.get_by_role("heading", name="Published: version 3")).to_be_visible()
    expect(verdicts).to_have_text(["Failed"])
    assert "30 days" not in fresh(agent).system_prompt
    link(staff, "History").click()
    expect(staff.locator(".publishing h2")).to_have_text(["Published: version 3", "Version 2", "Version 1"])
