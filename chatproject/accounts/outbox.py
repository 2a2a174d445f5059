"""Mail about what happens while nobody is looking.

A mail is stored in the transaction that causes it, so a crash loses none and a slow mail server holds up no turn.
A process that dies between sending one and deleting its row has it sent again.
"""

import asyncio
import logging
from collections.abc import Iterable, Mapping
from datetime import timedelta

from django.conf import settings
from django.core.mail import send_mail
from django.db.models import QuerySet
from django.template.loader import render_to_string
from django.utils import timezone

from chatproject.accounts.languages import in_language_of
from chatproject.accounts.models import OutgoingMail, User
from chatproject.core.database import query, transact
from chatproject.core.text import storable

logger = logging.getLogger(__name__)

FIRST_RETRY = timedelta(minutes=2)  # longer than one attempt can take, since it is also the sender's claim
MAX_ATTEMPTS = 10  # each waits twice as long, which makes 17 hours
MAX_SUBJECT_CHARS = 200


def queue_mail(users: Iterable[User], subject: object, template: str, context: Mapping[str, object], path: str) -> None:
    """Mail those of them who can be reached, each in their language, with a link to `path` as the last line.

    `subject` is a lazy translation, such as `format_lazy` gives. The template also gets the recipient, as `person`.
    """
    if not settings.EMAIL_URL:
        return
    mails = []
    for user in filter(can_be_mailed, users):
        with in_language_of(user):
            one_line = " ".join(str(subject).split())[:MAX_SUBJECT_CHARS]
            body = render_to_string(template, {**context, "person": user}).strip()
        mails.append(OutgoingMail(user=user, subject=storable(one_line), body=storable(body), path=path))
    OutgoingMail.objects.bulk_create(mails)


def can_be_mailed(user: User) -> bool:
    return bool(settings.EMAIL_URL and user.is_active and user.email)


async def send_queued_mail(origin: str) -> None:
    """Send all that is due. Links start with `origin`."""
    while await query(_due().exists):
        if not (mail := await transact(_claim_next)):
            continue
        is_done = not can_be_mailed(mail.user)
        if not is_done:
            is_done = await asyncio.to_thread(
                send_now, mail.user, mail.subject, f"{mail.body}\n\n{origin}{mail.path}\n"
            )
        if is_done or mail.attempts >= MAX_ATTEMPTS:
            await transact(mail.delete)


def send_now(user: User, subject: str, body: str) -> bool:
    """Returns whether the mail server took it."""
    try:
        return bool(send_mail(subject, body, None, [user.email]))
    except (OSError, ValueError) as error:
        # Only the kind of error: a server's refusal can quote the message, link and all.
        logger.error("The email to %r was not sent: %s", user.username, type(error).__name__)
        return False


def _due() -> QuerySet[OutgoingMail]:
    return OutgoingMail.objects.filter(due_at__lte=timezone.now())


def _claim_next() -> OutgoingMail | None:
    """None if another process was quicker."""
    mail = _due().select_related("user").order_by("due_at").first()
    if not mail:
        return None
    unclaimed = OutgoingMail.objects.filter(pk=mail.pk, attempts=mail.attempts)
    retry_at = timezone.now() + FIRST_RETRY * 2**mail.attempts
    mail.attempts += 1
    return mail if unclaimed.update(attempts=mail.attempts, due_at=retry_at) else None
