from playwright.sync_api import expect

from agents.models import Agent
from conversations.models import Message, Session
from tests.browser.steps import attach, button, composer, ended, fill_in_login, link, open_chat, problem, reply, send
from tests.support.overload import busy
from tests.support.provider import says
from tests.support.stored_chats import stored_chat


def lose_next_answer(page, pattern):
    def deliver_and_drop(route):
        route.fetch()
        route.abort("connectionreset")

    page.route(pattern, deliver_and_drop, times=1)


def test_after_a_lost_answer_trying_again_takes_effect_once(page, provider, console):
    console.expect("ERR_CONNECTION_RESET")
    provider.will(says("Hi"))
    page.goto("/")
    lose_next_answer(page, "**/chats/new")
    composer(page).fill("Yes")
    composer(page).press("Enter")
    expect(problem(page)).to_contain_text("cannot be reached")
    page.reload()
    composer(page).press("Enter")
    ended(page)
    page.wait_for_load_state()
    lose_next_answer(page, "**/send")
    send(page, "Yes")
    ended(page)
    expect(problem(page)).to_contain_text("cannot be reached")
    composer(page).press("Enter")
    expect(composer(page)).to_be_empty()
    send(page, "Yes")
    ended(page)
    link(page, "Edit message").last.click()
    lose_next_answer(page, "**/edit")
    page.get_by_role("textbox", name="Edit message").press("Enter")
    expect(problem(page)).to_be_visible()
    button(page.get_by_role("dialog"), "Send").click()
    expect(page.get_by_role("dialog")).to_be_hidden()
    assert Message.objects.filter(session=Session.objects.get(), role="user").count() == 4


def test_a_word_about_a_running_reply_goes_when_that_ends(page, chat, provider, gate, console):
    console.expect("status of 409")
    provider.will(says("One", gate))
    open_chat(page, chat)
    send(page)
    composer(page).fill("Too early")
    composer(page).press("Enter")
    expect(problem(page)).to_contain_text("still running")
    gate.set()
    expect(problem(page)).to_be_hidden()
    expect(composer(page)).to_have_value("Too early")


def test_after_an_expired_login_attaching_and_exporting_lead_back_to_the_same_place(page, owner, llm, agent, console):
    console.expect("status of 401")
    Agent.objects.create(slug="poet", name="Poet", llm=llm, everyone=True)
    session = stored_chat(owner, agent)
    page.goto("/")
    page.get_by_text("Poet").click()
    composer(page).fill("A sonnet")
    page.context.clear_cookies()
    attach(page, notes=b"milk")
    expect(problem(page)).to_contain_text("no longer logged in")
    link(page, "Log in again").click()
    fill_in_login(page, owner)
    expect(page.get_by_label("Message Poet")).to_have_value("A sonnet")
    expect(problem(page)).to_contain_text("notes.txt: This file was not uploaded")
    open_chat(page, session)
    link(page, "Chat options").click()
    expect(link(page, "Export as Markdown")).to_be_visible()
    page.context.clear_cookies(name="sessionid")
    link(page, "Export as Markdown").click()
    fill_in_login(page, owner)
    expect(reply(page)).to_contain_text("Answer 1")


def test_a_message_that_a_busy_server_refuses_stays_typed(page, server, chat, provider, console):
    console.expect("status of 503")
    provider.will(says("Hi"))
    open_chat(page, chat)
    with busy(server):
        composer(page).fill("Are you there?")
        composer(page).press("Enter")
        expect(problem(page)).to_contain_text("too busy")
    expect(composer(page)).to_have_value("Are you there?")
    composer(page).press("Enter")
    ended(page)
    expect(problem(page)).to_be_hidden()
    assert Message.objects.filter(role="user").count() == 1
