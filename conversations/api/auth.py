"""Who is calling: a bearer token, or a login cookie with Django's CSRF header."""

from django.contrib.auth import get_user
from django.http import HttpRequest
from ninja.errors import HttpError
from ninja.security import HttpBearer
from ninja.utils import check_csrf

from agents.database import query
from chatproject.accounts.models import APIToken, User


class APIRequest(HttpRequest):
    auth: User


class TokenOrCookie(HttpBearer):
    async def __call__(self, request: HttpRequest) -> User | None:
        scheme, _, token = request.headers.get("Authorization", "").strip().partition(" ")
        if scheme.lower() == self.openapi_scheme:
            return await self.authenticate(request, token.strip())
        user = await logged_in_user(request)
        if user and check_csrf(request):
            raise HttpError(403, "A call with a login cookie needs Django's CSRF token in the X-CSRFToken header.")
        return user

    async def authenticate(self, request: HttpRequest, token: str) -> User | None:
        return await query(APIToken.objects.user_for, token)


async def logged_in_user(request: HttpRequest) -> User | None:
    """Unlike `request.auser()`, this leaves no database connection open for the length of a stream."""
    user = await query(get_user, request)
    request.user = user
    return user if isinstance(user, User) else None
