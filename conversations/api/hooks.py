"""POST /hooks/NAME. It reads no cookie, so it needs no CSRF token."""

import webencodings
from django.conf import settings
from django.http import HttpRequest, JsonResponse
from django.utils.translation import gettext as _
from django.views.decorators.csrf import csrf_exempt

from chatproject.core.database import OUTAGES
from chatproject.core.refusals import Refusal, TooLarge
from chatproject.core.repeats import KEY_HEADER
from chatproject.core.text import storable
from conversations.models import Delivery
from conversations.triggers.webhooks import RATE_WINDOW, Proof, deliver

MAX_HEADER_CHARS = 100  # of those that the model is told


@csrf_exempt
async def receive(request: HttpRequest, name: str) -> JsonResponse:
    if request.method != "POST":
        return JsonResponse({"error": _("A webhook takes only POST.")}, status=405, headers={"Allow": "POST"})
    try:
        body = _body(request)
        delivery_id = request.headers.get(KEY_HEADER) or request.headers.get("X-GitHub-Delivery", "")
        session_id = await deliver(name, _proof(request, body), _delivery(request, body), delivery_id)
    except Refusal as refusal:
        by_status = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": str(RATE_WINDOW.seconds)}}
        headers = by_status.get(refusal.status, refusal.headers)
        return JsonResponse({"error": str(refusal)}, status=refusal.status, headers=headers)
    except OUTAGES:
        return JsonResponse({"error": _("The database is unavailable. Try again in a moment.")}, status=503)
    return JsonResponse({"session_id": session_id}, status=202)


def _body(request: HttpRequest) -> bytes:
    body = request.read(settings.MAX_WEBHOOK_BYTES + 1)
    if len(body) > settings.MAX_WEBHOOK_BYTES:
        raise TooLarge(_("The body is larger than %s bytes.") % f"{settings.MAX_WEBHOOK_BYTES:,}")
    if request.headers.get("Content-Encoding", "identity").lower() != "identity":
        raise Refusal(_("Send the body without compression."))
    return body


def _proof(request: HttpRequest, body: bytes) -> Proof:
    """Django reads a header's bytes as Latin-1."""
    scheme, _space, token = request.headers.get("Authorization", "").encode("latin-1").partition(b" ")
    signature = request.headers.get("X-Hub-Signature-256", "").encode("latin-1")
    return Proof(token.strip() if scheme.lower() == b"bearer" else b"", signature, body)


def _delivery(request: HttpRequest, body: bytes) -> Delivery:
    """Bytes that are not text are written out, as \\xff."""
    named = webencodings.lookup((request.content_params or {}).get("charset", ""))
    text, _encoding = webencodings.decode(body, named or webencodings.UTF8, errors="backslashreplace")
    return Delivery(
        body=storable(text),
        media_type=storable(request.content_type or "")[:MAX_HEADER_CHARS],
        event=storable(request.headers.get("X-GitHub-Event", ""))[:MAX_HEADER_CHARS],  # its bodies do not say
    )
