"""Text that was typed into a plain form and not accepted. With scripts, the browser keeps it instead."""

from collections.abc import Iterator
from urllib.parse import urlencode

from django.contrib import messages
from django.contrib.sessions.models import Session as Login
from django.core.signing import BadSignature, Signer
from django.db.models import QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils.translation import gettext as _

from chatproject.accounts.models import User
from chatproject.core.deletion import Rules, Step, deletion_steps, rules
from conversations.api.auth import user_key

TYPED_FIELDS = ("content", "comment", "title")
AUTHOR_FIELD = "author"
SESSION_KEY = "unsent"
MESSAGE_BUTTONS = ("chat_continue", "chat_decide", "chat_withdraw_allowance", "message_regenerate", "message_switch")


def typed(request: HttpRequest, name: str) -> str:
    """A field as the user typed it. Browsers send each line break as CRLF."""
    return request.POST.get(name, "").replace("\r\n", "\n")


def typed_fields(request: HttpRequest) -> dict[str, str]:
    return {name: typed(request, name) for name in TYPED_FIELDS if request.POST.get(name)}


def came_along(request: HttpRequest) -> bool:
    """Whether a button in a message has submitted the composer's form, whose text is not meant to be sent yet."""
    match = request.resolver_match
    return match is not None and match.url_name in MESSAGE_BUTTONS and "content" in request.POST


def composer_page(request: HttpRequest, session_id: int | None) -> str:
    """The address of the page whose composer was submitted."""
    if session_id:
        return reverse("chat", args=[session_id])
    agent = request.POST.get("agent")
    return f"{reverse('home')}?{urlencode({'agent': agent})}" if agent else reverse("home")


def put_back(request: HttpRequest, session_id: int | None) -> None:
    """Hold the text that came along for its composer. No page can fill in a file field."""
    keep(request, composer_page(request, session_id))
    if request.FILES:
        messages.warning(request, _("Your files were not sent. Attach them again."))


def author_mark(user: User) -> str:
    """For a form's hidden field, which still says whose the form is once their login has expired."""
    return _signer().sign(user_key(user))


def is_by_somebody_else(request: HttpRequest, user: User) -> bool:
    return AUTHOR_FIELD in request.POST and request.POST[AUTHOR_FIELD] != author_mark(user)


def keep(request: HttpRequest, place: str, added: str = "") -> bool:
    """Hold what was typed until its author next opens the page at `place`. Django's session outlasts a login.

    `added` goes after the composer's text. Returns whether anything is held.
    A visitor who has never had an account cannot store anything.
    """
    try:
        author = _signer().unsign(request.POST.get(AUTHOR_FIELD, ""))
    except BadSignature:
        return False
    fields = typed_fields(request)
    if added:
        fields["content"] = f"{fields.get('content', '')}\n\n{added}".removeprefix("\n\n")
    if fields:
        hold(request, author, place, fields)
    return bool(fields)


def hold(request: HttpRequest, author: str, place: str, fields: dict[str, str]) -> None:
    """`author` is a `user_key`."""
    request.session[SESSION_KEY] = {"author": author, "path": place.partition("?")[0], "fields": fields}


def take_back(request: HttpRequest, user: User) -> dict[str, str]:
    """What was held for this page, by the names of its fields."""
    held = request.session.get(SESSION_KEY)
    if not held:
        return {}
    is_theirs = held["author"] == user_key(user)
    if is_theirs and held["path"] != request.path:
        return {}
    del request.session[SESSION_KEY]
    return held["fields"] if is_theirs else {}


def _signer() -> Signer:
    return Signer(salt=__name__)


class UnsentTextRules(Rules):
    def first_steps(self, rows: QuerySet[User]) -> Iterator[Step]:
        """A login that holds such text may have expired, so only the text itself says whose it is."""
        authors = {user_key(user) for user in rows}
        keys = [
            login.pk
            for login in Login.objects.iterator()
            if login.get_decoded().get(SESSION_KEY, {}).get("author") in authors
        ]
        yield from deletion_steps(Login.objects.filter(pk__in=keys))


rules[User].append(UnsentTextRules())
