"""The accounts under which scripts run as a member of a group.

Access, placeholders and tools all read memberships from the database, so only a real member behaves like one.
Each person gets an account of their own for each group. It has none of their other groups, rights, keys or connections,
and what it spends is that person's usage.
"""

from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import Group
from django.utils.translation import gettext as _

from chatproject.accounts.models import BUILT_IN_PREFIX, HeldName, User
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
    member = user.script_members.filter(groups=group).first() or User(runner=user, password=make_password(None))
    username = _username(member, user, group)
    if member.username != username:  # it is new, or one of the two was renamed
        member.username = username
        member.save()
        member.groups.add(group)
    return member


def _username(member: User, user: User, group: Group) -> str:
    """Such as "(ada as support)". Services and the audit record see it, so it is never one that another account had."""
    name = f"{BUILT_IN_PREFIX}{user.username.strip('()')} as {group.name}"
    if len(name) <= MAX_NAME_CHARS and not HeldName.was_anothers(f"{name})", member):
        return f"{name})"
    ids = f" {user.pk}-{group.pk}"
    return f"{name[: MAX_NAME_CHARS - len(ids)]}{ids})"
