from typing import Any, cast

from django.contrib import admin
from django.contrib.auth import admin as auth_admin
from django.contrib.auth.models import Group, Permission
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.utils.translation import gettext as _

from chatproject.accounts import privileges
from chatproject.accounts.models import APIToken, User


def staff_of(request: HttpRequest) -> User:
    return cast(User, request.user)  # the admin lets no anonymous user in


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
class UserAdmin(GrantsOwnPrivileges, auth_admin.UserAdmin):
    list_display = ["username", "email", "first_name", "last_name", "is_active", "is_staff", "is_superuser"]

    def may_manage(self, staff: User, obj: User) -> bool:
        return privileges.manageable_users(staff).contains(obj)

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        return ["last_login", "date_joined", *([] if staff_of(request).is_superuser else ["is_superuser"])]


admin.site.unregister(Group)


@admin.register(Group)
class GroupAdmin(GrantsOwnPrivileges, auth_admin.GroupAdmin):
    def may_manage(self, staff: User, obj: Group) -> bool:
        return privileges.manageable_groups(staff).contains(obj)


@admin.register(APIToken)
class APITokenAdmin(WithinOwnPrivileges):
    list_display = ["__str__", "user", "prefix", "created_at"]
    list_select_related = ["user"]
    search_fields = ["name", "prefix", "user__username"]
    ordering = ["-created_at"]

    def may_manage(self, staff: User, obj: APIToken) -> bool:
        return privileges.manageable_users(staff).contains(obj.user)

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        return ["user", "prefix", "created_at"] if obj else []

    def formfield_for_foreignkey(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        staff = staff_of(request)
        holders = privileges.token_holders(staff).order_by("username")
        return super().formfield_for_foreignkey(db_field, request, queryset=holders, initial=staff, **kwargs)

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        if change:
            obj.save()
            return
        obj.shown_once = APIToken.objects.issue(obj.user, obj.name)
        obj.pk = obj.user.api_tokens.latest("pk").pk
        obj.refresh_from_db()

    def response_add(self, request: HttpRequest, obj: Any, post_url_continue: str | None = None) -> HttpResponse:
        # A page and not the usual redirect with a message, which would carry the token in a cookie.
        context = {"title": _("New API token"), "opts": self.opts, "holder": obj.user, "token": obj.shown_once}
        return TemplateResponse(
            request, "admin/accounts/apitoken/issued.html", self.admin_site.each_context(request) | context
        )
