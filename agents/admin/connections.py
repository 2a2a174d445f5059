"""What the pages of LLM configs, services, embedders and knowledge bases share."""

from typing import Any
from urllib.parse import urlsplit

from django.contrib import admin, messages
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import resolve, reverse
from django.utils.html import format_html_join
from django.utils.text import capfirst
from django.utils.translation import gettext_lazy as _

from agents import dependencies
from agents.admin.write_only import HoldsSecrets
from agents.problems import Problem, problems_before_a_change, problems_since


class KeptWhileInUse(admin.ModelAdmin):
    """Names what uses a row, and refuses to delete the row while anything does."""

    @admin.display(description=_("used by"))
    def used_by(self, obj: Any) -> str:
        users = [*dependencies.users_of(obj), *dependencies.callers_of(obj)]
        return format_html_join("", "<div>{}</div>", ([capfirst(user)] for user in users)) or "-"

    def get_deleted_objects(self, objs: Any, request: Any) -> Any:
        names, counts, lacking, _protected = super().get_deleted_objects(objs, request)
        # Django gives its two confirmation pages no other common way to be told more.
        request.losses = [f"{obj}: {loss}" for obj in objs for loss in dependencies.lost_with(obj)]
        in_use = [f"{obj}: {user}" for obj in objs for user in dependencies.users_of(obj)]
        return names, counts, lacking, in_use


class ConnectionAdmin(KeptWhileInUse, HoldsSecrets):
    """For what holds secrets, can be tested, and cannot be deleted while it is in use."""

    actions = ["test_selected"]
    readonly_fields = ["used_by"]
    summary_fields: Any

    def editable_fieldsets(self, request: HttpRequest, obj: Any) -> Any:
        raise NotImplementedError

    def test(self, request: HttpRequest, obj: Any) -> None:
        """Reports through messages."""
        raise NotImplementedError

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        if obj and not self.has_change_permission(request, obj):
            # A read-only page bypasses the form, and would print the model's fields as they are.
            return [(None, {"fields": [*self.summary_fields, "used_by"]})]
        return self.editable_fieldsets(request, obj)

    def changeform_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        response = super().changeform_view(request, *args, **kwargs)
        # Only here has the save been committed. A test must not hold the database while it waits for a server.
        if self._wants_test(request) and isinstance(response, HttpResponseRedirect):
            saved_id = resolve(urlsplit(response.url).path).kwargs.get("object_id")  # which a second click is told too
            self.test_selected(request, self.get_queryset(request).filter(pk=saved_id))
        return response

    def response_post_save_add(self, request: HttpRequest, obj: Any) -> HttpResponseRedirect:
        return self._to_test(request, obj) or super().response_post_save_add(request, obj)

    def response_post_save_change(self, request: HttpRequest, obj: Any) -> HttpResponseRedirect:
        return self._to_test(request, obj) or super().response_post_save_change(request, obj)

    def _wants_test(self, request: HttpRequest) -> bool:
        return "_test" in request.POST and self.has_change_permission(request)

    def _to_test(self, request: HttpRequest, obj: Any) -> HttpResponseRedirect | None:
        if not self._wants_test(request):
            return None
        return HttpResponseRedirect(reverse(f"admin:agents_{self.opts.model_name}_change", args=[obj.pk]))

    def render_change_form(self, request: HttpRequest, context: Any, *args: Any, **kwargs: Any) -> HttpResponse:
        context["testable"] = self.has_change_permission(request)
        return super().render_change_form(request, context, *args, **kwargs)

    @admin.action(description=_("Test selected %(verbose_name_plural)s"), permissions=["change"])
    def test_selected(self, request: HttpRequest, queryset: Any) -> None:
        for obj in queryset:
            if self.has_change_permission(request, obj):
                self.test(request, obj)
            else:
                messages.error(request, _("You do not have permission to test “%s”.") % obj)

    def save_model(self, request: Any, obj: Any, form: Any, change: bool) -> None:
        request.earlier_problems = problems_before_a_change()
        super().save_model(request, obj, form, change)

    def save_related(self, request: Any, form: Any, formsets: Any, change: bool) -> None:
        super().save_related(request, form, formsets, change)
        warn_of_problems(request, request.earlier_problems)

    def delete_model(self, request: HttpRequest, obj: Any) -> None:
        self.delete_queryset(request, self.model.objects.filter(pk=obj.pk))

    def delete_queryset(self, request: HttpRequest, queryset: Any) -> None:
        earlier = problems_before_a_change()
        super().delete_queryset(request, queryset)
        warn_of_problems(request, earlier)


def warn_of_problems(request: HttpRequest, earlier: list[Problem]) -> None:
    for problem in problems_since(earlier):
        messages.warning(request, str(problem))
