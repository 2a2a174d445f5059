from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.utils.decorators import async_only_middleware

from conversations.api.auth import logged_in_user
from conversations.api.middleware import View


@async_only_middleware
def chosen_language(get_response: View) -> View:
    """Copies the user's choice to Django's language cookie when a page is opened, so no other request looks it up."""
    cookie = settings.LANGUAGE_COOKIE_NAME

    async def middleware(request: HttpRequest) -> HttpResponse:
        user = await logged_in_user(request) if _opens_a_page(request) else None
        if not user or user.language == request.COOKIES.get(cookie, ""):
            return await get_response(request)
        request.COOKIES[cookie] = user.language  # for LocaleMiddleware, which comes next
        response = await get_response(request)
        if user.language:
            response.set_cookie(cookie, user.language, settings.SESSION_COOKIE_AGE, samesite="Lax")
        else:
            response.delete_cookie(cookie)
        return response

    return middleware


def _opens_a_page(request: HttpRequest) -> bool:
    return settings.SESSION_COOKIE_NAME in request.COOKIES and "text/html" in request.headers.get("Accept", "")
