"""The admin's page for joining two accounts."""

from typing import Any

from django import forms
from django.contrib import messages
from django.core.exceptions import PermissionDenied, ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern, path
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from chatproject.accounts import joining, privileges
from chatproject.accounts.account_field import AccountField
from chatproject.accounts.admin_pages import UserPages, staff_of
from chatproject.accounts.models import User
from chatproject.core.repeats import once_for


class JoinForm(forms.Form):
    other = AccountField(label=gettext_lazy("Account to move"))

    def __init__(self, staff: User, kept: User, data: Any) -> None:
        super().__init__(data)
        field: Any = self.fields["other"]
        field.offer(privileges.joinable_users(staff).exclude(pk__in=[kept.pk, staff.pk]))


class Joins(UserPages):
    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(self.join)
        return [path("<int:user_id>/join/", view, name="accounts_user_join"), *super().get_urls()]

    def join(self, request: HttpRequest, user_id: int) -> HttpResponse:
        """Choosing the other account is a GET, which shows both. The POST joins them."""
        staff, kept = staff_of(request), get_object_or_404(User, pk=user_id)
        if not privileges.joinable_users(staff).contains(kept):
            raise PermissionDenied
        form = JoinForm(staff, kept, request.POST or request.GET or None)
        if request.method == "POST":
            try:
                messages.success(request, once_for(request, lambda: self._join(request, kept, form)))
                return redirect("admin:accounts_user_change", kept.pk)
            except ValidationError as error:
                messages.error(request, error.message)
        other = form.cleaned_data["other"] if form.is_valid() else None
        return self.page(request, "join", _("Join two accounts"), form=form, kept=kept, other=other, both=[kept, other])

    def _join(self, request: HttpRequest, kept: User, form: JoinForm) -> str:
        if not form.is_valid():
            raise ValidationError(_("Choose two active accounts that do not outrank yours."))
        other = form.cleaned_data["other"]
        joining.join(staff_of(request), kept, other)
        done = _("“%(other)s” is joined to “%(kept)s”.") % {"other": other, "kept": kept}
        self.log_change(request, kept, done)
        return done
