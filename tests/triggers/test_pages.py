import pytest

from conversations.models import Session, Trigger
from conversations.models.trigger import pause_triggers
from tests.admin.pages import Browser, fresh, saved
from tests.support.stored_chats import stored_chat


@pytest.fixture
def browser(transactional_db, client, owner, agent):
    client.force_login(owner)
    return Browser(client, owner)


def create(browser, **fields):
    return browser.submit(browser.client.get("/schedules/new"), **{"content": "List the refunds."} | fields)


def press(browser, trigger, button):
    return browser.client.post(f"/schedules/{trigger.pk}/", {"do": button}, follow=True)


def test_a_chat_becomes_a_schedule_in_the_browsers_zone_once(browser, owner, agent):
    session = stored_chat(owner, agent)
    browser.client.cookies["timezone"] = "Asia/Tokyo"
    page = browser.client.get("/schedules/new", {"chat": session.pk})
    assert page.text.count("08:00 JST") == 3
    preview = browser.submit(page, repeat="weekly", weekdays=[7], at="21:30", preview="")
    assert preview.text.count("<li>Sun ") == 3 and not Trigger.objects.exists()
    assert saved(browser.submit(preview)) and saved(browser.submit(preview))
    trigger = Trigger.objects.get()
    assert (trigger.timing, trigger.own_prompt) == (("30 21 * * 7", "Asia/Tokyo"), session.messages.first().content)
    assert "Every Sunday at 21:30" in browser.client.get("/schedules/").text


def test_a_mistake_keeps_what_was_typed(browser):
    form = browser.client.get("/schedules/new")
    for mistakes in [{"repeat": "weekly", "weekdays": []}, {"at": ""}, {"repeat": "minutely"}, {"time_zone": "../x"}]:
        page = browser.submit(form, content="List the refunds.", **mistakes)
        assert "errorlist" in page.text and "List the refunds." in page.text, mistakes
    assert "errorlist" in browser.submit(form, content="Hi", agent="none").text and not Trigger.objects.exists()


def test_going_back_and_saving_again_does_not_make_it_run_twice(browser):
    assert saved(create(browser)) and saved(create(browser, mail_every_run="on"))
    assert Trigger.objects.get().mail_every_run
    assert saved(create(browser, at="17:00")) and Trigger.objects.count() == 2


def test_the_number_of_schedules_is_limited(browser, settings, morning):
    settings.SCHEDULES_PER_USER = 1
    second_tab = browser.client.get("/schedules/new")
    assert saved(create(browser))
    refused = browser.submit(second_tab, content="One too many")
    assert "at most 1" in refused.text and "One too many" in refused.text and Trigger.objects.count() == 2


def test_an_edit_keeps_a_pause_and_deleting_is_safe_to_repeat(browser):
    create(browser)
    trigger = Trigger.objects.get()
    form = browser.client.get(f"/schedules/{trigger.pk}/edit")
    press(browser, trigger, "pause")
    browser.submit(form, repeat="monthly", day="L")
    assert (fresh(trigger).schedule, fresh(trigger).pause, fresh(trigger).next_at) == ("0 8 L * *", "user", None)
    assert "The next three times" in press(browser, trigger, "resume").text
    question = browser.client.get(f"/schedules/{trigger.pk}/delete")
    assert saved(browser.submit(question)) and saved(browser.submit(question)) and not Trigger.objects.exists()


def test_an_expired_login_keeps_the_message(browser, owner):
    page = browser.client.get("/schedules/new")
    browser.client.logout()
    assert "next=/schedules/new" in browser.submit(page, content="Typed at length").text
    browser.client.force_login(owner)
    assert "Typed at length" in browser.client.get("/schedules/new").text


def test_a_stranger_finds_nothing(browser, stranger, agent):
    theirs = Trigger.objects.create(user=stranger, agent=agent, own_prompt="Private", schedule="0 8 * * *")
    for page in ("", "edit", "delete"):
        path = f"/schedules/{theirs.pk}/{page}"
        assert browser.client.get(path).status_code == browser.client.post(path, {"do": "pause"}).status_code == 404
    assert browser.client.get("/schedules/new", {"chat": stored_chat(stranger, agent).pk}).status_code == 404
    assert "Private" not in browser.client.get("/schedules/").text and fresh(theirs).is_active


def test_a_user_can_pause_what_an_administrator_set_up_but_not_change_it(browser, issues):
    for page in ("edit", "delete"):
        assert browser.client.post(f"/schedules/{issues.pk}/{page}").status_code == 403
    assert "Paused by its user" in press(browser, issues, "pause").text
    press(browser, issues, "resume")
    assert pause_triggers(Trigger.objects.all(), "staff") == 1
    assert "Only an administrator" in press(browser, issues, "resume").text and not fresh(issues).is_active


def test_a_chat_is_unread_until_it_is_opened(browser, owner, agent):
    session = stored_chat(owner, agent)
    Session.objects.update(is_unread=True)
    assert 'aria-label="Unread"' in browser.client.get("/").text
    assert 'aria-label="Unread"' not in browser.client.get(f"/chats/{session.pk}/").text
    assert not fresh(session).is_unread
