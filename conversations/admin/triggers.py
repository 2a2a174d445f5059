"""Triggers in the admin. Staff see, pause and delete them. What makes one act as its user is for superusers."""

from collections.abc import Mapping
from typing import Any

from asgiref.sync import async_to_sync
from django import forms
from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied, ValidationError
from django.db.models import OuterRef, QuerySet, Subquery
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import path, reverse
from django.utils.html import format_html, format_html_join
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST

from agents.admin.fields import secret_field
from agents.admin.write_only import HoldsSecrets, WriteOnlyForm
from agents.models.agent import agent_if_usable
from chatproject.accounts.account_field import ChoosesAccount
from chatproject.accounts.models import User
from chatproject.admin.deletion import DeletesInBatches
from chatproject.core.addresses import public_url
from chatproject.core.refusals import Refusal
from chatproject.core.repeats import RepeatKey
from conversations.access import may_read
from conversations.admin.base import LongList, ReadOnly
from conversations.admin.readings import add_reading
from conversations.models import Reading, Trigger, TriggerRun
from conversations.models.trigger import Pause, pause_triggers
from conversations.triggers import actions
from conversations.triggers.firing import run_now
from conversations.triggers.rhythms import in_words, in_zone_of

LATEST_RUNS = 10


class TriggerForm(WriteOnlyForm):
    secret = secret_field(
        _("Secret"),
        _("With one, this is a webhook. Use 16 or more random characters. Copy them now: they are not shown again."),
    )
    remove_secret = forms.BooleanField(label=_("Remove the stored secret"), required=False)

    class Meta:
        help_texts = {
            "name": _("Its name in the config file and in a webhook's address."),
            "user": _("It runs as this person, with their access and budgets. Its chats appear in their list."),
            "prompt": _("The first message of each chat."),
            "schedule": _("Minute, hour, day, month and weekday, as in cron. 0 8 * * 1-5 is every weekday at 8."),
            "time_zone": _("Such as Europe/Berlin."),
            "mail_every_run": _("They are always mailed when a run fails or needs approval."),
        }
        widgets = {"prompt": forms.Textarea({"rows": 5, "class": "vLargeTextField"})}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.initial["secret"] = ""
        for name in self.fields.keys() & {"name", "prompt"}:
            self.fields[name].required = True
        if self.instance.secret:
            self.note_stored("secret")

    def masked(self, texts: Mapping[str, Any]) -> dict[str, str]:
        return {"secret": ""}

    def stored_secrets(self) -> dict[str, Any]:
        return dict.fromkeys(["secret", "remove_secret"], self.instance.secret)

    def clean_prompt(self) -> str:
        return self.cleaned_data["prompt"].replace("\r\n", "\n")

    def clean(self) -> None:
        super().clean()
        data = self.cleaned_data
        if data.get("remove_secret") and data.get("secret"):
            raise ValidationError({"secret": gettext("Either enter a new secret or remove the stored one.")})
        if data.get("remove_secret"):
            self.instance.secret = ""  # Django leaves a field as it is when a request omits it
        elif not data.get("secret"):
            data["secret"] = self.instance.secret
        if data.get("schedule") == "" and not data.get("secret"):
            raise ValidationError(gettext("Give it a schedule, a secret or both."))


