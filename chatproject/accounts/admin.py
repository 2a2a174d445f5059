from typing import Any

from allauth.account.models import EmailAddress
from allauth.socialaccount.models import SocialAccount, SocialApp, SocialToken
from django.contrib import admin
from django.contrib.auth import admin as auth_admin
from django.contrib.auth.models import Group, Permission
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from chatproject.accounts import privileges
from chatproject.accounts.link_admin import PasswordLinks, staff_of
from chatproject.accounts.models import APIToken, User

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
class UserAdmin(GrantsOwnPrivileges, PasswordLinks, auth_admin.UserAdmin):
    list_display = ["username", "email", "first_name", "last_name", "is_active", "is_staff", "is_superuser"]

    def may_manage(self, staff: User, obj: User) -> bool:
        return privileges.manageable_users(staff).contains(obj)

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        fixed = ["last_login", "date_joined", "provider_groups"]
        return fixed if staff_of(request).is_superuser else [*fixed, "is_superuser"]

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        fieldsets = super().get_fieldsets(request, obj)
        if obj and obj.provider_groups.exists():
            return [*fieldsets, (_("Single sign-on"), {"fields": ["provider_groups"]})]
        return fieldsets

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        super().save_related(request, form, formsets, change)
        # A group that is taken away here and later given back has been given by hand.
        user = form.instance
        user.provider_groups.remove(*user.provider_groups.exclude(user=user))


admin.site.unregister(Group)


@admin.register(Group)
class GroupAdmin(GrantsOwnPrivileges, auth_admin.GroupAdmin):
    def may_manage(self, staff: User, obj: Group) -> bool:
        return privileges.manageable_groups(staff).contains(obj)


@admin.register(APIToken)
class APITokenAdmin(WithinOwnPrivileges):
    list_display = ["__str__", "user", "prefix", "created_at", "last_used_at", "expires_at", "revoked_at"]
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

    def formfield_for_foreignkey(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        staff = staff_of(request)
        holders = privileges.token_holders(staff).order_by("username")
        return super().formfield_for_foreignkey(db_field, request, queryset=holders, initial=staff, **kwargs)

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        if change:
            obj.save()
            return
        obj.shown_once = APIToken.objects.issue(obj.user, obj.name, obj.expires_at)
        obj.pk = obj.user.api_tokens.latest("pk").pk
        obj.refresh_from_db()

    def response_add(self, request: HttpRequest, obj: Any, post_url_continue: str | None = None) -> HttpResponse:
        # A page and not the usual redirect with a message, which would carry the token in a cookie.
        context = {"title": _("New API token"), "opts": self.opts, "holder": obj.user, "token": obj.shown_once}
        return TemplateResponse(
            request, "admin/accounts/apitoken/issued.html", self.admin_site.each_context(request) | context
        )
