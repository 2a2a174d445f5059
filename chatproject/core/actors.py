"""Who is acting and by which way in, for code that is far from the request or command."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, eq=False)  # asgiref compares contexts' values, which would look a lazy user up
class Actor:
    user: Any = None  # None for a command, and for what the server does by itself
    via: str = ""  # such as "admin", or a command's name


_actor: ContextVar[Actor | None] = ContextVar("actor", default=None)


def current_actor() -> Actor:
    return _actor.get() or Actor()


@contextmanager
def acting(user: Any, via: str) -> Iterator[None]:
    """It reaches into `query` and `transact`, but not into a task from `spawn`."""
    token = _actor.set(Actor(user, via))
    try:
        yield
    finally:
        _actor.reset(token)
