from typing import Any

import allauth.account.admin  # these register what is unregistered below, whoever imports this module first
import allauth.socialaccount.admin  # noqa: F401
from allauth.account.models import EmailAddress
from allauth.socialaccount.models import SocialAccount, SocialApp, SocialToken
from django.contrib import admin
from django.contrib.auth import admin as auth_admin
from django.contrib.auth.models import Group, Permission
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from chatproject.accounts import admin_forms, identities, privileges
from chatproject.accounts.account_field import ChoosesAccount
from chatproject.accounts.admin_pages import staff_of
from chatproject.accounts.applicant_admin import Applicants
from chatproject.accounts.join_admin import Joins
from chatproject.accounts.link_admin import PasswordLinks
from chatproject.accounts.models import APIToken, User, digest_of
from chatproject.admin.deletion import DeletesInBatches
from chatproject.admin.edits import GuardsEdits
from chatproject.admin.pages import admin_page
from chatproject.core.repeats import once_for
from chatproject.core.updates import announced_update

# These would let staff tie their own single sign-on identity to any account.
admin.site.unregister([EmailAddress, SocialAccount, SocialApp, SocialToken])


class WithinOwnPrivileges(admin.ModelAdmin):
    def may_manage(self, staff: User, obj: Any) -> bool:
        raise NotImplementedError

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return super().has_change_permission(request) and (obj is None or self.may_manage(staff_of(request), obj))

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return super().has_delete_permission(request) and (obj is None or self.may_manage(staff_of(request), obj))


class GrantsOwnPrivileges(WithinOwnPrivileges):
    def formfield_for_manytomany(self, db_field: Any, request: Any = None, **kwargs: Any) -> Any:
        choices = (
            privileges.grantable_permissions if db_field.related_model is Permission else privileges.manageable_groups
        )
        return super().formfield_for_manytomany(db_field, request, **kwargs | {"queryset": choices(staff_of(request))})


@admin.register(User)
class UserAdmin(  # type: ignore[misc]
    GrantsOwnPrivileges, PasswordLinks, Applicants, Joins, DeletesInBatches, auth_admin.UserAdmin, GuardsEdits
):
    form = admin_forms.UserChangeForm
    add_form = admin_forms.UserCreationForm
    change_password_form = admin_forms.PasswordForm
    actions = ["disconnect"]
    meant_for = {"username_confirmed": ["username"], "email_confirmed": ["email"]}
    list_display = ["username", "email", "first_name", "last_name", "is_active", "is_staff", "is_superuser"]
    list_filter = [*auth_admin.UserAdmin.list_filter, "username_confirmed", "email_confirmed"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[User]:
        """Without the accounts that run scripts as a group. The command line's stays: it can have a budget."""
        return super().get_queryset(request).filter(runner=None)

    def may_manage(self, staff: User, obj: User) -> bool:
        return privileges.manageable_users(staff).contains(obj)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return privileges.may_add_users(staff_of(request))

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        fixed = ["last_login", "date_joined", "connected_as", "provider_groups"]
        return fixed if staff_of(request).is_superuser else [*fixed, "is_superuser"]

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        fieldsets = super().get_fieldsets(request, obj)
        if obj:
            confirmed: Any = (_("Known to services as"), {"fields": ["username_confirmed", "email_confirmed"]})
            fieldsets = [*fieldsets[:2], confirmed, *fieldsets[2:]]
        if obj and (identities.of(obj).exists() or obj.provider_groups.exists()):
            return [*fieldsets, (_("Single sign-on"), {"fields": ["connected_as", "provider_groups"]})]
        return fieldsets

    @admin.display(description=gettext_lazy("Connected as"))
    def connected_as(self, user: User) -> str:
        return ", ".join(each.extra_data.get("name") or each.uid for each in identities.of(user))

    @admin.action(description=gettext_lazy("Disconnect single sign-on of selected users"), permissions=["change"])
    def disconnect(self, request: HttpRequest, users: QuerySet[User]) -> None:
        allowed = list(users.filter(pk__in=privileges.manageable_users(staff_of(request))))
        if privileges.leaves_no_superuser(user for user in allowed if not user.has_usable_password()):
            self.message_user(request, admin_forms.LAST_SUPERUSER, "error")
            return
        connected = [user for user in allowed if identities.of(user).exists()]
        for user in connected:
            identities.of(user).delete()
            user.end_logins()
            self.log_change(request, user, _("Disconnected from single sign-on."))
        self.message_user(request, _("Accounts disconnected and logged out: %d.") % len(connected))

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        listed, counts, lacking, protected = super().get_deleted_objects(objs, request)
        if privileges.leaves_no_superuser(objs):
            protected = [*protected, admin_forms.LAST_SUPERUSER]
        return listed, counts, lacking, protected

    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[User]) -> None:
        """Superusers step down first, under a lock, or two could delete each other at once."""
        with transaction.atomic():
            leaving = list(queryset.filter(is_superuser=True))
            if privileges.leaves_no_superuser(leaving):
                raise PermissionDenied
            superusers = User.objects.filter(pk__in=[user.pk for user in leaving])
            announced_update(superusers, is_active=False)
        chosen = queryset | superusers  # a filter of the list may no longer match them
        # One's own account goes last, since each deletion is logged under it.
        super().delete_queryset(request, chosen.exclude(pk=request.user.pk))
        super().delete_queryset(request, chosen.filter(pk=request.user.pk))

    def save_model(self, request: HttpRequest, obj: User, form: Any, change: bool) -> None:
        wanted = (obj.username_confirmed, obj.email_confirmed)
        super().save_model(request, obj, form, change)
        if (obj.username_confirmed, obj.email_confirmed) != wanted:
            self.message_user(request, admin_forms.HELD_BEFORE, "warning")

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        super().save_related(request, form, formsets, change)
        # A group that is taken away here and later given back has been given by hand.
        user = form.instance
        user.provider_groups.remove(*user.provider_groups.exclude(user=user))


