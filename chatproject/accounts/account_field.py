"""Choosing an account in the admin, among a few or among tens of thousands."""

from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.text import capfirst
from django.utils.translation import gettext_lazy as _

from chatproject.accounts.models import User

MAX_LISTED_ACCOUNTS = 500  # a longer list is of no use, and 50,000 take seconds to draw


class AccountField(forms.ModelChoiceField):
    """An account, chosen from a list or, among many, typed as its username."""

    default_error_messages = {"invalid_choice": _("There is no active account of that name that you may choose.")}

    def __init__(self, **options: Any) -> None:
        super().__init__(User.objects.none(), to_field_name="username", **options)

    def offer(self, accounts: QuerySet[User]) -> None:
        if accounts[MAX_LISTED_ACCOUNTS:].exists():
            hint = _("Username") if self.required else self.empty_label
            self.widget = forms.TextInput({"class": "vTextField", "placeholder": hint})
        self.queryset = accounts.order_by("username")

    def to_python(self, value: Any) -> Any:
        return super().to_python(value.strip() if isinstance(value, str) else value)  # a pasted name often has a space

    def prepare_value(self, value: Any) -> Any:
        if isinstance(value, int):  # a model form begins with the stored id. What was typed is always a text
            value = User.objects.filter(pk=value).first()
        return super().prepare_value(value)


class ChoosesAccount(admin.ModelAdmin):
    """For a model with a `user`."""

    def accounts(self, request: HttpRequest) -> QuerySet[User]:
        raise NotImplementedError

    def formfield_for_dbfield(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        if db_field.name != "user":
            return super().formfield_for_dbfield(db_field, request, **kwargs)
        field = AccountField(label=capfirst(db_field.verbose_name), required=not db_field.blank, **kwargs)
        if db_field.blank:
            field.empty_label = _("Anyone")
        field.offer(self.accounts(request))
        return field
