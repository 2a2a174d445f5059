"""Signing in at an OpenID Connect provider. django-allauth runs the flow, with state and PKCE."""

import logging
from typing import Any

import jwt
from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter, get_adapter
from allauth.socialaccount.models import SocialAccount, SocialApp, SocialLogin, SocialToken
from allauth.socialaccount.providers.oauth2.client import OAuth2Error
from allauth.socialaccount.providers.oauth2.views import OAuth2CallbackView
from allauth.socialaccount.providers.openid_connect.provider import OpenIDConnectProvider
from allauth.socialaccount.providers.openid_connect.views import OpenIDConnectOAuth2Adapter
from django.conf import settings
from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET
from requests import RequestException

from chatproject.accounts import identities

logger = logging.getLogger(__name__)

CLOCK_SKEW_SECONDS = 60
# KeyError: the provider's discovery document or token response lacks something that the protocol requires.
FAILURES = (RequestException, OAuth2Error, jwt.PyJWTError, KeyError)


class Flow(OpenIDConnectOAuth2Adapter):
    def get_callback_url(self, request: HttpRequest, app: SocialApp) -> str:
        return request.build_absolute_uri(reverse("oidc_callback"))

    def complete_login(self, request: HttpRequest, app: SocialApp, token: SocialToken, **kwargs: Any) -> SocialLogin:
        claims = self._verified_claims(kwargs["response"]["id_token"])
        if "userinfo_endpoint" in self.openid_config:
            more = self._fetch_user_info(token.token)
            if more["sub"] != claims["sub"]:
                raise OAuth2Error("The user info is about somebody other than the ID token's subject.")
            claims |= more
        identities.admit(app.provider_id, claims)
        account = SocialAccount(provider=app.provider_id, uid=claims["sub"])
        return SocialLogin(account=account, provider=self.get_provider())

    def _verified_claims(self, id_token: str) -> dict[str, Any]:
        """allauth itself checks no signature on a token that came straight from the provider."""
        with get_adapter().get_requests_session() as session:
            keys = jwt.PyJWKSet.from_dict(session.get(self.openid_config["jwks_uri"]).json())
        key_id = jwt.get_unverified_header(id_token).get("kid")
        return jwt.decode(
            id_token,
            keys[key_id] if key_id else keys.keys[0],
            audience=settings.OIDC_CLIENT_ID,
            issuer=[self.provider_id, f"{self.provider_id}/"],
            leeway=CLOCK_SKEW_SECONDS,
            options={"require": ["exp", "sub"]},
        )


class Provider(OpenIDConnectProvider):
    oauth2_adapter_class = Flow

    def get_scope(self) -> list[str]:
        # Some providers send groups only for this scope, and others refuse a scope that they do not know.
        offered = self.get_oauth2_adapter(self.request).openid_config.get("scopes_supported", [])
        return [*super().get_scope(), *(["groups"] if "groups" in offered else [])]


class SocialAdapter(DefaultSocialAccountAdapter):
    def get_provider(self, request: HttpRequest, provider: str = "", client_id: str | None = None) -> Provider:
        """The one from the environment. Its issuer is its id, since a subject is unique only within an issuer."""
        if not settings.OIDC_ISSUER:
            raise Http404
        issuer = settings.OIDC_ISSUER.removesuffix("/.well-known/openid-configuration").rstrip("/")
        app = SocialApp(
            provider=Provider.id,
            provider_id=issuer,
            client_id=settings.OIDC_CLIENT_ID,
            secret=settings.OIDC_CLIENT_SECRET,
            settings={"server_url": issuer, "oauth_pkce_enabled": True},
        )
        return Provider(request, app)

    def on_authentication_error(self, request: HttpRequest, provider: Provider, **details: Any) -> None:
        cause = details["exception"] or request.GET.get("error") or "the attempt is unknown, used or too old"
        raise ImmediateHttpResponse(_failed(request, cause))


@require_GET  # a link and not a form, because the policy's form-action would stop the redirect to the provider
@never_cache
def start(request: HttpRequest) -> HttpResponse:
    wanted = request.GET.get("next", "")
    is_safe = url_has_allowed_host_and_scheme(wanted, {request.get_host()}, request.is_secure())
    try:
        return get_adapter().get_provider(request).redirect(request, "login", wanted if is_safe else None)
    except FAILURES as error:
        return _failed(request, error)


@require_GET
@never_cache
def callback(request: HttpRequest) -> HttpResponse:
    flow = get_adapter().get_provider(request).get_oauth2_adapter(request)
    try:
        return OAuth2CallbackView.adapter_view(flow)(request)
    except FAILURES as error:
        return _failed(request, error)


def _failed(request: HttpRequest, cause: object) -> HttpResponse:
    logger.warning("Single sign-on failed: %.300r", cause)
    messages.error(request, _("Single sign-on did not succeed. Try again, or ask an administrator to check the log."))
    return redirect("login")
