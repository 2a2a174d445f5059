"""Stored scripts: editing them, and making one of a conversation."""

from collections.abc import Callable
from typing import Any

from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.core.files import File
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import path
from django.utils.translation import gettext_lazy as _

from agents.admin.agent.buttons import NOT_PRESSED, to_release_page
from chatproject.admin.double_clicks import respond_once
from chatproject.admin.edits import GuardsEdits
from chatproject.core.refusals import Unavailable
from chatproject.core.yaml_files.reading import DocumentError
from conversations.access import may_read
from conversations.admin.readings import log_reading
from conversations.evals.admin.agent_pages import log_script_reading, run
from conversations.evals.admin.forms import ScriptForm
from conversations.evals.gate import objections_of
from conversations.evals.models import ScriptChange, StoredScript
from conversations.evals.transcripts import file_names, own_files, script_of
from conversations.models import READ_CONVERSATIONS, Attachment, Feedback, Message, Reading, Session, Status

MAX_TRANSCRIBED_TURNS = 200  # each is a request to the model on every run

Files = dict[Attachment, File]


@admin.register(StoredScript)
class StoredScriptAdmin(GuardsEdits):
    form = ScriptForm
    list_display = ["name", "agent", "updated_at"]
    list_filter = ["agent"]
    list_select_related = ["agent"]
    search_fields = ["name"]

    # A script can quote a conversation, so even reading one takes the right to change agents.
    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return request.user.has_perm("agents.change_agent")

    has_view_permission = has_add_permission = has_delete_permission = has_change_permission
    has_module_permission = has_change_permission

    def get_queryset(self, request: Any) -> QuerySet[StoredScript]:
        return StoredScript.objects.open_to(request.user)

    def get_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        fields = ["agent", "name", "text"]
        if obj and obj.file_names():
            fields.append("removed_files")
        fields.append("added_files")
        if request.user.has_perm(READ_CONVERSATIONS):
            fields.append("is_private")
        return fields

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        return ["agent"] if obj else []

    def get_search_results(self, request: HttpRequest, queryset: Any, search_term: str) -> Any:
        """A private text is read only on its page, which logs that."""
        by_name, may_repeat = super().get_search_results(request, queryset, search_term)
        if not search_term:
            return by_name, may_repeat
        return by_name | queryset.filter(is_private=False, text__icontains=search_term), may_repeat

    def render_change_form(self, request: HttpRequest, context: Any, *args: Any, **kwargs: Any) -> HttpResponse:
        if script := context["original"]:  # on which the form may have written
            log_script_reading(request, StoredScript.objects.get(pk=script.pk))
        return super().render_change_form(request, context, *args, **kwargs)

    def save_model(self, request: HttpRequest, obj: StoredScript, form: Any, change: bool) -> None:
        if not change:
            _note(request, obj, ScriptChange.Kind.ADDED)
        else:
            stored = StoredScript.objects.get(pk=obj.pk)
            if stored.text.strip() == obj.text.strip():
                obj.text = stored.text  # a new name must not void its results
            if stored.text != obj.text or form.changes_files:
                _note(request, stored, ScriptChange.Kind.CHANGED)
        super().save_model(request, obj, form, change)
        form.save_files()

    def log_deletions(self, request: HttpRequest, queryset: Any) -> Any:
        for script in queryset:
            _note(request, script, ScriptChange.Kind.DELETED)
        return super().log_deletions(request, queryset)

    def response_add(self, request: HttpRequest, obj: StoredScript, post_url_continue: Any = None) -> HttpResponse:
        return self._after_saving(request, obj) or super().response_add(request, obj, post_url_continue)

    def response_change(self, request: HttpRequest, obj: StoredScript) -> HttpResponse:
        return self._after_saving(request, obj) or super().response_change(request, obj)

    def _after_saving(self, request: HttpRequest, script: StoredScript) -> HttpResponse | None:
        if not request.POST.keys() & {"_save", "_run"} or "_popup" in request.POST:
            return None
        messages.success(request, _("The script “%s” is saved.") % script)
        if "_run" in request.POST:
            return run(request, script.agent, only=StoredScript.objects.get(pk=script.pk))
        return to_release_page(script.agent)

    def get_urls(self) -> list[Any]:
        views = {"session": self.from_session, "feedback": self.from_feedback}
        own = [
            path(f"from-{name}/<int:pk>/", self._button(view, name), name=f"script_from_{name}")
            for name, view in views.items()
        ]
        return own + super().get_urls()

    def _button(self, view: Callable[[HttpRequest, int, Files], HttpResponse], source: str) -> Any:
        def pressed(request: Any, pk: int) -> HttpResponse:
            if request.method != "POST":
                messages.warning(request, NOT_PRESSED)
                return redirect(f"admin:conversations_{source}_change", pk)
            try:
                with own_files(_questions(source, pk), request.user) as files:
                    return respond_once(request, lambda: view(request, pk, files))
            except Unavailable as refusal:
                messages.error(request, str(refusal))
                return redirect(f"admin:conversations_{source}_change", pk)

        return self.admin_site.admin_view(pressed)

    def from_session(self, request: HttpRequest, pk: int, files: Files) -> HttpResponse:
        session = get_object_or_404(Session, pk=pk)
        self._require(request, may_read(request, session))
        log_reading(request, session, Reading.COPY)
        replies = session.messages.current().filter(role=Message.Role.ASSISTANT).exclude(turn__status=Status.RUNNING)
        made = self._transcribe(request, replies, files, is_private=session.user_id != request.user.pk)
        return made or redirect("admin:conversations_session_change", pk)

    def from_feedback(self, request: HttpRequest, pk: int, files: Files) -> HttpResponse:
        self._require(request, request.user.has_perm("conversations.view_feedback"))
        feedback = get_object_or_404(Feedback, pk=pk)
        log_reading(request, feedback.message.session, Reading.COPY)
        replies = Message.objects.filter(pk=feedback.message_id)
        return self._transcribe(request, replies, files) or redirect("admin:conversations_feedback_change", pk)

    def _require(self, request: HttpRequest, may_see_source: bool) -> None:
        if not (may_see_source and self.has_change_permission(request)):
            raise PermissionDenied

    def _transcribe(
        self, request: Any, replies: QuerySet[Message], files: Files, is_private: bool = False
    ) -> HttpResponse | None:
        if not 0 < replies.count() <= MAX_TRANSCRIBED_TURNS:
            messages.error(request, _("A script is made of 1 to %d finished replies.") % MAX_TRANSCRIBED_TURNS)
            return None
        related = replies.select_related("turn", "parent", "feedback", "session")
        exchanges = list(related.prefetch_related("parent__attachments"))
        names = file_names(exchanges, files)
        stored = script_of(exchanges, names)
        if is_private:  # its name is shown to everybody, so that must quote nothing
            stored.is_private, stored.name = True, _("From session %s") % related[0].session_id
        try:
            stored.script  # noqa: B018 - read here for its problems
        except DocumentError as error:
            messages.error(request, _("This conversation does not fit in a script. %s") % error)
            return None
        same = {"agent": stored.agent_id, "quoted_session": stored.quoted_session_id, "text": stored.text}
        if earlier := self.get_queryset(request).filter(**same, is_private=is_private).first():
            messages.info(request, _("This script has been made already."))
            return redirect("admin:publishing_storedscript_change", earlier.pk)
        _note(request, stored, ScriptChange.Kind.ADDED)
        stored.save()
        for attachment, name in names.items():
            stored.add_file(name, files[attachment].read())
        self.log_addition(request, stored, [{"added": {}}])
        messages.success(request, _("Here is the script. Say under “expect” what a good reply looks like."))
        if not is_private:
            messages.warning(
                request, _("All staff who may change agents can read it and its files. Take out anything private.")
            )
        return redirect("admin:publishing_storedscript_change", stored.pk)


def _questions(source: str, pk: int) -> QuerySet[Message]:
    if source == "session":
        return Message.objects.filter(session=pk).current()
    return Message.objects.filter(pk__in=Feedback.objects.filter(pk=pk).values("message__parent"))


def _note(request: HttpRequest, script: StoredScript, kind: str) -> None:
    """Call it before the change, while the script still has its results."""
    draft = script.agent.open_draft()
    objection = "".join(objections_of([script], draft)) if draft and script.pk else ""
    author = request.user.get_username()
    ScriptChange.objects.create(agent=script.agent, name=script.name, kind=kind, author=author, objection=objection)
