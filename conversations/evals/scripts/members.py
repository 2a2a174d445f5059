"""The accounts under which scripts run as a member of a group.

Access, placeholders, budgets and tools all read memberships from the database, so only a real member behaves like one.
Each person gets an account of their own for each group. It has none of their other groups, rights, keys or connections.
"""

from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import Group
from django.db.models import QuerySet
from django.utils.translation import gettext as _

from agents.models.behaviour import digest
from chatproject.accounts.models import BUILT_IN_PREFIX, User
from chatproject.accounts.privileges import may_act_as_member
from chatproject.core.refusals import Refusal
from conversations.turns.locks import lock_user

MAX_NAME_CHARS = 149  # a username has 150, with its closing bracket


def check_may_run_as(user: User, group: Group | None) -> None:
    if group and not (user.is_active and may_act_as_member(user, group)):
        raise Refusal(_("Only members of “%s”, and staff who may add people to it, can run a script as one.") % group)


def member_for(user: User, group: Group) -> User:
    """Call it in a transaction. Raises Refusal, since a right can be lost in the middle of a run."""
    lock_user(user)
    user = User.objects.filter(pk=user.pk).first() or User(is_active=False)
    if not Group.objects.filter(pk=group.pk).exists():
        raise Refusal(_("There is no group “%s”.") % group)
    check_may_run_as(user, group)
    member, _is_new = User.objects.get_or_create(
        username=_username(user, group), defaults={"password": make_password(None)}
    )
    member.groups.set([group])
    return member


def members_for(user: User) -> QuerySet[User]:
    return User.objects.filter(username__startswith=_prefix(user))


def _prefix(user: User) -> str:
    return f"{BUILT_IN_PREFIX}{user.username.strip('()')} as "


def _username(user: User, group: Group) -> str:
    """Such as "(ada as support)". Usage and the audit record show it."""
    name = _prefix(user) + group.name
    if len(name) > MAX_NAME_CHARS:
        name = f"{name[: MAX_NAME_CHARS - 17]} {digest(name)[:16]}"
    return f"{name})"
