"""What the pages that we add to the admin's Users have in common."""

from typing import Any, cast

from django.contrib import admin
from django.http import HttpRequest, HttpResponse

from chatproject.accounts.models import User
from chatproject.admin.pages import admin_page


def staff_of(request: HttpRequest) -> User:
    return cast(User, request.user)  # the admin lets no anonymous user in


class UserPages(admin.ModelAdmin):
    def page(self, request: HttpRequest, name: str, title: str, **context: Any) -> HttpResponse:
        return admin_page(request, self.model, f"admin/accounts/user/{name}.html", context | {"title": title})
