"""Making one account of two that belong to the same person."""

from typing import Any

from django.contrib.admin.models import LogEntry
from django.contrib.contenttypes.models import ContentType
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import QuerySet
from django.dispatch import Signal
from django.utils.translation import gettext as _

from chatproject.accounts import groups, privileges
from chatproject.accounts.models import PasswordLink, User
from chatproject.core.updates import announced_update

# Sent with `kept` and `other` in the transaction, before rows move. It is for what a foreign key does not cover, or a
# unique constraint would refuse. A receiver can stop the join with a ValidationError.
joining = Signal()


@transaction.atomic
def join(staff: User, kept: User, other: User) -> None:
    """Give `kept` all that `other` has, and delete `other`. Raises ValidationError."""
    both = User.objects.select_for_update().order_by("pk").in_bulk([kept.pk, other.pk])
    if privileges.joinable_users(staff).filter(pk__in=both).count() != 2:
        raise ValidationError(_("Choose two active accounts that do not outrank yours."))
    if other == staff:
        raise ValidationError(_("Your own account has to be the one that stays. Start from its page."))
    kept, other = both[kept.pk], both[other.pk]
    joining.send(User, kept=kept, other=other)
    PasswordLink.objects.filter(user__in=[kept, other]).delete()  # each was made for a smaller account
    _join_rights(kept, other)
    for field_name, rows in _rows_of(other):
        announced_update(rows, **{field_name: kept})
    _fill_in(kept, other)  # only now is the other's address the kept account's to hold
    history = LogEntry.objects.filter(content_type=ContentType.objects.get_for_model(User), object_id=other.pk)
    history.update(object_id=kept.pk)
    other.delete()


def _rows_of(user: User) -> list[tuple[str, QuerySet[Any]]]:
    """Every table that points at users, so that one which is added later is not forgotten."""
    relations: list[Any] = [each for each in User._meta.get_fields(include_hidden=True) if not each.concrete]
    return [
        (each.field.name, each.related_model._base_manager.filter(**{each.field.name: user}))
        for each in relations
        if not each.many_to_many and each.related_model._meta.auto_created is not User
    ]


def _join_rights(kept: User, other: User) -> None:
    by_hand = groups.given_by_hand(kept) | groups.given_by_hand(other)
    kept.groups.add(*other.groups.all())
    kept.provider_groups.set(set(kept.groups.all()) - by_hand)
    kept.user_permissions.add(*other.user_permissions.all())


def _fill_in(kept: User, other: User) -> None:
    if not kept.email:
        kept.email_confirmed = other.email_confirmed
    for name in (
        "email",
        "first_name",
        "last_name",
        "language",
        "instructions",
        "last_login",
        "is_staff",
        "is_superuser",
    ):
        setattr(kept, name, getattr(kept, name) or getattr(other, name))
    if other.has_usable_password() and not kept.has_usable_password():
        kept.password = other.password
    kept.date_joined = min(kept.date_joined, other.date_joined)
    kept.save()
