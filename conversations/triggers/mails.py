"""What a run's user is mailed. No mail quotes a reply: mail scanners open links, and a link can carry data away."""

from collections.abc import Sequence

from django.urls import reverse
from django.utils.text import format_lazy
from django.utils.translation import gettext_lazy as _

from agents.runtime.reply import Call
from chatproject.accounts.outbox import queue_mail
from conversations.models import Trigger, TriggerRun


def tell_of_result(trigger: Trigger, run: TriggerRun) -> None:
    subject = _("“{}” has run, with a problem") if run.note else _("“{}” has run")
    _tell(trigger, run, subject, "result")


def tell_of_waiting(trigger: Trigger, run: TriggerRun, calls: Sequence[Call]) -> None:
    tools = ", ".join(dict.fromkeys(call.request.name for call in calls))
    groups = ", ".join(dict.fromkeys(group.name for call in calls for group in call.waits_for))
    is_theirs = any(not call.waits_for for call in calls)
    subject = _("“{}” needs your approval") if is_theirs else _("“{}” is waiting for approval")
    _tell(trigger, run, subject, "waiting", tools=tools, groups=groups)


def tell_of_skipping(trigger: Trigger, waiting: TriggerRun) -> None:
    _tell(trigger, waiting, _("“{}” was skipped"), "skipped")


def tell_of_refusing(trigger: Trigger, run: TriggerRun) -> None:
    _tell(trigger, run, _("“{}” has refused deliveries"), "refused")


def tell_of_failure(trigger: Trigger, run: TriggerRun, paused_after: int = 0) -> None:
    subject = _("“{}” has failed again, and is paused") if paused_after else _("“{}” has failed")
    _tell(trigger, run, subject, "failure", paused_after=paused_after)


def _tell(trigger: Trigger, run: TriggerRun, subject: object, news: str, **context: object) -> None:
    if run.session_id and not context.get("paused_after"):
        path = reverse("chat", args=[run.session_id])
    else:
        path = reverse("schedule", args=[trigger.pk])
    context |= {"news": news, "name": trigger.label, "agent": trigger.agent.name, "note": run.note}
    queue_mail([run.user], format_lazy(subject, trigger.label), "triggers/email.txt", context, path)  # type: ignore[arg-type]
