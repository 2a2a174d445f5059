"""The `triggers` section of the config file. Users' own schedules are theirs, and are not in it."""

from typing import Any

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _
from pydantic import BaseModel

from agents.config.schema import Name, Text, Trimmed
from agents.config.sections import SECTIONS, Section, Warn
from agents.models import Agent
from agents.models.agent import agent_if_usable
from chatproject.accounts.models import User
from chatproject.core.masking import MASK
from conversations.models import Trigger
from conversations.models.trigger import Pause, default_zone


class TriggerEntry(BaseModel):
    name: Name
    agent: Name
    user: Name
    prompt: Name
    schedule: Text = ""
    time_zone: Name | None = None
    secret: Trimmed | None = None
    mail_every_run: bool | None = None
    is_active: bool | None = None


def load(entry: TriggerEntry, warn: Warn) -> Trigger:
    trigger = Trigger.objects.select_for_update(no_key=True).filter(name=entry.name).first() or Trigger()
    before = _what_it_does(trigger)
    trigger.name, trigger.prompt, trigger.schedule = entry.name, entry.prompt, " ".join(entry.schedule.split())
    trigger.time_zone = entry.time_zone or default_zone()
    trigger.agent, trigger.user = _agent(entry.agent), _user(entry.user)
    if entry.secret not in (None, MASK):
        trigger.secret = entry.secret
    if entry.mail_every_run is not None:
        trigger.mail_every_run = entry.mail_every_run
    _switch(trigger, entry.is_active, is_changed=_what_it_does(trigger) != before)
    trigger.full_clean()
    trigger.save()
    if not trigger.is_active and entry.is_active is not False:
        cause = _("“%(name)s” stays paused (%(why)s). A superuser can resume it in the admin.")
        warn("name", cause % {"name": trigger, "why": trigger.get_pause_display()})
    if not trigger.schedule and not trigger.secret:
        warn("name", _("“%s” has neither a schedule nor a secret, so nothing starts it yet.") % trigger)
    if trigger.is_active and not agent_if_usable(trigger.user, trigger.agent_id):
        warn("user", _("This user cannot use “%s” now, so its runs will fail.") % entry.agent)
    return trigger


def _what_it_does(trigger: Trigger) -> tuple[object, ...]:
    return trigger.user_id, trigger.agent_id, trigger.prompt, trigger.timing, trigger.secret


def _switch(trigger: Trigger, wanted: bool | None, is_changed: bool) -> None:
    """A file that is loaded at every deployment must not undo a pause that it knows nothing of."""
    if trigger.is_active and wanted is False:
        trigger.is_active, trigger.pause = False, Pause.CONFIG
    elif wanted and (trigger.pause == Pause.CONFIG or (trigger.pause == Pause.FAILURES and is_changed)):
        trigger.is_active = True


def _agent(slug: str) -> Agent:
    if not (agent := Agent.objects.filter(slug=slug).first()):
        raise ValidationError({"agent": _("There is no agent with the slug “%s”.") % slug})
    return agent


def _user(username: str) -> User:
    user = User.objects.filter(username=username).first()
    if not user or user.is_built_in:  # nobody would ever see that account's chats
        raise ValidationError({"user": _("There is no user “%s”. Create the account first.") % username})
    return user


def dump() -> list[dict[str, Any]]:
    triggers = Trigger.objects.exclude(name="").select_related("agent", "user").order_by("name")
    return [_entry(trigger) for trigger in triggers]


def _entry(trigger: Trigger) -> dict[str, Any]:
    entry = {"name": trigger.name, "agent": trigger.agent.slug, "user": trigger.user.username, "prompt": trigger.prompt}
    if trigger.schedule:
        entry["schedule"] = trigger.schedule
    return entry | {
        "time_zone": trigger.time_zone,
        "mail_every_run": trigger.mail_every_run,
        "is_active": trigger.is_active,
    }


SECTIONS["triggers"] = Section(TriggerEntry, load, dump)
