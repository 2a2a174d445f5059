"""Admin pages that take secrets and never show them."""

from collections.abc import Mapping
from copy import copy
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.utils.decorators import method_decorator
from django.utils.translation import gettext_lazy as _
from django.views.decorators.debug import sensitive_post_parameters

from agents.admin.sealed_secrets import seal, unseal
from chatproject.admin.edits import GuardsEdits
from chatproject.core.masking import MASK

SEALED_FIELD = "_typed_secrets"
RETYPE = _("What you typed here is not shown or saved. Enter it again.")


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


class HoldsSecrets(GuardsEdits):
    """For an admin whose form is a WriteOnlyForm."""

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
        return super().changeform_view(request, *args, **kwargs)

    def render_change_form(self, request: HttpRequest, context: Any, *args: Any, **kwargs: Any) -> HttpResponse:
        form = context["adminform"].form
        if form.is_bound:
            context["typed_secrets"] = form.hide_secrets()
        return super().render_change_form(request, context, *args, **kwargs)
