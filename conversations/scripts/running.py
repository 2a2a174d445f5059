"""Runs a script through the same turn code as the page."""

import time
from dataclasses import dataclass, field

from chatproject.accounts.models import User
from conversations.models import Source, Status
from conversations.refusals import Refusal
from conversations.scripts.checks import unmet
from conversations.scripts.format import Script, ScriptTurn
from conversations.sessions import create_session, delete_session
from conversations.turns.actions import send_message
from conversations.turns.preparing import Question


@dataclass
class TurnResult:
    say: str
    text: str = ""
    seconds: float = 0
    failures: list[str] = field(default_factory=list)


@dataclass
class ScriptResult:
    name: str
    turns: list[TurnResult]

    @property
    def passed(self) -> bool:
        return not any(turn.failures for turn in self.turns)


async def run_script(script: Script, user: User) -> ScriptResult:
    session = await create_session(user, script.agent, is_listed=False)
    try:
        return ScriptResult(script.name, [await _run_turn(turn, user, session.pk) for turn in script.turns])
    finally:
        await delete_session(user, session.pk)


async def _run_turn(turn: ScriptTurn, user: User, session_id: int) -> TurnResult:
    began = time.monotonic()
    try:
        reader = await send_message(
            user, session_id, Question(content=turn.say), Source.SCRIPT, frozenset(turn.approve)
        )
    except Refusal as refusal:
        return TurnResult(turn.say, failures=[str(refusal)])
    ending = await reader.ending()
    failures = list(unmet(turn.expect, reader.reply))
    if ending.status != Status.COMPLETE:
        failures.insert(0, f"the reply ended as {ending.status}. {ending.error} {ending.detail}".strip())
    return TurnResult(turn.say, reader.reply.text, time.monotonic() - began, failures)
