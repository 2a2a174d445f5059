"""What the pages of LLM configs and MCP services share."""

from collections.abc import Mapping
from copy import copy
from typing import Any
from urllib.parse import urlsplit

from django import forms
from django.contrib import admin, messages
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import resolve, reverse
from django.utils.decorators import method_decorator
from django.utils.html import format_html_join
from django.utils.text import capfirst
from django.utils.translation import gettext_lazy as _
from django.views.decorators.debug import sensitive_post_parameters

from agents import dependencies
from agents.admin.sealed_secrets import seal, unseal
from chatproject.admin.edits import GuardsEdits
from chatproject.core.masking import MASK

SEALED_FIELD = "_typed_secrets"
RETYPE = _("What you typed here is not shown or saved. Enter it again.")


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
    """A form that comes back unsaved does not show the secrets typed into it. It carries them sealed instead."""

    user: Any  # the admin sets it

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.lost_secrets: list[str] | None = []  # None: all of them
        if sealed := self.data.get(self.add_prefix(SEALED_FIELD)):
            self._restore_secrets(unseal(sealed, self.user))

    def masked(self, texts: Mapping[str, Any]) -> dict[str, str]:
        """What to show in place of each text, for the fields that may hold secrets."""
        raise NotImplementedError

    def stored_secrets(self) -> dict[str, Any]:
        """For each of those fields, what is stored behind it."""
        raise NotImplementedError

    def note_stored(self, name: str) -> None:
        self.fields[name].widget.attrs["placeholder"] = _("Stored. Leave this empty to keep it.")

    def hide_secrets(self) -> str:
        """Masks the input, and returns it sealed. A field with an error has to be typed again."""
        hidden = {}
        shown: Any = copy(self.data)
        texts = {name: self.data.get(self.add_prefix(name), "") for name in self.fields}
        for name, text in self.masked(texts).items():
            typed, shown[self.add_prefix(name)] = texts.get(name, ""), text
            if name not in self.fields or text.split() == typed.split():
                continue
            if self.has_error(name):
                self.add_error(name, RETYPE)
            else:
                hidden[name] = {"shown": text, "typed": typed}
                self.fields[name].widget.attrs["placeholder"] = MASK
                self[name].help_text = _("What you typed here is hidden, and kept if you leave it as it is.")
        self.data = shown
        return seal(hidden, self.user) if hidden else ""

    def clean(self) -> None:
        super().clean()
        if self.lost_secrets is None:
            self.add_error(None, _("The secrets that you typed earlier have expired. Enter them again."))
        for name in self.lost_secrets or ():
            self.add_error(name, RETYPE)

    def _restore_secrets(self, hidden: dict[str, dict[str, str]] | None) -> None:
        if hidden is None:
            self.lost_secrets = None
            return
        data: Any = copy(self.data)
        self.lost_secrets = []
        for name, texts in hidden.items():
            sent = data.get(self.add_prefix(name), "")
            if sent.split() == texts["shown"].split():
                data[self.add_prefix(name)] = texts["typed"]
            elif MASK in sent:  # which would stand for the stored secret, and not for the typed one
                self.lost_secrets.append(name)
        self.data = data


class ConnectionAdmin(GuardsEdits):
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

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        if obj and not self.has_change_permission(request, obj):
            return forms.modelform_factory(self.model, fields=[])
        form_class = super().get_form(request, obj, change, **kwargs)  # a new class each time
        form_class.user = request.user
        return form_class

    def unshown_state(self, form: WriteOnlyForm) -> dict[str, Any]:
        return form.stored_secrets()

    def masked(self, form: WriteOnlyForm, texts: dict[str, str]) -> dict[str, str]:
        return form.masked(texts)

    @method_decorator(sensitive_post_parameters())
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
        form = context["adminform"].form
        if form.is_bound:
            context["typed_secrets"] = form.hide_secrets()
        context["testable"] = self.has_change_permission(request)
        return super().render_change_form(request, context, *args, **kwargs)

    @admin.action(description=_("Test selected %(verbose_name_plural)s"), permissions=["change"])
    def test_selected(self, request: HttpRequest, queryset: Any) -> None:
        for obj in queryset:
            if self.has_change_permission(request, obj):
                self.test(request, obj)
            else:
                messages.error(request, _("You do not have permission to test “%s”.") % obj)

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

    def save_model(self, request: Any, obj: Any, form: Any, change: bool) -> None:
        request.earlier_problems = dependencies.problems_before_a_change()
        super().save_model(request, obj, form, change)

    def save_related(self, request: Any, form: Any, formsets: Any, change: bool) -> None:
        super().save_related(request, form, formsets, change)
        warn_of_problems(request, request.earlier_problems)

    def delete_model(self, request: HttpRequest, obj: Any) -> None:
        self.delete_queryset(request, self.model.objects.filter(pk=obj.pk))

    def delete_queryset(self, request: HttpRequest, queryset: Any) -> None:
        earlier = dependencies.problems_before_a_change()
        super().delete_queryset(request, queryset)
        warn_of_problems(request, earlier)


def warn_of_problems(request: HttpRequest, earlier: list[dependencies.Problem]) -> None:
    for problem in dependencies.problems_since(earlier):
        messages.warning(request, str(problem))
