"""The admin's pages for deleting things that a great many rows can depend on."""

from typing import Any

from django.contrib import admin, messages
from django.contrib.admin.helpers import ACTION_CHECKBOX_NAME
from django.contrib.admin.options import IS_POPUP_VAR
from django.contrib.admin.utils import model_ngettext, unquote
from django.contrib.auth import get_permission_codename
from django.core.exceptions import PermissionDenied
from django.db.models import Count, Max, Model, ProtectedError, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.text import capfirst
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from chatproject.admin.pages import admin_page
from chatproject.core import deletion

NAMED_ROWS = 20  # of those that were selected; the others are only counted


class DeletesInBatches(admin.ModelAdmin):
    """In place of Django's pages, which list every dependent row and delete them all in one transaction."""

    def delete_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> HttpResponse:
        obj = self.get_object(request, unquote(object_id))
        if not self.has_delete_permission(request, obj):
            raise PermissionDenied
        if obj is None:  # as after a second click
            messages.info(request, _("That %(name)s has been deleted already.") % {"name": self.opts.verbose_name})
            return redirect(f"admin:{self.opts.app_label}_{self.opts.model_name}_changelist")
        rows = self.model._base_manager.filter(pk=obj.pk)
        if page := self._ask_or_delete(request, rows, is_confirmed=request.method == "POST"):
            return page
        return self.response_delete(request, str(obj), obj.pk)

    def get_actions(self, request: HttpRequest) -> Any:
        actions: Any = super().get_actions(request)
        if "delete_selected" in actions:
            actions["delete_selected"] = self.get_action(DeletesInBatches.delete_selected)
        return actions

    @admin.action(permissions=["delete"], description=gettext_lazy("Delete selected %(verbose_name_plural)s"))
    def delete_selected(self, request: HttpRequest, queryset: QuerySet) -> HttpResponse | None:
        rows = self.model._base_manager.filter(pk__in=queryset.values("pk"))
        total, newest = rows.aggregate(Count("pk"), Max("pk")).values()
        if not total:  # as after a second click
            messages.info(request, _("Those have been deleted already."))
            return None
        rows, selection = rows.filter(pk__lte=newest), f"{total}:{newest}"
        select_across = request.POST.get("select_across", "0")
        is_confirmed = "post" in request.POST
        # "Select all" comes as a filter, which may match other rows by the time it is confirmed.
        if is_confirmed and select_across != "0" and request.POST.get("selection") != selection:
            changed = _("The selection has changed, or its deletion is already under way. This is what it holds now.")
            messages.warning(request, changed)
            is_confirmed = False
        hidden_inputs = [(ACTION_CHECKBOX_NAME, key) for key in request.POST.getlist(ACTION_CHECKBOX_NAME)]
        hidden_inputs += [("action", "delete_selected"), ("select_across", select_across), ("selection", selection)]
        if page := self._ask_or_delete(request, rows, is_confirmed, hidden_inputs):
            return page
        done = _("Successfully deleted %(count)d %(items)s.")
        messages.success(request, done % {"count": total, "items": model_ngettext(self.opts, total)})
        return None

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        """As Django's, from a queryset: some names, the counts, the missing permissions, and what is in the way."""
        counts = deletion.count(objs)
        lacking = {model._meta.verbose_name for model in counts.deleted if not self._may_delete(request, model)}
        if not all(self.has_delete_permission(request, obj) for obj in objs.iterator()):
            lacking.add(self.opts.verbose_name)
        shown = {
            model._meta.verbose_name_plural: number
            for model, number in counts.deleted.items()
            if self._is_known_to_staff(model)
        }
        protected = [
            f"{capfirst(model._meta.verbose_name_plural)}: {number}" for model, number in counts.protecting.items()
        ]
        return [str(obj) for obj in objs[:NAMED_ROWS]], shown, lacking, protected

    def delete_queryset(self, request: HttpRequest, queryset: QuerySet) -> None:
        for batch in deletion.batches(queryset):
            chosen = list(batch)
            self.log_deletions(request, chosen)  # type: ignore[arg-type]
            deletion.delete_in_batches(self.model._base_manager.filter(pk__in=[obj.pk for obj in chosen]))

    def _ask_or_delete(
        self, request: HttpRequest, rows: QuerySet, is_confirmed: bool, hidden_inputs: Any = ()
    ) -> HttpResponse | None:
        """Returns nothing once the rows are deleted."""
        names, counts, lacking, protected = self.get_deleted_objects(rows, request)
        if is_confirmed and lacking:
            raise PermissionDenied
        if is_confirmed and not protected:
            try:
                self.delete_queryset(request, rows)
            except ProtectedError:
                messages.error(request, _("It came into use just now, so it was switched off and not deleted."))
                return redirect(request.get_full_path())
            return None
        context = {
            "title": _("Cannot delete") if lacking or protected else _("Delete"),
            "names": names,
            "unnamed_count": rows.count() - len(names),
            "model_count": counts.items(),
            "perms_lacking": sorted(map(str, lacking)),
            "protected": protected,
            "what_stays": [line for rule in deletion.rules[self.model] for line in rule.what_stays(rows)],
            "hidden_inputs": hidden_inputs,
            "is_popup": IS_POPUP_VAR in request.GET,
            "preserved_filters": self.get_preserved_filters(request),
        }
        return admin_page(request, self.model, "admin/deletion.html", context)

    def _may_delete(self, request: HttpRequest, model: type[Model]) -> bool:
        """A model without a page and a permission of its own is a part of whatever it belongs to."""
        opts = model._meta
        if model is self.model or not self.admin_site.is_registered(model) or "delete" not in opts.default_permissions:
            return True
        return request.user.has_perm(f"{opts.app_label}.{get_permission_codename('delete', opts)}")

    def _is_known_to_staff(self, model: type[Model]) -> bool:
        """Internal tables have no name of their own. Of links between rows, only those of the chosen rows matter."""
        if model._meta.auto_created:
            return any(field.related_model is self.model for field in model._meta.fields)
        return "verbose_name_plural" in model._meta.original_attrs
