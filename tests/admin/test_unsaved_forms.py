"""What staff have typed outlives their login, and the row that they typed it into."""

import pytest
from django.contrib.sessions.models import Session as Login

from agents.models import Agent, LLMConfig, Tool
from chatproject.accounts.models import User
from conversations.evals.models import StoredScript
from tests.admin.pages import Inputs, address_of, fresh, saved, url_of
from tests.support.stored_chats import stored_chat

MY_SECRET = "mine3b8a2f"


def send_after_expiry(browser, page, **changes):
    Login.objects.all().delete()
    assert browser.submit(page, **changes).wsgi_request.GET["next"] == address_of(page)


def log_in_and_return(browser, page, user=None):
    browser.client.force_login(user or browser.user)
    return browser.client.get(address_of(page))


@pytest.mark.parametrize("adds", [False, True])
def test_a_form_comes_back_unsaved_after_a_login_and_its_secret_stays_hidden(staff, llm, adds):
    page = staff.open(LLMConfig if adds else llm)
    send_after_expiry(staff, page, name="Mine", model="m", base_url=llm.base_url, api_key=MY_SECRET)
    assert MY_SECRET not in str([login.get_decoded() for login in Login.objects.all()])
    returned = log_in_and_return(staff, page)
    assert "Your login had expired" in returned.text and MY_SECRET not in returned.text
    assert not LLMConfig.objects.filter(name="Mine").exists()
    assert "Mine" not in staff.client.get(address_of(page)).text
    assert saved(staff.submit(returned)) and LLMConfig.objects.get(name="Mine").api_key == MY_SECRET


def test_a_form_that_comes_back_still_meets_a_colleagues_changes(staff, colleague, agent):
    page = staff.open(agent)
    colleague.save(agent, system_prompt="Theirs", description="Theirs too")
    send_after_expiry(staff, page, system_prompt="Mine")
    returned = log_in_and_return(staff, page)
    assert "Changed by colleague" in returned.text and saved(staff.submit(returned))
    assert (fresh(agent).system_prompt, fresh(agent).description) == ("Mine", "Theirs too")


def test_a_form_comes_back_with_its_inlines(staff, remote):
    tool = Tool.objects.create(service=remote, name="search", definition={"description": "Finds things."})
    page = staff.open(remote)
    send_after_expiry(staff, page, **{"tools-0-policy": "off"})
    assert saved(staff.submit(log_in_and_return(staff, page))) and fresh(tool).policy == "off"


def test_nobody_else_gets_the_form_and_a_stranger_cannot_leave_one(staff, colleague, agent):
    page = staff.open(agent)
    send_after_expiry(staff, page, system_prompt="Mine")
    assert "Mine" not in log_in_and_return(staff, page, colleague.user).text
    send_after_expiry(staff, page, system_prompt="Mine", _author=str(staff.user.pk))
    assert "Mine" not in log_in_and_return(staff, page).text


def test_a_new_user_is_not_added_by_logging_in(root):
    page = root.open(User)
    send_after_expiry(root, page, username="newcomer", password1=MY_SECRET, password2=MY_SECRET)
    assert Inputs(log_in_and_return(root, page)).values["username"] == "newcomer"
    assert not User.objects.filter(username="newcomer").exists()


def test_the_login_that_a_button_asked_for_leads_back_to_its_page(staff, owner, agent):
    staff.save(agent, system_prompt="Two", _draft="")
    session = stored_chat(owner, agent)
    discard = url_of(agent).replace("change", f"versions/{agent.open_draft().pk}/discard")
    make_script = f"/admin/publishing/storedscript/from-session/{session.pk}/"
    for button, its_page in (discard, url_of(agent, "release")), (make_script, url_of(session)):
        page = staff.client.get(button, follow=True)
        assert address_of(page) == its_page and "press the button once more" in page.text
    assert agent.open_draft() and not StoredScript.objects.exists()


def test_changes_to_a_deleted_row_are_shown_without_secrets(staff, agent, remote):
    script = StoredScript.objects.create(agent=agent, name="Script", text="turns: [Hi]")
    edits = [
        (staff.open(script), {"text": "turns: [<b>]"}, "turns: [&lt;b&gt;]"),
        (staff.open(agent), {"system_prompt": "An hour of work"}, "An hour of work"),
        (staff.open(agent.llm), {"model": "other", "api_key": MY_SECRET}, "other"),
        (staff.open(remote), {"headers": f"X-New: {MY_SECRET}"}, "X-New: ***"),
    ]
    for rows in Agent.objects.all(), LLMConfig.objects.all(), remote:
        rows.delete()
    for page, changes, shown in edits:
        answer = staff.submit(page, **changes).text
        assert f"{shown}</textarea>" in answer and answer.count("<textarea") == 1 and MY_SECRET not in answer


def test_a_login_in_another_tab_does_not_cost_the_form(staff, agent):
    page = staff.open(agent)
    staff.client.handler.enforce_csrf_checks = True
    staff.client.cookies["csrftoken"] = "x" * 32  # as a login replaces it
    returned = staff.submit(page, system_prompt="Mine")
    assert "Your login had expired" in returned.text and fresh(agent).system_prompt != "Mine"
    assert saved(staff.submit(returned)) and fresh(agent).system_prompt == "Mine"
