"""The admin's pages for people who have signed in at the provider and wait for an account."""

from typing import Any

from django import forms
from django.contrib import messages
from django.core.exceptions import PermissionDenied, ValidationError
from django.core.paginator import Paginator
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern, path
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from chatproject.accounts import identities, privileges
from chatproject.accounts.account_field import AccountField
from chatproject.accounts.admin_pages import UserPages, staff_of
from chatproject.accounts.models import Applicant, User
from chatproject.core.repeats import once_for


class AdmissionForm(forms.Form):
    account = AccountField(
        label=gettext_lazy("Account"),
        required=False,
        empty_label=gettext_lazy("A new account"),
        help_text=gettext_lazy("Choose an existing account only if it is this person’s. They get all that it holds."),
    )

    def __init__(self, staff: User, data: Any) -> None:
        super().__init__(data)
        field: Any = self.fields["account"]
        field.offer(privileges.manageable_users(staff).filter(is_active=True))


class Applicants(UserPages):
    def get_urls(self) -> list[URLPattern]:
        guarded = self.admin_site.admin_view
        return [
            path("waiting/", guarded(self.applicants), name="accounts_user_waiting"),
            path("waiting/<int:applicant_id>/", guarded(self.applicant), name="accounts_user_applicant"),
            *super().get_urls(),
        ]

    def applicants(self, request: HttpRequest) -> HttpResponse:
        if not privileges.may_add_users(staff_of(request)):
            raise PermissionDenied
        wanted = request.GET.get("q", "").replace("\0", "").strip()
        found = Applicant.objects.filter(Q(email__icontains=wanted) | Q(username__icontains=wanted))
        shown = Paginator(found.order_by("-last_tried_at"), self.list_per_page).get_page(request.GET.get("page"))
        return self.page(request, "waiting", _("Waiting for admission"), rows=shown, wanted=wanted)

    def applicant(self, request: HttpRequest, applicant_id: int) -> HttpResponse:
        if not privileges.may_add_users(staff_of(request)):
            raise PermissionDenied
        applicants = Applicant.objects.filter(pk=applicant_id)
        if "turn_away" in request.POST:
            applicants.delete()
            messages.success(request, _("The request is removed."))
            return redirect("admin:accounts_user_waiting")
        form = AdmissionForm(staff_of(request), request.POST or None)
        if form.is_valid():
            try:
                user_id = once_for(request, lambda: self._admit(request, applicant_id, form.cleaned_data["account"]))
            except ValidationError as error:
                messages.error(request, error.message)
                return redirect("admin:accounts_user_waiting")
            messages.success(request, _("Admitted. They can log in with single sign-on now."))
            return redirect("admin:accounts_user_change", user_id)
        if not (applicant := applicants.first()):
            messages.warning(request, _("That person is no longer waiting."))
            return redirect("admin:accounts_user_waiting")
        namesakes = User.objects.at_address(applicant.email)
        return self.page(request, "applicant", _("Admit a person"), applicant=applicant, form=form, namesakes=namesakes)

    def _admit(self, request: HttpRequest, applicant_id: int, account: User | None) -> int:
        user = identities.admit(applicant_id, account)
        if account:
            self.log_change(request, user, _("Connected to single sign-on."))
        else:
            self.log_addition(request, user, _("Admitted."))
        return user.pk
