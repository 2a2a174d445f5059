"""The pages for people who are not logged in yet."""

import contextvars
import threading
from typing import Any

from allauth.account import views as allauth_views
from allauth.account.utils import perform_login
from allauth.core import ratelimit
from django.conf import settings
from django.contrib import messages
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters

from chatproject.accounts import links
from chatproject.accounts.forms import ForgottenPasswordForm, LoginForm, SetPasswordForm


class LoginView(allauth_views.LoginView):
    form_class = LoginForm

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        ways_in = {
            "has_oidc": bool(settings.OIDC_ISSUER),
            "oidc_label": settings.OIDC_BUTTON_LABEL,
            "can_reset": links.is_self_service_on(),
        }
        return super().get_context_data(**kwargs) | ways_in


def admin_login(request: HttpRequest) -> HttpResponse:
    """Stands in for the admin's own form, which is not throttled."""
    if request.user.is_authenticated and not request.user.is_staff:
        raise PermissionDenied
    return redirect_to_login(request.GET.get("next") or reverse("admin:index"))


@never_cache
def forgot_password(request: HttpRequest) -> HttpResponse:
    if not links.is_self_service_on():
        raise Http404
    form = ForgottenPasswordForm(request.POST or None)
    if form.is_valid():
        email = form.cleaned_data["email"]
        if ratelimit.consume(request, action="reset_password", key=email.casefold()):
            for user in form.get_users(email):
                _send_unawaited(links.issue(request, user))
            messages.success(request, _("If an account has that address, a link is on its way. It works for an hour."))
            return redirect("login")
        form.add_error(None, _("Too many links have been asked for. Try again later."))
    return render(request, "account/forgot_password.html", {"form": form})


@never_cache
@sensitive_post_parameters()
def set_password(request: HttpRequest) -> HttpResponse:
    """The first page posts the link's fragment back, and the second asks for the password."""
    if request.method != "POST":
        return render(request, "account/open_link.html")
    secret = request.POST.get("link", "").rpartition("#")[2].strip()
    if link := links.find(secret):
        form = SetPasswordForm(link.user, request.POST if "new_password1" in request.POST else None)
        if not form.is_valid():
            return render(request, "account/set_password.html", {"form": form, "secret": secret, "person": link.user})
        if links.redeem(link, form.cleaned_data["new_password1"]):
            return perform_login(request, link.user)
    return render(request, "account/dead_link.html")


def _send_unawaited(link: links.IssuedLink) -> None:
    """The time that sending takes would tell a stranger that the address has an account."""
    threading.Thread(target=contextvars.copy_context().run, args=[links.send, link]).start()
