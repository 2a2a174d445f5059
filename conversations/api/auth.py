"""Who is calling: a bearer token, or a login cookie with Django's CSRF header."""

import asyncio

from django.conf import settings
from django.contrib.auth import get_user
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils.crypto import salted_hmac
from ninja.errors import HttpError
from ninja.security import HttpBearer
from ninja.utils import check_csrf

from chatproject.accounts.models import APIToken, User
from chatproject.core.database import query

UNAUTHENTICATED = "Send a valid token as `Authorization: Bearer TOKEN`."
USER_HEADER = "X-Page-User"  # sent by the chat page's script


class APIRequest(HttpRequest):
    auth: User


class TokenOrCookie(HttpBearer):
    async def __call__(self, request: HttpRequest) -> User | None:
        if token := bearer_token(request.headers.get("Authorization", "")):
            return await self.authenticate(request, token)
        user = await logged_in_user(request) if request.COOKIES else None
        if not user:
            return None
        if await asyncio.to_thread(check_csrf, request):  # off the loop, since it parses an upload
            raise HttpError(403, "A call with a login cookie needs Django's CSRF token in the X-CSRFToken header.")
        return user

    async def authenticate(self, request: HttpRequest, token: str) -> User | None:
        return await query(APIToken.objects.user_for, token)


def ask_for_login(request: HttpRequest, next_url: str) -> HttpResponse:
    """For a route that takes a token or a cookie, and got neither. A program cannot use the login page."""
    if "Authorization" in request.headers:
        return JsonResponse({"error": "The token is not valid."}, status=401, headers={"WWW-Authenticate": "Bearer"})
    return redirect_to_login(next_url)


def bearer_token(authorization: str) -> str:
    scheme, _, token = authorization.strip().partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def is_our_origin(origin: str, host: str) -> bool:
    """The port counts too. Cookies ignore it, so another app on the same machine would get ours."""
    return origin in settings.CSRF_TRUSTED_ORIGINS or origin in (f"http://{host}", f"https://{host}")


async def logged_in_user(request: HttpRequest) -> User | None:
    """Unlike `request.auser()`, this leaves no database connection open for the length of a stream."""
    user = await query(get_user, request)
    request.user = user
    return page_owner(request)


def page_owner(request: HttpRequest) -> User | None:
    """Who is logged in, unless the request is from a tab that has been open since before they were."""
    user = request.user
    if not isinstance(user, User):
        return None
    if USER_HEADER in request.headers and request.headers[USER_HEADER] != user_key(user):
        return None
    return user


def user_key(user: User) -> str:
    """Names a user to the browser. Ids repeat from one installation to the next at the same address."""
    return salted_hmac("conversations.pages", str(user.pk), algorithm="sha256").hexdigest()[:16]
