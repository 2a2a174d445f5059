from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from django.contrib.auth.models import AnonymousUser
from django.http import HttpRequest, HttpResponse
from django.utils.decorators import async_only_middleware
from django.utils.functional import SimpleLazyObject

from chatproject.core.actors import acting

View = Callable[[HttpRequest], Awaitable[HttpResponse]]

_WAYS_IN = {"/admin/": "admin", "/api/": "api", "/login/oidc": "sso"}


@async_only_middleware
def acting_user(get_response: View) -> View:
    """Says whose request this is. The user is looked up only if something is recorded."""

    async def middleware(request: HttpRequest) -> HttpResponse:
        via = next((name for start, name in _WAYS_IN.items() if request.path_info.startswith(start)), "page")
        with acting(SimpleLazyObject(partial(_user_of, request)), via):
            return await get_response(request)

    return middleware


def _user_of(request: HttpRequest) -> Any:
    return getattr(request, "auth", None) or getattr(request, "user", None) or AnonymousUser()
