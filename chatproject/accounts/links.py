"""One-time links that let a person choose a password: invitations and resets."""

import secrets
from collections.abc import Callable
from datetime import timedelta
from functools import partial

from allauth.socialaccount.models import SocialAccount
from django.conf import settings
from django.db import transaction
from django.db.models import Q, QuerySet
from django.http import HttpRequest
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils import timezone, translation
from django.utils.translation import gettext_lazy as _

from chatproject.accounts import privileges
from chatproject.accounts.languages import in_language_of
from chatproject.accounts.models import PasswordLink, User, digest_of
from chatproject.accounts.outbox import send_now
from chatproject.core.addresses import public_url
from chatproject.core.updates import announced_update

INVITATION_LIFETIME = timedelta(days=7)  # outlasts a short holiday
RESET_LIFETIME = timedelta(days=1)
SELF_SERVICE_LIFETIME = timedelta(hours=1)  # whoever asked is waiting for it


@transaction.atomic
def issue(request: HttpRequest, user: User, staff: User | None = None) -> str:
    """Return a new link's address. One from staff ends all earlier ones. One that anybody can ask for ends none."""
    if not staff:
        lifetime = SELF_SERVICE_LIFETIME
    elif user.is_yet_to_arrive:
        lifetime = INVITATION_LIFETIME
    else:
        lifetime = RESET_LIFETIME
    secret, now = secrets.token_urlsafe(32), timezone.now()
    user.password_links.filter(Q() if staff else Q(expires_at__lte=now, is_from_staff=False)).delete()
    user.password_links.create(
        digest=digest_of(secret),
        credentials=_credentials(user),
        issued_by=staff,
        is_from_staff=bool(staff),
        expires_at=now + lifetime,
    )
    # Browsers send a fragment to no server, so it reaches neither a proxy's log nor a Referer.
    return f"{public_url(request, reverse('password_set'))}#{secret}"


def stored(address: str) -> PasswordLink | None:
    """The link with this address or secret, whether or not it still works."""
    secret = address.rpartition("#")[2].strip()
    return PasswordLink.objects.select_related("user", "issued_by").filter(digest=digest_of(secret)).first()


def invitations() -> QuerySet[PasswordLink]:
    """Those that nobody has accepted or withdrawn, whether or not they still work."""
    return PasswordLink.objects.select_related("user", "issued_by").filter(user__in=User.objects.yet_to_arrive())


def works(link: PasswordLink) -> bool:
    user = link.user
    if link.expires_at <= timezone.now() or is_spent(link):
        return False
    return user.is_active and not user.is_built_in and (not link.is_from_staff or _is_vouched_for(link))


def is_spent(link: PasswordLink) -> bool:
    """Whether the password or address has changed since it was made, as by using it."""
    return link.credentials != _credentials(link.user)


def redeem(link: PasswordLink, password: str | None) -> bool:
    """False if another request used the link first. None leaves the account without a password."""
    unchanged = User.objects.filter(pk=link.user.pk, password=link.user.password)
    link.user.set_password(password)
    return bool(announced_update(unchanged, password=link.user.password))


def send(link: PasswordLink, url: str) -> bool:
    """False if the mail server did not take the message. The link works either way."""
    if link.user.is_yet_to_arrive:
        subject = _("You are invited to Agent Chat")
    else:
        subject = _("Choose a new Agent Chat password")
    return _send(link.user, subject, "account/link_email.txt", {"link": link, "url": url})


def send_once(link: PasswordLink, url: str) -> str:
    """Send the link unless another request has begun to, and return the state of its mail."""
    row = PasswordLink.objects.filter(pk=link.pk)
    if row.filter(mail="").update(mail=PasswordLink.Mail.SENDING):
        row.update(mail=PasswordLink.Mail.SENT if send(link, url) else PasswordLink.Mail.FAILED)
    return row.values_list("mail", flat=True).first() or PasswordLink.Mail.FAILED


def answer_to_forgetting(request: HttpRequest, user: User) -> Callable[[], bool]:
    """A function that sends the mail which the page has promised: a link, or why there is none."""
    is_invited = any(_is_vouched_for(each) for each in invitations().filter(user=user))
    if user.has_usable_password() or is_invited:
        url = issue(request, user)
        link = stored(url)
        assert link
        return partial(send, link, url)
    context = {
        "person": user,
        "url": public_url(request, reverse("login")),
        "has_identity": SocialAccount.objects.filter(user=user).exists(),
    }
    return partial(_send, user, _("How to log in to Agent Chat"), "account/no_password_email.txt", context)


def is_self_service_on() -> bool:
    """Without a known host, a stranger's Host header would choose where somebody else's link leads."""
    return bool(settings.EMAIL_URL and (settings.PUBLIC_URL or "*" not in settings.ALLOWED_HOSTS))


def _is_vouched_for(link: PasswordLink) -> bool:
    if link.user.is_yet_to_arrive and not privileges.holds_admin_rights(link.user):
        return True  # an ordinary invitation outlasts its sender
    # Staff may have kept the link, and may have left or been outranked by the account since.
    return bool(link.issued_by and privileges.may_give_link(link.issued_by, link.user))


def _send(user: User, subject: object, template: str, context: dict[str, object]) -> bool:
    with in_language_of(user, translation.get_language()):
        subject, body = str(subject), render_to_string(template, context)
    return send_now(user, subject, body)


def _credentials(user: User) -> str:
    return digest_of(f"{user.password} {user.email}")
