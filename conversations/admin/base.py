from typing import Any

from django.contrib import admin
from django.core.paginator import Page, Paginator
from django.db.models import QuerySet
from django.http import HttpRequest

from chatproject.accounts.models import User

FEW_USERS = 500  # with more, their rows are so many that reading from the newest soon fills a page


class ReadOnly(admin.options.BaseModelAdmin):
    """For records of what happened, which nobody edits."""

    def has_add_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


class KeysFirst(Paginator):
    """Finds a page's ids before its rows, so the database sorts and skips ids, not whole rows with their joins."""

    def page(self, number: int | str) -> Page:
        page: Any = super().page(number)
        rows: Any = self.object_list
        page.object_list = rows.filter(pk__in=list(page.object_list.values_list("pk", flat=True)))
        return page


class LongList(admin.ModelAdmin):
    """For a table that grows with use, to millions of rows."""

    paginator = KeysFirst
    show_full_result_count = False


class SearchedByUser(LongList):
    search_fields = ["user__username"]

    def get_search_results(self, request: HttpRequest, queryset: QuerySet, search_term: str) -> tuple[QuerySet, bool]:
        """Finds the users first. With a join, a database reads every row to learn that a rare name has no more."""
        if not search_term:
            return queryset, False
        by_name = admin.ModelAdmin(User, self.admin_site)
        by_name.search_fields = ["username"]  # type: ignore[misc]
        users, _repeats = by_name.get_search_results(request, User.objects.values_list("pk", flat=True), search_term)
        if len(found := list(users[: FEW_USERS + 1])) <= FEW_USERS:
            return queryset.filter(user__in=found), False
        return super().get_search_results(request, queryset, search_term)
