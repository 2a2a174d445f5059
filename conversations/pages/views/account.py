"""The account page. Its forms all post to its own address, so a reload or a fresh login always lands on it."""

from typing import TYPE_CHECKING, Any

from allauth.core import ratelimit
from django.conf import settings
from django.contrib import messages
from django.contrib.auth import login, update_session_auth_hash
from django.contrib.auth.decorators import login_required
from django.core.exceptions import ValidationError
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils import timezone, translation
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters, sensitive_variables

from agents.models import Agent, MCPService
from agents.tools.personal_keys import key_entries, save_key
from agents.tools.sign_ins import sign_ins
from chatproject.accounts import identities
from chatproject.accounts.forms import ChangePasswordForm, InstructionsForm, LanguageForm, TokenForm
from chatproject.accounts.models import APIToken
from chatproject.accounts.views import opened_by_new_password
from chatproject.core.repeats import key_of, once_for
from conversations.pages.chat_list import browser_zone
from conversations.pages.http import PageRequest, number
from conversations.usage.personal import balances_of, own_usage

if TYPE_CHECKING:
    from django_stubs_ext import StrOrPromise

PASSWORD_CHANGED = gettext_lazy("Your password is changed, and your other devices are logged out.")


@never_cache
@sensitive_post_parameters()
def account(request: PageRequest) -> HttpResponse:
    # A new password replaces the login's cookie, and a double click drops the answer that brings it.
    is_repeat = request.POST.get("do") == "change_password" and not request.user.is_authenticated
    if is_repeat and (user := opened_by_new_password(request, request.POST.get("username", ""))):
        login(request, user)
        return _back(request, PASSWORD_CHANGED)
    return _logged_in(request)


@login_required
def _logged_in(request: PageRequest) -> HttpResponse:
    match request.POST.get("do"):
        case "change_password":
            return _change_password(request)
        case "choose_language":
            return _choose_language(request)
        case "save_instructions":
            return _save_instructions(request)
        case "create_token":
            return _create_token(request)
        case "revoke_token":
            return _revoke_token(request)
        case "disconnect":
            return _disconnect(request)
        case "save_key":
            return _save_key(request)
        case "retry_key":
            request.user.personal_keys.filter(service=number(request, "service")).update(refused_at=None)
            return _to_the_chat_or_back(request, _("The key will be tried again with your next message."))
        case "remove_key":
            request.user.personal_keys.filter(service=number(request, "service")).delete()
            return _back(request, _("Your key is removed."))
    return _page(request)


def _change_password(request: PageRequest) -> HttpResponse:
    if not ratelimit.consume(request, action="change_password"):
        return _back(request, _("Too many attempts. Try again in a minute."), messages.ERROR)
    form = ChangePasswordForm(request.user, request.POST)
    if not form.is_valid():
        is_repeat = key_of(request) == request.session.get("password_changed_by")  # one that has the new cookie
        if is_repeat and request.user.check_password(request.POST.get("new_password1")):
            return _back(request, PASSWORD_CHANGED)
        return _page(request, password_form=form)
    form.save(commit=False).save(update_fields=["password"])
    request.session["password_changed_by"] = key_of(request) or None
    update_session_auth_hash(request, request.user)
    return _back(request, PASSWORD_CHANGED)


def _choose_language(request: PageRequest) -> HttpResponse:
    form = LanguageForm(request.POST)
    if not form.is_valid():
        return _page(request, language_form=form)
    request.user.language = request.COOKIES[settings.LANGUAGE_COOKIE_NAME] = form.cleaned_data["language"]
    request.user.save(update_fields=["language"])
    with translation.override(translation.get_language_from_request(request)):
        return _back(request, _("Your language is saved."))


def _save_instructions(request: PageRequest) -> HttpResponse:
    form = InstructionsForm(request.POST)
    if not form.is_valid():
        return _page(request, instructions_form=form)
    request.user.instructions = form.cleaned_data["instructions"]
    request.user.save(update_fields=["instructions"])
    return _back(request, _("Your instructions are saved. They apply from your next message on."))


def _create_token(request: PageRequest) -> HttpResponse:
    form = TokenForm(request.user, request.POST)
    try:
        token = once_for(request, form.issue)
    except ValidationError:
        return _page(request, token_form=form)
    if not APIToken.objects.working(token):  # on a late reload
        return _back(request, _("That token has since been revoked, or has expired."), messages.ERROR)
    return _page(request, new_token=token)  # a redirect would have to carry the token in a cookie


def _revoke_token(request: PageRequest) -> HttpResponse:
    token = get_object_or_404(request.user.api_tokens, pk=number(request, "token"))
    token.revoke()
    return _back(request, _("The token “%s” is revoked.") % token)


def _disconnect(request: PageRequest) -> HttpResponse:
    chosen = number(request, "identity")
    if not (request.user.has_usable_password() or identities.usable_by(request.user).exclude(pk=chosen).exists()):
        return _back(request, _("This is your only way to log in, so it stays connected."), messages.ERROR)
    identities.of(request.user).filter(pk=chosen).delete()
    return _back(request, _("Single sign-on is disconnected."))


@sensitive_variables()
def _save_key(request: PageRequest) -> HttpResponse:
    service_id = number(request, "service")
    try:
        service = save_key(request.user, service_id, request.POST.get("key", ""), request.POST.get("seen", ""))
    except MCPService.DoesNotExist:
        raise Http404 from None
    except ValidationError as error:
        # A redirect, so that the browser keeps no request with a key in it for Back or a reload.
        request.session["key_error"] = {"service_id": service_id, "text": error.message}
        return redirect(request.get_full_path())
    return _to_the_chat_or_back(request, _("Your key for %s is saved. It is used from your next message on.") % service)


def _to_the_chat_or_back(request: PageRequest, message: str) -> HttpResponse:
    if chat := number(request, "chat"):  # its notice led here, and its own page checks whose it is
        messages.success(request, message)
        return redirect("chat", chat)
    return _back(request, message)


def _back(request: PageRequest, message: "StrOrPromise", level: int = messages.SUCCESS) -> HttpResponse:
    messages.add_message(request, level, message)
    return redirect(f"{reverse('account')}#top")  # or the browser keeps the form's fragment, and hides the message


def _page(request: PageRequest, **shown: Any) -> HttpResponse:
    user = request.user
    context = {
        "password_form": ChangePasswordForm(user),
        "language_form": LanguageForm(initial={"language": user.language}),
        "instructions_form": InstructionsForm(initial={"instructions": user.instructions}),
        "without_instructions": Agent.objects.usable_by(user).filter(standing_instructions=False),
        "usage": own_usage(user),
        "balances": sorted(balances_of(user), key=lambda each: -each.part_used),
        "token_form": TokenForm(user),
        "tokens": user.api_tokens.filter(revoked_at=None).order_by("-pk"),
        "sign_ins": sign_ins(user),
        "keys": key_entries(user),
        "key_error": request.session.pop("key_error", None),
        "asking_chat": number(request, "chat"),
        "has_oidc": bool(settings.OIDC_ISSUER),
        "identities": identities.of(user),
        "is_connected": identities.usable_by(user).exists(),
    }
    with timezone.override(browser_zone(request)):
        return render(request, "account/account.html", context | shown)
