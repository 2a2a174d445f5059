"""What deleting a chat, a user, an agent or a group takes. chatproject/core/deletion.py does the rest."""

import logging
from collections.abc import Iterator
from functools import partial

from django.contrib.auth.models import Group
from django.db.models import QuerySet
from django.utils.translation import gettext as _

from agents.models import Agent, Rule
from chatproject.accounts.models import User
from chatproject.core.deletion import Rules, Step, batches, deletion_steps, erase, named, rules, update_steps
from chatproject.core.storage import discard
from conversations.models import Attachment, Feedback, Session, Status, Turn

logger = logging.getLogger(__name__)


def close_chats(chats: QuerySet[Session]) -> int:
    """Put chats out of everybody's sight and end their turns, in the caller's transaction. Returns how many."""
    # Their users are locked first, as by `lock_session`, so that no turn starts in one that is found below.
    users = User.objects.filter(pk__in=chats.values("user")).order_by("pk")
    list(users.select_for_update(no_key=True).values_list("pk"))
    keys = list(chats.values_list("pk", flat=True))
    turns = Turn.objects.filter(session__in=keys)
    turns.exclude(owner=None).update(stop_requested=True)
    turns.stop_waiting()
    Feedback.objects.filter(message__session__in=keys).delete()
    return Session.objects.filter(pk__in=keys).update(is_deleted=True, title="")


def closed_chats() -> QuerySet[Session]:
    return Session._base_manager.filter(is_deleted=True)


async def finish_interrupted_deletions() -> None:
    try:
        await erase(closed_chats())
    except Exception:
        logger.exception("What is left of some deleted chats could not be removed")


def _calls_stay() -> str:
    return _("The audit record, with the arguments of calls that changed something or needed approval.")


class ChatRules(Rules):
    def first_steps(self, rows: QuerySet[Session]) -> Iterator[Step]:
        if rows.filter(is_deleted=False).exists():
            yield partial(close_chats, rows)
        # Usage stays, but not a provider's error, which can quote the chat.
        yield from update_steps(Turn.objects.filter(session__in=rows), session=None, message=None, error_detail="")
        yield from _file_steps(Attachment.objects.filter(session__in=rows))

    def what_stays(self, rows: QuerySet[Session]) -> list[str]:
        return [_("Records of usage, which hold none of the text."), _calls_stay()]


class UserRules(Rules):
    def first_steps(self, rows: QuerySet[User]) -> Iterator[Step]:
        # Before their files and turns, so that an interruption leaves each chat either whole or out of sight.
        yield from deletion_steps(Session._base_manager.filter(user__in=rows))
        yield from update_steps(Turn.objects.filter(user__in=rows), user=None, error_detail="")
        yield from _file_steps(Attachment.objects.filter(user__in=rows))

    def what_stays(self, rows: QuerySet[User]) -> list[str]:
        return [
            _("Records of usage, without their name or any of their text."),
            _("Their username, in the audit record, in the admin's history and on versions that they published."),
            _calls_stay(),
            _("Hashes of their username and address, so that services take no later account for theirs."),
        ]


class AgentRules(Rules):
    def first_steps(self, rows: QuerySet[Agent]) -> Iterator[Step]:
        stateless = Turn.objects.filter(agent__in=rows, status=Status.RUNNING, session=None)
        yield from update_steps(stateless, stop_requested=True)

    def what_stays(self, rows: QuerySet[Agent]) -> list[str]:
        return [_("Records of usage.")]


class GroupRules(Rules):
    def what_stays(self, rows: QuerySet[Group]) -> list[str]:
        sentences = [_("The members' accounts and chats.")]
        if names := named(Agent.objects.filter(groups__in=rows, everyone=False).distinct()):
            sentences.append(_("These agents, which members can then use only through another group: %s.") % names)
        if names := named(Rule.objects.filter(approvers__in=rows)):
            sentences.append(_("These rules, whose calls are then denied until they get another group: %s.") % names)
        return sentences


rules[Session].append(ChatRules())
rules[User].append(UserRules())
rules[Agent].append(AgentRules())
rules[Group].append(GroupRules())


def _file_steps(attachments: QuerySet[Attachment]) -> Iterator[Step]:
    """Files go before their rows, since nothing would find one that an interruption had left without its row."""
    for batch in batches(attachments):
        yield partial(_delete_files, batch)


def _delete_files(attachments: QuerySet[Attachment]) -> None:
    for name in attachments.values_list("file", flat=True):
        discard(name)
