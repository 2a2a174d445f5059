"""How django-allauth logs people in here."""

import logging
from functools import cache
from typing import Any

from allauth.account.adapter import DefaultAccountAdapter
from allauth.core import ratelimit
from django.conf import settings
from django.contrib import messages
from django.core.exceptions import ImproperlyConfigured, PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.crypto import constant_time_compare, salted_hmac
from django.utils.translation import gettext as _

from chatproject.accounts.models import User

logger = logging.getLogger(__name__)

KNOWN_BROWSER_COOKIE = "known_browser"
KNOWN_BROWSER_SECONDS = 365 * 24 * 3600


class AccountAdapter(DefaultAccountAdapter):
    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return False

    def get_client_ip(self, request: HttpRequest) -> str:
        if "X-Forwarded-For" in request.headers and not settings.ALLAUTH_TRUSTED_PROXY_COUNT:
            _warn_once("X-Forwarded-For is ignored. If this server is behind a proxy, set TRUSTED_PROXY_COUNT.")
        try:
            return super().get_client_ip(request)
        except (ImproperlyConfigured, PermissionDenied):
            _warn_once("X-Forwarded-For holds fewer addresses than TRUSTED_PROXY_COUNT, and is ignored.")
            return request.META.get("REMOTE_ADDR", "")

    def pre_authenticate(self, request: HttpRequest, **credentials: Any) -> None:
        """A browser that has logged in to this account before has its own allowance, which no stranger can use up."""
        username = credentials["username"]
        is_known = constant_time_compare(request.COOKIES.get(KNOWN_BROWSER_COOKIE, ""), _browser_mark(username))
        if not (is_known and ratelimit.consume(request, action="login_from_known_browser", key=username)):
            super().pre_authenticate(request, **credentials)

    def post_login(self, request: HttpRequest, user: User, **kwargs: Any) -> HttpResponse:
        response = super().post_login(request, user, **kwargs)
        mark, secure = _browser_mark(user.username), request.is_secure()
        response.set_cookie(
            KNOWN_BROWSER_COOKIE, mark, KNOWN_BROWSER_SECONDS, secure=secure, httponly=True, samesite="Lax"
        )
        return response

    def respond_user_inactive(self, request: HttpRequest, user: User) -> HttpResponse:
        messages.error(request, _("This account has been deactivated."))
        return redirect("login")

    def add_message(self, *args: Any, **kwargs: Any) -> None:
        """Nobody needs telling that they have logged in."""


def _browser_mark(username: str) -> str:
    return salted_hmac(KNOWN_BROWSER_COOKIE, username, algorithm="sha256").hexdigest()


@cache
def _warn_once(message: str) -> None:
    logger.warning(message)
