"""What the pages of LLM configs and MCP services share."""

from collections.abc import Iterable
from copy import copy
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db import models
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import reverse
from django.utils.decorators import method_decorator
from django.utils.translation import gettext_lazy as _
from django.views.decorators.debug import sensitive_post_parameters


class LinesField(forms.CharField):
    """A list of texts, one to a line."""

    widget = forms.Textarea(attrs={"rows": 3, "class": "vLargeTextField"})

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(value) if isinstance(value, list) else value

    def clean(self, value: Any) -> list[str]:
        return _lines(super().clean(value))

    def has_changed(self, initial: Any, data: Any) -> bool:
        return _lines(self.prepare_value(initial) or "") != _lines(data or "")


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.split("\n") if line.strip()]


def text_field(label: Any, help_text: Any = "") -> forms.CharField:
    widget = forms.TextInput(attrs={"class": "vURLField", "autocomplete": "off", "spellcheck": "false"})
    return forms.CharField(label=label, help_text=help_text, required=False, widget=widget)


def secret_field(label: Any, help_text: Any = "") -> forms.CharField:
    # "new-password" keeps a browser from filling in the password of the admin's own login.
    widget = forms.PasswordInput(attrs={"class": "vURLField", "autocomplete": "new-password"})
    return forms.CharField(label=label, help_text=help_text, required=False, widget=widget)


class WriteOnlyForm(forms.ModelForm):
    """A form with errors comes back without the secrets typed into it, and says which must be typed again."""

    def masked_input(self) -> dict[str, str]:
        """What to show in place of each field's input, for the fields that may hold secrets."""
        raise NotImplementedError

    def note_stored(self, name: str) -> None:
        self.fields[name].widget.attrs["placeholder"] = _("Stored. Leave this empty to keep it.")

    def hide_secrets(self) -> None:
        masked = {name: text for name, text in self.masked_input().items() if name in self.fields}
        for name, text in masked.items():
            if text.split() != self.data.get(name, "").split():
                self.add_error(name, _("What you typed here is not shown or saved. Enter it again."))
        shown: Any = copy(self.data)
        for name, text in masked.items():
            shown[name] = text
        self.data = shown


class ConnectionAdmin(admin.ModelAdmin):
    """For what holds secrets, can be tested, and cannot be deleted while it is in use."""

    actions = ["test_selected"]
    summary_fields: Any

    def editable_fieldsets(self, request: HttpRequest, obj: Any) -> Any:
        raise NotImplementedError

    def test(self, request: HttpRequest, obj: Any) -> None:
        """Reports through messages."""
        raise NotImplementedError

    def used_by(self, obj: Any) -> Iterable[models.Model]:
        raise NotImplementedError

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        if obj and not self.has_change_permission(request, obj):
            # A read-only page bypasses the form, and would print the model's fields as they are.
            return [(None, {"fields": self.summary_fields})]
        return self.editable_fieldsets(request, obj)

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        if obj and not self.has_change_permission(request, obj):
            return forms.modelform_factory(self.model, fields=[])
        return super().get_form(request, obj, change, **kwargs)

    @method_decorator(sensitive_post_parameters())
    def changeform_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        response = super().changeform_view(request, *args, **kwargs)
        # Only here has the save been committed. A test must not hold the database while it waits for a server.
        if saved := getattr(request, "saved_for_test", None):
            self.test_selected(request, [saved])
            return HttpResponseRedirect(reverse(f"admin:agents_{self.opts.model_name}_change", args=[saved.pk]))
        return response

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        super().save_model(request, obj, form, change)
        if "_test" in request.POST:
            request.saved_for_test = obj  # type: ignore[attr-defined]

    def render_change_form(self, request: HttpRequest, context: Any, *args: Any, **kwargs: Any) -> HttpResponse:
        form = context["adminform"].form
        if form.is_bound:
            form.hide_secrets()
        return super().render_change_form(request, context | {"testable": True}, *args, **kwargs)

    @admin.action(description=_("Test selected %(verbose_name_plural)s"), permissions=["change"])
    def test_selected(self, request: HttpRequest, queryset: Any) -> None:
        for obj in queryset:
            if self.has_change_permission(request, obj):
                self.test(request, obj)
            else:
                messages.error(request, _("You do not have permission to test “%s”.") % obj)

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        *rest, protected = super().get_deleted_objects(objs, request)
        in_use = [f"{user._meta.verbose_name}: {user}" for obj in objs for user in self.used_by(obj)]
        return *rest, [*protected, *in_use]
