"""The admin's pages for invitations and password links."""

from typing import Any, cast

from django import forms
from django.conf import settings
from django.contrib import admin, messages
from django.contrib.auth.forms import UsernameField
from django.contrib.auth.hashers import make_password
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.template.response import TemplateResponse
from django.urls import URLPattern, path
from django.utils.translation import gettext as _

from chatproject.accounts import links, privileges
from chatproject.accounts.models import User


def staff_of(request: HttpRequest) -> User:
    return cast(User, request.user)  # the admin lets no anonymous user in


class InvitationForm(forms.ModelForm):
    class Meta:
        model = User
        fields = ["username", "email", "groups"]
        field_classes = {"username": UsernameField}
        widgets = {"groups": forms.CheckboxSelectMultiple}
        help_texts = {"groups": ""}

    def __init__(self, staff: User, data: Any) -> None:
        super().__init__(data, instance=User(password=make_password(None)))
        groups = cast(forms.ModelMultipleChoiceField, self.fields["groups"])
        groups.queryset = privileges.manageable_groups(staff).order_by("name")

    def clean_username(self) -> str:
        username = self.cleaned_data["username"]
        if User.objects.filter(username__iexact=username).exists():
            raise self.instance.unique_error_message(User, ["username"])
        return username


class PasswordLinks(admin.ModelAdmin):
    def get_urls(self) -> list[URLPattern]:
        guarded = self.admin_site.admin_view
        return [
            path("invite/", guarded(self.invite), name="accounts_user_invite"),
            path("<int:user_id>/link/", guarded(self.give_link), name="accounts_user_link"),
            *super().get_urls(),
        ]

    def invite(self, request: HttpRequest) -> HttpResponse:
        if not (self.has_add_permission(request) and self.has_change_permission(request)):
            raise PermissionDenied
        form = InvitationForm(staff_of(request), request.POST or None)
        if not form.is_valid():
            return self._page(request, "invite", _("Invite a person"), form=form)
        with transaction.atomic():
            user = form.save()
            self.log_addition(request, user, _("Invited."))
            link = links.issue(request, user, staff_of(request))
        return self._deliver(request, link)

    def give_link(self, request: HttpRequest, user_id: int) -> HttpResponse:
        user = get_object_or_404(User, pk=user_id)
        if not privileges.may_give_link(staff_of(request), user):
            raise PermissionDenied
        if request.method != "POST":
            return self._page(request, "give_link", _("Password link"), person=user)
        self.log_change(request, user, _("Made a password link."))
        return self._deliver(request, links.issue(request, user, staff_of(request)))

    def _deliver(self, request: HttpRequest, link: links.IssuedLink) -> HttpResponse:
        if settings.EMAIL_URL and link.user.email:
            if links.send(link):
                messages.success(request, _("The link was sent to %s.") % link.user.email)
                return redirect("admin:accounts_user_change", link.user.pk)
            messages.warning(request, _("The email could not be sent. Pass the link on yourself, and check EMAIL_URL."))
        # A page and not a redirect with a message, which would carry the link in a cookie.
        return self._page(request, "link", _("Password link"), link=link)

    def _page(self, request: HttpRequest, name: str, title: str, **context: Any) -> HttpResponse:
        context |= {"title": title, "opts": self.opts, "sends_email": bool(settings.EMAIL_URL)}
        return TemplateResponse(
            request, f"admin/accounts/user/{name}.html", self.admin_site.each_context(request) | context
        )
