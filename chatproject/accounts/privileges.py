"""Staff manage only what holds no more than they do, so that no admin page is a way to gain a permission."""

from collections.abc import Iterable

from django.contrib.auth.models import Group, Permission
from django.db import connection
from django.db.models import Q, QuerySet

from chatproject.accounts.models import User


def grantable_permissions(staff: User) -> QuerySet[Permission]:
    permissions = Permission.objects.select_related("content_type")
    if staff.is_superuser:
        return permissions
    return permissions.filter(pk__in=Permission.objects.filter(Q(user=staff) | Q(group__user=staff)))


def manageable_groups(staff: User) -> QuerySet[Group]:
    return Group.objects.exclude(permissions__in=_permissions_beyond(staff))


def manageable_users(staff: User) -> QuerySet[User]:
    users = User.objects.people()
    if staff.is_superuser:
        return users
    # From the tables, because has_perm() denies everything to an inactive user, who could be reactivated.
    beyond = _permissions_beyond(staff)
    return users.filter(is_superuser=False).exclude(user_permissions__in=beyond).exclude(groups__permissions__in=beyond)


def may_act_as_member(staff: User, group: Group) -> bool:
    """Services and tools may trust a membership, so this is for a member, or for whoever could make themselves one."""
    if staff.is_command_line or staff.is_superuser or staff.groups.contains(group):
        return True
    return staff.is_staff and staff.has_perm("accounts.change_user") and manageable_groups(staff).contains(group)


def token_holders(staff: User) -> QuerySet[User]:
    """A token acts as its user, so one for somebody else takes the permission that could set their password."""
    users = manageable_users(staff).filter(is_active=True)
    return users if staff.has_perm("accounts.change_user") else users.filter(pk=staff.pk)


def may_give_link(staff: User, user: User) -> bool:
    """A password link is a way into the account, so it takes what setting the password would."""
    is_allowed = staff.is_staff and staff.has_perm("accounts.change_user")
    return is_allowed and user.is_active and manageable_users(staff).contains(user)


def may_add_users(staff: User) -> bool:
    """As on Django's own page, adding takes both."""
    return staff.has_perms(["accounts.add_user", "accounts.change_user"])


def joinable_users(staff: User) -> QuerySet[User]:
    """Each account's ways in open the joined one, so staff must be able to set the password of both."""
    if not staff.has_perms(["accounts.change_user", "accounts.delete_user"]):
        return User.objects.none()
    return manageable_users(staff).filter(is_active=True)


def holds_admin_rights(user: User) -> bool:
    has_permissions = Permission.objects.filter(Q(user=user) | Q(group__user=user)).exists()
    return user.is_staff or user.is_superuser or has_permissions


def leaves_no_superuser(leaving: Iterable[User]) -> bool:
    """Whether nobody could run the admin without these. In a transaction, the answer holds until it ends."""
    superusers = User.objects.filter(is_superuser=True, is_staff=True, is_active=True).order_by("pk")
    if connection.in_atomic_block:
        superusers = superusers.select_for_update(no_key=True)  # or two could demote each other at once
    present = set(superusers)
    return bool(present) and present <= set(leaving)


def _permissions_beyond(staff: User) -> QuerySet[Permission]:
    return Permission.objects.exclude(pk__in=grantable_permissions(staff))
