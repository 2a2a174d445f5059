"""Waiting for a turn that a script started, be it the agent's or the judge's."""

from django.utils.translation import gettext as _

from chatproject.core.refusals import ShuttingDown
from conversations.models import Status
from conversations.turns.follow import Reader
from conversations.turns.job import Ending


async def ending_of(reader: Reader) -> Ending:
    ending = await reader.ending()
    if ending.status == Status.INTERRUPTED:  # which says nothing about the agent
        raise ShuttingDown(_("The server stopped before the scripts were finished."))
    return ending


def why_incomplete(ending: Ending) -> str:
    if ending.status == Status.COMPLETE:
        return ""
    return f"{Status(ending.status).label}. {ending.error} {ending.detail}".strip()
