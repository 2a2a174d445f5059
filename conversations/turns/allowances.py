"""Allowing a tool for a whole chat. A turn looks it up before each call, so withdrawing takes effect at once."""

from django.utils.translation import gettext as _

from agents.models import Tool
from agents.runtime.reply import Call
from agents.runtime.tools import OfferedTool
from chatproject.accounts.models import User
from chatproject.core.database import transact
from chatproject.core.refusals import Forbidden
from conversations.access import own_chat
from conversations.bus import announce_session
from conversations.models import Allowance, Session


def allowances_of(session: Session) -> list[Allowance]:
    stored = Allowance.objects.filter(session=session).prefetch_related("tool__service").order_by("pk")
    return [allowance for allowance in stored if allowance.holds]


def is_allowed(session_id: int, tool: OfferedTool) -> bool:
    allowances = Allowance.objects.filter(session=session_id, tool__service=tool.service_id, tool__name=tool.name)
    return allowances.filter(tool_identity=tool.identity, tool__ask_each_time=False).exists()


def allow_tool_of(call: Call, session: Session) -> None:
    """Call it with the session locked. What is allowed is the tool as it was when the user was asked."""
    request = call.request
    tool = Tool.objects.filter(service=request.service_id, name=request.name).first()
    allowance = Allowance(session=session, tool=tool, tool_identity=request.tool_identity) if tool else None
    if not (call.can_be_allowed and allowance and allowance.holds):
        raise Forbidden(_("This tool cannot be allowed for the whole chat. Approve the call by itself."))
    session.allowances.filter(tool=allowance.tool).delete()
    allowance.save()


async def withdraw_allowance(user: User, session_id: int, allowance_id: int) -> None:
    """One that has gone already is no error."""
    await transact(lambda: own_chat(user, session_id).allowances.filter(pk=allowance_id).delete())
    announce_session(user.pk, session_id)