@admin.register(Trigger)
class TriggerAdmin(ChoosesAccount, HoldsSecrets, DeletesInBatches):
    form = TriggerForm
    list_display = ["__str__", "user", "agent", "starts", "state", "next_time", "last_run"]
    list_filter = ["is_active", "pause", "agent"]
    list_select_related = ["user", "agent"]
    search_fields = ["name", "user__username"]
    ordering = ["name", "pk"]
    actions = ["pause_selected", "resume_selected"]
    readonly_fields = ["starts", "state", "next_times"]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return request.user.is_superuser

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        """A user's own schedule is theirs to word."""
        return request.user.is_superuser and not (obj and obj.is_personal)

    def has_pause_permission(self, request: HttpRequest) -> bool:
        return super().has_change_permission(request)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Trigger]:
        runs = TriggerRun.objects.filter(trigger=OuterRef("pk")).order_by("-started_at")
        return super().get_queryset(request).annotate(last_outcome=Subquery(runs.values("outcome")[:1]))

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        if obj and not self.has_change_permission(request, obj):
            what = ["user", "agent"] if obj.is_personal else ["name", "user", "agent", "prompt"]
            return [(None, {"fields": [*what, "starts", "time_zone", "next_times", "mail_every_run", "state"]})]
        return [
            (None, {"fields": ["name", "user", "agent", "prompt", "mail_every_run", "is_active"]}),
            (_("Schedule"), {"fields": ["schedule", "time_zone", *(["next_times"] if obj else [])]}),
            (_("Webhook"), {"fields": ["secret", *(["remove_secret"] if obj else [])]}),
        ]

    def accounts(self, request: HttpRequest) -> QuerySet[User]:
        return User.objects.people()  # nobody would ever see a built-in account's chats

    def save_model(self, request: HttpRequest, obj: Trigger, form: Any, change: bool) -> None:
        super().save_model(request, obj, form, change)
        if obj.next_at:
            messages.info(request, gettext("It runs next on %s.") % in_zone_of(obj.next_at, obj))
        if obj.is_active and not agent_if_usable(obj.user, obj.agent_id):
            messages.warning(request, gettext("This user cannot use “%s” now, so its runs will fail.") % obj.agent)

    def render_change_form(self, request: HttpRequest, context: Any, *args: Any, **kwargs: Any) -> HttpResponse:
        if context["original"]:
            context |= self._about(request, Trigger.objects.get(pk=context["original"].pk))  # without unsaved input
        return super().render_change_form(request, context, *args, **kwargs)

    def _about(self, request: Any, trigger: Trigger) -> dict[str, Any]:
        about = {
            "trigger": trigger,
            "runs": trigger.runs.select_related("turn")[:LATEST_RUNS],
            "may_pause": self.has_pause_permission(request),
        }
        if trigger.secret:
            about["webhook_url"] = public_url(request, reverse("webhook", args=[trigger.name]))
        if trigger.is_personal and may_read(request, trigger):
            add_reading(request, Reading.SCHEDULE, trigger.user, row=trigger)
            about["own_prompt"] = trigger.own_prompt
        return about

    def get_urls(self) -> list[Any]:
        view = self.admin_site.admin_view(require_POST(self.act))
        return [path("<int:trigger_id>/act/", view, name="conversations_trigger_act"), *super().get_urls()]

    def act(self, request: Any, trigger_id: int) -> HttpResponse:
        """The buttons of a trigger's page. Not in a transaction, since a run is stored by another thread."""
        wanted = request.POST.get("do")
        if not (request.user.is_superuser or (wanted == "pause" and self.has_pause_permission(request))):
            raise PermissionDenied
        trigger = get_object_or_404(Trigger, pk=trigger_id)
        match wanted:
            case "pause":
                self.pause_selected(request, Trigger.objects.filter(pk=trigger_id))
            case "resume":
                self.resume_selected(request, Trigger.objects.filter(pk=trigger_id))
            case "run":
                self._run(request, trigger)
        return redirect("admin:conversations_trigger_change", trigger_id)

    def _run(self, request: Any, trigger: Trigger) -> None:
        try:
            run = async_to_sync(run_now)(request.user, trigger.pk, RepeatKey.of(request))
        except Refusal as refusal:
            messages.error(request, str(refusal))
            return
        if run.session_id:
            messages.success(request, gettext("It has started a chat as %s.") % trigger.user)
        else:
            messages.error(request, run.note)

    @admin.action(description=_("Pause selected triggers"), permissions=["pause"])
    def pause_selected(self, request: HttpRequest, queryset: QuerySet[Trigger]) -> None:
        chosen = Trigger.objects.filter(pk__in=list(queryset.values_list("pk", flat=True)))
        pause_triggers(chosen, Pause.STAFF)
        messages.success(request, gettext("Paused. A run that has begun goes on."))

    @admin.action(description=_("Resume selected triggers"), permissions=["change"])
    def resume_selected(self, request: Any, queryset: QuerySet[Trigger]) -> None:
        resumed = 0
        for trigger in queryset:
            try:
                actions.resume(request.user, trigger.pk)
                resumed += 1
            except Refusal as refusal:
                messages.error(request, f"{trigger}: {refusal}")
        if resumed:
            messages.success(request, gettext("Resumed. Times that passed meanwhile are not made up for."))

    @admin.display(description=_("starts"))
    def starts(self, trigger: Trigger) -> str:
        return ", ".join(filter(None, [in_words(trigger.schedule), gettext("Webhook") if trigger.secret else ""]))

    @admin.display(description=_("state"), ordering="pause")
    def state(self, trigger: Trigger) -> str:
        return gettext("Active") if trigger.is_active else trigger.get_pause_display()

    @admin.display(description=_("next time"), ordering="next_at")
    def next_time(self, trigger: Trigger) -> str | None:
        return in_zone_of(trigger.next_at, trigger) if trigger.next_at else None

    @admin.display(description=_("next three times"))
    def next_times(self, shown: Trigger) -> str:
        trigger = Trigger.objects.get(pk=shown.pk)  # a form that comes back has put its unsaved input on `shown`
        times = trigger.next_times() if trigger.is_active else []
        return format_html_join("", "<div>{}</div>", ([in_zone_of(each, trigger)] for each in times)) or "-"

    @admin.display(description=_("last run"))
    def last_run(self, trigger: Any) -> str | None:
        if not trigger.last_outcome:
            return None
        url = reverse("admin:conversations_triggerrun_changelist", query={"trigger__id__exact": trigger.pk})
        return format_html('<a href="{}">{}</a>', url, TriggerRun.Outcome(trigger.last_outcome).label)


@admin.register(TriggerRun)
class TriggerRunAdmin(ReadOnly, LongList):
    list_display = ["started_at", "trigger", "user", "cause", "result", "note"]
    list_filter = ["outcome", "cause"]
    list_select_related = ["trigger", "user"]
    search_fields = ["trigger__name", "user__username"]
    fields = ["trigger", "user", "cause", "due_at", "started_at", "ended_at", "result", "note", "session_id", "turn"]

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.admin_site.get_model_admin(Trigger).has_view_permission(request)

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    @admin.display(description=_("outcome"), ordering="outcome")
    def result(self, run: TriggerRun) -> str:
        return run.outcome_text
