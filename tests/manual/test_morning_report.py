from agents.models import Agent
from chatproject.accounts.models import OutgoingMail
from conversations.models import Trigger
from tests.admin.pages import Browser, saved
from tests.support.api import SESSIONS
from tests.support.provider import calls, says
from tests.triggers.conftest import mails, settle, tick  # noqa: F401


def test_the_report_comes_as_an_unread_chat_and_a_mail(walk, api, client, owner, provider, mails, tick, settle):  # noqa: F811
    page = walk("morning-report")
    page.run("load_config")
    report = [calls(("open_tickets", {})), says("Three tickets.")]
    provider.will(*report, *report)
    chat = api.chat(Agent.objects.get(slug="reporter"))
    (call,) = chat.ask("List the open tickets").of_type("tool_end")
    assert "The printer is jammed" in call["result"]

    client.force_login(owner)
    form = client.get("/schedules/new", {"chat": chat.id})
    assert saved(Browser(client, owner).submit(form, mail_every_run="on"))
    trigger = Trigger.objects.get()
    assert trigger.schedule == "0 8 * * 1-5"

    tick(trigger)
    settle()
    newest = api.get(SESSIONS).json()["items"][0]
    assert newest["id"] != chat.id and newest["unread"]
    assert page.shows(OutgoingMail.objects.get().body)
