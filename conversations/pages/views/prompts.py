"""Picking one of a service's prompts for the composer: a list, the prompt's arguments, and then its text.

Each step posts all that the next one needs. Without scripts that includes what the composer held.
"""

import base64
from typing import Any

from asgiref.sync import sync_to_async
from django import forms
from django.contrib import messages
from django.http import HttpResponse, JsonResponse, QueryDict
from django.shortcuts import redirect
from django.utils.html import escape
from django.utils.translation import gettext as _

from agents.runtime.parts import Notice
from agents.runtime.snapshots import ServiceSnapshot
from agents.runtime.tools import ToolResult
from agents.tools.caller import Caller
from agents.tools.prompts import PromptError, PromptList, ServerPrompt, fill_in, list_prompts
from agents.versions.snapshots import agent_snapshot
from chatproject.core.database import query
from conversations.access import own_chat, snapshot_for
from conversations.chats.notices import notice_text
from conversations.chats.sessions import usable_agent
from conversations.pages import unsent
from conversations.pages.http import PageRequest, dialog, is_scripted, page_view
from conversations.turns.start import open_agent

MAX_ARGUMENT_CHARS = 100_000
MENDED_ON_ACCOUNT_PAGE = ("connect_required", "key_required", "key_refused", "key_doubtful")


class ArgumentField(forms.CharField):
    def to_python(self, value: Any) -> str:
        """Text of several lines may be code, whose first line needs its indentation."""
        stripped = super().to_python(value) or ""
        return value.replace("\r\n", "\n") if "\n" in stripped else stripped


class ArgumentsForm(forms.Form):
    def __init__(self, prompt: ServerPrompt, data: QueryDict | None) -> None:
        super().__init__(data)
        self._names = {argument.key: argument.name for argument in prompt.arguments}
        for argument in prompt.arguments:
            self.fields[argument.key] = ArgumentField(
                label=argument.title if argument.required else _("%s (optional)") % argument.title,
                help_text=escape(argument.description),
                required=argument.required,
                max_length=MAX_ARGUMENT_CHARS,
                widget=forms.Textarea({"rows": 1, "dir": "auto", "data-enter-submits": True}),
            )
            del self.fields[argument.key].widget.attrs["maxlength"]  # a browser would cut pasted text without a word

    def values(self) -> dict[str, str]:
        return {self._names[key]: text for key, text in self.cleaned_data.items() if text}


@page_view("GET", "POST")
async def prompts(request: PageRequest, session_id: int | None = None) -> HttpResponse:
    if request.method != "POST" or "cancel" in request.POST:
        if session_id is not None:
            await query(own_chat, request.user, session_id)
        return await sync_to_async(_back_to_composer)(request, session_id)
    services, caller = await query(_services, request, session_id), Caller(request.user)
    service_id, _space, key = request.POST.get("choice", "").partition(" ")
    gone = ""
    if key and "back" not in request.POST:
        for listed in await list_prompts([each for each in services if str(each.id) == service_id], caller):
            if listed.error:
                return await sync_to_async(_step)(request, session_id, _retry(request, listed))
            if prompt := next((each for each in listed.prompts if each.key == key), None):
                return await _use(request, session_id, listed.service, prompt)
        gone = _("That prompt is no longer offered.")
    lists = await list_prompts(services, caller, wait="wait" in request.POST)
    groups = [_group(listed) for listed in lists if listed.prompts or listed.error or listed.is_late]
    return await sync_to_async(_step)(request, session_id, {"groups": groups, "error": gone})


async def _use(
    request: PageRequest, session_id: int | None, service: ServiceSnapshot, prompt: ServerPrompt
) -> HttpResponse:
    form = ArgumentsForm(prompt, request.POST if "filled" in request.POST or not prompt.arguments else None)
    context = {"choice": request.POST["choice"], "prompt": prompt, "form": form}
    if form.is_valid():
        try:
            result = await fill_in(service, prompt, form.values(), Caller(request.user))
        except PromptError as error:
            context["error"] = _words(error, service)
        else:
            return await sync_to_async(_into_composer)(request, session_id, result)
    return await sync_to_async(_step)(request, session_id, context)


def _services(request: PageRequest, session_id: int | None) -> tuple[ServiceSnapshot, ...]:
    """Those that a message from this composer would reach."""
    if session_id is None:
        return agent_snapshot(usable_agent(request.user, request.POST.get("agent", ""))).services
    session = own_chat(request.user, session_id)
    return snapshot_for(request.user, session, open_agent(request.user, session), None).services


def _group(listed: PromptList) -> dict[str, Any]:
    if not listed.error:
        return {"list": listed}
    needs_account = listed.error.notice in MENDED_ON_ACCOUNT_PAGE
    return {"list": listed, "error": _words(listed.error, listed.service), "needs_account": needs_account}


def _retry(request: PageRequest, listed: PromptList) -> dict[str, Any]:
    """Without the service the form cannot be drawn, so what was typed in it waits for the next try."""
    assert listed.error
    typed = [(name, value) for name, value in request.POST.items() if name == "filled" or name.startswith("argument")]
    return {"choice": request.POST["choice"], "error": _words(listed.error, listed.service), "waiting": typed}


def _words(error: PromptError, service: ServiceSnapshot) -> str:
    if error.notice == "service_unavailable":
        return _("%(service)s is unavailable right now.") % {"service": service.name}
    return notice_text(Notice(error.notice, service.name)) if error.notice else str(error)


def _step(request: PageRequest, session_id: int | None, context: dict[str, Any]) -> HttpResponse:
    if not is_scripted(request):
        unsent.put_back(request, session_id)  # for whoever leaves by a link or the browser's Back
    carried = {"agent": request.POST.get("agent", ""), "content": unsent.typed(request, "content")}
    return dialog(request, "prompts", context | {"carried": carried})


def _into_composer(request: PageRequest, session_id: int | None, result: ToolResult) -> HttpResponse:
    if is_scripted(request):
        files = [
            {"name": file.name, "type": file.media_type, "base64": base64.b64encode(file.data).decode()}
            for file in result.files
        ]
        return JsonResponse({"text": result.text, "files": files})
    if result.files:
        names = ", ".join(file.name for file in result.files)
        messages.warning(request, _("Without JavaScript, this prompt's files cannot be attached: %s.") % names)
    return _back_to_composer(request, session_id, result.text)


def _back_to_composer(request: PageRequest, session_id: int | None, added: str = "") -> HttpResponse:
    place = unsent.composer_page(request, session_id)
    unsent.keep(request, place, added)
    return redirect(place)
