"""What one user may ask of the server. A limit of 0 is off."""

from datetime import timedelta

from django.conf import settings
from django.db.models import Sum
from django.utils import timezone
from django.utils.translation import gettext as _

from agents.text import storable
from chatproject.accounts.models import User
from conversations.models import Source, Turn
from conversations.refusals import OverLimit, TooLarge

RATE_WINDOW = timedelta(minutes=1)


def checked_text(text: str) -> str:
    """A user's text as it is stored and sent."""
    if 0 < settings.MAX_MESSAGE_CHARS < len(text):
        raise TooLarge(
            _("The message has %(length)s characters, and the limit is %(limit)s.")
            % {"length": f"{len(text):,}", "limit": f"{settings.MAX_MESSAGE_CHARS:,}"}
        )
    return storable(text).strip()


def check_turn_limits(user: User, source: str) -> None:
    """Call it with the user's row locked, so that simultaneous requests are counted one after another."""
    if source == Source.SCRIPT:
        return
    turns = Turn.objects.filter(user=user).exclude(source=Source.SCRIPT)
    if (limit := settings.MAX_RUNNING_TURNS_PER_USER) and turns.alive().count() >= limit:
        raise OverLimit(
            _("You have %(limit)s replies running, which is the limit. Wait for one, or stop one.") % {"limit": limit}
        )
    if limit := settings.MAX_TURNS_PER_MINUTE:
        recent = turns.filter(started_at__gt=timezone.now() - RATE_WINDOW)
        if recent.aggregate(starts=Sum("recent_starts", default=0))["starts"] >= limit:
            raise OverLimit(_("You have reached the limit of %(limit)s messages a minute.") % {"limit": limit})
