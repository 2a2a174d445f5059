"""Removing what programs' turns leave behind."""

from datetime import timedelta

from django.utils import timezone

from chatproject.core.database import query
from chatproject.core.deletion import erase
from conversations.models import Attachment
from conversations.turns.clients import handovers

SWEEP_SECONDS = 600
_STALLED_AFTER = timedelta(minutes=10)  # a turn that only lost its database for a while still needs its files


async def sweep_client_turns() -> None:
    """Delete expired handovers, and the files of turns whose process died."""
    left = Attachment.objects.filter(turn__isnull=False, turn__heartbeat_at__lt=timezone.now() - _STALLED_AFTER)
    for rows in (handovers.expired(), left):
        if await query(rows.exists):
            await erase(rows)
