"""Working something out from a message, an exchange or a tool once, though each round goes through them all."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import wraps
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])


@dataclass(frozen=True)
class HasMemo:
    """Its subclasses never change, nor do the dicts in them. A copy starts with an empty memo."""

    memo: dict[object, tuple[Any, Any]] = field(default_factory=dict, init=False, compare=False, repr=False)


def memoized(function: F) -> F:
    """Keep the last result in the memo of the first argument, for as long as the others are equal.

    The function must read nothing but its arguments, so that no result can be stale. Callers must not change a result.
    For an argument that has no memo, as a plain tuple has not, nothing is kept.
    """

    @wraps(function)
    def remembering(subject: object, *arguments: Any) -> Any:
        memo = getattr(subject, "memo", None)
        if memo is None:
            return function(subject, *arguments)
        kept = memo.get(function)
        if kept is None or kept[0] != arguments:
            result = function(subject, *arguments)
            # None stands for the subject, which would otherwise hold itself in memory.
            kept = memo[function] = arguments, None if result is subject else result
        return subject if kept[1] is None else kept[1]

    return cast(F, remembering)
