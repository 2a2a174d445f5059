"""Elicitation: a running tool's question to the user. The answer goes through the database, from any process."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from django.db import DatabaseError
from django.utils.translation import gettext as _
from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match
from referencing import Registry

from agents.runtime.parts import QuestionAsked
from chatproject.accounts.models import User
from chatproject.core.background import wait_at_most
from chatproject.core.database import query, transact
from chatproject.core.refusals import Conflict, Refusal
from chatproject.core.repeats import NO_KEY, RepeatKey
from chatproject.core.text import storable_json
from conversations.access import own_chat
from conversations.bus import bus
from conversations.models import Answer, Message, Source
from conversations.turns.recovery import latest_reply

# The tool's connection stays busy meanwhile, so an ignored question counts as declined after this long.
ANSWER_SECONDS = 600
UNWATCHED_ANSWER_SECONDS = 30  # in a trigger's run, whose user is seldom there
POLL_SECONDS = 1

Values = dict[str, Any] | None  # None declines


async def answer_question(
    user: User, session_id: int, question_id: str, values: Values, key: RepeatKey = NO_KEY
) -> None:
    """Hand the filled-in form to the tool that asked."""
    await answer_with(user, session_id, question_id, lambda _question: values, key)


async def answer_with(
    user: User, session_id: int, question_id: str, fill_in: Callable[[QuestionAsked], Values], key: RepeatKey
) -> None:
    """For a caller that needs the question in order to read its own values."""
    await transact(key.once, user, lambda: _store_answer(user, session_id, question_id, fill_in))
    bus().publish(f"answer.{question_id}", {})


def _open_question(user: User, session_id: int, question_id: str) -> tuple[Message, QuestionAsked]:
    message = latest_reply(own_chat(user, session_id))
    questions = (call.question for call in (message.reply.open_calls if message else ()))
    question = next((each for each in questions if each and each.question_id == question_id), None)
    if not message or not question:
        raise Conflict(_("That question is no longer open."))
    return message, question


def _store_answer(user: User, session_id: int, question_id: str, fill_in: Callable[[QuestionAsked], Values]) -> None:
    message, question = _open_question(user, session_id, question_id)
    values = storable_json(fill_in(question))
    # The empty registry keeps a schema's $ref from being fetched.
    validator = Draft202012Validator(question.schema, registry=Registry())
    if values is not None and (error := best_match(validator.iter_errors(values))):
        raise Refusal(": ".join([*map(str, error.path), error.message]))
    if not Answer.objects.get_or_create(question_id=question_id, defaults={"message": message, "values": values})[1]:
        raise Conflict(_("That question has been answered already."))


async def wait_for_answer(question: QuestionAsked, source: str) -> Values:
    """Raises TimeoutError if none comes in time."""
    seconds = UNWATCHED_ANSWER_SECONDS if source == Source.TRIGGER else ANSWER_SECONDS
    answered = asyncio.Event()
    with bus().listening(f"answer.{question.question_id}", lambda _: answered.set()):
        for _poll in range(seconds // POLL_SECONDS):
            await wait_at_most(answered, POLL_SECONDS)
            answered.clear()
            with suppress(DatabaseError):
                if answer := await query(Answer.objects.filter(question_id=question.question_id).first):
                    return answer.values
    raise TimeoutError
