"""From an OpenID Connect provider's claims to an account and its groups."""

import logging
import re
from itertools import chain, count
from typing import Any

from allauth.socialaccount.models import SocialAccount
from django.conf import settings
from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import Group
from django.db import transaction

from chatproject.accounts.models import User

logger = logging.getLogger(__name__)

Claims = dict[str, Any]


@transaction.atomic
def admit(issuer: str, claims: Claims) -> None:
    """Only the issuer and subject find an account. At many providers, people choose their own name and address."""
    identity = SocialAccount.objects.select_for_update().filter(provider=issuer, uid=claims["sub"]).first()
    identity = identity or SocialAccount.objects.create(provider=issuer, uid=claims["sub"], user=_new_user(claims))
    _set_groups(identity.user, _claimed_groups(claims))


def _new_user(claims: Claims) -> User:
    return User.objects.create(
        username=_free_username(_text(claims, "preferred_username") or _text(claims, "email")),
        email=_text(claims, "email", 254),
        first_name=_text(claims, "given_name"),
        last_name=_text(claims, "family_name"),
        password=make_password(None),
    )


def _text(claims: Claims, name: str, max_length: int = 150) -> str:
    return "".join(filter(str.isprintable, str(claims.get(name) or ""))).strip()[:max_length]


def _free_username(wanted: str) -> str:
    stem = re.sub(r"[^\w.@+-]+", "-", User.normalize_username(wanted)).strip("-")[:140] or "user"
    names = chain([stem], (f"{stem}-{number}" for number in count(2)))
    return next(name for name in names if not User.objects.filter(username__iexact=name).exists())


def _claimed_groups(claims: Claims) -> set[str]:
    """The claim's name may be a URL, or a path such as realm_access.roles. Keycloak puts a slash before a group."""
    name = settings.OIDC_GROUPS_CLAIM
    value: Any = claims
    for key in [name] if name in claims else name.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    names = value if isinstance(value, list) else [value]
    return {each.removeprefix("/") for each in names if isinstance(each, str)}


def _set_groups(user: User, names: set[str]) -> None:
    claimed = {group for group in Group.objects.all() if group.name in names}
    # Or whoever can name a group at the provider could hand out rights in the admin.
    privileged = claimed & set(Group.objects.filter(permissions__isnull=False))
    by_hand = set(user.groups.exclude(pk__in=user.provider_groups.all()))
    for group in privileged - by_hand:
        logger.warning("%r is not added to the group %r, because it carries permissions.", user.username, group.name)
    granted = claimed - privileged - by_hand
    user.groups.remove(*set(user.provider_groups.all()) - granted)
    user.groups.add(*granted)
    user.provider_groups.set(granted)