admin.site.unregister(Group)


@admin.register(Group)
class GroupAdmin(GrantsOwnPrivileges, DeletesInBatches, auth_admin.GroupAdmin, GuardsEdits):
    form = admin_forms.GroupForm
    fields = ["name", "outside_id", "permissions"]

    def may_manage(self, staff: User, obj: Group) -> bool:
        return privileges.manageable_groups(staff).contains(obj)

    def outside_id(self, group: Group) -> str:
        """For staff who may only look, and so get no form field."""
        return str(getattr(group, "outside_id", ""))

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        super().save_related(request, form, formsets, change)
        form.save_outside_id()


@admin.register(APIToken)
class APITokenAdmin(WithinOwnPrivileges, ChoosesAccount, GuardsEdits):
    list_display = ["__str__", "user", "prefix", "created_at", "last_used_at", "expires_at", "revoked_at"]
    form = admin_forms.TokenForm
    actions = ["revoke"]
    list_select_related = ["user"]
    search_fields = ["name", "prefix", "user__username"]
    ordering = ["-created_at"]

    def may_manage(self, staff: User, obj: APIToken) -> bool:
        return privileges.manageable_users(staff).contains(obj.user)

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        return ["user", "prefix", "created_at", "last_used_at", "expires_at", "revoked_at"] if obj else []

    @admin.action(description=gettext_lazy("Revoke selected API tokens"), permissions=["change"])
    def revoke(self, request: HttpRequest, tokens: QuerySet[APIToken]) -> None:
        allowed = list(tokens.filter(user__in=privileges.manageable_users(staff_of(request))))
        for token in allowed:
            token.revoke()
            self.log_change(request, token, _("Revoked."))
        self.message_user(request, _("Tokens revoked: %d.") % len(allowed))
        if tokens.exclude(pk__in=[token.pk for token in allowed]).exists():
            self.message_user(request, _("Tokens of accounts that outrank yours were left as they are."), "warning")

    def accounts(self, request: HttpRequest) -> QuerySet[User]:
        return privileges.token_holders(staff_of(request))

    def get_changeform_initial_data(self, request: HttpRequest) -> dict[str, Any]:
        return {"user": request.user.get_username()} | super().get_changeform_initial_data(request)

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        if change:
            obj.save()
            return
        obj.shown_once = once_for(request, lambda: self._issue(request, obj))

    def _issue(self, request: HttpRequest, wanted: APIToken) -> str:
        token = APIToken.objects.issue(wanted.user, wanted.name, wanted.expires_at)
        super().log_addition(request, APIToken.objects.get(digest=digest_of(token)), [{"added": {}}])
        return token

    def log_addition(self, request: HttpRequest, obj: Any, message: Any) -> Any:
        """Left to `_issue`, which a repeat does not run."""

    def response_add(self, request: HttpRequest, obj: Any, post_url_continue: str | None = None) -> HttpResponse:
        if not APIToken.objects.working(obj.shown_once):  # on a late reload
            self.message_user(request, _("That token has since been revoked, or has expired."), "warning")
            return redirect("admin:accounts_apitoken_changelist")
        # A page and not the usual redirect with a message, which would carry the token in a cookie.
        context = {"title": _("New API token"), "holder": obj.user, "token": obj.shown_once}
        return admin_page(request, self.model, "admin/accounts/apitoken/issued.html", context)
