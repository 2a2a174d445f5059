"""Deciding calls on the chat page and in the approvers' inbox, without scripts."""

import re

import pytest
from django.contrib.auth.models import Group
from django.utils import timezone

from agents.models import Rule
from chatproject.accounts.models import OutgoingMail, User
from conversations.models import ApprovalRequest
from tests.pages.conftest import hidden_fields
from tests.support.provider import calls, says, tool_results
from tests.support.waiting import eventually


@pytest.fixture
def ask_to_book(chat, provider, workbench, ledger):
    def ask(*rounds):
        books = [[("book", {"ledger": str(ledger), "entry": entry}) for entry in entries] for entries in rounds]
        provider.will(*(calls(*each) for each in books), says("Done."))
        return [event["call_id"] for event in chat.ask("A private matter").of_type("approval_required")]

    return ask


@pytest.fixture
def manager(workbench, owner, settings):
    settings.EMAIL_URL = "smtp://127.0.0.1"
    user, managers = User.objects.create_user("mia", "mia@example.com"), Group.objects.create(name="managers")
    User.objects.filter(pk=owner.pk).update(email="owner@example.com")
    managers.user_set.add(user, owner)
    Rule.objects.create(service=workbench, tool="book", approvers=managers)
    return user


def approve_all(page):
    return {"approve": re.search(r'value="([\w-]+)">Approve all', page.text)[1]}


def test_approve_all_decides_the_calls_that_were_shown_and_no_others(visitor, url, chat, ask_to_book, ledger):
    first, _second, _third = ask_to_book("abc", "de")
    page = visitor.get(url)
    assert "<title>● Needs your approval" in page.text
    chat.decide(first).finish()  # in another tab
    assert visitor.post(f"{url}decide", data=approve_all(page)).status_code == 302
    assert chat.settled()["status"] == "awaiting_approval"
    assert visitor.post(f"{url}decide", data=approve_all(page)).status_code == 302
    assert len(chat.settled()["meta"]["pending_approvals"]) == 2
    assert ledger.read_text().split() == ["a", "b", "c"]


def test_approve_all_is_refused_whole_if_one_call_was_denied_meanwhile(visitor, url, chat, ask_to_book):
    *_others, last = ask_to_book("abc")
    page = visitor.get(url)
    chat.decide(last, approve=False).finish()
    assert visitor.post(f"{url}decide", data=approve_all(page)).status_code == 409
    assert len(chat.reply()["meta"]["pending_approvals"]) == 2


def test_a_reason_for_denying_reaches_the_model_and_the_card(visit, stranger, owner, url, chat, ask_to_book, provider):
    address = f"{url}deny/{'-'.join(ask_to_book('ab'))}"
    other, visitor = visit(stranger), visit(owner)
    assert [other.get(address).status_code, other.post(address).status_code] == [404, 404]
    assert "Deny these calls" in visitor.get(address).text
    visitor.post(address, data={"comment": "Use <b>Monday"})
    assert chat.settled()["content"] == "Done."
    assert all(result.endswith("Use <b>Monday") for result in tool_results(provider.requests[-1]))
    page = visitor.get(url).text
    assert "Use &lt;b&gt;Monday" in page and "●" not in page


def test_the_mail_leads_an_approver_to_the_call_and_not_to_the_chat(
    visit, visitor, stranger, manager, url, chat, ask_to_book, ledger
):
    ask_to_book(["refund"])
    mail = OutgoingMail.objects.get()
    assert (mail.user, mail.subject) == (manager, "owner asks for your approval: book") and "refund" not in mail.body
    assert "someone in <strong>managers</strong>, until" in visitor.get(url).text
    assert visit(None).get(mail.path).headers["Location"].endswith(f"?next={mail.path}")
    for outsider in (visitor, visit(stranger)):
        assert outsider.get(mail.path).status_code == outsider.post(mail.path, data={"approve": ""}).status_code == 404
    approver = visit(manager)
    assert '<span class="count">1</span>' in approver.get("/").text and mail.path in approver.get("/approvals/").text
    page = approver.get(f"{mail.path}?approve")
    assert "refund" in page.text and "private" not in page.text and ledger.read_text() == ""
    form = hidden_fields(page, 'data-key="decision"') | {"approve": "", "comment": "Just <b>once"}
    assert [approver.post(mail.path, data=form).status_code for _ in range(2)] == [302, 302]
    eventually(lambda: chat.reply()["status"] == "complete")
    assert ledger.read_text() == "refund\n"
    for shown in (approver.get(mail.path).text, visitor.get(url).text):
        assert "Approved by mia" in shown and "Just &lt;b&gt;once" in shown and 'name="approve"' not in shown


def test_a_request_that_is_over_says_so_and_takes_no_decision(visit, visitor, manager, url, ask_to_book, ledger):
    first, _second = ask_to_book("ab")
    assert OutgoingMail.objects.get().path == "/approvals/"
    visitor.post(f"{url}decide", data={"deny": first})
    ApprovalRequest.objects.waiting().update(expires_at=timezone.now())
    approver = visit(manager)
    for request, said in zip(ApprovalRequest.objects.order_by("pk"), ["was withdrawn on", "expired on"], strict=True):
        late = approver.post(f"/approvals/{request.pk}", data={"approve": ""})
        assert late.status_code == 409 and said in late.text and 'name="approve"' not in late.text
    assert "Nothing waits" in approver.get("/approvals/").text and ledger.read_text() == ""


def test_only_approvers_have_the_inbox_in_their_sidebar(visit, stranger, manager):
    assert "Approvals" in visit(manager).get("/").text
    assert "Approvals" not in visit(stranger).get("/").text
