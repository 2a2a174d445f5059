"""The pages of the triggers that run as a user: their own schedules, and those that an administrator has set up."""

from typing import Any

from asgiref.sync import async_to_sync
from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import OuterRef, Subquery
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _

from chatproject.accounts.outbox import can_be_mailed
from chatproject.core import cron
from chatproject.core.refusals import Refusal
from chatproject.core.repeats import RepeatKey, once_for
from conversations.access import own_chat
from conversations.models import Message, Trigger, TriggerRun
from conversations.models.trigger import default_zone
from conversations.pages.chat_list import browser_zone
from conversations.pages.http import PageRequest, form_context, number, page_view
from conversations.pages.schedule_forms import ScheduleForm, TimingForm
from conversations.triggers import actions
from conversations.triggers.firing import run_now

RUNS_PER_PAGE = 20


@page_view("GET")
def listing(request: PageRequest) -> HttpResponse:
    runs = TriggerRun.objects.filter(trigger=OuterRef("pk"), user=request.user).order_by("-started_at")
    triggers = request.user.triggers.select_related("agent").annotate(last_outcome=Subquery(runs.values("outcome")[:1]))
    context = {"triggers": triggers.order_by("name", "pk"), "no_room": _no_room(request)}
    return render(request, "triggers/list.html", context)


def _no_room(request: PageRequest) -> str:
    try:
        actions.check_room(request.user)
    except Refusal as refusal:
        return str(refusal)
    return ""


@page_view("GET", "POST")
def new(request: PageRequest) -> HttpResponse:
    """`?chat=ID` starts from that chat's agent and first message."""
    zone = str(browser_zone(request))
    trigger = Trigger(time_zone=zone if zone in cron.zone_names() else default_zone())
    if request.method == "POST":
        return _form(request, trigger)
    if no_room := _no_room(request):
        messages.error(request, no_room)
        return redirect("schedules")
    if chat_id := number(request, "chat"):
        session = own_chat(request.user, chat_id, "agent")
        first = session.messages.current().filter(role=Message.Role.USER).values_list("content", flat=True).first()
        trigger.agent, trigger.own_prompt = session.agent, first or ""
        if session.has_files:
            messages.warning(request, _("A schedule sends only its message, and none of that chat's files."))
    return _form(request, trigger)


@page_view("GET", "POST")
def edit(request: PageRequest, trigger_id: int) -> HttpResponse:
    return _form(request, actions.own_schedule(request.user, trigger_id))


def _form(request: PageRequest, trigger: Trigger) -> HttpResponse:
    context = form_context(request)
    trigger.own_prompt = context["unsent"].get("content", trigger.own_prompt)
    form = ScheduleForm(request.user, request.POST if request.method == "POST" else None, trigger)
    timing = form.timing()
    if timing and form.is_valid() and "preview" not in request.POST:
        data = form.cleaned_data
        values = trigger.pk, data["agent"], data["content"], timing, data["mail_every_run"]
        try:
            trigger_id = once_for(request, lambda: actions.save_schedule(request.user, *values))
        except Refusal as refusal:
            form.add_error(None, str(refusal))
        else:
            messages.success(request, _("Your schedule is saved."))
            return redirect("schedule", trigger_id)
    return render(request, "triggers/form.html", context | {"form": form, "trigger": trigger} | _preview(timing))


@page_view("GET")
def times(request: PageRequest) -> HttpResponse:
    """The part of the form that its script keeps current."""
    return render(request, "triggers/next_times.html", _preview(TimingForm(request.GET).timing()))


def _preview(timing: tuple[str, str] | None) -> dict[str, Any]:
    return {"timed": Trigger(schedule=timing[0], time_zone=timing[1]) if timing else None}


@page_view("GET", "POST")
def detail(request: PageRequest, trigger_id: int) -> HttpResponse:
    trigger = actions.own_trigger(request.user, trigger_id)
    if request.method == "POST":
        try:
            return _act(request, trigger)
        except Refusal as refusal:
            messages.error(request, str(refusal))
            return redirect("schedule", trigger_id)
    runs = trigger.runs.filter(user=request.user).select_related("turn")
    context = {
        "trigger": trigger,
        "may_resume": actions.may_resume(request.user, trigger),
        "can_be_mailed": can_be_mailed(request.user),
        "page": Paginator(runs, RUNS_PER_PAGE).get_page(request.GET.get("page")),
    }
    return render(request, "triggers/detail.html", context)


def _act(request: PageRequest, trigger: Trigger) -> HttpResponse:
    match request.POST.get("do"):
        case "pause":
            actions.pause(request.user, trigger.pk)
        case "resume":
            actions.resume(request.user, trigger.pk)
        case "mail_always" | "mail_trouble" as choice:
            actions.choose_mail(request.user, trigger.pk, every_run=choice == "mail_always")
        case "run":
            run = async_to_sync(run_now)(request.user, trigger.pk, RepeatKey.of(request))
            if run.session_id:
                return redirect("chat", run.session_id)
            messages.error(request, run.note)
    return redirect("schedule", trigger.pk)


@page_view("GET", "POST")
def delete(request: PageRequest, trigger_id: int) -> HttpResponse:
    if request.method != "POST":
        return render(request, "triggers/delete.html", {"trigger": actions.own_schedule(request.user, trigger_id)})
    once_for(request, lambda: actions.delete_schedule(request.user, trigger_id))
    messages.success(request, _("Your schedule is deleted."))
    return redirect("schedules")
