"""One-time links that let a person choose a password: invitations and resets."""

import logging
import secrets
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.conf import settings
from django.core.mail import send_mail
from django.db import transaction
from django.db.models import Q
from django.http import HttpRequest
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils import timezone, translation
from django.utils.translation import gettext as _

from chatproject.accounts import privileges
from chatproject.accounts.models import PasswordLink, User, digest_of

logger = logging.getLogger(__name__)

INVITATION_LIFETIME = timedelta(days=7)  # outlasts a short holiday
RESET_LIFETIME = timedelta(days=1)
SELF_SERVICE_LIFETIME = timedelta(hours=1)  # whoever asked is waiting for it


@dataclass(frozen=True)
class IssuedLink:
    user: User
    url: str
    expires_at: datetime
    is_invitation: bool


@transaction.atomic
def issue(request: HttpRequest, user: User, staff: User | None = None) -> IssuedLink:
    """A link from staff ends all earlier ones. One that anybody can ask for ends none."""
    is_invitation = not (user.has_usable_password() or user.last_login)
    lifetime = SELF_SERVICE_LIFETIME if not staff else INVITATION_LIFETIME if is_invitation else RESET_LIFETIME
    secret, now = secrets.token_urlsafe(32), timezone.now()
    user.password_links.filter(Q() if staff else Q(expires_at__lte=now)).delete()
    link = user.password_links.create(
        digest=digest_of(secret), credentials=_credentials(user), issued_by=staff, expires_at=now + lifetime
    )
    # Browsers send a fragment to no server, so it reaches neither a proxy's log nor a Referer.
    url = f"{request.build_absolute_uri(reverse('password_set'))}#{secret}"
    return IssuedLink(user, url, link.expires_at, is_invitation)


def find(secret: str) -> PasswordLink | None:
    current = PasswordLink.objects.filter(expires_at__gt=timezone.now(), user__is_active=True)
    link = current.select_related("user", "issued_by").filter(digest=digest_of(secret)).first()
    if not link or link.user.is_command_line or link.credentials != _credentials(link.user):
        return None
    # Staff may have kept the link, and the account may have been promoted above them since.
    return link if not link.issued_by or privileges.may_give_link(link.issued_by, link.user) else None


def redeem(link: PasswordLink, password: str) -> bool:
    """False if another request used the link first."""
    link.user.set_password(password)
    with transaction.atomic():
        if not PasswordLink.objects.filter(pk=link.pk).delete()[0]:
            return False
        link.user.save(update_fields=["password"])
    return True


def send(link: IssuedLink) -> bool:
    """False if the mail server did not take the message. The link works either way."""
    with translation.override(link.user.language or translation.get_language()):
        subject = _("You are invited to Agent Chat") if link.is_invitation else _("Choose a new Agent Chat password")
        body = render_to_string("account/link_email.txt", {"link": link})
    try:
        return bool(send_mail(subject, body, None, [link.user.email]))
    except (OSError, ValueError) as error:
        # Only the kind of error: a server's refusal can quote the message, link and all.
        logger.error("The email to %r was not sent: %s", link.user.username, type(error).__name__)
        return False


def is_self_service_on() -> bool:
    """With any host allowed, a stranger's Host header would choose where somebody else's link leads."""
    return bool(settings.EMAIL_URL) and "*" not in settings.ALLOWED_HOSTS


def _credentials(user: User) -> str:
    return digest_of(f"{user.password} {user.email}")
