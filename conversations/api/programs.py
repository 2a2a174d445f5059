"""Agents for other programs. Tools run here, a call that needs approval is denied, and no conversation is stored."""

import base64
from typing import Any

from agents.models import Agent
from agents.runtime.model import Exchange
from agents.runtime.parts import Notice
from agents.runtime.reply import Call
from agents.runtime.snapshots import AgentSnapshot
from agents.versions.snapshots import agent_snapshot
from chatproject.accounts.models import User
from chatproject.core.database import query
from conversations.chats.notices import notice_text
from conversations.chats.sessions import usable_agent
from conversations.turns.actions import run_stateless
from conversations.turns.follow import Reader


async def usable_agents(user: User) -> list[Agent]:
    return await query(lambda: list(Agent.objects.usable_by(user).order_by("slug")))


def usable_snapshot(user: User, slug: str) -> tuple[int, AgentSnapshot]:
    """The agent's id, and its published version."""
    agent = usable_agent(user, slug)
    return agent.pk, agent_snapshot(agent)


async def ask_agent(user: User, slug: str, history: tuple[Exchange, ...], source: str, request_key: str = "") -> Reader:
    agent_id, snapshot = await query(usable_snapshot, user, slug)
    return await run_stateless(user, snapshot, history, source, agent_id, request_key)


def denied_calls(reader: Reader) -> list[dict[str, Any]]:
    return [
        {"name": call.request.name, "arguments": call.request.arguments, "reason": _reason(call)}
        for call in reader.reply.calls.values()
        if call.state == "denied"
    ]


def _reason(call: Call) -> str:
    return "made_up_address" if call.request.asks_for_its_address else "needs_approval"


def notices(reader: Reader) -> list[dict[str, str]]:
    return [
        {"code": part.code, "message": notice_text(part)} for part in reader.reply.parts if isinstance(part, Notice)
    ]


def files(reader: Reader) -> list[dict[str, str]]:
    return [
        {"name": file.name, "media_type": file.media_type, "data": base64.b64encode(file.data).decode()}
        for file in reader.files
    ]
