"""What people do with triggers, other than running them. Each is one transaction."""

from django.conf import settings
from django.db import transaction
from django.utils.translation import gettext as _

from agents.models import Agent
from chatproject.accounts.models import User
from chatproject.core.refusals import Conflict, Forbidden, NotFound, OverLimit
from conversations.models import Trigger
from conversations.models.trigger import Pause, pause_triggers
from conversations.triggers.locks import lock_trigger
from conversations.turns.locks import lock_user


def own_trigger(user: User, trigger_id: int) -> Trigger:
    """The one way in which a user's page finds a trigger: it runs as them, whoever set it up."""
    if not (trigger := user.triggers.select_related("agent").filter(pk=trigger_id).first()):
        raise NotFound(_("There is no such schedule."))
    return trigger


def own_schedule(user: User, trigger_id: int) -> Trigger:
    trigger = own_trigger(user, trigger_id)
    if not trigger.is_personal:
        raise Forbidden(_("An administrator set this up, so only they can change or delete it."))
    return trigger


def check_room(user: User) -> None:
    if not settings.SCHEDULES_PER_USER:
        raise Forbidden(_("Only administrators can set up schedules here."))
    if user.triggers.filter(name="").count() >= settings.SCHEDULES_PER_USER:
        raise OverLimit(_("You can have at most %d schedules. Delete one first.") % settings.SCHEDULES_PER_USER)


@transaction.atomic
def save_schedule(
    user: User, trigger_id: int | None, agent: Agent, prompt: str, timing: tuple[str, str], mail_every_run: bool
) -> int:
    """Without an id, a new one, unless they have the same already. Returns its id."""
    if trigger_id:
        lock_trigger(trigger_id)
        trigger = own_schedule(user, trigger_id)
    else:
        lock_user(user)
        # Back shows the filled form with a new repeat key, and a twin would do each run's work twice.
        twins = user.triggers.filter(agent=agent, own_prompt=prompt, schedule=timing[0], time_zone=timing[1])
        trigger = twins.first() or Trigger(user=user)
        if not trigger.pk:
            check_room(user)
    trigger.agent, trigger.own_prompt, trigger.mail_every_run = agent, prompt, mail_every_run
    trigger.schedule, trigger.time_zone = timing
    trigger.save()
    return trigger.pk


@transaction.atomic
def delete_schedule(user: User, trigger_id: int) -> None:
    """Its chats stay, and one that is running goes on as an ordinary chat."""
    lock_trigger(trigger_id)
    own_schedule(user, trigger_id).delete()


@transaction.atomic
def choose_mail(user: User, trigger_id: int, every_run: bool) -> None:
    lock_trigger(trigger_id)
    trigger = own_trigger(user, trigger_id)
    trigger.mail_every_run = every_run
    trigger.save()


def pause(user: User, trigger_id: int) -> None:
    pause_triggers(user.triggers.filter(pk=own_trigger(user, trigger_id).pk), Pause.USER)


def may_resume(user: User, trigger: Trigger) -> bool:
    """Resuming makes it act as its user again, so other staff can only pause."""
    if user.is_superuser:
        return True
    return trigger.user_id == user.pk and (trigger.is_personal or trigger.pause in (Pause.USER, Pause.FAILURES))


@transaction.atomic
def resume(user: User, trigger_id: int) -> None:
    """The times that passed meanwhile are not made up for."""
    trigger = lock_trigger(trigger_id)
    if not trigger or trigger.is_active:
        return
    if not may_resume(user, trigger):
        raise Forbidden(_("Only an administrator can resume this."))
    if not trigger.user.is_active:
        raise Conflict(_("Its user is deactivated."))
    trigger.is_active = True
    trigger.save()
