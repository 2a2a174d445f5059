from collections.abc import Awaitable, Callable

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.middleware.security import SecurityMiddleware
from django.utils import translation
from django.utils.decorators import async_only_middleware

from conversations.api.errors import error_body

View = Callable[[HttpRequest], Awaitable[HttpResponse]]

CAUSES = {
    400: "The request is malformed, or its host is not in ALLOWED_HOSTS.",
    404: "There is no such route.",
    405: "This route does not take that method.",
    500: "Something went wrong on the server.",
}


@async_only_middleware
def json_errors(get_response: View) -> View:
    """Django answers some requests before or instead of the API, in HTML that no client expects."""

    async def middleware(request: HttpRequest) -> HttpResponse:
        response = await get_response(request)
        cause = CAUSES.get(response.status_code)
        if not cause or not request.path_info.startswith(("/api/", "/v1/")) or "json" in response["Content-Type"]:
            return response
        allow = {"Allow": response["Allow"]} if response.has_header("Allow") else {}
        return JsonResponse(
            error_body(request, response.status_code, cause), status=response.status_code, headers=allow
        )

    return middleware


@async_only_middleware
def without_cookies(get_response: View) -> View:
    """What Django's security, common and locale middleware do for an API call, without their trips to a thread."""
    security = SecurityMiddleware(get_response)

    async def middleware(request: HttpRequest) -> HttpResponse:
        request.get_host()  # checks ALLOWED_HOSTS
        translation.activate(translation.get_language_from_request(request))
        return security.process_response(request, security.process_request(request) or await get_response(request))

    return middleware
