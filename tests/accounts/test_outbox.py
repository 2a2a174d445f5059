import asyncio
from datetime import timedelta

import pytest
from asgiref.sync import async_to_sync
from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext_lazy

from chatproject.accounts.models import OutgoingMail, User
from chatproject.accounts.outbox import MAX_ATTEMPTS, queue_mail, send_queued_mail
from tests.support.mail_server import MailServer
from tests.support.waiting import eventually

send = async_to_sync(send_queued_mail)


@pytest.fixture
def smtp(settings, transactional_db):
    with MailServer() as server:
        settings.EMAIL_URL, settings.EMAIL_BACKEND = server.url, "django.core.mail.backends.smtp.EmailBackend"
        settings.EMAIL_HOST, settings.EMAIL_PORT = "127.0.0.1", server.port
        yield server


def person(name, **fields):
    return User.objects.create_user(name, f"{name}@example.com", **fields)


def tell(*users, subject="News"):
    queue_mail(users, subject, "account/no_password_email.txt", {}, "/somewhere/")


def make_due():
    OutgoingMail.objects.update(due_at=timezone.now() - timedelta(seconds=1))


def test_a_server_sends_what_is_queued_with_a_link_to_itself(smtp, start_server):
    tell(person("ada"), subject="Two\r\nBcc: lines")
    server = start_server(EMAIL_URL=smtp.url)
    (mail,) = eventually(lambda: smtp.messages)
    assert (mail["To"], mail["Subject"], mail["Bcc"]) == ("ada@example.com", "Two Bcc: lines", None)
    assert mail.get_content().split()[-1] == f"{server.url}/somewhere/"


def test_each_person_is_mailed_once_in_their_language(smtp):
    async def three_at_once():
        await asyncio.gather(*(send_queued_mail("https://chat.example.com") for _ in range(3)))

    tell(person("ada"), person("li", language="zh-hans"), subject=gettext_lazy("New chat"))
    async_to_sync(three_at_once)()
    assert sorted((mail["To"], mail["Subject"]) for mail in smtp.messages) == [
        ("ada@example.com", "New chat"),
        ("li@example.com", "新对话"),
    ]
    assert not OutgoingMail.objects.exists()


def test_nothing_is_sent_for_what_was_undone_or_to_someone_who_has_left(smtp):
    ada, bob = person("ada"), person("bob")
    with transaction.atomic():
        tell(ada)
        transaction.set_rollback(True)
    tell(bob, User.objects.create_user("no-address"))
    User.objects.filter(pk=bob.pk).update(is_active=False)
    send("")
    assert not smtp.messages and not OutgoingMail.objects.exists()


def test_a_refused_mail_is_tried_again_later(smtp):
    tell(person("ada"))
    smtp.is_refusing = True
    send("")
    smtp.is_refusing = False
    send("")
    assert not smtp.messages
    make_due()
    send("")
    assert len(smtp.messages) == 1


def test_a_mail_is_given_up_in_the_end(smtp, caplog):
    tell(person("ada"))
    smtp.is_refusing = True
    for _ in range(MAX_ATTEMPTS):
        assert OutgoingMail.objects.exists()
        make_due()
        send("")
    assert not OutgoingMail.objects.exists() and "was not sent" in caplog.text
